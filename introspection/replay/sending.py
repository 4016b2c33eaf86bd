"""Sends one request to the model that is being tried, for a replay or for `compare`."""

from introspection.replay.params import Change
from introspection.replay.requests import changed
from introspection.replay.servers import Target
from proxy.errors import UserError
from proxy.exchange import Exchange
from proxy.http.request_info import Caller
from proxy.model_client import CHAT_ROUTE, ask
from proxy.recorder import Recorder
from proxy.records import Json, Turn
from proxy.upstream.profile import Profile
from proxy.upstream.route import Route
from proxy.wire.dialects.registry import RECORDED_ROUTES


async def send(
    recorder: Recorder,
    body: Json,
    change: Change,
    target: Target,
    caller: Caller,
    origin: str,
    parent_id: str | None,
    *,
    path: str = CHAT_ROUTE,
    stores: bool = True,
) -> Turn:
    """The turn is measured and reviewed. No tool is run for it, and nothing is added to the prompt or the reply."""

    def started(exchange: Exchange) -> None:
        exchange.record &= stores

    route = Route(RECORDED_ROUTES[path], target.upstream, target.server, path)
    body = changed(body, change, route) | ({"model": target.model} if target.model else {})
    return await ask(recorder, body, caller, origin, parent_id, target.upstream, route=path, started=started)


def check_settings(change: Change, profile: Profile) -> None:
    """A setting that the server ignores would silently compare a model with itself."""
    if change.thinking is not None and profile.thinking_switch == "ignored":
        raise UserError(f"{profile.name} ignores a request to switch the thinking; switch it in the server")
    if change.thinking_budget and not (profile.takes_thinking_budget or profile.chat_budget_field):
        raise UserError(f"this server ({profile.name}) takes no thinking budget")
