"""Server-sent events, kept as the bytes that they came in."""

import re

from proxy.limits import LARGEST_EVENT

# Spelled out, because a pattern that starts with a repeat is searched several times more slowly.
_BLANK_LINE = re.compile(rb"(?:\n|\r\n?+)(?:\n|\r\n?+)")
_PAYLOAD_LINE = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|(?<=[\r\n]))(data|error): ?([^\r\n]*)")
_DONE_AT_END = re.compile(rb"\s*data: ?\[DONE\]\s*\Z")
_LONGEST_DONE = 64
# A blank line that has yet to end began at most this many bytes ago.
_OVERLAP = 3


class Fragment(bytes):
    """Part of an event that is too large to be gathered."""


class EventSplitter:
    """Cuts a stream into events. Joined, the events and `rest` are always the bytes that were fed."""

    def __init__(self) -> None:
        self.rest = bytearray()
        self._kind: type[bytes] = bytes
        self._after_carriage_return = False

    def feed(self, data: bytes) -> list[bytes]:
        if not self.rest and data.find(b"\n") == len(data) - 2 > 0 and data[-1] == 10 and b"\r" not in data:
            self._after_carriage_return = False
            return [data]
        events = []
        if self._after_carriage_return and data.startswith(b"\n"):
            # The last event's CRLF was cut in two. Its tail must not wait for the next event.
            events.append(b"\n")
            data = data[1:]
        # Old bytes are not searched again, so a long line costs linear time.
        search_from = max(0, len(self.rest) - _OVERLAP)
        self.rest += data
        start = 0
        for blank in _BLANK_LINE.finditer(self.rest, search_from):
            events.append(self._kind(self.rest[start : blank.end()]))
            start, self._kind = blank.end(), bytes
        if len(self.rest) - start > (LARGEST_EVENT if self._kind is bytes else _OVERLAP):
            events.append(Fragment(memoryview(self.rest)[start:-_OVERLAP]))
            start, self._kind = len(self.rest) - _OVERLAP, Fragment
        del self.rest[:start]
        self._after_carriage_return = not self.rest and data.endswith(b"\r")
        return events

    def end(self) -> bytes:
        """What no blank line has ended."""
        rest, self.rest = self._kind(self.rest), bytearray()
        return rest


def split_done(body: bytes) -> tuple[bytes, bytes]:
    """A blocking reply, and the `[DONE]` that some gateways put after it, if there is one."""
    done = _DONE_AT_END.search(body, max(0, len(body) - _LONGEST_DONE))
    return (body[: done.start()], body[done.start() :]) if done else (body, b"")


def _is_one_data_line(event: bytes) -> bool:
    return event.startswith(b"data: ") and event.find(b"\n") == len(event) - 2 and event.endswith(b"\n\n")


def payload(event: bytes) -> bytes | None:
    """An event's data. The `error:` field of older llama-server builds reads as an error object."""
    if _is_one_data_line(event):
        return event[6:-2].rstrip(b"\r")
    lines = _PAYLOAD_LINE.findall(event)
    if not lines:
        return None
    data = b"\n".join(value for _, value in lines)
    return b'{"error":%b}' % data if lines[0][0] == b"error" else data


def with_payload(event: bytes, data: bytes) -> bytes:
    """The event with other data, and its other fields and line ends as they were."""
    if _is_one_data_line(event):
        return b"data: %b\n\n" % data
    lines = list(_PAYLOAD_LINE.finditer(event))
    return event[: lines[0].start(2)] + data + event[lines[-1].end() :]
