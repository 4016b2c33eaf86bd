"""Offering and running tools, and helping a model to call them."""
