"""Raw prompts: `/v1/completions` and llama-server's own `/completion`."""

import re
from typing import Any, ClassVar

from proxy.records import Api, Context, Json, Round
from proxy.upstream.profile import Profile
from proxy.wire.dialects.base import Message, Request, Withheld, is_constrained
from proxy.wire.dialects.chat.read import Chat, is_placeholder, llama_fields
from proxy.wire.loose_json import as_count, as_object, as_objects, as_text
from proxy.wire.probabilities import read_entries
from proxy.wire.reply import MOST_CHOICES, Delta, Reply

# A raw prompt holds the whole chat. Cut at line ends, its unchanged start is stored only once.
_PIECE = re.compile(r".{1,1000}[^\n]*\n?", re.DOTALL)


class Completions(Chat):
    api: ClassVar[Api] = "completions"
    context_fields = ("prompt",)

    def read_request(self, body: Json) -> Request:
        return Request(
            body,
            [Message("user", _prompt_text(body.get("prompt")))],
            max_tokens=Round.limit_in(body),
            constrained=is_constrained(body, body.get("response_format")),
            raw=True,
            prompts=_prompt_count(body.get("prompt")),
        )

    def context(self, body: Json, keep_results: bool) -> Context:
        prompt = body.get("prompt")
        return Context(messages=prompt_pieces(prompt) if isinstance(prompt, str) else [prompt])

    def withhold(self, event: Json, added: Json) -> Withheld:
        withheld = super().withhold(event, added)
        if withheld != "all" and "stream_options" in added and is_placeholder(as_object(event.get("usage"))):
            del event["usage"]
            return "part"
        return withheld

    def _has_asked(self, body: Json) -> bool:
        return body.get("logprobs") is not None and body["logprobs"] is not False

    def _openai_fields(self, top: int) -> Json:
        return {"logprobs": top}

    def _drop_logprobs(self, choice: Json) -> None:
        choice["logprobs"] = None


class Native(Completions):
    api: ClassVar[Api] = "native"

    def read_event(self, event: Json, reply: Reply) -> None:
        choice = reply.choices[min(as_count(event.get("index")) or 0, MOST_CHOICES)]
        entries = as_objects(event.get("completion_probabilities"))
        reply.post_sampling = "prob" in entries[0] if entries else reply.post_sampling
        if event.get("content") or entries:
            choice.deltas.append(Delta("", as_text(event.get("content")), read_entries(entries)))
        if event.get("stop"):
            reply.describe(event)
            reply.time(event.get("timings"))
            choice.finish_reason = "length" if event.get("stop_type") == "limit" else "stop"
        reply.closing = reply.finished

    def ask_for_probs(self, body: Json, server: Profile, top: int) -> Json | None:
        return {} if body.get("n_probs") or body.get("logprobs") else llama_fields(body, top)

    def withhold(self, event: Json, added: Json) -> Withheld:
        had_entries = event.pop("completion_probabilities", None) is not None
        if (settings := as_object(event.get("generation_settings"))).get("n_probs"):
            settings["n_probs"] = 0
            if "post_sampling_probs" in added:
                settings["post_sampling_probs"] = True
            return "part"
        return "part" if had_entries else "nothing"


def prompt_pieces(prompt: str) -> list[str]:
    return _PIECE.findall(prompt)


def _prompt_count(prompt: Any) -> int:
    """A list with token ids in it is one prompt."""
    several = isinstance(prompt, list) and not any(isinstance(piece, int) for piece in prompt)
    return max(len(prompt), 1) if several else 1


def _prompt_text(prompt: Any) -> str:
    if isinstance(prompt, list):
        return "".join(piece for piece in prompt if isinstance(piece, str))
    return as_text(prompt) or as_text(as_object(prompt).get("prompt_string"))
