"""Written by scripts/fit_risk.py, from 130 replies of SmolLM3-3B Q4_0, of which 57 were wrong."""

from proxy.analysis.risk.model import Weights

SHIPPED = (
    Weights(evidence="both", bias=-2.595, surprise=2.057, doubt=0.818, admission=0.776, warn_above=0.654),
    Weights(evidence="probabilities", bias=-1.91, surprise=2.333, doubt=0.0, admission=0.0, warn_above=0.692),
    Weights(evidence="thinking", bias=-1.636, surprise=0.0, doubt=1.295, admission=0.854, warn_above=0.626),
)
