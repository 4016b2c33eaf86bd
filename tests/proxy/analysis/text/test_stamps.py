import pytest

from proxy.analysis.text.stamps import changes, masked


@pytest.mark.parametrize(
    ("line", "old", "new"),
    [
        ("Current time: {}", "2026-03-01 09:15:02", "2026-03-01 09:15:40"),
        ("You are kind. The current date and time is {}.", "Monday, March 2, 2026 at 9:05 AM", "3 May 2026, 10:00"),
        ("  Today's date: {}", "Tue Dec 29 2026", "Wed Dec 30 2026"),
        ("<current_date>{}</current_date>", "2026-12-29", "2026-12-30"),
        ("It is {}. Be brief.", "9:59", "10:00"),
        ("Now: {}", "Tue Dec 29 11:24:47 UTC 2026", "Tue Dec 29 11:25:03 UTC 2026"),
        ("# Current time\n{}", "2026-03-01T09:15:02.120Z", "2026-03-01T09:15:03.004Z"),
        ("x-anthropic-billing-header: cc_version=2.1.37; cch={};", "a1b2c", "fedab"),
        ("Request ID: {}", "0b9f6c1e-55aa-4c1d-9d57-3f1c2a7e8b90", "7c1d0e2f-1111-4c1d-9d57-3f1c2a7e8b91"),
    ],
)
def test_a_labelled_stamp_is_found_and_masked(line, old, new):
    before, after = (f"Rules.\n{line.format(value)}\nMore rules." for value in (old, new))
    [change] = changes(before, after)
    assert (change.old, change.new, change.labelled) == (old, new, True)
    assert after[change.start :].startswith(new)
    assert masked(before) == masked(after)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("It costs $499.", "It costs $599."),
        ("Use at most 10000 words.", "Use at most 20000 words."),
        ("We close at 17:00.", "We close at 18:00."),
        ("Closing time: 17:00", "Closing time: 18:00"),
        ("The due date is 2026-03-01.", "The due date is 2026-04-01."),
        ("You are llama-3-70b.", "You are llama-4-70b."),
        ("Be brief.", "Be brief.\nSpeak French."),
        ("A\nB\nC", "A\nC"),
    ],
)
def test_an_edit_is_not_masked(old, new):
    [change] = changes(old, new)
    assert not change.labelled
    assert masked(old) != masked(new)
