"""The one test of whether two answers to a question agree."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

from proxy.analysis.agreement.answer_terms import MOST_TERMS, Gist, Question, Term
from proxy.analysis.agreement.roles import is_one_way, reversed_links
from proxy.analysis.agreement.term_matching import alike, amount, equal, family, is_near, rounds, share_found
from proxy.analysis.extract.specifics import Specific
from proxy.analysis.text.language import is_english
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import CODE

Relation = Literal["same", "different", "unclear"]

# A longer text is no answer whose gist could be compared, and splitting it would pause other streams.
_LONGEST = 100_000
_VERDICT = Regex(
    r"\W*(?:[a-z]+ly, )?(?:(?P<yes>yes|yeah|yep|true|correct|ja|oui|sí|sì|sim|да|是的?|对|可以|はい|네)"
    r"|no|nope|false|incorrect|nein|nee|non|não|нет|不是?|不可以|いいえ|아니요)"
    r"[*_]*(?:[,.!:;，。、！\n]| ?[—–]| - |\Z)",
    re.I,
)
_CHATTY = Regex(
    r"\b(?:try|recommend|suggest|consider|you (?:could|might|can)|how about|glad|happy|welcome|sorry|sounds|enjoy|hope"
    r"|feel free|let me know|great|good|nice|wonderful|lovely|depends"
    r"|I(?:['’]m| am| don['’]t| do not| cannot| can['’]t))\b",
    re.I,
)
_STATED = Regex(r"(?:\b(?:answer|result)(?: is)?|boxed)[\s:*${]{0,6}\Z", re.I)
_EQUALS = Regex(r"(?:[=≈]|\bequals)[\s*$]{0,4}\Z")
_RANGE = Regex(r" ?[-–—] ?| (?:to|and|until|through) ")
_NARROWS = Regex(r"(?:more )?(?:specifically|precisely)|to be (?:exact|precise)", re.I)
_NEIGHBOURS = Regex(r", (?:\w+ ){0,4}(?:between|near|close to|than|(?:north|south|east|west) of|(?:km|miles) from) ")
_OR = Regex(r",? (?:or|oder|ou) (?:the |an? |in )?", re.I)
_LISTS = Regex(r",? (?:and|or|&) (?:the )?|, |、")


def compare(question: str, a: str, b: str) -> Relation:
    """Symmetric in `a` and `b`. "different" needs evidence of a conflict, and only "same" is agreement."""
    if not a.strip() or not b.strip():
        return "unclear"
    if max(len(a), len(b)) > _LONGEST:
        return "same" if a.strip() == b.strip() else "unclear"
    if a.split() == b.split():
        return "same"
    asked = Question(question)
    x, y = (Gist(text.strip(), asked) for text in sorted((a, b)))
    relation = _by_content(asked, x, y)
    if relation != "different" and (links := reversed_links(x, y)):
        # An unknown verb may hold in both directions, so it shows no conflict.
        return _conflict(asked, x, y) if any(map(is_one_way, links)) else "unclear"
    return relation


def _by_content(asked: Question, x: Gist, y: Gist) -> Relation:
    for rule in (_by_code, _by_verdict, _by_choice, _by_denial, _by_wording, _by_result, _by_figure):
        if relation := rule(asked, x, y):
            return relation
    return _by_terms(asked, x, y)


def _by_code(asked: Question, x: Gist, y: Gist) -> Relation | None:
    """Two programs can do the same, so code never conflicts."""
    first, second = ({" ".join(code[0].strip("`").split()) for code in CODE.finditer(g.whole)} for g in (x, y))
    if not first or not second:
        return None
    return None if first <= second or second <= first else "unclear"


def _by_verdict(asked: Question, x: Gist, y: Gist) -> Relation | None:
    first, second = _verdict(asked, x), _verdict(asked, y)
    if first is None or second is None:
        return None
    if first != second:
        return "unclear" if asked.wanted == "open" else "different"
    return "same" if asked.wanted == "verdict" or not (x.lead and y.lead) else None


def _verdict(asked: Question, gist: Gist) -> bool | None:
    """A yes or a no, in that word or by saying the question again."""
    if said := _VERDICT.match(gist.text):
        return bool(said["yes"])
    if asked.wanted != "verdict" or not gist.clauses or _OR.search(asked.text):
        return None
    opening = gist.clauses[0]
    repeats = opening.terms and all(asked.said(term) for term in opening.terms if term.phrase == 0)
    return not opening.denies if repeats and not _CHATTY.search(opening.text) else None


def _by_choice(asked: Question, x: Gist, y: Gist) -> Relation | None:
    """To "A or B?" the answer is a word of the question."""
    pairs = pairwise(asked.terms)
    options = next(([p, q] for p, q in pairs if _OR.fullmatch(asked.text, p.end, q.start)), [])
    picks = []
    for gist in (x, y):
        named = [term for term in gist.terms[:30] if not term.denied and sum(alike(term, o) for o in options) == 1]
        if len(named) > 1 and _LISTS.fullmatch(gist.text, named[0].end, named[1].start):
            named = named[2:]
        picks += [alike(term, options[0]) for term in named[:1]]
    if len(picks) < 2:
        return None
    # "A is larger than B" and "B is smaller than A" name another option first.
    reworded = all(any(not term.is_name and not term.specific for term in g.lead) for g in (x, y))
    is_plain = not (x.lead or y.lead) or not (reworded or " than " in x.text + y.text)
    if picks[0] == picks[1]:
        return "same" if is_plain or not _swaps_a_word(x, y) else "unclear"
    return _conflict(asked, x, y) if is_plain else "unclear"


def _by_denial(asked: Question, x: Gist, y: Gist) -> Relation | None:
    """One says what the other denies."""
    for one, other in ((x, y), (y, x)):
        for denial in [clause for clause in one.clauses[:3] if clause.denies]:
            denied = [term for term in denial.terms if term.denied][:20]
            stated = _stated(other.main.terms[:MOST_TERMS])
            if other.main.denies and not (other.lead and not other.lead[0].denied):
                continue
            rest = [term for term in denial.terms[:20] if not asked.said(term)]
            if denial.terms and share_found(denied + rest or denial.terms[:20], stated) == 1:
                covers = share_found(other.lead, denial.terms) == 1 or any(t.is_name or t.specific for t in denied)
                if covers and (rest or not other.lead):
                    return "unclear" if _is_chatty(x, y) else "different"
    return None


def _by_wording(asked: Question, x: Gist, y: Gist) -> Relation | None:
    """An explanation, a piece of advice or a story has no one answer, so all of it counts."""
    if asked.wanted != "open" or min(len(x.new), len(y.new)) <= 4:
        return None
    first, second = ({(word, term.denied) for term in gist.new for word in term.words} for gist in (x, y))
    ours, theirs = (set(gist.whole.lower().split()) for gist in (x, y))
    if (x.text != x.whole or y.text != y.whole) and len(ours & theirs) < 0.6 * min(len(ours), len(theirs)):
        return "unclear"
    figures = [{term.specific.key for term in gist.new if term.specific} for gist in (x, y)]
    is_close = len(first & second) >= 0.7 * min(len(first), len(second)) and not _swaps_a_word(x, y)
    return "same" if is_close and not (figures[0] - figures[1] and figures[1] - figures[0]) else "unclear"


def _by_result(asked: Question, x: Gist, y: Gist) -> Relation | None:
    """A sum is judged by where it ends, not by its working."""
    is_sum = asked.wanted == "amount" and len(asked.keys) > 1
    if not is_sum and not any(_after(_EQUALS, gist) for gist in (x, y)):
        return None
    first, second = _result(x), _result(y)
    if not first or not second:
        return None
    return "same" if equal(first, second) else _figures_conflict(x, y, first, second)


def _result(gist: Gist) -> Specific | None:
    if stated := _after(_STATED, gist):
        return stated[-1]
    worked = _after(_EQUALS, gist)
    new = _specifics(gist.new)
    closing = [each for each in new if not worked or each.start > worked[-1].start]
    if not worked and new and re.search(r"\b(?:because|since)\b|\(", gist.text[new[0].end : new[-1].start]):
        return new[0]
    return next(reversed(closing or worked or _specifics(gist.terms)), None)


def _after(pattern: Regex[str], gist: Gist) -> list[Specific]:
    return [each for each in _specifics(gist.terms) if pattern.search(gist.text, max(0, each.start - 18), each.start)]


def _by_figure(asked: Question, x: Gist, y: Gist) -> Relation | None:
    """Asked when or how many, the figure is the answer."""
    if asked.wanted not in ("time", "amount"):
        return None
    first, second = _figures(asked, x), _figures(asked, y)
    if not first or not second:
        return None
    if _is_range(x, first) and _is_range(y, second) and equal(first[0], second[0]) != equal(first[1], second[1]):
        return "different" if family(first[0]) == "when" else "unclear"
    for ours, theirs, one, other in ((first, second, x, y), (second, first, y, x)):
        later = theirs[2:] if _is_range(other, theirs) else theirs[1:]
        rivals = [theirs[0], *(each for each in later if family(each) == family(ours[0]))]
        is_found = any(equal(ours[0], each) or rounds(one, other, ours[0], each) for each in rivals)
        is_crossed = not equal(ours[0], theirs[0]) and any(equal(theirs[0], each) for each in ours[1:])
        if is_found and not is_crossed:
            return "unclear" if _clash(x, y, figures_only=True) else "same"
    return _figures_conflict(x, y, first[0], second[0])


def _is_range(gist: Gist, figures: list[Specific]) -> bool:
    link = _RANGE.fullmatch(gist.text, figures[0].end, figures[1].start) if len(figures) > 1 else None
    return link is not None and (link[0] != " and " or "between" in gist.text[: link.start()].lower())


def _figures(asked: Question, gist: Gist) -> list[Specific]:
    head = _head(gist) if asked.wanted == "amount" else []
    for terms in (head, gist.lead, gist.new[:MOST_TERMS]):
        found = _specifics(_stated(terms))
        if fitting := [each for each in found if (family(each) == "when") == (asked.wanted == "time")]:
            return fitting
    return _specifics(gist.lead)


def _figures_conflict(x: Gist, y: Gist, first: Specific, second: Specific) -> Relation:
    comparable = family(first) == family(second) or "number" in (first.kind, second.kind)
    if not comparable or is_near(x, y, first, second) or _spans(x, second) or _spans(y, first):
        return "unclear"
    if not is_english(x.text) or not is_english(y.text):
        # Separators and words such as "Millionen" or 万 are not read, so the same digits may be the same amount.
        digits = {re.sub(r"\D", "", each.text).strip("0") for each in (first, second)}
        if len(digits) == 1 and not (first.text.isdigit() and second.text.isdigit() and _same_frame(x, y)):
            return "unclear"
    return "different"


def _spans(gist: Gist, figure: Specific) -> bool:
    """Whether the figure lies in a range that the reply gives."""
    found = _specifics(gist.lead)
    return any(
        _is_range(gist, [low, high]) and amount(low) <= amount(figure) <= amount(high) for low, high in pairwise(found)
    )


def _by_terms(asked: Question, x: Gist, y: Gist) -> Relation:
    if not x.lead or not y.lead:
        return "same" if _repeats(x, y) or _repeats(y, x) else "unclear"
    if _clash(x, y) or _lists_differ(x, y):
        return _conflict(asked, x, y)
    if _rejects_the_question(asked, x) != _rejects_the_question(asked, y):
        return "unclear"
    if _is_part_of_a_list(x, y) or _is_part_of_a_list(y, x):
        return "unclear"
    if _is_backed(asked, x, y) or _is_backed(asked, y, x):
        return "same"
    first, second = _head(x), _head(y)
    swapped = _swaps_a_word(x, y) and max(len(first), len(second)) <= 2 and first[-1].words != second[-1].words
    if share_found(first, _stated(y.lead)) or share_found(second, _stated(x.lead)):
        return _conflict(asked, x, y) if swapped else "unclear"
    if swapped or (_names_its_answer(asked, x) and _names_its_answer(asked, y)):
        return _conflict(asked, x, y)
    if first[0].specific and second[0].specific and _conflict(asked, x, y) == "different":
        return _figures_conflict(x, y, first[0].specific, second[0].specific)
    return "unclear"


def _rejects_the_question(asked: Question, gist: Gist) -> bool:
    opening = gist.clauses[0]
    return opening.denies and len(opening.terms) > 1 and all(map(asked.said, opening.terms))


def _names_its_answer(asked: Question, gist: Gist) -> bool:
    head = _head(gist)
    if all(term.is_name for term in head):
        return True
    # "Who was Napoleon?" asks for a description, and German gives every noun a capital.
    if len(asked.terms) < 2 or not is_english(gist.text):
        return False
    return any(term.is_name and (term.start or len(term.words) > 1 or asked.wanted == "name") for term in head)


def _head(gist: Gist) -> list[Term]:
    """The lead up to its first pause, without the details that follow. A list counts as one phrase."""
    stated = _stated(gist.lead) or gist.lead
    head = stated[:1]
    for index, term in enumerate(stated[1:], 1):
        if term.phrase != head[-1].phrase:
            is_alone = index + 1 == len(stated) or _LISTS.fullmatch(gist.text, term.end, stated[index + 1].start)
            if not (is_alone and _LISTS.fullmatch(gist.text, head[-1].end, term.start)):
                break
        head.append(term)
    return head


def _repeats(bare: Gist, other: Gist) -> bool:
    """An answer that is all in the question shows in the other reply by standing alone, or twice."""
    terms, theirs = bare.main.terms[:20], other.main.terms[:MOST_TERMS]
    if bare.lead or not terms or bare.main.denies != other.main.denies:
        return False
    words = [word for term in theirs for word in term.words]
    return all(words.count(word) > bool(other.lead) for term in terms for word in term.words)


def _is_backed(asked: Question, one: Gist, other: Gist) -> bool:
    head = _head(one)
    stated = [term for term in _in_answer(asked, other, head) if term.denied == head[0].denied]
    key = [term for term in head if term.is_name or term.specific]
    found = share_found(key, [term for term in stated if not asked.said(term)])
    if key and found == 1:
        return True
    # The capital that opens a reply need not be that of a name.
    if not found and any(term.start or term.specific or len(term.words) > 1 for term in key):
        return False
    # A bare phrase is seldom word for word in a sentence that means the same.
    is_bare = len(one.new) <= 6 and len(other.terms) >= 2 * len(one.terms)
    return share_found(head, stated) >= (1 / 3 if is_bare else 0.6) and not _swaps_a_word(one, other)


def _is_part_of_a_list(one: Gist, other: Gist) -> bool:
    """Against a reply that is nothing but a list, one of its items is half an answer."""
    items = other.terms
    links = [other.text[p.end : q.start] for p, q in pairwise(items)]
    return len(one.new) == 1 and len(items) > 2 and all(map(_LISTS.fullmatch, links)) and " and " in links[-1]


def _in_answer(asked: Question, gist: Gist, sought: list[Term]) -> list[Term]:
    """Once a reply has plainly named its answer, the names in its other clauses are no answers."""
    head, main = _head(gist), gist.main
    is_plain = len(head) <= 3 and all(any(term.is_name for term in terms) for terms in (head, sought))
    echo = max(main.echo(asked), 1)
    others = [c for c in gist.clauses if c is not main and not c.is_aside]
    kept = [
        c
        for c in others
        if c.echo(asked) >= echo or _NARROWS.match(c.text) or not (is_plain or c.sentence == main.sentence)
    ]
    terms = main.terms
    if is_plain and (placed := _NEIGHBOURS.search(gist.text, head[-1].end, main.terms[-1].end)):
        terms = [term for term in terms if term.start < placed.start()]
    return terms + [term for clause in kept for term in clause.terms]


def _clash(x: Gist, y: Gist, *, figures_only: bool = False) -> bool:
    """Each has a name or a figure that the other lacks, in the same place."""
    first, second = (
        [
            t
            for t in _head(one)
            if (t.specific or (t.is_name and not figures_only)) and not share_found([t], other.terms)
        ]
        for one, other in ((x, y), (y, x))
    )
    return any(
        _before(x, p) == _before(y, q)
        and (
            family(p.specific) == family(q.specific) and _figures_conflict(x, y, p.specific, q.specific) == "different"
            if p.specific and q.specific
            else p.is_name and q.is_name and not _merely_open(x, y, p, q)
        )
        for p in first[:8]
        for q in second[:8]
    )


def _merely_open(x: Gist, y: Gist, p: Term, q: Term) -> bool:
    """Any word may open a reply. Two such words are rivals only if the replies go on alike."""
    following = [gist.text[term.end : term.end + 20].split()[:1] for gist, term in ((x, p), (y, q))]
    return p.start == q.start == 0 and len(p.words) == len(q.words) == 1 and following[0] != following[1]


def _lists_differ(x: Gist, y: Gist) -> bool:
    """Two lists share an item, and each has one that the other lacks."""
    for one, other in ((x, y), (y, x)):
        head = _head(one)
        links = sum(bool(_LISTS.fullmatch(one.text, p.end, q.start)) for p, q in pairwise(head))
        if not links or links < len(head) - 1 or share_found(head, other.terms) in (0, 1):
            return False
    return True


def _before(gist: Gist, term: Term) -> list[str]:
    return gist.text[max(0, term.start - 20) : term.start].lower().split()[-1:]


def _swaps_a_word(x: Gist, y: Gist) -> bool:
    """The same short statement but for one term."""
    only = [
        [term for term in _head(one) if not share_found([term], other.main.terms)] for one, other in ((x, y), (y, x))
    ]
    return all(len(terms) == 1 for terms in only)


def _same_frame(x: Gist, y: Gist) -> bool:
    return re.sub(r"\d", "", x.text) == re.sub(r"\d", "", y.text)


def _conflict(asked: Question, x: Gist, y: Gist) -> Relation:
    return "different" if asked.has_one_answer and not _is_chatty(x, y) else "unclear"


def _is_chatty(x: Gist, y: Gist) -> bool:
    return any(_CHATTY.search(gist.main.text) for gist in (x, y))


def _stated(terms: Iterable[Term]) -> list[Term]:
    return [term for term in terms if not term.denied]


def _specifics(terms: Iterable[Term]) -> list[Specific]:
    return [term.specific for term in terms if term.specific]
