"""The hash behind message chains and fingerprints. Stored data depends on it, so it never changes."""

from hashlib import blake2b

import orjson


def hash_bytes(data: bytes) -> int:
    """A signed 64-bit number, which SQLite keeps as a row id."""
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)


def hash_of(*parts: object) -> int:
    return hash_bytes(orjson.dumps(parts))
