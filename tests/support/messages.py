"""Requests, written once as chat messages and translated for the other APIs."""

import json

PATHS = {
    "chat": "/v1/chat/completions",
    "completions": "/v1/completions",
    "native": "/completion",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
}
ALL_PATHS = PATHS | {"ollama_chat": "/api/chat"}
CONVERSATION_APIS = ("chat", "responses", "messages", "ollama_chat")


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def assistant(text="", *calls):
    functions = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}} for c in calls
    ]
    return {"role": "assistant", "content": text} | ({"tool_calls": functions} if calls else {})


def result(call, text):
    return {"role": "tool", "tool_call_id": call.id, "content": text}


def request_body(api, messages, tools=(), **fields):
    """`messages` may be one user text. `tools` are names."""
    messages = [user(messages)] if isinstance(messages, str) else messages
    if api in ("completions", "native"):
        body = {"prompt": messages[-1]["content"]}
    elif api == "responses":
        body = {"input": [item for message in messages for item in _items(message)]}
    elif api == "messages":
        body = {"max_tokens": 100, "messages": [_blocks(m) for m in messages if m["role"] != "system"]}
        body |= {"system": messages[0]["content"]} if messages[0]["role"] == "system" else {}
    elif api == "ollama_chat":
        body = {"messages": [_without_ids(message) for message in messages]}
    else:
        body = {"messages": messages}
    return {"model": "tiny"} | body | ({"tools": [_tool(api, name) for name in tools]} if tools else {}) | fields


def _tool(api, name):
    if api == "messages":
        return {"name": name, "input_schema": {"type": "object"}}
    function = {"name": name, "parameters": {"type": "object"}}
    return {"type": "function"} | (function if api == "responses" else {"function": function})


def _items(message):
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}]
    calls = [{"type": "function_call", "call_id": c["id"], **c["function"]} for c in message.get("tool_calls", [])]
    text = [{"role": message["role"], "content": message["content"]}] if message["content"] or not calls else []
    return text + calls


def _without_ids(message):
    """As Ollama's own Python client sends it."""
    functions = [call["function"] for call in message.get("tool_calls", [])]
    calls = [{"function": each | {"arguments": json.loads(each["arguments"])}} for each in functions]
    return {"role": message["role"], "content": message["content"]} | ({"tool_calls": calls} if calls else {})


def _blocks(message):
    if message["role"] == "tool":
        return user([{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}])
    if "tool_calls" not in message:
        return message
    blocks = [{"type": "text", "text": message["content"]}] if message["content"] else []
    for call in message["tool_calls"]:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return {"role": "assistant", "content": blocks}
