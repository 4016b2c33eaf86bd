"""The agent says that tests pass, a build works or a file was changed, and the record says otherwise."""

from collections.abc import Iterator

from proxy.analysis.agent.verdicts import claim_flag, false_claims, short_command
from proxy.analysis.case import Case
from proxy.analysis.check import EVERY_ROUND, check
from proxy.analysis.text.wording import clipped
from proxy.records import Flag


@check("false_claim", "False claim", bit=30, needs={"whole_reply"}, most=3, rereads=EVERY_ROUND)
def false_claim(case: Case) -> Iterator[Flag]:
    for said, claim, against in case.once(false_claims):
        if not against:
            yield claim_flag("warning", said, claim, f"no step changed {claim.names[0]}.")
            continue
        what = f"its edit of {claim.names[0]}" if claim.kind == "changed" else f"`{short_command(against)}`"
        line = clipped(against.digest.line or against.call.error or "", 120)
        yield claim_flag("warning", said, claim, f"{what} failed: {line}" if line else f"{what} failed.")
