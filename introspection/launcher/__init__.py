"""A llama-server of our own: fetching the program and a model, and running them."""
