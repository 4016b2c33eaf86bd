import html
import random
import re
import stat

import orjson
import pytest

from introspection.reflection.loop import Loop, new_state
from introspection.reflection.stopping import Rule
from introspection.reflection.views import views_of
from introspection.reflection.views_changes import changes
from proxy.errors import UserError
from proxy.records import Round, Usage
from proxy.store.lab.jobs import JobRecord
from tests.support.turns import make_turn
from viewer.lab.reflection.report import write_report
from viewer.reports.render import file_name

QUESTION = "Is the bridge safe?"
SAFE = "Yes, the old stone bridge over the river is safe for lorries of up to 7 tonnes, as its sign says."


def loop_of(*turns, compare="answer", question=QUESTION):
    turns = [make_turn(question, turn) if isinstance(turn, str) else turn for turn in turns]
    rule = Rule(question, 0.8, compare)
    entries = [rule.entry(turns[: at + 1]) for at in range(len(turns))]
    state = new_state(rule, "tiny", "default") | {"iterations": entries}
    return Loop(JobRecord("reflect", question, {}, state=state), turns, "limit")


def test_the_views_share_the_loops_own_measure():
    loop = loop_of("Nobody knows.", SAFE, SAFE.replace("7", "9"), SAFE.replace("7", "9"))
    views = views_of(loop)
    recorded = [each["similarity"] for each in loop.job.state["iterations"]]
    assert [step.similarity for step in views.steps] == recorded
    assert [None, *(views.similarities[at][at + 1] for at in range(3))] == recorded
    assert [step.phase for step in views.steps[:2]] == [None, "exploring"]
    assert recorded[2] > 0.8
    assert [step.phase == "settled" for step in views.steps[2:]] == [False, True]


@pytest.mark.parametrize("compare", ["answer", "all"])
def test_an_empty_answer_is_a_gap(compare):
    views = views_of(loop_of(SAFE, make_turn(QUESTION, " ", "Perhaps the bridge"), SAFE, compare=compare))
    gap, after = views.steps[1:]
    assert views.similarities == [[1, None, 1], [None] * 3, [1, None, 1]]
    assert {gap.phase, gap.agreement, gap.hedges, gap.complexity, gap.changes, after.similarity} == {None}
    assert (gap.topics, after.changes.against) == ([], 1)


def test_words_are_counted_and_the_unmeasured_stays_so():
    counted = Round(answer="Rust eats steel.", usage=Usage(12, 4))
    first, second = (
        "I think rust eats iron. Rust spreads because of water.",
        make_turn(rounds=[counted], confidence=0.7),
    )
    views = views_of(loop_of(first, second))
    one, two = views.steps
    assert (one.confidence, one.use.prompt, one.use.output) == (None, None, None)
    assert (two.confidence, two.use.prompt, two.use.output) == (0.7, 12, 4)
    assert (one.hedges.phrases, one.hedges.per_100, two.hedges.per_100) == (["I think"], 10, 0)
    assert vars(one.complexity) == {"words": 10, "sentence_length": 5, "variety": 0.9, "connectives_per_100": 10}
    assert (one.topics[0].word, one.topics[0].mentions) == ("rust", 2)
    seen = {concept.word: concept.iterations for concept in views.graph.concepts}
    assert (seen["rust"], seen["iron"], seen["steel"]) == ([1, 2], [1], [2])
    links = {(link.a, link.b): link.sentences for link in views.graph.links}
    assert links["eats", "rust"] == 2
    assert ("iron", "water") not in links


def test_changes_show_a_digit_and_a_denial():
    changed = changes(SAFE, SAFE.replace("is safe", "is not safe").replace("7", "9"), 1)
    assert [run for run in changed.runs if run[0] != "kept"] == [("added", "not "), ("removed", "7 "), ("added", "9 ")]
    assert (changed.added, changed.removed) == (2, 1)


def test_changes_spell_both_texts():
    chance = random.Random(1)
    for _ in range(300):
        texts = [
            "".join(chance.choices(["a ", "b", "\n", "1.5", ", ", "é", "<"], k=chance.randrange(25))) for _ in "ab"
        ]
        runs = changes(*texts, 1).runs
        for text, other in zip(texts, ("added", "removed"), strict=True):
            assert "".join("".join(piece for edit, piece in runs if edit != other).split()) == "".join(text.split())


@pytest.mark.parametrize("answers", [[], [""], ["", ""], ["?!"], ["7"], [SAFE, "", "桥是安全的。"], [SAFE] * 100])
def test_any_loop_makes_a_report(answers, tmp_path):
    page = write_report(loop_of(*answers), tmp_path / "loop.html").read_text(encoding="utf-8")
    assert page.count('<article class="iteration">') == len(answers)
    figures = [orjson.loads(html.unescape(found)) for found in re.findall("data-figure='(.*?)'>", page)]
    assert bool(figures) == any(re.search(r"\w", answer) for answer in answers)


def test_a_report_in_a_folder_is_private_and_replaces_nothing(tmp_path):
    paths = [write_report(loop_of(SAFE), tmp_path) for _ in range(2)]
    assert [path.name for path in paths] == [f"reflection-is-the-bridge-safe{end}.html" for end in ("", "-2")]
    assert stat.S_IMODE(paths[0].stat().st_mode) == 0o600
    for target, cause in (("loop.txt", "is neither"), ("missing/loop.html", "cannot write")):
        with pytest.raises(UserError, match=cause):
            write_report(loop_of(SAFE), tmp_path / target)


@pytest.mark.parametrize(
    ("subject", "name"),
    [
        ("../What's up?\n", "r-whats-up"),
        ("???", "r"),
        ("天" * 99, "r-" + "天" * 60),
        ("word " * 30, "r" + "-word" * 12),
    ],
)
def test_file_names(subject, name):
    assert file_name("r", subject) == name
