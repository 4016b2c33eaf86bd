"""Reads a reply on its way to the client, and says which bytes may go on."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import orjson

from proxy.limits import LARGEST_STREAM
from proxy.records import Json
from proxy.wire.dialects.base import Dialect, Withheld
from proxy.wire.framing import SSE
from proxy.wire.llama_fast_path import without_probabilities
from proxy.wire.loose_json import Repaired, as_object, as_objects, edited_verbatim, is_too_deep, load_object
from proxy.wire.reply import Reply
from proxy.wire.sse import Fragment, split_done

# Enough for any API's ending.
_MOST_HELD_ONCE_SHORTENED = 4
_READ_AT_ONCE = 64
_LLAMA_FIELDS = {"n_probs", "post_sampling_probs", "return_progress"}


class Tap:
    """Bytes come out as they went in, less what the `added` request fields caused. Closing events are held."""

    def __init__(
        self,
        dialect: Dialect,
        added: Json,
        on_failure: Callable[[], None],
        holds: Sequence[Callable[[Json], bool]] = (),
    ) -> None:
        """Events for which any of `holds` is true wait too, until one comes for which none is."""
        self._holds, self._holding = holds, False
        self.reply = Reply()
        self.held: list[bytes] = []
        self._dialect = dialect
        self._added = added
        self._on_failure = on_failure
        self._splitter = dialect.framing.splitter()
        self._payload, self._with_payload = dialect.framing.payload, dialect.framing.with_payload
        self._room = LARGEST_STREAM
        self._unread: list[bytes] = []
        self._may_defer = self._has_said_in_progress = False
        # An event went by unread, and may have been the one that ends the reply.
        self.missed_some = False

    def feed(self, data: bytes) -> bytes:
        ready: list[bytes] = []
        self._room -= len(data)
        if self._room < 0:
            self._shorten()
        if self._may_defer and not self._splitter.rest and (plain := without_probabilities(data)):
            self._unread.append(data)
            if len(self._unread) >= _READ_AT_ONCE:
                self.catch_up()
            return plain if "n_probs" in self._added else data
        self.catch_up()
        for event in self._splitter.feed(data):
            event = self._pass_event(event)
            if self.reply.closing or self._holding:
                self.held.append(event)
            elif self.held:
                ready += (self.release(), event)
            else:
                ready.append(event)
        if self.reply.shortened and (not self.reply.closing or len(self.held) > _MOST_HELD_ONCE_SHORTENED):
            ready.append(self.release())
        is_mid_reply = not (self.held or self._holds or self.reply.shortened or self.reply.finished)
        self._may_defer = is_mid_reply and self._added.keys() <= _LLAMA_FIELDS and self.reply.has_output
        return b"".join(ready)

    def catch_up(self) -> None:
        """Plain tokens are passed on unread, because reading them in a batch takes half the time. This reads them."""
        if self._unread:
            unread, self._unread = self._unread, []
            for event in unread:
                if chunk := load_object(event[6:]):
                    self._read(chunk, self._dialect.read_event)

    def end(self) -> None:
        """The stream is over, perhaps without the blank line that would have ended its last event."""
        self.catch_up()
        self.held.append(self._pass_event(self._splitter.end()))

    def end_with(self, events: Iterable[bytes]) -> None:
        """We have hung up on the server, and these take the place of its ending. Half an event is dropped."""
        self.catch_up()
        self._splitter.end()
        self.held += map(self._pass_event, list(events))

    def miss(self) -> None:
        """Something that is too large or too deep to be read goes by as it is."""
        self.missed_some = True
        self._shorten()

    def _shorten(self) -> None:
        """A shortened reply is never replaced or added to, so nothing has to wait for that."""
        self.catch_up()
        self.reply.shortened, self._holds, self._holding, self._may_defer = True, (), False, False

    def release(self) -> bytes:
        held, self.held = self.held, []
        return b"".join(held)

    def whole(self, data: bytes) -> bytes:
        """A blocking reply."""
        several = data.lstrip().startswith(b"[")  # `/completion` answers several prompts with a list
        as_one = b'{"replies":%b}' % data if several else data
        body = load_object(as_one)
        if body is None:
            if is_too_deep(as_one):
                self.miss()
                self.reply.ended = True
            return data
        replies = as_objects(body["replies"]) if several else [body]
        withheld = {self._read(reply, self._dialect.read_whole) for reply in replies}
        self.reply.ended = True
        if "part" not in withheld:
            return data
        return self._rewritten(data, body["replies"] if several else body, isinstance(body, Repaired))

    def _pass_event(self, event: bytes) -> bytes:
        if type(event) is Fragment:
            self.miss()
            return event
        data = self._payload(event)
        if data is None or data.startswith(b"[DONE]"):
            return self._pass_other(event, is_done=data is not None)
        chunk = load_object(data)
        if chunk is None:
            if event.lstrip().startswith((b"event: error", b"error:")):
                self.reply.fail(data.decode(errors="replace"))
            elif is_too_deep(data):
                self.miss()
            return event
        if self._holds:
            # Each has to see every event.
            self._holding = True in [holds(chunk) for holds in self._holds]
        if event.startswith(b"event: error"):
            self.reply.fail(chunk.get("error") or chunk)
            return event
        withheld = self._read(chunk, self._dialect.read_event)
        if "prompt_progress" in chunk:
            self.reply.progress = as_object(chunk["prompt_progress"])
            if "return_progress" in self._added and not self.reply.has_output:
                return self._without_progress(event, chunk)
        if withheld == "part":
            return self._with_payload(event, self._rewritten(data, chunk, isinstance(chunk, Repaired)))
        return event if withheld == "nothing" else b""

    def _without_progress(self, event: bytes, chunk: Json) -> bytes:
        """Unasked, a chat has no such event, and Responses has one."""
        if chunk.get("type") != "response.in_progress" or self._has_said_in_progress:
            return b""
        self._has_said_in_progress = True
        del chunk["prompt_progress"]
        return self._with_payload(event, orjson.dumps(chunk))

    def _pass_other(self, event: bytes, is_done: bool) -> bytes:
        """A comment, the end, or a blocking reply or an error that was sent as if it were a stream."""
        if self._dialect.framing is SSE and event.lstrip().startswith(b"{"):
            body, done = split_done(event)
            event = self.whole(body) + done
            is_done |= self.reply.ended
        if is_done:
            self.reply.closing = self.reply.ended = True
        return event

    def _rewritten(self, data: bytes, remainder: Any, repaired: bool) -> bytes:
        if spliced := self._dialect.spliced(data, remainder):
            return spliced
        if not repaired:
            try:
                return orjson.dumps(remainder)
            except orjson.JSONEncodeError:
                pass  # nested too deeply
        return edited_verbatim(data, self._withhold_from)

    def _withhold_from(self, value: Any) -> None:
        for reply in as_objects(value) or [value]:
            self._dialect.withhold(reply, self._added)

    def _read(self, chunk: Json, read: Callable[[Json, Reply], None]) -> Withheld:
        try:
            if self.reply.shortened:
                self.reply.skim(chunk, read)
            else:
                read(chunk, self.reply)
            if error := chunk.get("error"):
                self.reply.fail(error)
        except Exception:
            self._on_failure()
        return self._dialect.withhold(chunk, self._added) if self._added else "nothing"
