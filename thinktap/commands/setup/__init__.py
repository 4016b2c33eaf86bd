"""Commands that set thinktap up and look after its data."""
