"""One feature a file, in folders by what the user switches on. `order.py` gives their order."""
