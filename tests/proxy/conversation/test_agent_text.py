import json
import random

import pytest

from proxy.conversation.boilerplate import own_words
from proxy.conversation.text_agents.aider import Aider
from proxy.conversation.text_agents.cline import Cline

ASKED = 'Mend the "add" function.'
BLOCK = "<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n"
EDIT = ("edit", {"path": "src/calc.py", "old_string": "a\n", "new_string": "b\n"})
REPLIES = [
    (Aider("*SEARCH/REPLACE block*"), f"Here:\n\nsrc/calc.py\n```python\n{BLOCK}```\n\n```\n{BLOCK}```", [EDIT, EDIT]),
    (Aider("*SEARCH/REPLACE block*"), f"```python\nsrc/calc.py\n{BLOCK}```", [EDIT]),
    (Aider("similar to unified diffs"), "```diff\n--- src/calc.py\n+++ src/calc.py\n@@ ... @@\n-a\n+b\n```", [EDIT]),
    (
        Aider("*file listing*"),
        "Run this:\n```sh\nmake\n```\n**a.py**\n```\nx = 1\n```",
        [("write", {"path": "a.py", "content": "x = 1\n"})],
    ),
    (
        Cline(""),
        "<thinking><read_file><path>no</path></read_file></thinking> I use `<write_to_file>`.\n"
        "<write_to_file><path>a.xml</path><content>\n<content><path>p</path></content>\n</content>\n</write_to_file>",
        [("write_to_file", {"path": "a.xml", "content": "<content><path>p</path></content>"})],
    ),
    (
        Cline("\n## deploy\nDescription: Deploys."),
        "<deploy><to>prod</to></deploy> <b>bold</b> <read_file><path>cut off",
        [("deploy", {"to": "prod"})],
    ),
]


@pytest.mark.parametrize(
    "text",
    [
        f"<task>\n{ASKED}\n</task>\n# TODO LIST\nMake one.\n<environment_details>\nx\n</environment_details>",
        f"[ask_followup_question for 'Which?'] Result:\n<answer>\n{ASKED}\n</answer>",
        f"[TASK RESUMPTION] It was interrupted.\n\nNew instructions:\n<user_message>\n{ASKED}\n</user_message>",
        f"<system-reminder>\nNotes\n</system-reminder>\n<ide_opened_file>a.py</ide_opened_file>\n{ASKED}",
        f"# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\n{ASKED}\n",
        f"# AGENTS.md instructions for /work\n\n<INSTRUCTIONS>\nBe brief.\n</INSTRUCTIONS>\n{ASKED}",
        json.dumps(ASKED),
        f'{ASKED}\nCalled the Read tool with the following input: {{"filePath":"a.py"}}\n<content>\n1: x\n</content>',
        f"{ASKED}\n\nTo suggest changes to a file you MUST return the entire content of the updated file.\nYou MUST",
        f"{ASKED}\n\nReply in English.\n",
    ],
)
def test_the_clients_words_are_left_out(text):
    assert own_words(text) == ASKED


@pytest.mark.parametrize(
    "text", ["Why is <system-reminder>x</system-reminder> sent?", '"a" or "b"', "Parse <task>x</task>"]
)
def test_the_users_own_words_stay(text):
    assert own_words(text) == text


@pytest.mark.parametrize(("client", "reply", "calls"), REPLIES)
def test_the_calls_in_a_reply(client, reply, calls):
    assert [(call.name, json.loads(call.arguments)) for call in client.calls(reply)] == calls


def test_each_of_clines_calls_gets_its_own_result():
    calls = Cline("").calls("<read_file><path>a</path></read_file><execute_command></execute_command>" * 2)
    text = "[read_file for 'a'] Result:\none\n[execute_command for 'a[0]\nb'] Result:\ntwo\n<environment_details>"
    assert [result for _, result in Cline("").answered(calls, text)] == ["one", "two", None, None]


def test_damaged_replies_give_well_formed_calls():
    chance = random.Random(1)
    for client, reply, _ in REPLIES * 100:
        start, end = sorted(chance.choices(range(len(reply)), k=2))
        damaged = reply[:start] + chance.choice(["", "\r\n", "```", reply]) + reply[end:]
        calls = client.calls(damaged)
        assert all(isinstance(json.loads(call.arguments), dict) for call in calls)
        assert [call for call, _ in client.answered(calls, damaged)] == calls
