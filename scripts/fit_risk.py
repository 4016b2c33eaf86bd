"""Makes the shipped weights of the risk from replies that are rated good (right) or bad (wrong).

Usage: python scripts/fit_risk.py REPLIES.jsonl, where the file is one that `thinktap export` wrote.
"""

import sys
from pathlib import Path
from typing import get_args

from introspection.evaluation import risk_fit
from proxy.analysis.risk.model import Evidence, Weights
from proxy.config.schema import Config
from proxy.records import TURN

TARGET = Path(__file__).parents[1] / "proxy/analysis/risk/shipped.py"
TEMPLATE = '''"""Written by scripts/fit_risk.py, from {replies} replies of {models}, of which {wrong} were wrong."""

from proxy.analysis.risk.model import Weights

SHIPPED = (
{rows})
'''


def main(replies: Path) -> None:
    lines = replies.read_text(encoding="utf-8-sig").split("\n")
    turns = [turn for turn in map(TURN.validate_json, filter(str.strip, lines)) if turn.rating]
    examples = [each for turn in turns if (each := risk_fit.example_of(turn, turn.rating == "bad", Config()))]
    rows = ""
    for evidence in get_args(Evidence):
        own, start = risk_fit.with_only(evidence, examples), Weights(evidence=evidence, bias=0, warn_above=1)
        if not risk_fit.is_enough(own):
            sys.exit(f"too few right and wrong replies show {evidence}")
        scores = risk_fit.report(risk_fit.held_out(own, start))
        print(evidence, {name: value for name, value in scores.items() if name != "reliability"})
        fields = risk_fit.fit(own, start).model_dump(exclude={"model", "evidence"})
        numbers = ", ".join(f"{name}={value}" for name, value in fields.items())
        rows += f'    Weights(evidence="{evidence}", {numbers}),\n'
    models, wrong = ", ".join(sorted({turn.model for turn in turns})), sum(each.wrong for each in examples)
    TARGET.write_text(TEMPLATE.format(replies=len(examples), models=models, wrong=wrong, rows=rows), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
