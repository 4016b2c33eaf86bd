"""Decides whether a replayed round is also scored token by token, and has it done."""

import time
from dataclasses import replace
from functools import partial

from introspection.jobs import Job
from introspection.replay.params import ReplayParams
from introspection.replay.rescoring.reply import score_reply
from introspection.replay.rescoring.result import SCORING, Scoring
from introspection.replay.servers import AwayError, Target
from proxy.errors import UserError
from proxy.records import Round
from proxy.store import token_codec
from proxy.store.lab.pairs import PairRow
from proxy.store.read.turns import load_packed
from proxy.upstream.llama_api import LlamaRoutes


async def rescored(job: Job, params: ReplayParams, row: PairRow, round_: Round, target: Target) -> str | None:
    """As it is stored with the pair. It follows the round's replay, so that B has the prompt in its cache."""
    change = params.change
    if not params.score_tokens or not (change.model or change.upstream or change.system is not None):
        return None
    if change.system is not None:
        scoring = Scoring("system")
    elif not target.server.profile.has_token_routes:
        scoring = Scoring("not_llama")
    else:
        turn, blobs = await job.readers.run(partial(load_packed, turn_id=row.turn_id, context=False))
        if turn is None:
            return None
        round_ = replace(round_, tokens=token_codec.decode(blobs[row.round]))
        began, tags = time.monotonic(), job.runtime.config_file.current().for_agent(turn.agent).thoughts.tags
        llama = LlamaRoutes(target.upstream.send, target.model or turn.model)
        try:
            scoring = await score_reply(llama, turn, round_, params.score_tokens, tags)
        except UserError as error:
            raise AwayError(str(error)) from None
        scoring.seconds = time.monotonic() - began
    return SCORING.dump_json(scoring).decode()
