"""A case made from a stored turn, which may lack some of what the model saw."""

from proxy.analysis.agent.digests import note_result
from proxy.analysis.case import Case, Missing
from proxy.assist.prompts import current_values_in, without_notes
from proxy.config.schema import Config
from proxy.conversation.text_agents.reading import as_tool_loop, text_agent_of
from proxy.records import Turn
from proxy.wire.dialects.base import RESULT_NOT_STORED, Message, server_steps
from proxy.wire.stored_request import stored_request

# Their requests hold the model's own earlier words as if they were given, so the first review's sources stand.
_QUOTE_THE_MODEL = ("reflect", "branch", "live")


def stored_case(turn: Turn, config: Config) -> Case:
    calls = [call for round_ in turn.rounds for call in round_.tool_calls]
    for call in calls:
        if call.result is not None and not call.is_unapproved:
            note_result(call, call.result)
    missing: set[Missing] = set()
    if turn.rounds and (request := stored_request(turn.rounds[-1])):
        request.messages += server_steps(turn.rounds)
        if turn.origin in _QUOTE_THE_MODEL or any(each.text.endswith(RESULT_NOT_STORED) for each in request.messages):
            missing.add("sources")
        if current := next(filter(None, (current_values_in(each.text) for each in reversed(request.messages))), ""):
            request.messages.insert(0, Message("system", current))
        for message in request.messages:
            message.text = without_notes(message.text)
        seen = as_tool_loop(request.messages, text_agent_of(turn.agent, request))
        return Case(turn, config, seen, request.tools, request.max_tokens, frozenset(missing))
    missing.add("request")
    # All that an imported turn is known to have seen is in the turn itself.
    if turn.origin != "import" or any(call.result is None for round_ in turn.rounds[:-1] for call in round_.tool_calls):
        missing.add("sources")
    messages = [Message("user", turn.user_text), *(Message("tool", call.result) for call in calls if call.result)]
    limit = turn.rounds[-1].token_limit if turn.rounds else None
    return Case(turn, config, messages, max_tokens=limit, missing=frozenset(missing))
