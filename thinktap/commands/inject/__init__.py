"""`thinktap inject`."""
