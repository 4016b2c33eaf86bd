"""Whether a question came after earlier messages, which a blind question does not include."""

from itertools import groupby

from sqlite_utils import Database

from proxy.analysis.stored_case import stored_case
from proxy.config.schema import Config
from proxy.records import LISTED_ORIGINS, Turn
from proxy.store.lab.scopes import has_earlier_turn, root_of
from proxy.store.read.turns import find_turn

FOLLOW_UP = (
    "This question follows earlier messages, which the blind questions leave out. "
    "If it leans on them, as “And when?” does, it cannot be checked blind, and a right answer may be contradicted."
)


def is_follow_up(db: Database, turn: Turn) -> bool:
    if turn.origin in ("branch", "reflect"):  # these keep the question of the turn that they began from
        turn = find_turn(db, root_of(db, turn.id))
    case = stored_case(turn, Config())
    if "request" in case.missing:
        return turn.origin in LISTED_ORIGINS and has_earlier_turn(db, turn.id)
    speakers = [role for role, _ in groupby(each.role for each in case.messages if each.role in ("user", "assistant"))]
    return speakers.count("user") > 1
