"""Scores recorded replies, token by token, under another file of the model."""
