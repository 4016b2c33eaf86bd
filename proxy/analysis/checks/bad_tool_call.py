"""A call to an unknown tool, with arguments that break its schema, or left as text."""

from collections.abc import Iterator, Sequence
from itertools import islice

from proxy.analysis.case import Case, Passage, round_flag
from proxy.analysis.check import check
from proxy.analysis.text.endings import ran_to_its_end
from proxy.analysis.text.patterns import phrases
from proxy.analysis.tool_use.arguments import argument_problem
from proxy.analysis.tool_use.text_calls import TextCall, text_calls
from proxy.records import Flag, ToolCall
from proxy.wire.dialects.base import Tool, read_tools

_MOST_FLAGS = 3
_ASKS_TO_SEE_ONE = phrases(r"\b(?:example|format|syntax|json|xml|look like|template|pars(?:e|er|ing))\b|tool_call")
_SHOWS_ONE = phrases(r"\b(?:example|e\.g|would|looks? like|such as|you (?:can|could))\b")


@check("bad_tool_call", "Bad tool call", bit=5, needs={"request", "whole_reply"}, most=_MOST_FLAGS, rereads=1)
def bad_tool_call(case: Case) -> Iterator[Flag]:
    for number, round_ in case.new_rounds:
        if ran_to_its_end(case.turn, round_):
            yield from islice(_made(case, number), _MOST_FLAGS)
            for passage in reversed(case.passages(number, number)):
                yield from islice(_left_as_text(case, passage), 1)


def _made(case: Case, number: int) -> Iterator[Flag]:
    round_, seen = case.turn.rounds[number], set()
    # A client may offer other tools in each round.
    tools = (read_tools(round_.context.tools) if round_.context and round_.tool_calls else None) or case.tools
    for index, call in enumerate(round_.tool_calls):
        if (problem := _problem(call, tools)) and problem not in seen:
            seen.add(problem)
            yield round_flag("warning", problem, number, f"{call.name}({call.arguments[:300]})", index)


def _problem(call: ToolCall, tools: Sequence[Tool]) -> str | None:
    # The Responses API names a call to its built-in `web_search` `web_search_call`.
    named = (tool for tool in tools if tool.name == call.name or (not tool.schema and f"{tool.name}_call" == call.name))
    tool = next(named, None)
    if tool is None:
        # With none in the request, the tools are the server's own.
        return f"No tool named {call.name[:100]!r} was on offer." if tools else None
    problem = argument_problem(call.arguments, tool.schema)
    return problem and f"Bad arguments for {call.name}: {problem}."


def _left_as_text(case: Case, passage: Passage) -> Iterator[Flag]:
    """Unless this round or the next went on to make the call."""
    made = {call.name for round_ in case.turn.rounds[passage.round : passage.round + 2] for call in round_.tool_calls}
    for found in text_calls(passage.prose.original, case.tools):
        if found.call.name not in made and meant_as_a_call(case, passage, found):
            detail = f"A call to {found.call.name} was left as text in the {passage.part}."
            if not case.config.tools.rescue:
                detail += " With rescue = true under [tools], a well-formed one becomes a real call."
            yield passage.flag("warning", detail, found.start, found.end)


def meant_as_a_call(case: Case, passage: Passage, found: TextCall) -> bool:
    round_, text = case.turn.rounds[passage.round], passage.prose.original
    if passage.part == "thinking":
        # Models draft calls as they think. One is stranded if nothing came of the round, or the thinking ends on it.
        ends_on_it = found.tagged and bool(case.tools) and not text[found.end :].strip()
        return not round_.tool_calls and (not round_.answer.strip() or ends_on_it)
    # Without tools in the request, a client that describes the tags in its prompt reads them itself.
    own_format = not case.tools and any(mark in case.system for mark in ("tool_call", "<function", "TOOL_CALLS"))
    if case.turn.kind == "structured" or own_format:
        return False
    if found.tagged and case.tools and not passage.prose.text[found.start].isspace():
        return True
    shown = _ASKS_TO_SEE_ONE.search(case.turn.user_text[:2000]) or _SHOWS_ONE.search(text[: found.start][-200:])
    in_code = passage.prose.text[found.start].isspace()
    return not shown and (bool(case.tools) or not in_code) and len(text) - (found.end - found.start) < 400
