"""Recorded turns, sent again with one change, and compared."""
