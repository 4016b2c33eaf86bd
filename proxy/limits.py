"""How much of a request and its reply is read and recorded. `docs/limits.md` lists every limit."""

# In bytes as the server sends them, probabilities included. A blocking reply counts as one event.
LARGEST_EVENT = 32 * 2**20
LARGEST_STREAM = 64 * 2**20
# For one round. The text is its reasoning, its answer and its calls together, in characters.
LONGEST_TEXT = 4_000_000
MOST_TOKENS = 200_000
MOST_CALLS = 1000
LONGEST_QUESTION = 1_000_000
