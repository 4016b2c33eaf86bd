from proxy.store import database, writer
from proxy.store.write.turns import save_review, save_turn
from tests.support.turns import make_turn


def test_a_full_queue_counts_what_it_drops_and_writes_the_rest_later(db, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MOST_WAITING", 2)
    failures = []
    queue = writer.Writer(tmp_path / database.FILE_NAME, lambda db: False, failures.append)
    with database.transaction(db):
        writes = [queue.submit(lambda db, name=name: save_turn(db, make_turn(id=name))) for name in "abc"]
    assert [write.result(timeout=20) for write in writes] == [True, True, False]
    queue.close()
    assert failures.count("overflow") == 1
    assert db.execute("SELECT id FROM turns ORDER BY id").fetchall() == [("a",), ("b",)]


def test_a_write_that_raises_does_not_block_the_next(db, tmp_path):
    failures = []
    queue = writer.Writer(tmp_path / database.FILE_NAME, lambda db: False, failures.append)
    failed = queue.submit(lambda db: db.execute("SELECT nothing FROM nowhere"))
    stored = queue.submit(lambda db: save_turn(db, make_turn(id="a")))
    queue.close()
    assert (failed.result(0), stored.result(0)) == (False, True)
    assert (failures, db["turns"].count) == (["error"], 1)


def test_writes_that_closing_leaves_behind_are_reported_as_not_done(db, tmp_path):
    queue = writer.Writer(tmp_path / database.FILE_NAME, lambda db: False, lambda reason: None)
    with database.transaction(db):
        writes = [queue.submit(lambda db: save_turn(db, make_turn())) for _ in range(2)]
        queue.close()
    writes.append(queue.submit(lambda db: save_turn(db, make_turn())))
    assert ([write.result(0) for write in writes], db["turns"].count) == ([False] * 3, 0)


def test_a_lost_turn_is_a_problem_until_another_turn_is_stored(db, tmp_path):
    queue, turn = writer.Writer(tmp_path / database.FILE_NAME, lambda db: False, lambda reason: None), make_turn()
    assert not queue.submit(lambda db: db.execute("SELECT nothing FROM nowhere"), is_turn=True).result(20)
    assert queue.submit(lambda db: save_review(db, turn)).result(20)
    assert queue.problem
    assert queue.submit(lambda db: save_turn(db, turn), is_turn=True).result(20)
    assert queue.problem is None
    queue.close()
