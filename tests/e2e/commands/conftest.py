import pytest
from click.testing import CliRunner

from thinktap.cli import main


@pytest.fixture
def run(tmp_path):
    """Runs a command on a data folder of the test's own."""

    def run(*arguments, data_dir=tmp_path / "data", **options):
        words = [*map(str, arguments), "--data-dir", str(data_dir)]
        return CliRunner().invoke(main, words, catch_exceptions=False, **options)

    return run
