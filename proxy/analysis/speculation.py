"""Says when speculative decoding is why a turn's tokens have no probabilities."""

from proxy.records import Turn
from proxy.upstream.fixes import fix_for
from proxy.wire.loose_json import as_count


def speculation_note(turn: Turn) -> str | None:
    """Only llama-server reports its drafts, and it measures no token that follows one."""
    asked = [round_ for round_ in turn.rounds if round_.probs in ("raw", "post_sampling", "absent")]
    if not any(as_count(round_.timings.get("draft_n")) for round_ in asked):
        return None
    return "The server used speculative decoding, which leaves drafted tokens without a probability. " + fix_for(
        "speculative decoding", turn.server
    )
