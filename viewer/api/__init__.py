"""The side port's JSON routes."""
