"""Where a request goes, in which API, and the changes to it that depend on both."""

import random
from dataclasses import dataclass, field

from proxy.assist.prompts import with_closing_sentence
from proxy.records import Json
from proxy.upstream.connection import Upstream
from proxy.upstream.discovery import Server
from proxy.upstream.http_client import Headers
from proxy.wire.dialects.base import Dialect
from proxy.wire.dialects.editor import Editor
from proxy.wire.dialects.editors import EDITORS


@dataclass(frozen=True)
class Route:
    dialect: Dialect
    upstream: Upstream
    server: Server
    target: str
    headers: Headers = field(default=((b"Content-Type", b"application/json"),), repr=False)
    # The client's keys, kept only to take them out of an error message.
    client_keys: tuple[str, ...] = field(default=(), repr=False)

    @property
    def editor(self) -> Editor | None:
        """None for an API that is only recorded."""
        return EDITORS.get(self.dialect.api)

    def reseeded(self, body: Json) -> Json:
        takes_a_seed = self.server.profile.takes_seed_on_every_api or self.dialect.api in ("chat", "ollama_chat")
        seed = {"seed": random.randrange(2**31)}
        return self.editor.with_sampling(body, seed) if self.editor and takes_a_seed else body

    def without_thinking(self, body: Json) -> Json:
        if self.server.profile.switches_by_effort and self.dialect.api == "chat":
            return body | {"reasoning_effort": "none"}
        return self.editor.without_thinking(body) if self.editor else body

    def with_budget(self, body: Json, tokens: int) -> Json:
        """Unchanged for a server that takes no thinking budget."""
        profile = self.server.profile
        if (name := profile.chat_budget_field) and self.dialect.api == "chat":
            return body | {name: tokens} if tokens >= 0 else {key: body[key] for key in body if key != name}
        if not self.editor or not profile.takes_thinking_budget:
            return body
        return with_closing_sentence(self.editor.with_budget(body, tokens), tokens)

    def with_first_budget(self, body: Json, tokens: int) -> Json:
        """A budget that the request has already stays, and a negative one is none."""
        is_given = tokens < 0 or (self.editor and self.editor.has_budget(body))
        return body if is_given else self.with_budget(body, tokens)
