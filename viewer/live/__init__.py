"""Turns as they happen."""
