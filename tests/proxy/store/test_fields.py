import shutil
import subprocess
import sys
from pathlib import Path

import orjson

import proxy

ROWS = """
    min_odds: Annotated[float | None, Row("At least.", "N", "review", "odds", ">=", counted="with_odds")] = None
    max_odds: Annotated[float | None, Row(column="odds", test="<")] = None
    mood: Annotated[Literal["calm", "odd"] | None, Row("Only in this mood.", saved="always", counted="moods")] = None
"""
MIGRATION = """
@migrations()
def m999_example(db):
    db.execute("ALTER TABLE turns ADD COLUMN odds REAL")
    db.execute("ALTER TABLE turns ADD COLUMN mood TEXT")
"""
SCRIPT = """
from pathlib import Path
from proxy.records import to_json
from proxy.store.database import opened, prepare, transaction
from proxy.store.read.totals.facets import facets
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import list_turns, load_turn, matching_ids
from proxy.store.write.turns import save_review
from tests.support.turns import make_turn, store
from thinktap.commands.setup.import_export import export

with opened(prepare(Path("data"))) as db:
    store(db, make_turn(id="a", odds=0.0, mood="calm"), late := make_turn(id="b", mood="odd"), make_turn(id="c"))
    late.odds = 0.75
    with transaction(db):
        save_review(db, late)
    counts = facets(db, TurnFilter(mood="odd"))
    print(to_json({
        "loaded": load_turn(db, "b").odds,
        "listed": [turn["odds"] for turn in list_turns(db, TurnFilter(), 9, order="oldest").turns],
        "range": matching_ids(db, TurnFilter(min_odds=0, max_odds=0.5)),
        "counts": [counts["turns"], counts["with_odds"], counts["moods"]],
    }).decode(), flush=True)
export(["--data-dir", "data", "--min-odds", "0", "--mood", "calm"])
"""


def test_a_new_field_is_the_records_field_a_migration_and_a_row(tmp_path):
    source = Path(proxy.__file__).parent
    copy = shutil.copytree(source, tmp_path / "proxy")

    def add(name, text, after):
        before, found, rest = (copy / name).read_text().partition(after)
        assert found
        (copy / name).write_text(before + after + text + rest)

    add("records/turn.py", "    odds: float | None = None\n    mood: str | None = None\n", "    rounds: list[Round]\n")
    add("store/fields.py", ROWS, "    day: Day | None = None\n")
    with (copy / "store/migrations.py").open("a") as file:
        file.write(MIGRATION)
    code = f"import sys; sys.path.insert(1, {str(source.parent)!r})\n{SCRIPT}"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    read, *exported = map(orjson.loads, output.splitlines())
    assert read == {"loaded": 0.75, "listed": [0, 0.75, None], "range": ["a"], "counts": [1, 1, {"calm": 1, "odd": 1}]}
    assert [turn["id"] for turn in exported] == ["a"]
