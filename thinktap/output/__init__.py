"""Turns and thoughts as text for a terminal."""
