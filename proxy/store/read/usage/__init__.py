"""Where the time went, over many turns."""
