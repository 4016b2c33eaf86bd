"""The server read less than was sent."""

from collections.abc import Iterator

from proxy.analysis.case import Case, round_flag
from proxy.analysis.check import check
from proxy.analysis.truncation import in_words
from proxy.records import Flag


@check("prompt_truncated", "Prompt truncated", bit=20)
def prompt_truncated(case: Case) -> Iterator[Flag]:
    for number, round_ in case.new_rounds:
        if round_.truncation:
            detail = f"{in_words(round_.truncation, case.turn.server)} {case.fix('context')}"
            yield round_flag("warning", detail, number, "")
