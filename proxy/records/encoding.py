"""Writes records as JSON."""

import orjson

_ITEMS_AT_ONCE = 2000


def to_json(value: object) -> bytes:
    if type(value) is list and len(value) > _ITEMS_AT_ONCE:
        # No other thread runs during one call, and that includes the one which relays replies.
        parts = (to_json(value[at : at + _ITEMS_AT_ONCE])[1:-1] for at in range(0, len(value), _ITEMS_AT_ONCE))
        return b"[%b]" % b",".join(parts)
    return orjson.dumps(value, option=orjson.OPT_UTC_Z)
