"""JSON lines, as `thinktap export` writes them."""

from collections.abc import Iterator

from proxy.analysis.confidence import mean_confidence
from proxy.records import TURN, Json, Turn, joined_answer, to_json
from proxy.transfer.source import Format, Found, in_utc, stable_id


class OwnExport(Format):
    title = "thinktap exports"

    def fits(self) -> bool:
        return any("user_text" in row or {"started_at", "rounds"} <= row.keys() for row in self.source.first_rows)

    def turns(self) -> Iterator[Found]:
        return self.source.each_row(lambda row: [Found(_read_turn(row), verbatim=True)])


def _read_turn(row: Json) -> Turn:
    row = _given(row)
    if isinstance(row.get("rounds"), list):
        row["rounds"] = [_given(round_) if isinstance(round_, dict) else round_ for round_ in row["rounds"]]
    turn = TURN.validate_python({"origin": "import"} | row)
    turn.started_at = in_utc(turn.started_at, "started_at")
    if "answer" not in row:
        turn.answer = joined_answer(turn.rounds)
    if not turn.id:
        turn.confidence = mean_confidence(turn.rounds) if turn.confidence is None else turn.confidence
        said = [(r.reasoning, r.answer, [(c.name, c.arguments) for c in r.tool_calls]) for r in turn.rounds]
        asked = (turn.started_at, turn.agent, turn.model, turn.conversation, turn.user_text)
        turn.id = stable_id(*asked, turn.answer, said)
    if "conversation" not in row:
        turn.conversation = turn.id
    to_json(turn)  # what cannot be stored must fail here, by its line
    return turn


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
