"""Says in short sentences what the server really gave for a run."""

from introspection.scope.subject import Subject
from proxy.records import WHY_NO_PROBS


def provenance(subject: Subject) -> list[str]:
    turn = subject.turn
    said = [*subject.kept.imported.get("notes", []), *_probabilities(subject)]
    if any(round_.tokens for round_ in turn.rounds):
        said.append(_ids(subject))
        if left_out := sum(bool(each.reasoning or each.answer) and not each.tokens for each in turn.rounds):
            said.append(f"Rounds without tokens are left out: {left_out} of {len(turn.rounds)}.")
    elif subject.tokens:
        said.append("The record has no tokens, so the text stands in whole stretches.")
    if any(token.forced for token in subject.tokens):
        said.append("A forced token was not the model's choice, so its instability is not measured.")
    if turn.shortened:
        said.append("The record is shorter than the reply.")
    if vectors := subject.vectors:
        sampled = "" if len(vectors.indices) == len(subject.tokens) else " sampled"
        return [*said, f"Embeddings by {vectors.model} at {len(vectors.indices):,}{sampled} positions."]
    return [*said, "No embeddings."]


def _probabilities(subject: Subject) -> list[str]:
    kinds = {round_.probs for round_ in subject.turn.rounds}
    measured = [token for token in subject.tokens if token.logprob is not None]
    if not measured:
        why = [reason for kind, reason in WHY_NO_PROBS.items() if kind in kinds]
        if subject.turn.origin == "import":
            why = ["the imported file has none that were measured"]
        return [f"No probabilities: {'; '.join(why) or 'the record holds none'}."]
    said = [f"Probabilities for {len(measured):,} of {len(subject.tokens):,} tokens."]
    if "post_sampling" in kinds:
        said.append("They were taken after sampling, so they look surer than the model was.")
    if most := max(len(token.alternatives) for token in measured):
        return [*said, f"Up to {most} {'runner-up' if most == 1 else 'runners-up'} for a token."]
    return [*said, "No runners-up, so no uncertainty, gap or instability."]


def _ids(subject: Subject) -> str:
    known, total = sum(token.id is not None for token in subject.tokens), len(subject.tokens)
    if known == total:
        return "Every token has its id."
    return f"Ids for {known:,} of {total:,} tokens." if known else "No token ids."
