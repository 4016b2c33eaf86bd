"""Keeping the prompt cache: `[cache] stabilize`."""
