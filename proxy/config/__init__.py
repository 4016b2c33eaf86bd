"""The settings: their schema, loading and editing."""
