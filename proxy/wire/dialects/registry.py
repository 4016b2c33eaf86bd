"""Which dialect a route speaks."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from proxy.wire.dialects.anthropic.read import Messages
from proxy.wire.dialects.base import Dialect
from proxy.wire.dialects.chat.read import Chat
from proxy.wire.dialects.completions import Completions, Native
from proxy.wire.dialects.gemini import Gemini
from proxy.wire.dialects.lm_studio import LMStudioChat
from proxy.wire.dialects.ollama.read import OllamaChat, OllamaGenerate
from proxy.wire.dialects.responses.read import Responses

CHAT = Chat()
RECORDED_ROUTES: dict[str, Dialect] = {
    "/v1/chat/completions": CHAT,
    "/chat/completions": CHAT,
    "/api/v0/chat/completions": CHAT,
    "/v1beta/openai/chat/completions": CHAT,
    "/v1/completions": Completions(),
    "/api/v0/completions": Completions(),
    "/completion": Native(),
    "/completions": Native(),
    "/v1/responses": Responses(),
    "/responses": Responses(),
    "/v1/messages": Messages(),
    "/api/chat": OllamaChat(),
    "/api/generate": OllamaGenerate(),
    "/api/v1/chat": LMStudioChat(),
}
# Vertex AI has a project and a publisher before the model.
_GEMINI_ROUTE = re.compile(r"/(?:models|tunedModels)/([^/]+):(generateContent|streamGenerateContent)\Z")


def dialect_for(path: str, query: Mapping[str, str]) -> Dialect | None:
    if dialect := RECORDED_ROUTES.get(path.rstrip("/")):
        return dialect
    if route := _GEMINI_ROUTE.search(unquote(path)):
        as_events = query.get("alt", query.get("$alt")) == "sse"
        return Gemini(route[1], streamed=route[2] == "streamGenerateContent", as_events=as_events)
    return None
