"""Token soup, a template's control tokens in the answer, or the model starting another turn."""

import math
import unicodedata
from collections.abc import Iterator

from proxy.analysis.case import Case, Passage
from proxy.analysis.check import check
from proxy.analysis.text.patterns import around, phrases, unquoted
from proxy.analysis.text.regex import Regex
from proxy.analysis.thinking.thinking_budget import thinking_cut_in
from proxy.records import Flag
from proxy.wire.think_tags import Span

_READ, _QUOTED_AFTER = 2000, 80
# Markup for calls and for thinking belongs to other checks.
_CONTROL = Regex(
    r"<\|(?:im_(?:start|end|sep)|endoftext|(?:begin|end)_of_text|eo[tm]_id|(?:start|end)_header_id|user|assistant|system"
    r"|start|end|channel|message|return|(?:START|END)_OF_TURN_TOKEN|reserved_special_token_\d+)\|>"
    r"|<｜(?:User|Assistant|(?:begin|end)▁of▁sentence)｜>|<(?:start|end)_of_turn>|<\|turn>|<turn\|>|<unused\d+>"
    r"|\[/?INST\]|<</?SYS>>|</s>|<eos>"
)
_ABOUT_TEMPLATES = phrases(
    r"\b(?:(?:special|control|stop|end|eos|bos)[ -]tokens?|templates?|chatml|harmony|tokeni[sz]er|prompt format|eos)\b"
)
_NAMES_A_TOKEN = phrases(r"\b(?:tokens?|tags?|markers?|delimiters?|templates?)\b")
# A template's role, with the control tokens around it dropped by the server.
_OPENS_AS_A_ROLE = Regex(r"\s*(?:user|assistant|system) ?\n\s*(?:<\w+>|\S+ \S|[A-Z])")
_NEXT_ROLE = Regex(r"(?:\n|(?<=[.!?]))user\n[^\n]*\w \w(?s:.{0,600}?)assistant\n")
_NEXT_SPEAKER = Regex(
    r"\n(?:Human: [^\n?]{1,300}\?|### (?:Human|User|Instruction):"
    r"|(?:Human|User|USER): (?s:.{1,600}?)\n(?:Assistant|ASSISTANT):)"
)
_WANTS_TURNS = phrases(
    r"\b(?:dialog(?:ue)?|conversation|transcript|chat|script|role|example|sample|data ?set|prompt|interview|whoami)s?\b"
)
_WANTS_A_ROLE = phrases(r"\b(?:dialog(?:ue)?|conversation|transcript|whoami|classify|label|user|assistant)s?\b")
_SPEAKERS = ("Human:", "User:", "USER:", "### Instruction:")
_WANTS_NONSENSE = phrases(
    r"\b(?:nonsens\w+|gibberish|random\w*|garbled?|word salad|token soup|glitch\w*|zalgo"
    r"|pass(?:word|phrase)s?|made.up)\b"
)
# Soup is this many tokens below this probability, among this many in a row.
_SOUP_TOKENS, _SOUP_BELOW, _SOUP_AMONG = 8, math.log(0.02), 10
_WORD = Regex(r"[^\W\d_]{2,40}")
_OTHER_ALPHABET = Regex(r"[Ѐ-ӿ\u0590-\u06ff\u0900-\u0e7f]")
_FEWEST_SCRIPTS, _FEWEST_MIXED, _MIXED_WITHIN = 4, 3, 400
_EAST_ASIAN = ("CJK", "HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "HANGUL")


@check("garbled", "Garbled", bit=24)
def garbled(case: Case) -> Iterator[Flag]:
    for answer in case.answers:
        round_ = case.turn.rounds[answer.round]
        # With no template, the client decides what the text looks like.
        if round_.api in ("completions", "native") or round_.settings.get("raw") is True:
            continue
        if span := _control_token(case, answer):
            said = f"The answer holds {answer.prose.original[span[0] : span[1]]}, a control token of a chat template"
        elif span := _another_turn(case, answer):
            said = "The model started another turn"
        else:
            continue
        if (cut := thinking_cut_in(round_)) and not cut.closed:
            cause = f"A budget cut its thinking with no closing sentence. {case.fix('bare cut')}"
        else:
            cause = f"The template or its stop tokens may not fit the model. {case.fix('template')}"
        yield answer.flag("warning", f"{said}. {cause}", span[0], min(len(round_.answer), span[1] + _QUOTED_AFTER))
    for passage in (*case.answers, *case.thinking):
        span = _unlikely_run(case, passage) or _mixed_scripts(passage.prose.text[:_READ])
        if (
            span
            and not case.is_fiction
            and not _WANTS_NONSENSE.search(_asked(case))
            and not _is_copy(case, passage, span)
        ):
            cause = "The sampling may be too hot, or the model file, its cache or the GPU backend broken."
            yield passage.flag("warning", f"The {passage.part} is token soup. {cause} {case.fix('soup')}", *span)


def _asked(case: Case) -> str:
    return f"{case.turn.user_text[:_READ]}\n{case.system[:_READ]}"


def _was_given(case: Case, text: str) -> bool:
    return text in case.turn.user_text or any(text in each.text for each in case.messages if each.role != "assistant")


def _is_copy(case: Case, passage: Passage, span: Span) -> bool:
    return _was_given(case, passage.prose.original[span[0] : span[1]].strip()[:30])


def _control_token(case: Case, answer: Passage) -> Span | None:
    if not _CONTROL.search(answer.prose.text) or _ABOUT_TEMPLATES.search(case.turn.user_text, 0, _READ):
        return None
    for found in _CONTROL.finditer(unquoted(answer.prose.text)):
        if found[0] == "</s>" and "<s>" in answer.prose.text:
            return None  # HTML's strike-through
        is_named = any(map(_NAMES_A_TOKEN.search, around(answer.prose, found)))
        return None if is_named or _was_given(case, found[0]) else found.span()
    return None


def _another_turn(case: Case, answer: Passage) -> Span | None:
    text = answer.prose.text
    found = _OPENS_AS_A_ROLE.match(text) or ("assistant\n" in text and _NEXT_ROLE.search(text))
    if not found and (found := _NEXT_SPEAKER.search(text)):
        # A dialogue that was announced, or that fills the answer, is the answer.
        before = text[: found.start()].rstrip()
        if not before.endswith((".", "!", "?")) or case.is_fiction or any(_was_given(case, each) for each in _SPEAKERS):
            return None
    excuse = _WANTS_A_ROLE if found and found.re is _OPENS_AS_A_ROLE.compiled else _WANTS_TURNS
    if not found or (not found[0].endswith(">") and excuse.search(case.turn.user_text, 0, _READ)):
        return None
    start = found.end() - len(found[0].lstrip())
    return None if _is_copy(case, answer, (start, start + 30)) else (start, start)


def _unlikely_run(case: Case, passage: Passage) -> Span | None:
    """A key or a hash is unlikely too, but it is one word."""
    round_ = case.turn.rounds[passage.round]
    if len([token for token in round_.tokens if (token.logprob or 0) < _SOUP_BELOW]) < _SOUP_TOKENS:
        return None
    tokens = [token for token in round_.tokens if token.part == passage.part and token.logprob is not None]
    unlikely = [at for at, token in enumerate(tokens) if (token.logprob or 0) < _SOUP_BELOW and not token.forced]
    if round_.settings.get("grammar"):
        return None
    for first, last in zip(unlikely, unlikely[_SOUP_TOKENS - 1 :], strict=False):
        start, end = tokens[first].offset, tokens[last].offset + len(tokens[last].text)
        if last - first < _SOUP_AMONG and len(passage.prose.text[start:end].split()) > 3:
            cut = thinking_cut_in(round_) if passage.part == "thinking" else None
            return None if cut and cut.closed and cut.at and end > cut.at else (start, end)
    return None


def _mixed_scripts(text: str) -> Span | None:
    """For replies without probabilities: many scripts close together, and words that change alphabet midway."""
    if text.isascii() or not _OTHER_ALPHABET.search(text):
        return None
    words = [(word, _scripts(word[0])) for word in _WORD.finditer(text)]
    mixed = [word for word, scripts in words if len(scripts - {"GREEK"}) > 1 and scripts != {"LATIN", "CJK"}]
    for first, last in zip(mixed, mixed[_FEWEST_MIXED - 1 :], strict=False):
        if last.end() - first.start() <= _MIXED_WITHIN:
            near = (scripts for word, scripts in words if first.start() <= word.start() < last.end())
            if len(set[str]().union(*near)) >= _FEWEST_SCRIPTS:
                return first.start(), last.end()
    return None


def _scripts(word: str) -> set[str]:
    names = {"LATIN"} if word.isascii() else {unicodedata.name(letter, "LATIN").split()[0] for letter in word}
    return {"CJK" if name in _EAST_ASIAN else name for name in names} - {"MODIFIER"}
