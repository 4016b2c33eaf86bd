"""Sentences, language and wording."""
