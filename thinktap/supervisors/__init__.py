"""The system's programs that keep thinktap running."""
