"""What a coding agent did: its steps, how they went, and what it says of them."""
