"""The checks in `review.patterns`."""

from collections.abc import Iterator
from dataclasses import replace

from proxy.analysis.case import Case
from proxy.analysis.text.user_patterns import compile_pattern
from proxy.config.schema import PatternCheck
from proxy.records import Flag


def own_pattern(check: PatternCheck, case: Case) -> Iterator[Flag]:
    for passage in (*case.answers, *case.thinking):
        wanted = check.part in (passage.part, "both")
        if wanted and (match := compile_pattern(check.pattern).search(passage.prose.original)):
            flag = passage.flag(check.code, check.severity, match[0], match.start(), match.end())
            basis = "account" if passage.part == "thinking" else flag.basis
            yield replace(flag, label=check.label or check.code.replace("_", " ").capitalize(), basis=basis)
            return
