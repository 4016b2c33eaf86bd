"""Reading a turn's thinking: where it concludes, what it left out, and why it is missing or cut."""
