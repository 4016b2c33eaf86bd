"""How likely an answer is to be wrong, from signals that can each be shown."""
