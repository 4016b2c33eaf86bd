"""A vote on one fact: the model goes on from just before it first wrote it, for a few tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

from proxy.analysis.agreement.compare import compare
from proxy.analysis.extract.names import FUNCTION_WORDS
from proxy.analysis.risk.wording import guessed_claim
from proxy.analysis.text.regex import Regex
from proxy.assist.voting import CONFIRMED, Decision, is_whole_answer, makes_a_call, resampled
from proxy.config.schema import AdaptiveConfig
from proxy.records import Json, Round, Turn
from proxy.upstream.route import Route
from proxy.wire.reply import Delta

# Room for a word or two before the fact, beyond the tokens that the fact itself took.
_SPARE_TOKENS = 3
_WORD = Regex(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
# What templates put between the tags when thinking is off. With it, the prompt is the cached one.
_NO_THINKING = "\n\n"


@dataclass(frozen=True)
class Beginning:
    """A reply up to some point, which is in the thinking if `answer` is None."""

    reasoning: str
    answer: str | None

    @classmethod
    def of(cls, turn: Turn) -> "Beginning":
        last = turn.rounds[-1]
        return cls(last.reasoning, last.answer or None)

    @property
    def lead(self) -> list[Delta]:
        """A stream brings only the new text, so this goes before it in the record."""
        return [Delta(reasoning=self.reasoning, content=self.answer or "")]

    def request(self, body: Json, route: Route) -> Json:
        if not self.reasoning and not self.answer:
            return body
        thinking = self.reasoning or (_NO_THINKING if self.answer is not None and route.server.thinks else "")
        said = {"role": "assistant", "content": self.answer or ""} | (
            {"reasoning_content": thinking} if thinking else {}
        )
        return body | {
            "messages": [*body["messages"], said],
            "continue_final_message": "reasoning_content" if self.answer is None else "content",
            "add_generation_prompt": False,
        }


@dataclass(frozen=True)
class FactVote:
    first: Turn
    word: str
    before: Beginning
    tokens: int

    @classmethod
    def of(cls, turn: Turn) -> "FactVote | None":
        """None if no fact was measured."""
        claim = guessed_claim(turn)
        if not claim or not (spot := claim.first) or len(turn.rounds) > 1:
            return None
        round_ = turn.rounds[0]
        text = round_.reasoning if spot.part == "thinking" else round_.answer
        # A name is asked for whole, although its last word may be the unlikely one.
        start = spot.start
        if text[:start].endswith(head := claim.fact.partition(claim.word)[0]):
            start -= len(head)
        own = [
            t for t in round_.tokens if t.part == spot.part and t.offset + len(t.text) > start and t.offset < spot.end
        ]
        if not own:
            return None
        # The cut is between two tokens, or the prompt would end in a way that the model never sees.
        kept = text[: own[0].offset]
        before = Beginning(kept, None) if spot.part == "thinking" else Beginning(round_.reasoning, kept)
        return cls(turn, text[spot.start : spot.end], before, len(own) + _SPARE_TOKENS)

    def request(self, body: Json, adaptive: AdaptiveConfig, route: Route) -> Json:
        assert route.editor  # it is a chat
        return route.editor.with_limit(
            self.before.request(resampled(body, "vote", adaptive, route), route), self.tokens
        )

    def count(self, tries: Sequence[Turn], votes: int) -> Decision | Turn | None:
        """A try that outvoted the fact is returned, to be finished. None while more tries could change the result."""
        majority, to_come, asked = (votes + 1) // 2 + 1, votes - len(tries), len(tries) + 1
        fact = _words(self.word)
        known = FUNCTION_WORDS | {*_words(self.first.user_text), *_words(self._part(self.before))}
        said = [(each, _words(self._added(each.rounds[-1]))) for each in tries]
        others = [
            (each, [word for word in words if word not in known]) for each, words in said if set(fact) - set(words)
        ]
        backing = asked - len(others)
        if backing >= majority:
            return Decision(CONFIRMED, f"{backing} of {asked} tries wrote “{self.word}”")
        camps = [[each for each, theirs in others if _agree(ours, theirs)] for _, ours in others]
        largest = max(camps, key=len, default=[])
        if len(largest) >= majority:
            return largest[0]
        if max(backing, len(largest)) + to_come >= majority:
            return None
        return Decision("unsure", f"no majority among {asked} tries at “{self.word}”")

    def judge(self, finished: Turn) -> Decision:
        """Another word need not lead to another answer, so the whole answers decide."""
        if makes_a_call(finished):
            return Decision("tool", f"without “{self.word}”, it reached for a tool", finished)
        if not is_whole_answer(finished):
            return Decision("unsure", f"most tries did not write “{self.word}”, and gave no whole answer")
        relation = compare(self.first.user_text, self.first.answer, finished.answer)
        if relation == "different":
            return Decision("corrected", f"most tries agree on something other than “{self.word}”", finished)
        if relation == "same":
            return Decision(CONFIRMED, "it came to the same answer in other words")
        return Decision("kept", "the other tries are worded differently, but contradict nothing")

    def _part(self, reply: Beginning | Round) -> str:
        return reply.reasoning if self.before.answer is None else reply.answer or ""

    def _added(self, round_: Round) -> str:
        return self._part(round_).lstrip()[len(self._part(self.before).lstrip()) :]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _agree(ours: list[str], theirs: list[str]) -> bool:
    """By their first two new words, since a name often has two, or by a first number."""
    count = 1 if ours and ours[0][0].isdigit() else min(2, len(ours), len(theirs))
    return count > 0 and ours[:count] == theirs[:count]
