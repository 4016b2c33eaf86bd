import math
import re
import stat

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.records import Flag, Round, Token
from proxy.store import database
from tests.support.turns import make_turn, store
from thinktap.commands.report import report as report_command
from viewer.reports import turns
from viewer.reports.shades import shaded_runs


@pytest.fixture
def db(tap):
    with database.opened(tap.data_dir / database.FILE_NAME) as db:
        yield db


def run(tap, *arguments):
    return CliRunner().invoke(report_command, [*map(str, arguments), "--data-dir", str(tap.data_dir)])


async def questions(tap, **query):
    return re.findall(r"<h2[^>]*>(.*?)</h2>", (await tap.get("/report", **query)).raise_for_status().text)


async def test_it_holds_the_starred_turns_or_a_filter_oldest_first(tap, db):
    store(db, make_turn("new", starred=True), make_turn("old", starred=True, days_ago=2))
    store(db, make_turn("plain", label="voice"))
    assert await questions(tap) == await questions(tap, q="") == ["old", "new"]
    assert await questions(tap, label="voice") == await questions(tap, starred="false") == ["plain"]
    assert "No turn matches" in (await tap.get("/report", label="other")).text
    assert await questions(tap, utm_source="mail") == ["old", "new"]
    assert re.search(r"since: <bdi>2020-06-1\d at ", (await tap.get("/report", since="2020-06-15T12:00:00Z")).text)
    assert (await tap.get("/report", since="soon")).status_code == 400


async def test_turns_past_the_limit_are_left_out_with_a_notice(tap, db, tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "MOST_TURNS", 2)
    store(db, *(make_turn(f"{days} days", starred=True, days_ago=days) for days in (1, 2, 3)))
    assert await questions(tap) == ["3 days", "2 days"]
    assert "oldest 2 of 3" in (await tap.get("/report")).text
    assert "oldest 2 of 3" in run(tap, "-o", tmp_path / "report.html").stderr


async def test_shades_change_at_90_60_and_30_percent(tap, db):
    chances = dict(zip("abcdef", (0.9, 0.899, 0.6, 0.599, 0.3, 0.299), strict=True))
    tokens = [Token(text, "answer", at, math.log(chances[text])) for at, text in enumerate(chances)]
    tokens += [Token("g", "answer", 6), Token("h", "answer", 7, -9.0, forced=True)]
    store(db, make_turn(rounds=[Round(answer="abcdefgh", tokens=tokens, probs="raw")], starred=True))
    body = (await tap.get("/report")).text.partition("<main>")[2]
    assert re.findall(r'<span class="([\w -]+)">(\w+)</span>', body) == [
        ("p90", "a"),
        ("p60", "bc"),
        ("p30", "de"),
        ("p0", "f"),
        ("unmeasured", "gh"),
    ]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.text("ab \n"), st.sampled_from([None, 0.1, 0.95]))))
def test_shaded_runs_spell_the_text(pieces):
    assert "".join(gap + text for gap, _, text in shaded_runs(pieces)) == "".join(text for text, _ in pieces).strip()


async def test_a_turn_without_probabilities_is_markdown_with_its_flags_and_note(tap, db):
    flag = Flag("guessed", detail="It guessed.", label="Guessed", evidence="I will just say")
    store(db, make_turn("Hi", "**Hello** 🙂", "Be kind.", flags=[flag], note="Mine", highlight="Greet", starred=True))
    page = (await tap.get("/report")).text
    for shown in ("<strong>Hello</strong> 🙂", "the server sent none", "I will just say", "Mine", "Greet", "Be kind."):
        assert shown in page


async def test_the_command_writes_the_same_page_for_the_user_alone(tap, db, tmp_path):
    store(db, make_turn("Kept 猫", starred=True), make_turn("Other"))
    output = tmp_path / "report.html"
    output.touch()
    output.chmod(0o644)
    assert "Wrote 1 turn to" in run(tap, "-o", output).stderr
    assert output.read_text().partition("<main>")[2] == (await tap.get("/report")).text.partition("<main>")[2]
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
    assert "Other" in run(tap, "-o", "-", "-q", "other").stdout


async def test_the_command_names_what_went_wrong_and_spares_the_old_file(tap, tmp_path, monkeypatch):
    pdf = tmp_path / "report.pdf"
    pdf.write_text("earlier")
    assert "is not a program" in str(run(tap, "-o", pdf, "--browser", tmp_path / "missing").exception)
    assert "printed no PDF" in str(run(tap, "-o", pdf, "--browser", "false").exception)
    assert "cannot write" in str(run(tap, "-o", tmp_path / "missing" / "report.html").exception)
    assert "the database itself" in str(run(tap, "-o", tap.data_dir / database.FILE_NAME).exception)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("viewer.reports.pdf._usual_places", list)
    assert "needs Chromium or Chrome" in str(run(tap, "-o", pdf).exception)
    assert pdf.read_text() == "earlier"
