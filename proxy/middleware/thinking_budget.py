"""Limits how long the model thinks: on a budget for a turn, and not at all for a frontend's chores."""

import re

from proxy.exchange import Exchange
from proxy.middleware.base import Middleware

_SHORT_CHORE = re.compile(r"\b(?:title|tags)\b", re.IGNORECASE)
_INSTRUCTION = 160
_SHORT_CHORE_TOKENS = 200


class Budget(Middleware):
    async def prepare(self, exchange: Exchange) -> None:
        adaptive, editor, server = exchange.config.adaptive, exchange.editor, exchange.server.profile
        if not editor or exchange.is_look:
            return
        if exchange.turn.kind == "background" and adaptive.quiet_background and server.thinking_switch != "ignored":
            request, body = exchange.request, exchange.without_thinking()
            is_short = any(_SHORT_CHORE.search(text, 0, _INSTRUCTION) for text in (request.system, request.user_text))
            # Where the switch may be ignored, a cap would cut the thinking off and leave no title.
            if is_short and server.thinking_switch == "obeyed" and request.max_tokens != 0:
                body = editor.with_limit(body, min(request.max_tokens or _SHORT_CHORE_TOKENS, _SHORT_CHORE_TOKENS))
            exchange.edit(body)
        elif adaptive.first_budget >= 0 and server.takes_thinking_budget and not editor.has_budget(exchange.body):
            if exchange.turn.kind in ("background", "structured"):
                return
            exchange.edit(editor.with_budget(exchange.body, adaptive.first_budget))
