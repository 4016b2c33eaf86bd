"""llama-server's routes for templates and tokens."""

from typing import Any

from proxy.errors import UserError
from proxy.records import Json, Token, to_json
from proxy.upstream.connection import UnreachableError, Upstream
from proxy.upstream.http_client import NETWORK_ERRORS, describe
from proxy.wire.loose_json import as_object, as_objects, as_text, load_object


class LlamaRoutes:
    """A router needs the `model` with every call."""

    def __init__(self, upstream: Upstream, model: str) -> None:
        self._upstream, self._model = upstream, model

    async def templated(self, chat: Json) -> str:
        return str(await self._post("/apply-template", chat, "prompt"))

    async def ids(self, text: str, *, is_prompt: bool = False) -> list[int]:
        body = {"content": text, "add_special": is_prompt, "parse_special": True}
        return list(await self._post("/tokenize", body, "tokens"))

    async def tokens(self, text: str) -> list[Token]:
        """Unmeasured. Where a character takes several, the last has its text."""
        tokens, pending = [], b""
        for each in as_objects(await self._post("/tokenize", {"content": text, "with_pieces": True}, "tokens")):
            pending += each["piece"].encode() if isinstance(each["piece"], str) else bytes(each["piece"])
            whole = pending.decode(errors="ignore")
            tokens.append(Token(whole, "other", id=each["id"]))
            pending = pending[len(whole.encode()) :]
        return tokens

    async def text(self, ids: list[int]) -> str:
        return str(await self._post("/detokenize", {"tokens": ids}, "content"))

    async def _post(self, route: str, body: Json, field: str) -> Any:
        try:
            sent = to_json(body | {"model": self._model})
            response = await self._upstream.send("POST", route, [(b"Content-Type", b"application/json")], sent)
            try:
                answer = load_object(await response.aread()) or {}
            finally:
                await response.aclose()
        except (UnreachableError, *NETWORK_ERRORS) as error:
            raise UserError(describe(error)) from None
        if not isinstance(answer.get(field), str | list):
            said = as_text(as_object(answer.get("error")).get("message")) or f"HTTP {response.status_code}"
            raise UserError(f"the server's {route} failed: {said[:200]}")
        return answer[field]
