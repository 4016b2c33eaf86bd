"""Pure functions over turns."""
