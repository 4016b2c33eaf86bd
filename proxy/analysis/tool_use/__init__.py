"""Tool calls: announced, written as text, malformed or failed."""
