"""Whether an answer's details have a source."""
