"""Where a round's time went."""

from proxy.records import Round, TimeSplit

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
    time = TimeSplit(loading_s=load or 0, prompt_s=prompt or 0)
    if first is not None:
        name = "prompt_s" if prompt is None else "waiting_s"
        setattr(time, name, max(0, first - time.loading_s - time.prompt_s))
        time.inferred.append(name)
    if writing is None:
        writing = 0 if first is None else max(0, whole - first)
    time.thinking_s = writing * len(round_.reasoning) / (len(round_.reasoning) + len(round_.answer) or 1)
    time.answer_s = writing - time.thinking_s
    time.other_s = max(0, whole - sum(getattr(time, name) for name in PARTS))
    return time


def server_seconds(round_: Round, name: str) -> float | None:
    value = round_.timings.get(name)
    return value / 1000 if type(value) in (int, float) and value is not None and 0 <= value < 1e10 else None
