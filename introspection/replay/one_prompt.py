"""A replay of one typed prompt, which is first put to the model that stands for the record."""

from collections.abc import Sequence
from contextlib import aclosing

from introspection.replay.comparison import Comparison, comparison
from introspection.replay.params import Change
from introspection.replay.sending import send
from introspection.replay.servers import Servers, UnlistedError
from proxy.errors import UserError
from proxy.http.request_info import Caller
from proxy.recorder import Recorder
from proxy.records import Json, Turn

ORIGIN = "compare"


async def ask_both(recorder: Recorder, body: Json, models: Sequence[str], urls: Sequence[str]) -> Comparison:
    """`urls` has none, one for both models, or one for each. They take turns, since they may share a GPU."""
    async with aclosing(Servers(recorder.runtime)) as servers:
        places: list[str | None] = [*urls, *urls, None, None]
        try:
            targets = [
                await servers.for_model(model, place, must_list=len(set(urls)) < 2)
                for model, place in zip(models, places, strict=False)
            ]
        except UnlistedError as error:
            raise UserError(f"{error} For two servers, give --upstream twice.") from None
        turns: list[Turn] = []
        for target in targets:
            caller, parent_id = Caller(ORIGIN, "", "chat", "", {}, True), turns[0].id if turns else None
            turn = await send(recorder, body, Change(), target, caller, ORIGIN, parent_id)
            if turn.status == "error":
                raise UserError(f"{target.model} at {target.upstream.url} failed: {turn.rounds[-1].error}")
            turns.append(turn)
    return comparison(*turns)
