"""Limits how long the model thinks: on a budget for a turn, and not at all for a frontend's chores."""

import re

from proxy.config.schema import Config
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware

_SHORT_CHORE = re.compile(r"\b(?:title|tags)\b", re.IGNORECASE)
_INSTRUCTION = 160
_SHORT_CHORE_TOKENS = 200


class ThinkingBudget(Middleware):
    label = "Budget"

    def enabled(self, config: Config) -> bool:
        return config.adaptive.quiet_background or config.adaptive.first_budget >= 0

    async def prepare(self, exchange: Exchange) -> None:
        adaptive, route, kind = exchange.config.adaptive, exchange.route, exchange.turn.kind
        editor, profile = route.editor, route.server.profile
        if not editor:
            return
        if kind == "background" and adaptive.quiet_background and profile.thinking_switch != "ignored":
            request, body = exchange.request, route.without_thinking(exchange.body)
            is_short = any(_SHORT_CHORE.search(text, 0, _INSTRUCTION) for text in (request.system, request.user_text))
            # Where the switch may be ignored, a cap would cut the thinking off and leave no title.
            if is_short and profile.thinking_switch == "obeyed" and request.max_tokens != 0:
                body = editor.with_limit(body, min(request.max_tokens or _SHORT_CHORE_TOKENS, _SHORT_CHORE_TOKENS))
            exchange.body = body
        elif kind in ("chat", "agent"):
            exchange.body = route.with_first_budget(exchange.body, adaptive.first_budget)
