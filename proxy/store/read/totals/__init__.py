"""Counts, rates and trends over the turns that a filter chooses."""
