import pytest

from proxy.analysis.checks.cut_off import cut_off
from proxy.records import Usage
from tests.proxy.analysis.checks.cases import calling, case, reply, severities


@pytest.mark.parametrize(
    ("usage", "max_tokens", "size", "why"),
    [
        (Usage(20, 64), 64, 4096, "the token limit of 64"),
        (Usage(4000, 95), 500, 4096, "context was full"),
        (Usage(4000, 96), None, 4096, "context was full"),
        (Usage(20, 64), None, 4096, "server's own token limit, after 64"),
        (Usage(20, 64), None, None, "a full context or"),
        (Usage(), 64, 4096, "a token limit"),
    ],
)
def test_which_limit(usage, max_tokens, size, why):
    [flag] = cut_off(case(reply("", "still going", "length", usage=usage), max_tokens=max_tokens, context_size=size))
    assert why in flag.detail
    assert (flag.severity, flag.evidence) == ("warning", "still going")


@pytest.mark.parametrize(
    ("status", "error", "severity", "why"),
    [
        ("cancelled", None, "note", "user stopped"),
        ("interrupted", "the connection to the server broke", "warning", "server failed"),
        ("error", "the request exceeds the available context size", "warning", "context was full"),
        ("error", "context deadline exceeded", "warning", "server failed"),
        ("interrupted", None, "warning", "thinktap was stopped"),
    ],
)
def test_other_endings(status, error, severity, why):
    [flag] = cut_off(case(reply("It is", finish=None, error=error), status=status))
    assert flag.severity == severity
    assert why in flag.detail


def test_a_whole_reply_or_results_that_never_came():
    assert severities(cut_off, reply("Four.")) == []
    assert severities(cut_off, calling("search"), status="interrupted") == []
