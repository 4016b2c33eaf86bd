"""`thinktap eval`."""
