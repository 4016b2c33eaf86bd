"""Knows llama-server's commonest event by its bytes: one token of text, and nothing else that a reader must act on."""

import re

_STRING = rb'"(?:[^"\\\n]|\\.)*+"'
_HEAD = re.compile(
    rb'data: \{"choices":\[\{"finish_reason":null,"index":0,"delta":\{"(?:reasoning_)?content":%b\}' % _STRING
)
_TAIL = re.compile(rb'\}\],"created":\d+(?:,"(?:id|model|system_fingerprint|object)":%b)*+\}\n\n' % _STRING)
_PROBS_START, _PROBS_END = b',"logprobs":{"content":[{', b"}]}]}"


def without_probabilities(event: bytes) -> bytes | None:
    """The event as the server would have sent it unasked. None for any other kind of event."""
    if not (head := _HEAD.match(event)):
        return None
    start, end = head.end(), event.rfind(b'}],"created":')
    if end < start or not _TAIL.fullmatch(event, end):
        return None
    # A quotation mark inside a string is escaped, so these marks are structure wherever they stand.
    only_probs = event.startswith(_PROBS_START, start) and event.endswith(_PROBS_END, start, end)
    if start == end or (only_probs and event.find(b']},"', start, end) < 0 and event.find(b"\n", start, end) < 0):
        return event[:start] + event[end:]
    return None
