"""Agents whose calls are text in the reply, and whose results come back as messages of the user."""
