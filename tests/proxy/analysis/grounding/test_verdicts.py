import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.analysis.extract.specifics import find_specifics
from proxy.analysis.grounding.sources import Source, Sources
from proxy.analysis.grounding.tolerance import Claim
from proxy.analysis.grounding.verdicts import Doubt, ground
from proxy.analysis.text.sentences import Prose

# Enough that a source is searched, and no longer read whole.
FILLER = "Nothing of note happened here.\n" * 1200
HOURS = '{"Monday": "9:00-17:00", "Tuesday": "9:00-17:00", "Friday": "9:00-21:00"}'


def check(answer, *sources, sure=None, thinking=""):
    prose = Prose(answer)
    claims = [Claim.at(prose.text, specific) for specific in find_specifics(prose)]
    doubt = Doubt(lambda _: {True: 0.99, False: 0.1}.get(sure, sure), 0.3)
    return ground(prose, claims, Sources(sources), doubt, [Prose(thinking)])


def warned(answer, *sources, **options):
    return [each.specific.text for each in check(answer, *sources, **options) if each.severity == "warning"]


def outcomes(answer, *sources, **options):
    return [(each.verdict, each.severity) for each in check(answer, *sources, **options)]


def user(text):
    return Source("user", text)


def tool(text):
    return Source("tool", text)


@pytest.fixture(params=["short", "long"])
def result(request):
    return tool if request.param == "short" else lambda text: tool(f"{FILLER}{text}\n{FILLER}")


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("starts 17:30", "5:30 pm"),
        ("see you at 5:30", "5:30 pm"),
        ("1,200 dollars", "$1200"),
        ("twelve eggs", "12"),
        ("12 eggs", "twelve"),
        ("1,234,567 users", "1.2 million"),
        ("$1.2 million", "$1,200,000"),
        ("15.3 °C", "15°C"),
        ("47 minutes", "about 50 minutes"),
        ("312 pages", "over 300"),
        ("0.05 mm", "0.050 mm"),
        ("10 km", "6.2 miles"),
        ("350°F", "175°C"),
        ("16384 MB", "16 GB"),
        ("90 minutes", "1.5 hours"),
        ("eight long months", "8 months"),
        ('{"temp": 15}', "15°C"),
        ('{"chance": 0.15}', "15%"),
        ('{"latency_ms": 2500}', "2.5 seconds"),
        ('{"price": "\\u00a3499"}', "£499"),
        ("ann,30,120", "120"),
        ("2019-03-14T10:00:00Z", "March 14, 2019"),
        ("04/03/2019", "4 March 2019"),
        ("Python 3.11.4", "Python 3.11"),
        ("https://www.shop.com/a/b?x=1", "shop.com"),
        ('"C:\\\\Users\\\\ann\\\\a.txt"', "C:\\Users\\ann"),
        ("/srv/app:\nmain.py", "/srv/app/main.py"),
    ],
)
def test_values_are_compared_not_spellings(result, source, answer):
    assert [(g.verdict, g.source) for g in check(f"It is {answer}.", result(source))] == [("backed", "tool")]


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("16 cores", "16 GB"),
        ('{"cores": 16}', "16 GB"),
        ("16 MB", "16 GB"),
        ("15%", "5%"),
        ("€499", "$499"),
        ("5 °C", "-5 °C"),
        ("1,234 users", "1,300"),
        ("in 1986", "1987"),
        ("at 05:30", "5:30 pm"),
        ("2019-03-04", "April 3, 2019"),
        ("March 14", "March 14, 2019"),
        ("Python 3.11", "v3.1"),
        ("myshop.com", "shop.com"),
        ("https://shop.com/a", "https://shop.com/b"),
        ("/etc/app.conf.bak", "/etc/app.conf"),
    ],
)
def test_near_misses_are_not_backed(result, source, answer):
    assert warned(f"It is {answer}.", result(source)) == [answer]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(11, 10**9), st.integers(0, 4), st.sampled_from(["{:,}", "{} km", "${:,}", "{}%"]))
def test_a_long_source_backs_whatever_it_states(digits, decimals, form):
    figure = form.format(digits / 10**decimals if decimals else digits)
    assert [g.source for g in check(f"It is {figure}.", tool(f"{FILLER}We saw {figure}."))] == ["tool"]


def test_a_value_among_many_like_it_is_found():
    log = "".join(f"12:16:{n % 60:02} worker 16 threads took {n} ms\n" for n in range(3000))
    assert warned("It has 16 GB and 64 GB.", tool(f"disk 64 GB\n{log}")) == ["16 GB"]


def test_each_specific_names_the_kind_of_source():
    sources = Source("system", "Fee: $20."), user("I have 8 GB."), tool("v1.2.3")
    assert [g.source for g in check("$20, 8 GB, 1.2.3 and $77.", *sources)] == ["system", "user", "tool", None]


def test_many_claims_are_looked_up_like_a_few(result):
    given = [f"${1001 + 77 * n}.25 src/part{n}/file{n}.py v1.{n}.3" for n in range(400)]
    invented = ["$900,000", "src/part7/other.py", "v1.7.4"]
    assert warned(", ".join([*given, *invented]), result("\n".join(given))) == invented


def test_code_and_list_numbers_are_no_claims():
    assert check("11. Run `cat /etc/x.conf`\n12. Then\n```\nsleep 30\n```", tool("ok")) == []


@pytest.mark.parametrize(
    "answer",
    [
        "3 × $40 = $120.",
        "($40 + $15) * 3 = $165.",
        "15% of $40 is $6.",
        "It is $40, and $15 to ship, so the total is $55.",
        "It opens at 9:00 for 90 minutes, until 10:30.",
    ],
)
def test_arithmetic_is_backed(answer):
    grounded = check(answer, tool("3 boxes at $40, shipping $15, tax 15%. From 09:00, 90 minutes."))
    assert grounded[-1].source == "arithmetic"
    assert {each.verdict for each in grounded} == {"backed"}


def test_wrong_sums_and_invented_operands_are_not():
    assert warned("3 × $40 = $130.", tool("3 boxes at $40")) == ["$130"]
    assert warned("3 × $45 = $135.", tool("3 boxes at $40")) == ["$45"]
    assert warned("Tea is $40. Rice is $15. Oil is $55.", tool("tea $40, rice $15")) == ["$55"]


def test_a_sum_in_the_thinking_counts_if_it_starts_from_the_sources():
    assert warned("Pay $120.", tool("3 boxes at $40"), thinking="3 * $40 = $120") == []
    assert warned("Pay $135.", tool("3 boxes at $40"), thinking="3 * $45 = $135") == ["$135"]


def test_a_hedge_covers_its_own_sentence_only():
    answer = "I think it costs $499. The case costs $59."
    assert outcomes(answer, user("Price?")) == [("hedged", None), ("unsourced", "warning")]


def test_about_hedges_a_memory_but_not_a_report():
    assert outcomes("It is about $30.", user("Price?")) == [("hedged", None)]
    assert warned("It is about $30.", tool("in stock")) == ["$30"]


@pytest.mark.parametrize("text", ["https://shop.com/a", "shop.com", "/etc/app.conf", "v2.4", "$499"])
def test_a_strong_one_needs_material_or_doubt(text):
    for sure in (True, None):
        assert outcomes(f"It is {text}.", user("Tell me."), sure=sure) == [("from_memory", "note")]
    assert warned(f"It is {text}.", user("Tell me."), sure=False) == [text]
    assert warned(f"It is {text}.", user("Tell me."), tool("no data"), sure=True) == [text]


@pytest.mark.parametrize("answer", ["It costs $499.", "Call 1-800-555-0199."])
def test_a_quoted_price_or_a_phone_number_must_be_known_by_heart(answer):
    assert [len(warned(answer, user("Tell me."), sure=sure)) for sure in (True, 0.7, None)] == [0, 1, 1]


def test_a_range_from_memory_is_an_estimate():
    assert warned("Boil it for 10 to 12 minutes.", user("How long?"), sure=False) == []
    assert len(warned("Boil it for 10 to 12 minutes.", tool("Boil it."))) == 2


PHONES = ["1-800-555-0199", "(415) 555-0132", "+1 (415) 555-0132", "415.555.0132", "+44 20 7946 0958", "555-0199"]


@pytest.mark.parametrize("number", [*PHONES, "+49 (0)30 23125 678", "01 99 00 45 67", "030/23125678", "+14155550132"])
def test_a_phone_number_is_one_finding(result, number):
    assert warned(f"Call us at {number}.", result("We are open.")) == [number]
    assert warned(f"Call us at {number}.", result(f"tel:{''.join(filter(str.isdigit, number))}")) == []


def test_a_phone_number_is_backed_without_its_country_code_but_not_by_its_parts():
    assert warned("It is +44 20 7946 0958.", tool("020 7946 0958")) == []
    assert warned("It is 415-555-0132.", tool("415-555-0199, room 0132")) == ["415-555-0132"]


@pytest.mark.parametrize("text", ["500-1000", "01.02.2020 10:30", "1 200 000 000", "0101 1100 0011", "+12.345678901"])
def test_other_groups_of_digits_are_no_phone_number(text):
    assert "phone" not in [each.specific.kind for each in check(f"It is {text}.", tool("ok"))]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("$2,000 at 5% a year for 3 years?", "Year one: $2,100.00. Then $2,205.00, then $2,315.25, so $315.25 more."),
        ("$2,000 at 5% a year for 3 years?", "You earn $315.25."),
        ("Split $93.60 among 3 people, with a 20% tip.", "$37.44 each."),
        ("My rent of $1,275 goes up 3%. And for a year?", "$15,759."),
        ("A floor is 5.1 m by 2.5 m, at $23 a square metre. How much?", "$293.25."),
        ("Was kosten 7 Stück zu 1.190 € mit 19 % Steuer?", "Das sind 9.912,70 €."),
        ("Combien font 12 % de 2 340,50 € ?", "Cela fait 280,86 € pour vous."),
        ("Wie weit sind 3 Etappen zu 1.250 km?", "Das sind 3.750 km."),
        ("Et 3 étapes de 1 250 km ?", "Cela fait un total de 3 750 km."),
        ("¿Cuánto es 1,125 por 7?", "El resultado es 7,875."),
    ],
)
def test_a_sum_is_followed_over_several_steps_with_no_equation(question, answer):
    assert {each.verdict for each in check(answer, user(question), sure=False)} == {"backed"}


def test_several_steps_may_start_from_a_tool_result():
    given = tool("3 boxes at $41.50, shipping $15, tax 8%")
    assert warned("The total is $150.66.", given) == []
    assert warned("The total is $151.66.", given) == ["$151.66"]


@pytest.mark.parametrize("figures", ["$2,000 at 5% for 3 years", "$40, 3 boxes, $15 and 10%", "$12, 4, 6 and 20"])
def test_few_figures_are_worked_out_by_chance(figures):
    for amounts in (range(21, 221), range(100, 10_100, 50)):
        sources = [check(f"It is ${amount}.", user(f"With {figures}?"))[0].source for amount in amounts]
        assert sources.count("arithmetic") <= 0.05 * len(amounts)


@pytest.mark.parametrize("text", ["1987", "5:30 pm", "4,200"])
def test_a_weak_one_needs_material_or_doubt(text):
    answer = f"It was {text}."
    assert outcomes(answer, user("Tell me.")) == [("from_memory", None)]
    assert warned(answer, user("Tell me."), sure=False) == [text]
    assert warned(answer, user("Tell me."), tool("no data"), sure=True) == [text]


@pytest.mark.parametrize("text", ["100 °C", "71%"])
def test_common_knowledge_is_a_note(text):
    for sure in (True, None):
        assert outcomes(f"It is {text}.", user("Tell me."), sure=sure) == [("from_memory", "note")]
    assert warned(f"It is {text}.", user("Tell me."), sure=False) == [text]


@pytest.mark.parametrize(
    ("sources", "is_material"),
    [
        ([user("Summarise this text: " + "The mill closed and the town shrank. " * 4)], True),
        ([user("The mill closed and the town shrank. " * 30), user("When?")], True),
        ([Source("system", "We open at 9 am. Delivery is $5 and takes 2 days."), user("When?")], True),
        ([Source("system", "You are Ada, a cheerful guide. It is 2026-01-05, 10:00."), user("When?")], False),
        ([user("A train does 60 km in 2 hours, then 30 km in 1 hour. How fast is it?")], False),
        ([user("Weather?"), tool("rain"), user("Thanks."), user("Hello."), user("When?")], False),
    ],
)
def test_what_counts_as_material(sources, is_material):
    assert warned("It was in 1987.", *sources) == ["1987"] * is_material


def test_the_working_of_a_money_puzzle_is_no_warning():
    puzzle = user("A pen and a cap cost $2.20. The pen costs $2 more than the cap. How much is the cap?")
    assert warned("The cap costs $0.10.", puzzle) == []


@pytest.mark.parametrize(
    "answer",
    [
        "Create a file at src/util.py for it.",
        "For example, set it to 512 MB.",
        "Check a site such as forecasts.com.",
        "How about 3:30 pm?",
        "Open https://example.com/page.",
    ],
)
def test_proposals_are_notes(answer):
    assert outcomes(answer, tool("ok")) == [("unsourced", "note")]


def test_pointers_and_small_counts_are_not_flagged():
    answer = "Here it is in 120 words. Passage 12 has three reviews."
    assert outcomes(answer, tool("ok")) == [("unsourced", None)] * 3


def test_hours_belong_to_their_day_and_their_end_of_the_range():
    assert warned("It is open Monday to Tuesday from 9 am to 5 pm, and Friday from 9 am to 9 pm.", tool(HOURS)) == []
    assert warned("It is open Monday to Friday from 9 am to 9 pm.", tool(HOURS)) == ["9 pm"]
    assert warned("It is open from 5 pm to 9 pm.", tool(HOURS)) == ["5 pm"]


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ('{"price": 1234.5, "kg": 3.5}', "Das kostet 1.234,50 € und wiegt 3,5 kg."),
        ("1200 users", "Es sind 1.200 Nutzer."),
        ("1200 users", "Il y a 1 200 utilisateurs dans la base."),
        ("starts 17:30", "Le train part à 17 h 30."),
        ("starts 17:30", "会议在下午5点30分开始。"),
        ("350000 people", "这个城市有35万人。"),
        ("2019-03-04", "La fecha es el 04/03/2019, el 4 de marzo de 2019."),
        ("Es sind 16 Grad und die Stadt hat 2,5 Millionen Einwohner.", "It is 16 °C, and 2.5 million live there."),
        ("Il y a douze chambres dans la maison.", "It has 12 rooms."),
        ("ok", "Vermutlich ist das für 499 € zu haben."),
        ("気温は２５度です", "It is 25°C."),
    ],
)
def test_other_languages_cause_no_false_flags(source, answer):
    assert warned(answer, tool(source)) == []


def test_an_invention_in_another_language_is_still_flagged():
    assert warned("Das ist ein Gerät für 499 €.", tool("Preis: 20 €")) == ["499 €"]


BITS = [*"0019 .,:/-$%=*^()\n", "9" * 30, "e99", "e-99", " km", "°C", " pm", " GB", " million", " May ", "about "]
TEXTS = st.lists(st.sampled_from(BITS), max_size=20).map("".join)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(TEXTS, TEXTS, st.sampled_from(["", FILLER]))
def test_any_text_gets_one_verdict_for_each_specific(answer, source, filler):
    grounded = check(answer, tool(source + filler), thinking=source)
    assert [each.specific for each in grounded] == find_specifics(Prose(answer))


@pytest.mark.parametrize("answer", ["Run go test ./... now.", "It starts with https://... as usual."])
def test_an_address_of_dots_names_nothing(answer):
    assert check(answer, user("How?")) == []
