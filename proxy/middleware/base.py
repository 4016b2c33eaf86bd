"""What a feature declares, and the hooks that it can use."""

from collections.abc import Sequence
from typing import ClassVar

from proxy.assist.actions import Action
from proxy.assist.reply_plan import Hold, Refusal
from proxy.assist.subrequests import Subrequests
from proxy.config.schema import Config
from proxy.exchange import Exchange, Watcher
from proxy.records import Kind
from proxy.runtime import Runtime

Actions = Sequence[Action] | None


class Middleware:
    """If a hook raises, its changes to the request are undone, and the middleware is left out from then on."""

    # Its label in the metrics, where that is not the name of its class.
    label: ClassVar[str] = ""
    on_subrequests: ClassVar[bool] = False
    # False if it only joins a request that is recorded, or that other middleware acts on.
    acts_alone: ClassVar[bool] = True

    def __init__(self, runtime: Runtime, subrequests: Subrequests) -> None:
        self.runtime, self.subrequests = runtime, subrequests

    def enabled(self, config: Config) -> bool:
        return True

    def fails_closed(self, config: Config) -> Refusal | None:
        """The error that the client gets if this cannot run. With None, the reply flows on."""
        return None

    async def prepare(self, exchange: Exchange) -> Actions:
        """Before the request goes to the server. It may replace `exchange.body`."""
        return None

    def hold(self, exchange: Exchange) -> Hold:
        return Hold.NOTHING

    def watch(self, exchange: Exchange) -> Watcher | None:
        """For holding more of a stream, depending on what arrives."""
        return None

    async def finish(self, exchange: Exchange) -> Actions:
        """After the round has joined the turn, and before it is stored and what is held goes out."""
        return None

    def link_to(self, exchange: Exchange) -> str:
        """The turn's page. Empty if it will have none."""
        viewer = self.runtime.viewer_url
        return f"{viewer}/thoughts/?turn={exchange.turn.id}" if viewer and exchange.record else ""


def is_open(exchange: Exchange, kinds: Sequence[Kind] = ("chat",)) -> bool:
    """Whether the reply is whole, ends the turn, and has a reader who may be given more."""
    turn = exchange.turn
    is_final = turn.status == "complete" and not turn.rounds[-1].tool_calls and not turn.shortened
    return is_final and exchange.request.is_plain and turn.kind in kinds and not exchange.client.hung_up


def hold_to_correct(exchange: Exchange, hold: Hold, kinds: Sequence[Kind] = ("chat",)) -> Hold:
    """`hold`, where a correction could be sent."""
    if exchange.turn.kind not in kinds or not exchange.route.editor:
        return Hold.NOTHING
    return hold if exchange.config.adaptive.speak_corrections else Hold.CLOSING
