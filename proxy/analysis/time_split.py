"""Where a round's time went."""

from dataclasses import replace

from proxy.records import Assist, Round, TimeSplit

PARTS = {
    "waiting_s": "waiting for the server",
    "loading_s": "loading the model",
    "prompt_s": "reading the prompt",
    "thinking_s": "thinking",
    "answer_s": "answering",
    "tools_s": "running tools",
    "extra_s": "thinktap's extra requests",
    "other_s": "not accounted for",
}


def split_time(round_: Round) -> TimeSplit | None:
    """Of the request itself. None if it was not timed."""
    whole, first = round_.duration_s, round_.first_token_s
    if whole is None:
        return None
    load, prompt, writing = (server_seconds(round_, name) for name in ("load_ms", "prompt_ms", "predicted_ms"))
    if not round_.finish_reason:
        writing = None  # after a stop, llama-server may give the previous request's
    parts, inferred = {"loading_s": load or 0, "prompt_s": prompt or 0}, []
    # A server may hold back its first tokens, so its own figure for the writing also limits the time before them.
    before = min((each for each in (first, writing and whole - writing) if each is not None), default=None)
    thinks_unseen = bool(round_.usage.reasoning_tokens) and not round_.reasoning and writing is None
    if before is not None and not thinks_unseen:
        name = "prompt_s" if prompt is None else "waiting_s"
        parts[name] = max(0, before - sum(parts.values()))
        inferred.append(name)
    if writing is None and first is not None:
        writing = max(0, whole - first)
        inferred += ["thinking_s", "answer_s"]
    share = 0 if thinks_unseen else _thinking_share(round_)
    parts |= {"thinking_s": (writing or 0) * share, "answer_s": (writing or 0) * (1 - share)}
    if 0 < share < 1:
        inferred += ["thinking_s", "answer_s"]
    parts["other_s"] = max(0, whole - sum(parts.values()))
    parts = {name: round(seconds, 3) for name, seconds in parts.items()}
    return TimeSplit(**parts, inferred=[name for name in parts if name in inferred and parts[name]])


def server_seconds(round_: Round, name: str) -> float | None:
    value = round_.timings.get(name)
    return value / 1000 if isinstance(value, int | float) and 0 <= value < 1e10 else None


def add_waits(rounds: list[Round], tools_s: float, assists: list[Assist], finishing_s: float) -> None:
    """`rounds` are those of one request: its own, then any that thinktap added in the `finishing_s` after it."""
    timed = [round_ for round_ in rounds if round_.time]
    if not timed:
        return
    _add(timed[0], "tools_s", tools_s)
    spare = finishing_s - sum(round_.duration_s or 0 for round_ in timed[1:])
    extra = min(spare, sum(assist.seconds for assist in assists if assist.kind != "tools"))
    _add(timed[-1], "extra_s", extra)
    if any(call.proxied for round_ in rounds for call in round_.tool_calls):
        _add(timed[-1], "tools_s", spare - extra)


def turn_time(rounds: list[Round]) -> TimeSplit | None:
    """Rounds from before the split was recorded are split now."""
    times = [time for round_ in rounds if (time := round_.time or split_time(round_))]
    inferred = [name for name in PARTS if any(name in time.inferred for time in times)]
    totals = {name: round(sum(getattr(time, name) for time in times), 3) for name in PARTS}
    return TimeSplit(**totals, inferred=inferred) if times else None


def _add(round_: Round, name: str, seconds: float) -> None:
    if round_.time and seconds > 0:
        round_.time = replace(round_.time)  # the writer's thread may be reading the old one
        setattr(round_.time, name, round(getattr(round_.time, name) + seconds, 3))


def _thinking_share(round_: Round) -> float:
    if not round_.reasoning.strip():
        return 0
    tokens = round_.tokens_by_part()
    # A server may list only some of the tokens, such as none of a call's.
    if tokens["thinking"] and (total := max(tokens.total(), round_.usage.completion_tokens or 0)):
        return tokens["thinking"] / total if round_.answer.strip() or round_.tool_calls else 1
    said = len(round_.answer) + sum(len(call.arguments) for call in round_.tool_calls if not call.in_text)
    return len(round_.reasoning) / (len(round_.reasoning) + said)
