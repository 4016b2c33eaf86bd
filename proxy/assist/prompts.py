"""What thinktap says to the model. A stored request holds these words, and they are no source for a fact."""

import re
from collections.abc import Sequence

from proxy.records import Fact, Json, Turn

_OPENING = "[Automatic note, not from the user: "
_NOTE = re.compile(re.escape(_OPENING) + r".*\]")
_CURRENT = f"{_OPENING}these details in the system prompt have changed, and right now they are: "
_MOST_DETAILS = 8

NUDGE = f"{_OPENING}you said that you would do something, but you called no tool. Make that call now.]"
ELICIT = (
    f"{_OPENING}before you reply, work the matter out between <think> and </think>. "
    "Put your reply after the closing tag.]"
)
# The server ends the thinking with this when a budget runs out. Cut with no ending, a model often starts a new turn.
CLOSING_SENTENCE = "...\n\nMy time to think is up, so I will now go on with what I have.\n"
ANSWER_NOW = (
    f"{_OPENING}that was your thinking, which nobody takes for your reply. Think no further. "
    "Give your reply now, or call a tool if you need one, and do not mention this note.]"
)
EXAMPLE_ASKED = f"{_OPENING}this is only an example of how a tool is called. Call one now.]"
EXAMPLE_RESULT = "This was only an example, so nothing was run."
EXAMPLE_SAID = "Understood. When something needs a tool, I make the call like that before I say that it is done."
_COLD_READING = """A person wrote the message below, and someone drafted the reply below it. You know nothing else \
about either. Read the reply as its recipient would.

<message>
{question}
</message>

<reply>
{answer}
</reply>

If the reply contradicts itself, has a plain mistake or misses what was asked, write "Problem:" and say what, in one \
sentence. Details that may come from earlier in their conversation are no problem. Otherwise write only "Fine"."""
_COLD_VERDICT = re.compile(r"\W*(?:(?:fine|ok|okay|no problems?)\b|problem\W*:\W*(?!none\b|no\b)(\w.*))", re.I | re.S)
_LONGEST_PROBLEM = 400


def with_closing_sentence(body: Json, budget: int | None) -> Json:
    """The client's own sentence stays. With a budget of 0 there is no thinking to close."""
    return {"reasoning_budget_message": CLOSING_SENTENCE} | body if budget and budget > 0 else body


def thought_so_far(thinking: str) -> str:
    return f'{_OPENING}you have thought this already: "{_one_line(thinking)}" Now answer the message above.]'


def cold_reading(question: str, answer: str) -> str:
    return _COLD_READING.format(question=question, answer=answer.strip())


def problem_in(verdict: str) -> str | None:
    """Empty if the reader found none, and None if the verdict is in neither form."""
    found = _COLD_VERDICT.match(verdict)
    return found and " ".join((found[1] or "").split())[:_LONGEST_PROBLEM]


def request_to_rewrite(problem: str) -> str:
    return (
        f"{_OPENING}your reply has not been sent. On rereading it you noted: {problem} "
        "Write the whole reply as it should be sent, and do not mention this note.]"
    )


def recalled(conclusions: Sequence[str]) -> str:
    listed = " ".join(f"({number}) {' '.join(text.split())}" for number, text in enumerate(conclusions, 1))
    return f"{_OPENING}your thinking on earlier turns concluded, oldest first: {listed} Use this only where it helps.]"


def current_values(quotes: Sequence[str]) -> str:
    return f"{_CURRENT}{'; '.join(quotes)}]"


def current_values_in(text: str) -> str:
    """The one note that is a source, since it repeats the client's own words."""
    return text.partition(_CURRENT)[2].partition("\n")[0].removesuffix("]")


def still_unsourced(turn: Turn) -> list[Fact]:
    """The details with a grounding warning that the last round gives. An earlier round's may have been put right."""
    warned = {(f.round, f.start) for f in turn.flags if (f.code, f.severity) == ("ungrounded", "warning")}
    last, answer = len(turn.rounds) - 1, turn.rounds[-1].answer
    return [
        fact
        for fact in turn.specifics
        if (fact.round, fact.start) in warned
        and fact.text in answer
        and (fact.round == last or re.search(rf"(?<!\w){re.escape(fact.text)}(?![.,]?\w)", answer))
    ]


def reminder(details: Sequence[str]) -> str:
    return f"{_OPENING}{_unsourced(details)} Check such details before you give them, or say that you are unsure.]"


def request_to_check(details: Sequence[str]) -> str:
    return f"{_OPENING}{_unsourced(details)} Verify them with a tool now. If you cannot, say that you are unsure.]"


def about_a_loop(loop: str) -> str:
    return (
        f"{_OPENING}{_one_line(loop).rstrip('.')}. More of the same will not help. Look at how things really stand, "
        "and take another approach. If you see none, stop and say what is in the way.]"
    )


def request_to_make_good(contradictions: Sequence[str]) -> str:
    return (
        f"{_OPENING}the record of your calls contradicts your last reply. {_one_line(' '.join(contradictions))} "
        "Carry on with the work now, or else say plainly what is done and what is not.]"
    )


def _one_line(text: str) -> str:
    return " ".join(text.split())


def without_notes(text: str) -> str:
    return _NOTE.sub("", text) if _OPENING in text else text


def _unsourced(details: Sequence[str]) -> str:
    listed = "; ".join(" ".join(detail.split()) for detail in details[:_MOST_DETAILS])
    return f"nothing that you were given backs these details of your last reply: {listed}."
