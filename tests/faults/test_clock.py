"""The system clock is changed while the real process runs, and between two runs."""

import os

import pytest

from tests.support.script import eventually

HOUR, DAY = 3600, 86_400
# Python imports this at its start. It moves the process's clock by the seconds in a file.
SITECUSTOMIZE = """
import datetime, pathlib, time

def shifted(real=time.time, shift=pathlib.Path(__file__).with_name("shift")):
    return real() + float(shift.read_text())

class Moment(datetime.datetime):
    @staticmethod
    def now(tz=None):
        return datetime.datetime.fromtimestamp(shifted(), tz)

time.time = shifted
import proxy.recorder
proxy.recorder.datetime = Moment
"""


class Clock:
    def __init__(self, folder):
        self.folder = folder

    def shift(self, seconds):
        (self.folder / "draft").write_text(str(seconds))
        (self.folder / "draft").replace(self.folder / "shift")


@pytest.fixture
def clock(tmp_path, monkeypatch):
    (folder := tmp_path / "clock").mkdir()
    (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    clock = Clock(folder)
    clock.shift(0)
    return clock


async def kept(tap, count):
    async def trimmed():
        questions = {turn["user_text"] for turn in await tap.turns()}
        return len(questions) <= count and questions

    return await eventually(trimmed)


@pytest.mark.parametrize(("back", "restart"), [(HOUR, False), (HOUR, True), (400 * DAY, False)])
async def test_the_oldest_turn_goes_after_the_clock_is_set_back(clock, start_tap, upstream, back, restart):
    tap = await start_tap(upstream.url, config="thoughts.max_records = 3", process=True)
    before = [await tap.record(f"Old {number}") for number in range(3)]
    clock.shift(-back)
    if restart:
        await tap.restart()
    assert (await tap.record("New 0"))["started_at"] < before[0]["started_at"]
    await tap.ask("New 1")
    assert await kept(tap, 3) == {"Old 2", "New 0", "New 1"}
    for number in (2, 3):
        await tap.record(f"New {number}")
    assert await kept(tap, 3) == {"New 1", "New 2", "New 3"}


async def test_a_jump_forward_does_not_age_the_record(clock, start_tap, upstream):
    tap = await start_tap(upstream.url, config="[thoughts]\nmax_age_days = 30\nmax_records = 3", process=True)
    for number in range(3):
        await tap.record(f"Old {number}")
    clock.shift(400 * DAY)
    await tap.record("Ahead")
    assert await kept(tap, 3) == {"Old 1", "Old 2", "Ahead"}
