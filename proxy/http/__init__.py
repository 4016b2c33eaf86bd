"""The proxy's port: who may ask, the relay, and writing the reply."""
