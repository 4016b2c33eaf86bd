"""The checks in `review.patterns`."""

from collections.abc import Iterator

from proxy.analysis.case import Case
from proxy.analysis.check import Check
from proxy.analysis.checks.registry import OWN_CHECKS_BIT
from proxy.analysis.text.user_patterns import compile_pattern
from proxy.config.schema import PatternCheck
from proxy.records import Basis, Flag


def own_check(own: PatternCheck) -> Check:
    def find(case: Case) -> Iterator[Flag]:
        for passage in (*case.answers, *case.thinking):
            wanted = own.part in (passage.part, "both")
            if wanted and (match := compile_pattern(own.pattern).search(passage.prose.original)):
                basis: Basis = "account" if passage.part == "thinking" else "behaviour"
                yield passage.flag(own.severity, match[0], match.start(), match.end(), basis)

    return Check(find, own.code, own.label or own.code.replace("_", " ").capitalize(), OWN_CHECKS_BIT)
