"""One file or folder for each API."""
