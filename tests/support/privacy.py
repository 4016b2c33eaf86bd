"""Deleting, the recording switch, and looking for what they should have removed."""

from tests.support.script import eventually


def chore(history):
    """A request for a title or follow-ups, in the shape that Open WebUI gives them."""
    transcript = "\n".join(f"{message['role'].upper()}: {message['content']}" for message in history[-6:])
    return f"### Task:\nName this chat.\n### Chat History:\n<chat_history>\n{transcript}\n</chat_history>"


async def delete_conversation(tap, name):
    response = await tap.http.request("DELETE", f"{tap.viewer_url}/api/conversations/{name}", json={})
    return response.raise_for_status().json()


async def switch(tap, on):
    change = {"key": "thoughts.enabled", "value": on}
    (await tap.http.patch(f"{tap.viewer_url}/api/settings", json=change)).raise_for_status()


async def is_purged(tap, *words):
    await tap.restart()  # a purge that is due starts at once
    with tap.database() as db:
        query = "SELECT count(DISTINCT value) FROM counters WHERE name IN ('erased', 'purged')"
        await eventually(lambda: db.execute(query).fetchone() == (1,))
    stored = tap.stored_bytes()
    assert [word for word in words if word.encode() in stored] == []
