"""Which turn and conversation a request belongs to, its kind, and edits to its history."""
