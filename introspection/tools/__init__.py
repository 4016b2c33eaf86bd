"""The tools that thinktap offers a model, and what tools cost."""
