"""One feature a file. `chain.py` gives their order."""
