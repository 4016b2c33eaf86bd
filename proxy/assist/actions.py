"""What middleware may ask to be done to a reply."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from proxy.assist.reply_plan import Refusal, ReplyPlan
from proxy.records import Round, ToolCall, Turn
from proxy.wire.tap import Tap


class Action(ABC):
    @abstractmethod
    def applied_to(self, plan: ReplyPlan) -> ReplyPlan: ...


def after(plan: ReplyPlan, actions: Iterable[Action]) -> ReplyPlan:
    for action in actions:
        plan = action.applied_to(plan)
    return plan


@dataclass
class Append(Action):
    """A paragraph. In later requests the model is shown it only if it is `by_model`.

    If it `supersedes`, the model is no longer shown the text before it.
    """

    text: str
    by_model: bool = False
    supersedes: bool = False

    def applied_to(self, plan: ReplyPlan) -> ReplyPlan:
        at, (start, stop) = len(plan.parts), plan.own
        if self.supersedes:
            start = stop = at
        return replace(plan, paragraphs=(*plan.paragraphs, self.text), own=(start, at + 1 if self.by_model else stop))


@dataclass
class AddCalls(Action):
    calls: Sequence[ToolCall]

    def applied_to(self, plan: ReplyPlan) -> ReplyPlan:
        return replace(plan, calls=(*plan.calls, *self.calls))


@dataclass
class Retract(Action):
    """Takes out the reply's calls, and these stretches of its text."""

    cuts: Sequence[str] = ()

    def applied_to(self, plan: ReplyPlan) -> ReplyPlan:
        return replace(plan, calls=(), cuts=(*plan.cuts, *self.cuts), retracted=True)


@dataclass
class Replace(Action):
    """Sends a sub-request's reply instead, as its own `plan` has it. Both replies need `Hold.ALL`."""

    plan: ReplyPlan
    tap: Tap

    def applied_to(self, plan: ReplyPlan) -> ReplyPlan:
        return replace(self.plan, replacement=self.tap, resumes_from=self.plan.first.upstream_id, refusal=plan.refusal)


@dataclass
class ResumeFrom(Action):
    """The conversation goes on from a sub-request's round. With `standing`, that turn's answer now counts."""

    round: Round
    standing: Turn | None = None

    def applied_to(self, plan: ReplyPlan) -> ReplyPlan:
        return replace(plan, resumes_from=self.round.upstream_id, standing=self.standing or plan.standing)


@dataclass
class KeepSteps(Action):
    """Whether the model is later shown the reply's parts as the steps that they were, or as one text."""

    as_steps: bool

    def applied_to(self, plan: ReplyPlan) -> ReplyPlan:
        return replace(plan, has_steps=self.as_steps, own=plan.own if self.as_steps else (0, len(plan.parts)))


@dataclass
class Refuse(Action):
    """Ends the reply with an error, in place of whatever is still held. None lifts a refusal."""

    refusal: Refusal | None

    def applied_to(self, plan: ReplyPlan) -> ReplyPlan:
        return replace(plan, refusal=self.refusal)


@dataclass
class Withhold(Action):
    """The client has had none of the reply, and gets only an error."""

    refusal: Refusal

    def applied_to(self, plan: ReplyPlan) -> ReplyPlan:
        return ReplyPlan(plan.standing, plan.first, refusal=self.refusal, withheld=True)
