"""Which dialect a route speaks."""

from proxy.wire.chat import Chat
from proxy.wire.completions import Completions, Native
from proxy.wire.dialect import Dialect
from proxy.wire.messages import Messages
from proxy.wire.responses import Responses

CHAT = Chat()
RECORDED_ROUTES: dict[str, Dialect] = {
    "/v1/chat/completions": CHAT,
    "/chat/completions": CHAT,
    "/api/v0/chat/completions": CHAT,
    "/v1/completions": Completions(),
    "/api/v0/completions": Completions(),
    "/completion": Native(),
    "/completions": Native(),
    "/v1/responses": Responses(),
    "/responses": Responses(),
    "/v1/messages": Messages(),
}
