"""The hooks that a feature can use."""

from proxy.assist.subrequests import Looks
from proxy.exchange import Exchange
from proxy.runtime import Runtime


class Middleware:
    def __init__(self, runtime: Runtime, looks: Looks) -> None:
        self.runtime, self.looks = runtime, looks

    async def prepare(self, exchange: Exchange) -> None:
        """Before the request goes to the server."""

    async def finish(self, exchange: Exchange) -> None:
        """After the round has joined the turn, and before it is stored and its closing events go out."""
