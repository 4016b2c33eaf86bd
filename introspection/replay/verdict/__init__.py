"""Turns a replay's pairs into its result."""
