"""Experiments on a model, and a llama-server of our own to run them on."""
