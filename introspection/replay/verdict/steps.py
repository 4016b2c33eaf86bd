"""Whether two rounds gave the same answer, or chose the same step."""

from rapidfuzz.fuzz import token_sort_ratio

from proxy.analysis.agent.steps import step_of
from proxy.analysis.agreement.compare import Relation, compare
from proxy.records import Round, ToolCall
from proxy.wire.loose_json import load_object

_COMPARED_LENGTH = 2000
_LONGEST_VALUE = 40


def step_relation(question: str, a: Round, b: Round) -> Relation:
    """Another tool, file or plain value is another step. Other words for a command, a search or an edit are unclear."""
    if a.error or b.error:
        return "unclear"
    if not a.tool_calls and not b.tool_calls:
        if bool(a.answer.strip()) != bool(b.answer.strip()):
            return "different"
        return compare(question, a.answer, b.answer)
    ours, theirs = ([_best(call, others.tool_calls) for call in own.tool_calls] for own, others in ((a, b), (b, a)))
    relations = {*ours, *theirs}
    return relations.pop() if len(relations) == 1 else "unclear"


def distance(a: Round, b: Round, relation: Relation) -> float:
    """A conflict comes before any difference in wording."""
    if relation == "same":
        return 0
    apart = 1 - token_sort_ratio(_said(a), _said(b)) / 100
    return round((apart + (relation == "different")) / 2, 3)


def _said(round_: Round) -> str:
    calls = (f"{call.name} {call.arguments[:_COMPARED_LENGTH]}" for call in round_.tool_calls)
    return " ".join([*calls, round_.answer[:_COMPARED_LENGTH]])[:_COMPARED_LENGTH]


def _best(call: ToolCall, others: list[ToolCall]) -> Relation:
    relations = {_relation(call, other) for other in others}
    return "same" if "same" in relations else "unclear" if "unclear" in relations else "different"


def _relation(a: ToolCall, b: ToolCall) -> Relation:
    ours, theirs = (load_object(call.arguments.encode(errors="replace")) for call in (a, b))
    if a.name == b.name and (a.arguments.strip() == b.arguments.strip() or (ours is not None and ours == theirs)):
        return "same"
    first, second = step_of(a), step_of(b)
    if first.action != second.action or (first.action == "other" and a.name != b.name):
        return "different"
    if first.action == "other":
        shared = [(ours[key], theirs[key]) for key in ours if key in theirs] if ours and theirs else []
        return "different" if any(_conflict(*values) for values in shared) else "unclear"
    if first.action in ("run", "search"):
        return "unclear"
    # One may give the whole path, and the other only its end.
    short, long = sorted(("/" + step.target.replace("\\", "/").removeprefix("./") for step in (first, second)), key=len)
    return "unclear" if long.endswith(short) else "different"


def _conflict(a: object, b: object) -> bool:
    """Short texts conflict if they share no word, so "Paris" and "Paris, France" do not."""
    if isinstance(a, str) and isinstance(b, str):
        if max(len(a), len(b)) > _LONGEST_VALUE:
            return False
        ours, theirs = (set(text.casefold().replace(",", " ").split()) for text in (a, b))
        return ours != theirs and ours.isdisjoint(theirs)
    return isinstance(a, int | float) and isinstance(b, int | float) and a != b
