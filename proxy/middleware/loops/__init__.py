"""Ending loops: `[adaptive] stop_loops`. A person who ends the thinking gets the answer the same way."""
