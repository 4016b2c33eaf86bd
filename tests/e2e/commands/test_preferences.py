import json

from proxy.records import Assist, Context, Round, ToolCall
from proxy.store.database import transaction
from proxy.store.lab.jobs import JobRecord, add_job
from proxy.store.lab.pairs import PairRow, add_pairs
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

SYSTEM, QUESTION = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Price?"}
TOOL = {"type": "function", "function": {"name": "price", "description": "Looks up.", "parameters": {"type": "object"}}}


def said(answer, system=SYSTEM, tools=(), **fields):
    return Round(answer=answer, context=Context([system], [QUESTION], list(tools)), **fields)


def pair(chosen, rejected):
    sides = {"chosen": chosen, "rejected": rejected}
    return {"prompt": [SYSTEM, QUESTION]} | {name: [{"role": "assistant", "content": sides[name]}] for name in sides}


def vote(tmp_path, *votes):
    """Each is the recorded rounds, of which the last was replayed, the replay's round, and the vote."""
    job = JobRecord("replay", "", {})
    with open_store(tmp_path / "data") as db:
        add_job(db, job)
        for position, (rounds, replayed, choice) in enumerate(votes):
            a = make_turn("Price?", rounds=rounds)
            b = make_turn("Price?", rounds=[replayed], origin="replay", parent_id=a.id)
            store(db, a, b)
            with transaction(db):
                add_pairs(db, [PairRow(job.id, position, a.id, len(rounds) - 1, b.id, None, choice)])


def exported(run, *options):
    outcome = run("export", "--format", "dpo", *options)
    return [json.loads(line) for line in outcome.stdout.splitlines()], outcome.stderr


def test_votes_become_pairs_and_filters_choose_among_them(run, tmp_path):
    vote(tmp_path, *(([said("$1")], said("$2"), choice) for choice in ("a", "b", None)))
    assert exported(run) == ([pair("$1", "$2"), pair("$2", "$1")], "")
    examples, told = exported(run, "--starred")
    assert (examples, "no votes and no corrected replies" in told) == ([], True)


def test_a_round_of_a_loop_has_its_own_prompt_and_tools(run, tmp_path):
    calling = said("", tools=[TOOL], tool_calls=[ToolCall("price", '{"of": "lamp"}')])
    vote(tmp_path, ([said("Earlier", {"role": "system", "content": "Other."}), calling], said("$2"), "a"))
    [example], _ = exported(run)
    assert (example["prompt"], example["tools"]) == ([SYSTEM, QUESTION], [TOOL])
    assert example["chosen"][0]["tool_calls"][0]["function"] == {"name": "price", "arguments": {"of": "lamp"}}


def test_pairs_that_teach_nothing_are_left_out_and_counted(run, tmp_path):
    unfit = [
        (said("$2"), "tie"),
        (said(" $1"), "b"),
        (said("$2", finish_reason="length"), "b"),
        (said("", error="down"), "a"),
        (said("$2", {"role": "system", "content": "Be wordy."}), "b"),
    ]
    vote(tmp_path, *(([said("$1")], *each) for each in unfit))
    examples, told = exported(run)
    assert (examples, told.count("Left out 1 pair")) == ([], len(unfit))


def test_a_correction_is_preferred_to_the_reply_that_it_replaced(run, tmp_path):
    cases = [
        ("vote", "corrected", [said("$1")], None),
        ("replacement", "approved", [said("$3"), said("$2")], None),
        ("vote", "held", [said("$4")], None),
        ("vote", "corrected", [said("$5")], "bad"),
    ]
    with open_store(tmp_path / "data") as db:
        for kind, outcome, rounds, rating in cases:
            first = make_turn("Price?", rounds=rounds, rating=rating)
            second = make_turn("Price?", "$2", origin=kind, parent_id=first.id)
            first.assists = [Assist(kind, outcome, winner=second.id)]
            store(db, first, second)
    assert exported(run) == ([pair("$2", "$1"), pair("$2", "$3")], "Left out 1 pair: corrected, but marked bad.\n")


async def test_the_api_exports_pairs(tap):
    vote(tap.data_dir.parent, ([said("$1")], said("$2"), "b"))
    assert (await tap.get("/api/export", format="dpo")).json() == pair("$2", "$1")
