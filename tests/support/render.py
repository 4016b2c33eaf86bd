"""Turns a Reply into the bytes that a server would send for one request."""

import json
import math
import zlib

from tests.support.script import DONE, Raw, data, dumps, event

PROMPT_TOKENS = 7
REPLY_ID = "reply-1"


def render(reply, api, body, personality):
    dialect = DIALECTS[api](reply, api, body, personality)
    if body.get("stream", api == "ollama_chat"):
        return Raw(*dialect.stream(), content_type=dialect.stream_type)
    pauses = [piece for part in ("reasoning", "answer") for piece in reply.pieces(part) if not isinstance(piece, str)]
    return Raw(*pauses, dumps(dialect.whole()), content_type="application/json")


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


class Dialect:
    stream_type = "text/event-stream"

    def __init__(self, reply, api, body, personality):
        self.reply, self.body, self.personality = reply, body, personality
        self.candidates = personality.candidates(api, body)
        self.measured = self.candidates is not None
        self.head = {"id": REPLY_ID, "model": personality.model}
        self.reasoning, self.answer = reply.text("reasoning"), reply.text("answer")
        self.count = len(reply.tokens("reasoning") + reply.tokens("answer")) + 2 * len(reply.calls)
        timings = {"cache_n": 0, "prompt_n": PROMPT_TOKENS, "prompt_ms": 5.5, "predicted_n": self.count}
        self.timings = {"timings": timings | {"predicted_ms": 20.5}} if personality.native_details else {}

    def each(self, part, frame):
        """A frame for each token, with the gates left in their places."""
        return [frame(piece) if isinstance(piece, str) else piece for piece in self.reply.pieces(part)]

    def entries(self, *tokens):
        return [self._entry(token) for token in tokens]

    def _entry(self, token):
        chance = self.reply.probs.get(token.strip(), 0.9)
        rivals = [self._candidate(f" rival{n}", (1 - chance) / 2**n) for n in range(1, self.candidates) if chance < 1]
        chosen = self._candidate(token, chance)
        ranked = sorted([chosen, *rivals], key=lambda candidate: -candidate["logprob"])
        return chosen | {"top_logprobs": ranked[: self.candidates]}

    def _candidate(self, token, chance):
        token_id = {"id": zlib.crc32(token.encode()) % 50_000} if self.personality.native_details else {}
        return {**token_id, "token": token, "bytes": list(token.encode()), "logprob": math.log(chance)}


class Chat(Dialect):
    def stream(self):
        yield self.chunk({"delta": {"role": "assistant", "content": None}})
        yield from self.each("reasoning", lambda t: self.chunk({"delta": {self.personality.reasoning_field: t}}, t))
        yield from self.each("answer", lambda t: self.chunk({"delta": {"content": t}}, t))
        for index, call in enumerate(self.reply.calls):
            first, rest = halves(call.arguments)
            opening = {"index": index, **self.call(call, first)}
            yield self.chunk({"delta": {"tool_calls": [opening]}}, first)
            yield self.chunk({"delta": {"tool_calls": [{"index": index, "function": {"arguments": rest}}]}}, rest)
        yield from self.closing({"delta": {}})

    def whole(self):
        message = {"role": "assistant", "content": self.answer}
        tokens = self.reply.tokens("answer")
        if self.reasoning:
            message[self.personality.reasoning_field] = self.reasoning
            tokens = [*self.reply.tokens("reasoning"), "</think>", *tokens]
        for call in self.reply.calls:
            message.setdefault("tool_calls", []).append(self.call(call, call.arguments))
            opening = f'{{"name": "{call.name}", "arguments": '
            tokens += ["<tool_call>", opening, *halves(call.arguments), "}", "</tool_call>"]
        return self.completion("chat.completion", {"message": message}, tokens)

    def completion(self, name, choice, tokens):
        end = [""] if self.personality.native_details else []
        choices = [{"index": 0, **choice, "finish_reason": self.finish_reason(), **self.logprobs(*tokens, *end)}]
        return {**self.head, "object": name, "choices": choices, "usage": self.usage(), **self.timings}

    def closing(self, choice):
        last = {"choices": [{"index": 0, **choice, "finish_reason": self.finish_reason()}]}
        if (self.body.get("stream_options") or {}).get("include_usage"):
            yield data(self.head | last)
            last = {"choices": [], "usage": self.usage()}
        yield data(self.head | last | self.timings)
        yield DONE

    def chunk(self, choice, *tokens):
        choices = [{"index": 0, **choice, "finish_reason": None, **self.logprobs(*tokens)}]
        return data({**self.head, "object": "chat.completion.chunk", "choices": choices})

    def logprobs(self, *tokens):
        return {"logprobs": {"content": self.entries(*tokens)}} if self.measured and tokens else {}

    def call(self, call, arguments):
        call_id = {"id": call.id} if call.id else {}
        return {**call_id, "type": "function", "function": {"name": call.name, "arguments": arguments}}

    def finish_reason(self):
        return "length" if self.reply.cut_off else "tool_calls" if self.reply.calls else "stop"

    def usage(self):
        total = PROMPT_TOKENS + self.count
        return {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": self.count, "total_tokens": total}


class Text:
    """For the APIs that have one text, with the thinking inline."""

    def inline(self, frame):
        thinking = [frame("<think>"), *self.each("reasoning", frame), frame("</think>")] if self.reasoning else []
        return thinking + self.each("answer", frame)

    def all_tokens(self):
        return [piece for piece in self.inline(str) if isinstance(piece, str)]


class Completions(Text, Chat):
    def stream(self):
        yield from self.inline(lambda token: self.chunk({"text": token}, token))
        yield from self.closing({"text": ""})

    def whole(self):
        return self.completion("text_completion", {"text": "".join(self.all_tokens())}, self.all_tokens())


class Native(Text, Dialect):
    def stream(self):
        yield from self.inline(lambda token: data({"index": 0, "stop": False, **self.output(token)}))
        yield data(self.whole() | {"content": ""} | ({"completion_probabilities": []} if self.measured else {}))

    def whole(self):
        stop = {"stop": True, "stop_type": "limit" if self.reply.cut_off else "eos", "model": self.personality.model}
        counts = {"tokens_predicted": self.count, "tokens_evaluated": PROMPT_TOKENS}
        return {"index": 0, **self.output(*self.all_tokens()), **stop, **counts, **self.timings}

    def output(self, *tokens):
        probabilities = {"completion_probabilities": self.entries(*tokens)} if self.measured else {}
        return {"content": "".join(tokens), **probabilities}


class Responses(Dialect):
    def stream(self):
        yield event("response.created", response=self.head | {"status": "in_progress"})
        for index, item in enumerate(self.items()):
            yield from self.stream_item(item, {"item_id": item["id"], "output_index": index})
        yield event("response.completed", response=self.whole())

    def stream_item(self, item, place):
        empty = {"arguments": ""} if item["type"] == "function_call" else {"content": []}
        yield event("response.output_item.added", output_index=place["output_index"], item=item | empty)
        if item["type"] == "reasoning":
            yield from self.each("reasoning", lambda t: event("response.reasoning_text.delta", delta=t, **place))
        elif item["type"] == "message":
            name = "response.output_text.delta"
            yield from self.each("answer", lambda t: event(name, delta=t, logprobs=self.logprobs(t), **place))
            yield event("response.content_part.done", part=item["content"][0], **place)
        else:
            for half in halves(item["arguments"]):
                yield event("response.function_call_arguments.delta", delta=half, **place)
        yield event("response.output_item.done", output_index=place["output_index"], item=item)

    def whole(self):
        usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": self.count, "total_tokens": PROMPT_TOKENS + self.count}
        return self.head | {"object": "response", "status": "completed", "output": list(self.items()), "usage": usage}

    def items(self):
        if self.reasoning:
            thought = {"type": "reasoning_text", "text": self.reasoning}
            yield {"id": "rs_1", "type": "reasoning", "summary": [], "content": [thought]}
        if self.answer:
            text = {"type": "output_text", "text": self.answer, "logprobs": self.logprobs(*self.reply.tokens("answer"))}
            yield {"id": "msg_1", "type": "message", "role": "assistant", "content": [text]}
        for index, call in enumerate(self.reply.calls):
            function = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
            yield {"id": f"fc_{index}", "type": "function_call", **function}

    def logprobs(self, *tokens):
        return self.entries(*tokens) if self.measured else []


class Messages(Dialect):
    def stream(self):
        message = self.whole()
        usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": 0}
        yield event("message_start", message=message | {"content": [], "stop_reason": None, "usage": usage})
        for index, block in enumerate(message["content"]):
            yield from self.stream_block(index, block)
        # Blocks overlap, as llama-server's do: none stops until all have been sent.
        yield from (event("content_block_stop", index=index) for index in range(len(message["content"])))
        yield event("message_delta", delta={"stop_reason": message["stop_reason"]}, usage={"output_tokens": self.count})
        yield event("message_stop")

    def stream_block(self, index, block):
        def more(name, **fields):
            return event("content_block_delta", index=index, delta={"type": name, **fields})

        kind = block["type"]
        empty = {"input": {}} if kind == "tool_use" else {kind: ""}
        yield event("content_block_start", index=index, content_block=block | empty)
        if kind == "tool_use":
            yield from (more("input_json_delta", partial_json=half) for half in halves(json.dumps(block["input"])))
        else:
            part = "reasoning" if kind == "thinking" else "answer"
            yield from self.each(part, lambda token: more(f"{kind}_delta", **{kind: token}))

    def whole(self):
        blocks = [{"type": "thinking", "thinking": self.reasoning, "signature": ""}] if self.reasoning else []
        blocks += [{"type": "text", "text": self.answer}] if self.answer else []
        for call in self.reply.calls:
            blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)})
        reason = "max_tokens" if self.reply.cut_off else "tool_use" if self.reply.calls else "end_turn"
        usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": self.count}
        message = {"type": "message", "role": "assistant", "content": blocks, "stop_reason": reason, "usage": usage}
        return self.head | message


class OllamaChat(Dialect):
    stream_type = "application/x-ndjson"

    def stream(self):
        yield from self.each("reasoning", lambda token: dumps(self.line({"thinking": token}, token)) + b"\n")
        yield from self.each("answer", lambda token: dumps(self.line({"content": token}, token)) + b"\n")
        yield from (dumps(self.line({"tool_calls": [call]})) + b"\n" for call in self.calls())
        yield dumps(self.line({}) | self.ending()) + b"\n"

    def whole(self):
        message = {"content": self.answer, "thinking": self.reasoning, "tool_calls": self.calls()}
        tokens = self.reply.tokens("reasoning") + self.reply.tokens("answer")
        return self.line({name: value for name, value in message.items() if value}, *tokens) | self.ending()

    def line(self, message, *tokens):
        measured = {"logprobs": self.entries(*tokens)} if self.measured and tokens else {}
        message = {"role": "assistant", "content": ""} | message
        return {"model": self.personality.model, "message": message, "done": False, **measured}

    def calls(self):
        return [
            {"id": call.id, "function": {"index": index, "name": call.name, "arguments": json.loads(call.arguments)}}
            for index, call in enumerate(self.reply.calls)
        ]

    def ending(self):
        reason = "length" if self.reply.cut_off else "stop"
        return {"done": True, "done_reason": reason, "prompt_eval_count": PROMPT_TOKENS, "eval_count": self.count}


DIALECTS = {
    "ollama_chat": OllamaChat,
    "chat": Chat,
    "completions": Completions,
    "native": Native,
    "responses": Responses,
    "messages": Messages,
}
