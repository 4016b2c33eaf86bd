"""Leaves out the tools that are switched off, adds our own, and may show the model how one is called."""

from dataclasses import replace

from proxy.assist.prompts import EXAMPLE_ASKED, EXAMPLE_SAID
from proxy.config.schema import Config
from proxy.exchange import Exchange
from proxy.middleware.base import Middleware
from proxy.tools.example import example_call
from proxy.tools.offer import Offer, changes_tools
from proxy.wire.dialects.editor import Step


class OfferTools(Middleware):
    def enabled(self, config: Config) -> bool:
        return changes_tools(config)

    async def prepare(self, exchange: Exchange) -> None:
        config, editor, request = exchange.config, exchange.route.editor, exchange.request
        if not editor:
            return
        settings, before = config.tools, exchange.body
        has_a_reader = request.is_plain and exchange.turn.kind in ("chat", "agent")
        may_call = has_a_reader and before.get("tool_choice") != editor.no_tool
        theirs = [tool for tool in request.tools if tool.name not in settings.disabled]
        available = await self.runtime.toolbox.for_agent(exchange.turn.agent, config) if may_call else {}
        taken = {*settings.disabled, *(tool.name for tool in theirs)}
        own = {name: tool for name, tool in available.items() if name not in taken}
        tools = [*theirs, *(each.tool for each in own.values())]
        is_changed = bool(own) or len(theirs) < len(request.tools)
        if is_changed:
            exchange.body = editor.with_tools(before, settings.disabled, tools[len(theirs) :])
            exchange.request = replace(request, tools=tools)
        if may_call and tools and settings.example and not self._shows_a_call(exchange):
            step = Step("", [example_call(tools)])
            exchange.body = editor.with_example(exchange.body, EXAMPLE_ASKED, step, EXAMPLE_SAID)
        rescues = may_call and settings.rescue and bool(tools)
        # A client that sent no tools must not be failed by ours.
        fallback = editor.without_tools(before) if tools and (settings.fallback or not theirs) else None
        if is_changed or rescues or fallback:
            names = frozenset(tool.name for tool in theirs)
            exchange.offer = Offer(own, names, is_changed, may_call, rescues, fallback)

    @staticmethod
    def _shows_a_call(exchange: Exchange) -> bool:
        """A history that the server keeps may."""
        request = exchange.route.dialect.read_request(exchange.body)
        return bool(request.previous_reply) or any(message.calls for message in request.messages)
