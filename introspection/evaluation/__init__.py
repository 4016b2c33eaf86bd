"""Measures thinktap's own judgements, and a model, against data with known answers."""
