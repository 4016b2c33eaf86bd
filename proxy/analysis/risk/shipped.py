"""Written by scripts/fit_risk.py, from 107 replies of SmolLM3-3B Q4_0, of which 53 were wrong."""

from proxy.analysis.risk.model import Weights

SHIPPED = (
    Weights(evidence="both", bias=-2.314, surprise=1.917, doubt=0.656, admission=0.819, warn_above=0.695),
    Weights(evidence="probabilities", bias=-1.763, surprise=2.156, doubt=0.0, admission=0.0, warn_above=0.732),
    Weights(evidence="thinking", bias=-1.294, surprise=0.0, doubt=1.114, admission=1.015, warn_above=0.674),
)
