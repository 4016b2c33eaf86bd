"""Written by scripts/fit_risk.py, from 128 replies of SmolLM3-3B Q4_0, of which 57 were wrong."""

from proxy.analysis.risk.model import Weights

SHIPPED = (
    Weights(evidence="both", bias=-2.765, surprise=2.102, doubt=0.88, admission=0.734, warn_above=0.676),
    Weights(evidence="probabilities", bias=-1.952, surprise=2.4, doubt=0.0, admission=0.0, warn_above=0.702),
    Weights(evidence="thinking", bias=-1.758, surprise=0.0, doubt=1.305, admission=0.804, warn_above=0.621),
)
