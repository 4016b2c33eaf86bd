"""One request that runs the model, from the client's bytes to the plan for its reply."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from proxy.assist.reply_plan import Hold, ReplyPlan
from proxy.config.schema import Config
from proxy.conversation.fingerprints import History
from proxy.records import Json, Probs, Round, Status, Turn
from proxy.tools.offer import Offer
from proxy.upstream.route import Route
from proxy.wire.dialects.base import Request
from proxy.wire.reply import Choice, Delta, Reply
from proxy.wire.tap import Tap
from proxy.wire.think_tags import opens_thinking

if TYPE_CHECKING:
    from proxy.middleware.base import Middleware

# Is shown each event of a stream, and says whether it has to wait.
Watcher = Callable[[Json], bool]


@dataclass
class Client:
    """The connection that waits for the reply. A sub-request has its own, to which nothing is written."""

    hung_up: bool = False
    # Set while a reply is being streamed to it.
    write: Callable[[bytes], Awaitable[None]] | None = None
    # As much of the added text as it has had already.
    added: str = ""
    # When it began to wait for sub-requests.
    waiting_since: float = 0

    @property
    def streamed(self) -> int:
        return len(self.added)


@dataclass(frozen=True)
class Interruption:
    """A reason to end a reply, or only its thinking, before the model does."""

    why: str
    wants_answer: bool = False
    # The turn's, if it is not to count as complete.
    status: Status | None = None


@dataclass
class Incoming:
    """The server's reply as it arrives."""

    reply: Reply = field(default_factory=Reply)
    tap: Tap | None = None
    started: float = field(default_factory=time.monotonic)
    first_token_s: float | None = None
    watchers: list[Watcher] = field(default_factory=list)
    # What a reply that we asked to be continued begins with.
    lead: Sequence[Delta] = ()
    # For a request of our own: asked as the reply arrives, and hangs up on it once true.
    stop_early: Callable[[], bool] | None = None
    # Until it is too late: hangs up on the server, and gives the client a proper ending.
    hang_up: Callable[[], None] | None = None
    interruptions: list[Interruption] = field(default_factory=list)
    # We did hang up, so the ending is ours.
    is_cut: bool = False

    def catch_up(self) -> None:
        """Call this before reading a reply that may still be arriving."""
        if self.tap:
            self.tap.catch_up()

    def note_first_token(self) -> None:
        if self.reply.has_output:
            self.first_token_s = round(time.monotonic() - self.started, 4)


@dataclass(eq=False)
class Exchange:
    """What every middleware is given. `turn` gains this request's round before `finish` is called."""

    config: Config
    route: Route
    # It keeps the client's body, and gains the tools and results that we add.
    request: Request
    raw_body: bytes
    history: History
    turn: Turn
    record: bool = True
    # What the server is sent. It is replaced, never changed in place.
    body: Json = field(init=False)
    # Request fields that we add. Whatever they cause is kept from the client.
    added: Json = field(default_factory=dict)
    why_no_probs: Probs = "absent"
    offer: Offer | None = None
    client: Client = field(default_factory=Client)
    incoming: Incoming = field(default_factory=Incoming)
    # Those that are switched on for it, and have not failed.
    middleware: list["Middleware"] = field(default_factory=list)
    hold: Hold = Hold.NOTHING
    # Monotonic. In a tool loop, that was in an earlier request.
    turn_began: float = field(default_factory=time.monotonic)
    plan: ReplyPlan = field(init=False)

    def __post_init__(self) -> None:
        self.body, self.plan = self.request.body, ReplyPlan(self.turn, Round())

    @property
    def reply(self) -> Reply:
        return self.incoming.reply

    @property
    def edited(self) -> bool:
        return self.body is not self.request.body

    @property
    def is_gathered(self) -> bool:
        """Whether the server is asked for a stream, and the client waits for one body."""
        return not self.request.stream and self.body.get("stream") is True

    @property
    def has_one_reader(self) -> bool:
        """Whether it is one reply, for a person or an agent, that we could end and add to."""
        return bool(self.route.editor) and self.request.choices == 1 and self.turn.kind in ("chat", "agent")

    @property
    def can_be_ended(self) -> bool:
        return self.incoming.hang_up is not None and not self.reply.finished

    @property
    def can_be_answered(self) -> bool:
        return self.can_be_ended and self.has_one_reader and self.turn.origin == "client"

    @property
    def may_call_tools(self) -> bool:
        return bool(self.request.tools) and self.body.get("tool_choice") not in ("none", {"type": "none"})

    @property
    def shape(self) -> tuple[str, str, bool, bool]:
        """What a server's refusal of the added fields may depend on."""
        return self.route.dialect.api, self.request.model[:200], bool(self.request.tools), self.request.stream

    def new_tap(self, on_failure: Callable[[], None]) -> Tap:
        incoming, editor, watchers = self.incoming, self.route.editor, self.incoming.watchers
        if self.hold is Hold.ALL:
            watchers = [*watchers, lambda event: True]
        elif self.hold is Hold.ENDING and editor:
            watchers = [*watchers, editor.is_ending]
        incoming.tap = Tap(self.route.dialect, self.added, on_failure, watchers)
        incoming.reply = incoming.tap.reply
        incoming.reply.expect(self.request.choices)
        incoming.reply.choices[0].deltas += incoming.lead
        return incoming.tap

    def prompt_opens_thinking(self, choice: Choice) -> bool:
        # We may have switched the thinking off ourselves.
        request, tags = replace(self.request, body=self.body), self.config.thoughts.tags
        if request.raw:
            return opens_thinking(request.user_text, tags)
        # A grammar may leave the model no way to close the block.
        if not request.thinks_inline or request.prefill is not None or request.constrained:
            return False
        in_field = any(delta.reasoning for delta in choice.deltas)
        return not in_field and opens_thinking(self.route.server.prompt_ending or "", tags)
