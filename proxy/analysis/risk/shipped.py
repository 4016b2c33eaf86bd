"""Written by scripts/fit_risk.py, from 129 replies of SmolLM3-3B Q4_0, of which 57 were wrong."""

from proxy.analysis.risk.model import Weights

SHIPPED = (
    Weights(evidence="both", bias=-2.768, surprise=2.109, doubt=0.935, admission=0.737, warn_above=0.668),
    Weights(evidence="probabilities", bias=-1.971, surprise=2.409, doubt=0.0, admission=0.0, warn_above=0.699),
    Weights(evidence="thinking", bias=-1.743, surprise=0.0, doubt=1.381, admission=0.805, warn_above=0.618),
)
