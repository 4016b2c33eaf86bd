from hypothesis import given
from hypothesis import strategies as st

from proxy.analysis.text.stamps import changes
from proxy.conversation.held_spans import Before, decide, read_prompt
from tests.support.properties import seeded

PIECES = ["Current time: ", "Now ", "09:15", "10:20:31", "2026-03-01", "cch=", "a1b2c", "$40", " ", "\n", ". ", "é🙂"]
prompts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@seeded
@given(prompts, prompts)
def test_only_spans_are_ever_held_and_each_is_quoted(old, new):
    earlier, prompt = read_prompt([old], ()), read_prompt([new], ())
    before = Before(earlier.wording, earlier.values, earlier.values, (), 5)
    shown = decide(prompt, before, lambda name: True).shown
    assert prompt.with_values(prompt.values) == [new]
    assert prompt.with_values(shown)[0].count("$40") == new.count("$40")
    assert all(prompt.quoted(span).endswith(span.value) for span in prompt.spans)
    assert bool(changes(old, new)) == (old != new)
