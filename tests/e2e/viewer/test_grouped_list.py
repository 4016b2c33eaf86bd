"""The turns page's list has each conversation once, whatever the page size, the order and the search."""

import random
import re

import pytest

from proxy.records import Flag
from proxy.store.fields import Fields
from proxy.store.read.filters import TurnFilter
from proxy.store.read.grouped import list_grouped
from proxy.store.read.turns import list_turns
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store
from viewer.pages import STATIC


@pytest.mark.parametrize("order", ["newest", "worth"])
@pytest.mark.parametrize("q", ["", "fig", "absent"])
async def test_pages_hold_each_conversation_once(tap, order, q):
    dice, wanted = random.Random(1), TurnFilter(q=q)
    turns = [
        make_turn(
            dice.choice(["fig", "pear"]),
            conversation="long" if age < 70 else dice.choice(["", "long", *"abcdefg"]),
            flags=[Flag("guessed")] * (dice.random() < 0.2),
            days_ago=age / 100,
        )
        for age in range(120)
    ]
    with open_store(tap.data_dir) as db:
        store(db, *turns)
        flat = list_turns(db, wanted, 1000, order=order).turns
        pages = [list_grouped(db, wanted, 2, order=order)]
        while pages[-1].next:
            pages.append(list_grouped(db, wanted, 2, pages[-1].next, order))

    def names(some):
        return list(dict.fromkeys(turn["conversation"] or turn["id"] for turn in some))

    assert [name for page in pages for name in names(page.turns)] == names(flat)
    hidden = [about["hidden"] for page in pages for about in page.conversations.values()]
    assert sum(len(page.turns) for page in pages) + sum(hidden) == len(flat)


def test_the_pages_know_every_filter():
    listed = re.search(r"FILTERS = `(.*?)`", (STATIC / "lib/address.js").read_text(encoding="utf-8"), re.DOTALL)
    assert set(listed[1].split()) == set(Fields.model_fields)
