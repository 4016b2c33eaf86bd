"""The official SDKs as the judges of whether a reply is well formed."""

from dataclasses import dataclass

import anthropic
import ollama
import openai

from tests.support.messages import request_body, user


@dataclass
class Heard:
    text: str
    calls: list[str]
    ending: str


async def hear(tap, api, stream, messages, **fields):
    """What an SDK makes of the reply. For a stream, its deltas must add up to its final message."""
    body = request_body(api, [user(messages)] if isinstance(messages, str) else messages, **fields)
    if api == "ollama_chat":
        headers = body.pop("extra_headers", None)
        async with ollama.AsyncClient(tap.proxy_url, headers=headers, verify=False, trust_env=False) as client:
            return await _ollama(client, stream, body)
    if api == "messages":
        async with anthropic.AsyncAnthropic(base_url=tap.proxy_url, api_key="unused", max_retries=0) as client:
            return await _messages(client, stream, body)
    async with openai.AsyncOpenAI(base_url=f"{tap.proxy_url}/v1", api_key="unused", max_retries=0) as client:
        return await (_chat if api == "chat" else _responses)(client, stream, body)


async def _chat(client, stream, body):
    reply = await client.chat.completions.create(stream=stream, **body)
    choices = [choice async for chunk in reply for choice in chunk.choices] if stream else reply.choices
    assert [bool(choice.finish_reason) for choice in choices] == [False] * (len(choices) - 1) + [True]
    said = [choice.delta if stream else choice.message for choice in choices]
    calls = [call.function.name for each in said for call in each.tool_calls or [] if call.function.name]
    return Heard("".join(each.content or "" for each in said), calls, choices[-1].finish_reason)


async def _ollama(client, stream, body):
    reply = await client.chat(stream=stream, **body)
    lines = [line async for line in reply] if stream else [reply]
    assert [line.done for line in lines] == [False] * (len(lines) - 1) + [True]
    calls = [call.function.name for line in lines for call in line.message.tool_calls or []]
    ending = "tool_calls" if calls and lines[-1].done_reason == "stop" else lines[-1].done_reason
    return Heard("".join(line.message.content for line in lines), calls, ending)


async def _responses(client, stream, body):
    reply = await client.responses.create(stream=stream, **body)
    if stream:
        events = [event async for event in reply]
        [reply] = [event.response for event in events if event.type in ("response.completed", "response.incomplete")]
        assert (
            "".join(event.delta for event in events if event.type == "response.output_text.delta") == reply.output_text
        )
        assert [event.item for event in events if event.type == "response.output_item.done"] == reply.output
    calls = [item.name for item in reply.output if item.type == "function_call"]
    return Heard(
        reply.output_text, calls, "tool_calls" if calls else "stop" if reply.status == "completed" else "length"
    )


async def _messages(client, stream, body):
    if stream:
        async with client.messages.stream(**body) as events:
            reply = await events.get_final_message()
    else:
        reply = await client.messages.create(**body)
    text = "".join(block.text for block in reply.content if block.type == "text")
    ending = {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length"}[reply.stop_reason]
    return Heard(text, [block.name for block in reply.content if block.type == "tool_use"], ending)
