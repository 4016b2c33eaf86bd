"""What each release promised. `pin.py` says how one is added."""
