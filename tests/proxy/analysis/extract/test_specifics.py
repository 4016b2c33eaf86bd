import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.analysis.extract.specifics import find_specifics, scan
from proxy.analysis.text.sentences import Prose


def found(text):
    return find_specifics(Prose(text))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        *(("number", text) for text in ("42", "1,234.5", "twenty-one", "3 million", "21st", "-7", "1/2")),
        *(("measurement", text) for text in ("16 GB", "100 °C", "-9°C", "2.5km", "350 degrees F", "two hours")),
        *(("price", text) for text in ("$499", "€3,50", "20 euros", "$1.5m", "USD 20", "50 cents")),
        *(("percentage", text) for text in ("15%", "15 %", "ten percent")),
        *(("version", text) for text in ("v2.1", "3.11.4")),
        *(("year", text) for text in ("1987", "1990s")),
        *(("date", text) for text in ("March 3, 2019", "3rd of March", "2019-03-03", "03.03.2019", "May 2020")),
        *(("time", text) for text in ("17:30", "5 pm", "noon", "17 h 30", "five o'clock")),
        *(("link", text) for text in ("https://a.org/wiki/X_(y)", "http://a.org:80/?q=1", "a.org/docs")),
        *(("domain", text) for text in ("www.shop.it", "docs.python.org", "10.0.0.1", "ann@mail.com")),
        *(("path", text) for text in ("/etc/app/2.conf", "~/notes", "src/main.py", "C:\\Users\\ann")),
    ],
)
def test_each_kind_is_found_whole(kind, text):
    assert [(s.kind, s.text) for s in found(f"We saw (namely {text}).")] == [(kind, text)]


@pytest.mark.parametrize(
    "spellings",
    [
        ("3", "3.0", "three", "Three"),
        ("1", "One."),
        ("1200", "1,200", "1.2k", "twelve hundred", "one thousand two hundred", "１２００", "1\u202f200"),
        ("1.1 million", "1,100,000", "1.100.000", "1.1e6", "1.1 × 10^6"),
        ("$1200", "1,200 dollars", "USD 1200", "$1,200.00"),
        ("5:30 pm", "17:30", "5.30 p.m.", "17 h 30", "17h30"),
        ("2 km", "2000 m", "two kilometres"),
        ("3.5", "3,5", "3½", "3 1/2", "three and a half"),
        ("March 14, 2019", "14 March 2019", "2019-03-14", "3/14/2019", "14.03.2019", "2019年3月14日"),
        ("https://www.A.org/x/", "a.org/x"),
    ],
)
def test_spellings_of_one_value_share_a_key(spellings):
    keys = [[s.key for s in found(text)] for text in spellings]
    assert len(keys[0]) == 1
    assert keys == [keys[0]] * len(spellings)


def test_different_values_do_not():
    texts = ("16", "16 GB", "16 MB", "16%", "$16", "€16", "16:00", "-16", "1.6")
    assert len({found(text)[0].key for text in texts}) == len(texts)


@pytest.mark.parametrize(
    "text",
    [
        "1. Mix\n2) Bake\n**3.** Cool\n## 4. Serve",
        "Run `sleep 30` or\n```\ncat /etc/hosts\n```",
        "H2O, x86, GPT-4 and 5G",
        "One of them said so [1].",
        "and/or, TCP/IP, km/h, React/Node.js, e.g. main.py, </b>",
    ],
)
def test_what_claims_nothing_is_left_out(text):
    assert found(text) == []


@pytest.mark.parametrize(
    ("text", "same_as"),
    [
        ("10-15 minutes", "10 minutes; 15 minutes"),
        ("between 2 and 3 million km", "2,000,000 km; 3,000,000 km"),
        ("$10-15", "$10; $15"),
        ("9-5 pm", "09:00; 17:00"),
        ("1939-45", "1939; 1945"),
        ("so $5 + 3$ holds", "5; 3"),
        ("2019-03-14T17:30:00Z", "14 March 2019; 5:30 pm"),
    ],
)
def test_neighbours_give_context(text, same_as):
    assert [s.key for s in found(text)] == [s.key for s in found(same_as)]


BITS = [*"0123456789 .,:/-$%\\\n()é½٣", "one", " and ", "hundred", " May ", "pm", " km", "e9", "v", "a.com", "minus "]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(BITS), max_size=25).map("".join))
def test_specifics_quote_the_text_in_order_without_overlap(text):
    end = 0
    for specific in found(text):
        assert end <= specific.start < specific.end
        assert text[specific.start : specific.end] == specific.text
        end = specific.end
    assert all(text[s.start : s.end] == s.text for s in scan(text, everything=True))
