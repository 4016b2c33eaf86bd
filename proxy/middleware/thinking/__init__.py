"""Asking for thinking, limiting it and requiring it."""
