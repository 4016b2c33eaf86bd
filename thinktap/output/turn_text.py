"""Turns as they look in a terminal."""

import math
from collections.abc import Iterator
from datetime import datetime

from rich.text import Text

from proxy.analysis.agent.summary.build import is_agents_work, summarise
from proxy.analysis.confidence import probability
from proxy.analysis.risk.headline import claim_lines, headline_and_reason
from proxy.analysis.speculation import speculation_note
from proxy.analysis.thinking.first_answer import first_answer
from proxy.analysis.thinking.omitted_thoughts import unsaid
from proxy.analysis.truncation import in_words, left_out
from proxy.received import call_remarks, received, round_outcomes
from proxy.records import WHY_NO_PROBS, Flag, Json, Part, Round, Token, Turn
from proxy.wire.stored_request import stored_request
from thinktap.output.terminal import one_line, printable
from thinktap.output.time_text import loss_lines, parts_in_words
from viewer.reports.shades import LEGEND, shade_of
from viewer.wording import explain

_STYLES = {"p90": "", "p60": "cyan", "p30": "yellow underline", "p0": "red reverse", "unmeasured": "dim italic"}
_RISK_STYLES = {"low": "dim", "medium": "yellow", "high": "red"}
_LEAST_LIKELY_SHOWN = _LEFT_OUT_SHOWN = 5
_LEAD_IN = 80


def summary_line(summary: Json, width: int) -> Text:
    started = datetime.fromisoformat(summary["started_at"]).astimezone()
    line = Text.assemble((one_line(summary["id"], 40), "dim"), f"  {started:%m-%d %H:%M}  ")
    line.append(one_line(summary["agent"] or summary["origin"], 16) + "  ", "cyan")
    if level := summary["risk_level"]:
        line.append(summary["risk_words"] + "  ", _RISK_STYLES[level])
    if summary["status"] != "complete":
        line.append(summary["status"] + "  ", "yellow")
    warnings = (flag["code"] for flag in summary["flags"] if flag["severity"] == "warning" and not flag["dismissed"])
    for code in dict.fromkeys(warnings):
        line.append(f"[{one_line(code, 40)}] ", "red")
    room = max(24, width - len(line) - 3)
    question = one_line(summary["user_text"], room // 2)
    got = summary["received"]
    said = f"({got['label']}) {got['text']}" if got["label"] else got["text"]
    return line.append(question, "bold").append(" → " + one_line(said, room - len(question)))


def turn_lines(turn: Turn) -> Iterator[Text]:
    got, outcomes, remarks = received(turn), round_outcomes(turn), call_remarks(turn)
    facts = [
        f"{turn.started_at.astimezone():%Y-%m-%d %H:%M:%S}",
        turn.agent,
        turn.model,
        turn.kind,
        turn.status,
        turn.label,
        f"rated {turn.rating}" if turn.rating else "",
        "" if got.waited_s is None else f"{got.waited_s:.1f} s",
    ]
    yield Text.assemble((f"Turn {printable(turn.id)}", "bold"), "  ", printable(" · ".join(filter(None, facts))))
    if turn.shortened:
        yield Text("Shortened: this turn passed a size limit, so only its start is recorded.", "yellow")
    yield from _section("Asked", Text(printable(turn.user_text)))
    yield from _risk(turn)
    if is_agents_work(turn):
        more = f"\n`thinktap session {turn.id}` has its files, commands and steps."
        yield from _section("What happened", Text(printable(summarise([turn]).headline + more)))
    if turn.highlight:
        yield from _section("Concluded", Text(printable(turn.highlight), "italic"))
    if first := first_answer(turn):
        before = turn.rounds[first.round].reasoning[max(0, first.start - _LEAD_IN) : first.start]
        lead_in = "…" * (first.start > _LEAD_IN) + before.replace("\n", " ").lstrip()
        after = f"\n{first.share_after:.0%} of the thinking came after."
        where = Text.assemble((printable(lead_in), "dim"), (printable(first.text), "bold"), after)
        yield from _section("The answer first appeared", where)
    for number, round_ in enumerate(turn.rounds, 1):
        yield Text(f"\n── Round {number} of {len(turn.rounds)} · {printable(outcomes[number - 1])} ──", "bold blue")
        if len(turn.rounds) > 1 and (parts := parts_in_words([round_])):
            yield Text(parts, "dim")
        yield from _truncation(round_, turn.server)
        if round_.reasoning.strip():
            yield from _section("Thinking", _shaded(round_, "thinking", round_.reasoning))
        if round_.answer.strip():
            yield from _section("Answer", _shaded(round_, "answer", round_.answer))
        for call, remark in zip(round_.tool_calls, remarks[number - 1], strict=True):
            result = "" if call.result is None else f" → {one_line(call.result, 200)}"
            yield from _section("Call", Text(printable(f"{call.name}({call.arguments})") + result))
            if remark:
                yield Text(f"({remark})", "yellow")
        if round_.error:
            yield from _section("Error", Text(printable(round_.error), "red"))
    if points := unsaid(turn):
        quotes = (f"{point.kind:<12}“{one_line(point.text, 300)}” (round {point.round + 1})" for point in points)
        yield from _section("Thought but not said", Text("\n".join(quotes)))
    if turn.assists:
        done = (
            f"{each.kind}, {each.outcome}{' but not sent' * (position in got.unsent)}: "
            f"{each.summary} ({each.tokens} extra tokens)"
            for position, each in enumerate(turn.assists)
        )
        yield from _section("Assists", Text(printable("\n".join(done))))
    if got.is_other:
        yield from _section("The client got", Text(printable(got.in_words or "(no text)")))
    if parts := parts_in_words(turn.rounds):
        yield from _section("Where the time went", Text("\n").join([Text(parts), *loss_lines(turn)]))
    if turn.flags:
        yield from _section("Flags", Text("\n").join(map(_flag_line, turn.flags)))
    if turn.receipt:
        decided = f" on {turn.decided_at.astimezone():%Y-%m-%d %H:%M:%S}" if turn.decided_at else ""
        yield from _section("Receipt", Text(turn.receipt + decided, "" if turn.receipt == "approved" else "yellow"))
    yield from _confidence(turn)
    if note := speculation_note(turn):
        yield Text(note, "yellow")
    if turn.note:
        yield from _section("Note", Text(printable(turn.note)))


def _section(title: str, body: Text) -> Iterator[Text]:
    yield Text("\n").append(title, "bold")
    yield body


def _risk(turn: Turn) -> Iterator[Text]:
    if turn.risk_signals:
        yield from _section("Risk", Text(printable(headline_and_reason(turn)), _RISK_STYLES[turn.risk_signals.level]))
    for claim in claim_lines(turn):
        if claim["level"] != "low":
            words = Text.assemble("  ", (claim["words"], _RISK_STYLES[claim["level"]]))
            yield words.append(f": “{one_line(claim['text'], 120)}” {one_line(claim['reason'], 200)}")


def _truncation(round_: Round, server: str | None) -> Iterator[Text]:
    if not round_.truncation:
        return
    yield from _section("What the model saw", Text(printable(in_words(round_.truncation, server)), "yellow"))
    messages = request.messages if (request := stored_request(round_)) else []
    unseen = [messages[position] for position in left_out(messages, round_.truncation)]
    for message in unseen[:_LEFT_OUT_SHOWN]:
        said = message.text or ", ".join(call.name for call in message.calls)
        yield Text(f"  Not read: {message.role}: {one_line(said, 80)}", "dim")
    if len(unseen) > _LEFT_OUT_SHOWN:
        yield Text(f"  and {len(unseen) - _LEFT_OUT_SHOWN} more", "dim")


def _flag_line(flag: Flag) -> Text:
    state = "dismissed" if flag.dismissed else flag.severity
    line = Text.assemble((f"{state:<9}", "red" if state == "warning" else "dim"), " ", one_line(flag.code, 40))
    line.append(f": {one_line(explain(flag).sentence, 300)}")
    if flag.evidence and flag.evidence not in flag.detail:
        line.append(f"\n{'':<10}“{one_line(flag.evidence, 200)}” (round {flag.round + 1})", "dim")
    return line


def _shaded(round_: Round, part: Part, text: str) -> Text:
    tokens = [token for token in round_.tokens if token.part == part]
    if "".join(token.text for token in tokens) != text:
        return Text(printable(text.strip()))
    shaded = Text()
    for token in tokens:
        style = _STYLES[shade_of(probability(token))]
        shaded.append(printable(token.text if shaded else token.text.lstrip()), style)
    shaded.rstrip()
    return shaded


def _confidence(turn: Turn) -> Iterator[Text]:
    tokens = [token for round_ in turn.rounds for token in round_.tokens]
    measured = [token for token in tokens if probability(token) is not None]
    mean = "" if turn.confidence is None else f"Mean token probability {turn.confidence:.0%}."
    if not measured:
        why = WHY_NO_PROBS.get(turn.rounds[-1].probs, "every token was forced") if turn.rounds else "it has no rounds"
        yield from _section("Confidence", Text(f"{mean} No token probabilities: {why}.".strip()))
        return
    legend = Text(mean or "Too few measured tokens in the answer for a score.").append("  Shades:")
    for shade, label in LEGEND.items():
        legend.append("  ").append(label, _STYLES[shade])
    yield from _section("Confidence", legend)
    # The risk gives a figure of its own for the fact, which is worked out another way.
    if not turn.risk_signals and (scored := [fact for fact in (*turn.specifics, *turn.names) if fact.first]):
        fact = min(scored, key=lambda fact: fact.probability or 0)
        yield Text(f"Weakest fact, where it first appeared: {one_line(fact.text, 80)}, {fact.probability:.0%}")
    shown = [t for t in measured if t.part == "answer"] or [t for t in measured if t.part == "thinking"]
    for token in sorted(shown, key=lambda token: token.logprob or 0)[:_LEAST_LIKELY_SHOWN]:
        yield Text(f"  {probability(token):6.1%}  {token.text!r}{_instead(token)}")


def _instead(token: Token) -> str:
    others = ", ".join(f"{other.text!r} {math.exp(other.logprob):.1%}" for other in token.alternatives[:3])
    return f"  (or {others})" if others else ""
