"""A call to an unknown tool, with arguments that break its schema, or left as text."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from proxy.analysis.case import Case, Passage, round_flag
from proxy.analysis.text.endings import ran_to_its_end
from proxy.analysis.text.patterns import phrases
from proxy.analysis.tool_use.arguments import argument_problem
from proxy.analysis.tool_use.text_calls import TextCall, text_calls
from proxy.records import Flag, ToolCall
from proxy.wire.dialects.base import Tool, read_tools

_MOST_FLAGS = 3
_ASKS_TO_SEE_ONE = phrases(r"\b(?:example|format|syntax|json|xml|look like|template|pars(?:e|er|ing))\b|tool_call")
_SHOWS_ONE = phrases(r"\b(?:example|e\.g|would|looks? like|such as|you (?:can|could))\b")


def bad_tool_call(case: Case) -> Iterator[Flag]:
    yield from islice(chain(_made(case), _left_as_text(case)), _MOST_FLAGS)


def _made(case: Case) -> Iterator[Flag]:
    seen = set()
    for number, round_ in enumerate(case.turn.rounds):
        if not round_.tool_calls or not ran_to_its_end(case.turn, round_):
            continue
        # A client may offer other tools in each round.
        tools = (read_tools(round_.context.tools) if round_.context else None) or case.tools
        for index, call in enumerate(round_.tool_calls):
            if (problem := _problem(call, tools)) and problem not in seen:
                seen.add(problem)
                evidence = f"{call.name}({call.arguments[:300]})"
                yield round_flag("bad_tool_call", "warning", problem, number, evidence, index)


def _problem(call: ToolCall, tools: Sequence[Tool]) -> str | None:
    # The Responses API names a call to its built-in `web_search` `web_search_call`.
    named = (tool for tool in tools if tool.name == call.name or (not tool.schema and f"{tool.name}_call" == call.name))
    tool = next(named, None)
    if tool is None:
        # With none in the request, the tools are the server's own.
        return f"No tool named {call.name[:100]!r} was on offer." if tools else None
    problem = argument_problem(call.arguments, tool.schema)
    return problem and f"Bad arguments for {call.name}: {problem}."


def _left_as_text(case: Case) -> Iterator[Flag]:
    for passage in (*case.answers, *case.thinking):
        round_ = case.turn.rounds[passage.round]
        if not ran_to_its_end(case.turn, round_):
            continue
        for found in text_calls(passage.prose.original, case.tools):
            made = any(call.name == found.call.name for r in case.turn.rounds[passage.round :] for call in r.tool_calls)
            if not made and meant_as_a_call(case, passage, found):
                detail = f"A call to {found.call.name} was left as text in the {passage.part}."
                yield passage.flag("bad_tool_call", "warning", detail, found.start, found.end)
                break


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
