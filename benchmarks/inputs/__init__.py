"""Generated requests, replies and databases."""
