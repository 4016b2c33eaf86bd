"""Reviews stored turns again."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlite_utils import Database

from proxy.analysis.review import review
from proxy.analysis.stored_case import stored_case
from proxy.config.schema import Config
from proxy.store.database import transaction
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import count_turns, each_turn
from proxy.store.write.turns import save_review


@dataclass
class Reviewed:
    reviewed: int = 0
    flagged: int = 0
    changed: int = 0


def review_again(
    db: Database,
    wanted: TurnFilter,
    config: Config,
    progress: Callable[[int, int], None],
    on_failure: Callable[[str], None],
) -> Reviewed:
    result, total = Reviewed(), count_turns(db, wanted)
    for done, turn in enumerate(each_turn(db, wanted), 1):
        own_config = config.for_agent(turn.agent)
        if turn.is_reviewable and own_config.review.enabled:
            before = replace(turn)
            case = stored_case(turn, own_config)
            if "imported_from" in turn.meta:  # the rest of its conversation was a source too, and is not at hand
                case.missing |= {"sources"}
            review(case, on_failure)
            result.reviewed += 1
            result.flagged += turn.flagged
            if turn != before:
                result.changed += 1
                with transaction(db):
                    save_review(db, turn)
        progress(done, total)
    return result
