"""Many chats through the real process, among hang-ups, server faults, restarts, deletions and the recording switch."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from tests.support.messages import assistant, user
from tests.support.privacy import chore, delete_conversation, is_purged, switch
from tests.support.script import DROP, Gate, Reply, eventually, raw_json
from tests.support.tap import payloads

EVENTS = {"reply": 90, "regenerate": 10, "hang up": 12, "drop": 8, "error": 8, "delete": 6, "delete midway": 6}
EVENTS |= {"off": 8, "off midway": 6, "stop": 1, "kill": 1}


@dataclass
class Chat:
    history: list = field(default_factory=list)
    words: list = field(default_factory=list)
    finished: list = field(default_factory=list)
    conversation: str = ""


def heard(body):
    chunks = [chunk for chunk in payloads(body) if isinstance(chunk, dict)]
    return "".join(choice["delta"].get("content") or "" for chunk in chunks for choice in chunk.get("choices", []))


async def test_replies_are_the_servers_turns_are_stored_once_and_nothing_deleted_remains(tap_process, upstream):
    tap, dice = tap_process, random.Random(1)
    events = list(Counter(EVENTS).elements())
    dice.shuffle(events)
    chats, gone, happened = [Chat() for _ in range(4)], [], Counter()
    for number, event in enumerate(events):
        chat = dice.choice(chats)
        if event in ("stop", "kill"):
            await eventually(lambda: has_written(tap))
            await (tap.stop() if event == "stop" else tap.kill())
            await tap.start()
            continue
        if (event.startswith("delete") and not chat.conversation) or (event == "regenerate" and not chat.finished):
            event = "reply"
        asked, said = f"asked{number}x", f"said{number}x"
        if event == "regenerate" and chat.history[-1]["content"] == chat.finished[-1]:
            del chat.history[-1]
        else:
            chat.history.append(user(f"What of {asked}?"))
        chat.words += [asked, said]
        answer = f"{said} it is."
        text = await exchange(tap, upstream, chat, event, said)
        assert text == {"error": "", "drop": said, "hang up": said}.get(event, answer), event
        happened[event] += 1
        if text:
            chat.history.append(assistant(text))
        if event.startswith("off"):
            gone += [asked, said]
            await switch(tap, True)
        elif text == answer:
            chat.finished.append(answer)
        if event == "delete":
            await delete_conversation(tap, chat.conversation)
        if event.startswith("delete") or dice.random() < 0.4:
            await tap.ask(chore(chat.history), stream=False)
        if event.startswith("delete"):
            gone += chat.words
            chats[chats.index(chat)] = Chat()
    assert happened.keys() == EVENTS.keys() - {"stop", "kill"}

    await is_purged(tap, *gone)
    with tap.database() as db:
        query = "SELECT answer FROM turns JOIN details USING (seq) WHERE status = 'complete' AND kind = 'chat'"
        stored = sorted(answer for (answer,) in db.execute(query))
    assert stored == sorted(answer for chat in chats for answer in chat.finished) != []


async def has_written(tap):
    return not await tap.metric("thinktap_recording_queue_length")


async def exchange(tap, upstream, chat, event, word):
    """Gives the text that the client got."""
    gate = Gate()
    reply = Reply([word, gate, *([DROP] if event == "drop" else []), " it", " is."])
    upstream.queue(raw_json({"error": {"message": "no"}}, 500) if event == "error" else reply)
    if event == "off":
        await switch(tap, False)
    async with tap.asking(chat.history) as live:
        if event != "error":
            await live.sees(word.encode())
        if event == "delete midway":
            await delete_conversation(tap, chat.conversation)
        elif event == "off midway":
            await switch(tap, False)
        if event != "hang up":
            gate.open()
            with suppress(httpx.RemoteProtocolError):
                await live.task
    assert live.response.status_code == (500 if event == "error" else 200)
    if not event.startswith("off") and event != "delete midway":
        chat.conversation = (await tap.turn(live.response))["conversation"]
    return heard(live.body)
