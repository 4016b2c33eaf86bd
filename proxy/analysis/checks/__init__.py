"""One check, or a few that belong together, in each file. `proxy/analysis/review.py` lists them."""
