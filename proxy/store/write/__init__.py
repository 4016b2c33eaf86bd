"""Writes. The caller holds the transaction."""
