"""Finds the checkable details in a text."""
