import pytest

from proxy.store import database


@pytest.fixture
def db(tmp_path):
    with database.opened(database.prepare(tmp_path)) as opened:
        yield opened
