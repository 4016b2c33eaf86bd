"""How much of a request and its reply is read and recorded. `docs/running.md` lists every limit."""

# In bytes as the server sends them, probabilities included. A blocking reply counts as one event.
LARGEST_EVENT = 32 * 2**20
LARGEST_STREAM = 64 * 2**20
# A stream that its client may resume: its last bytes, how long after its end, and all that have ended together.
LARGEST_KEPT_STREAM = 16 * 2**20
KEPT_STREAM_S = 300
MOST_KEPT_BYTES = 64 * 2**20
# For one round. The text is its reasoning, its answer and its calls together, in characters.
LONGEST_TEXT = 4_000_000
MOST_TOKENS = 200_000
MOST_CALLS = 1000
LONGEST_QUESTION = 1_000_000
