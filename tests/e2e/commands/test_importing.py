import asyncio
import json
import random
import sqlite3
import sys
import zlib
from contextlib import closing

import pytest

from proxy.store.database import counter
from thinktap.commands.filter_options import open_store


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(lines(*rows))
    return path


def line(second, role, content, message=None, **fields):
    row = {"type": role, "sessionId": "s", "uuid": f"u{second}", "timestamp": f"2026-03-01T10:00:{second:02}Z"}
    return row | {"message": {"content": content, **(message or {})}} | fields


def reply(second, message_id, kind, body, **fields):
    block = {"type": kind, kind: body} if isinstance(body, str) else {"type": kind, **body}
    return line(second, "assistant", [block], {"id": message_id, "model": "m"}, **fields)


def result(second, call_id, text, failed=False, **fields):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": failed}
    return line(second, "user", [block], **fields)


def step(second, kind, source="MODEL", **fields):
    return {
        "step_index": second,
        "source": source,
        "type": kind,
        "created_at": f"2026-03-01T10:00:{second:02}Z",
    } | fields


def asked(second, text):
    return step(second, "USER_INPUT", "USER_EXPLICIT", content=f"<USER_REQUEST>\n{text}\n</USER_REQUEST>\n<MORE/>")


SESSION = [
    {"type": "summary", "leafUuid": "x"},
    line(0, "user", "What does the lamp cost?"),
    reply(1, "a", "thinking", "Look it up."),
    reply(2, "a", "tool_use", {"id": "c1", "name": "Read", "input": {"file": "a"}}),
    result(3, "c1", "Nope", failed=True),
    reply(4, "a", "tool_use", {"id": "c2", "name": "Read", "input": {"file": "b"}}),
    result(5, "c2", "lamp: $12, shade: $7"),
    reply(6, "b", "redacted_thinking", {"data": "xyz"}),
    reply(7, "b", "text", "It costs $12."),
    line(8, "user", "This session is being continued.", isCompactSummary=True),
    line(9, "user", "Caveat", isMeta=True),
    line(10, "user", "<command-name>/compact</command-name>"),
    line(11, "user", "<local-command-stdout>Compacted</local-command-stdout>"),
    line(12, "user", "<command-name>/price</command-name><command-args>shade</command-args>"),
    reply(13, "c", "text", "The shade is $7, and the bulb is $499."),
    line(14, "user", "Go on"),
    reply(15, "d", "thinking", "Hmm."),
    line(16, "user", [{"type": "text", "text": "[Request interrupted by user]"}]),
    line(17, "assistant", [{"type": "text", "text": "No response requested."}], {"model": "<synthetic>"}),
]


@pytest.fixture
def turns(run):
    return lambda **options: [json.loads(row) for row in run("export", **options).stdout.splitlines()]


def counts(run, path, *options):
    return json.loads(run("import", path, "--json", *options).stdout)


def ungrounded(turn):
    return [flag["detail"] for flag in turn["flags"] if flag["code"] == "ungrounded"]


def test_a_claude_code_session(run, turns, tmp_path):
    assert counts(run, write(tmp_path / "s.jsonl", *SESSION)) == {"added": 3, "known": 0, "failed": 0}
    first, second, third = turns()
    assert [(t["user_text"], t["status"]) for t in (second, third)] == [
        ("/price shade", "complete"),
        ("Go on", "cancelled"),
    ]
    assert [(r["reasoning"], r["answer"]) for r in first["rounds"]] == [("Look it up.", ""), ("", "It costs $12.")]
    calls = [(call["arguments"], call["result"], call["error"]) for call in first["rounds"][0]["tool_calls"]]
    assert calls == [('{"file":"a"}', None, "Nope"), ('{"file":"b"}', None, None)]
    assert (first["meta"]["thinking_hidden"], third["answer"]) == (True, "")
    assert (ungrounded(first), ungrounded(second)) == ([], ["$499"])
    run("review")
    assert turns() == [first, second, third]


NOTICE = "<task-notification>\n<status>completed</status>\n<result>The bulb is $499.</result>\n</task-notification>"
WORKING = [
    line(0, "user", "Price the lamp"),
    reply(1, "a", "tool_use", {"id": "c", "name": "Read", "input": {}}),
    result(2, "c", "lamp: $12"),
]


def queued(second, prompt, **fields):
    return line(second, "attachment", None, attachment={"type": "queued_command", "prompt": prompt, **fields})


def test_what_is_typed_in_mid_turn_joins_the_question(run, turns, tmp_path):
    blocks = [{"type": "image", "source": {"data": "AAAA"}}, {"type": "text", "text": "In euros"}]
    rows = [*WORKING, queued(3, "And the shade", commandMode="prompt"), queued(4, blocks, origin={"kind": "human"})]
    for end in range(3, 6):
        run("import", write(tmp_path / "s.jsonl", *rows[:end]))
    assert [turn["user_text"] for turn in turns()] == ["Price the lamp\n\nAnd the shade\n\nIn euros"]
    assert len(run("log", "-q", "shade", "--json").stdout.splitlines()) == 1
    run("import", write(tmp_path / "s.jsonl", *rows, reply(5, "b", "text", "Done.")))
    assert [(t["user_text"].count("shade"), t["status"], len(t["rounds"])) for t in turns()] == [(1, "complete", 2)]


@pytest.mark.parametrize(
    "row",
    [
        queued(3, NOTICE),
        queued(3, "The bulb is $499.", commandMode="task-notification"),
        queued(3, "The bulb is $499.", commandMode="prompt", origin={"kind": "peer"}),
        queued(3, "The bulb is $499.", commandMode="prompt", isMeta=True),
        line(3, "user", NOTICE),
    ],
)
def test_a_notification_in_mid_turn_is_only_a_source(run, turns, tmp_path, row):
    run("import", write(tmp_path / "s.jsonl", *WORKING, row, reply(4, "b", "text", "The bulb is $499, the cord $83.")))
    assert [(t["user_text"], t["status"], ungrounded(t)) for t in turns()] == [("Price the lamp", "complete", ["$83"])]


def test_a_turn_that_a_notification_starts_has_no_question(run, turns, tmp_path):
    messages = [
        line(4, "user", NOTICE),
        line(6, "user", "A task has ended", origin={"kind": "task-notification"}),
        line(8, "user", "Another session asks", origin={"kind": "peer"}),
        line(10, "user", "What is a <task-notification>?"),
        line(12, "user", NOTICE, origin={"kind": "human"}),
    ]
    rows = [*WORKING, reply(3, "b", "text", "Started.")]
    for number, message in enumerate(messages):
        rows += [message, reply(5 + 2 * number, f"m{number}", "text", "The bulb is $499.")]
    run("import", write(tmp_path / "s.jsonl", *rows))
    assert [(turn["user_text"], turn["meta"].get("prompted_by"), ungrounded(turn)) for turn in turns()[1:]] == [
        ("", "task-notification", []),
        ("", "task-notification", []),
        ("", "peer", []),
        ("What is a <task-notification>?", None, []),
        (NOTICE, None, []),
    ]


def test_importing_again_corrects_a_notification_that_was_stored_as_a_question(run, turns, tmp_path):
    answer = reply(1, "a", "text", "It has ended.")
    run("import", write(tmp_path / "s.jsonl", line(0, "user", NOTICE, origin={"kind": "human"}), answer))
    assert counts(run, write(tmp_path / "s.jsonl", line(0, "user", NOTICE), answer))["updated"] == 1
    assert [turn["user_text"] for turn in turns()] == [""]


def test_results_are_kept_when_asked_and_review_can_wait(run, turns, tmp_path):
    path, config = write(tmp_path / "s.jsonl", *SESSION), tmp_path / "keep.toml"
    config.write_text("thoughts.keep_tool_results = true")
    run("import", path, "--no-review", "--config", config)
    assert [turn["reviewed"] for turn in turns()] == [False] * 3
    assert turns()[0]["rounds"][0]["tool_calls"][1]["result"] == "lamp: $12, shade: $7"
    assert counts(run, path)["known"] == 3
    assert ungrounded(turns()[1]) == ["$499"]


def test_a_runs_digest_is_kept_though_its_output_is_not(run, turns, tmp_path):
    call = reply(1, "m1", "tool_use", {"id": "c1", "name": "Bash", "input": {"command": "pytest"}})
    output = result(2, "c1", "Exit code 1\na private line\n2 failed, 12 passed in 0.41s", failed=True)
    run("import", write(tmp_path / "s.jsonl", line(0, "user", "Run the tests."), call, output))
    [turn] = turns()
    digest = turn["rounds"][0]["tool_calls"][0]["digest"]
    assert (digest["outcome"], digest["exit_code"], digest["passed"], digest["failed"]) == ("failed", 1, 12, 2)
    assert "private" not in json.dumps(turn)


def test_a_transcript_imported_as_it_grows_ends_as_if_imported_once(run, turns, tmp_path):
    path, whole = tmp_path / "s.jsonl", lines(*SESSION)
    for end in [*sorted(random.Random(7).sample(range(1, len(whole)), 25)), len(whole), len(whole) // 3]:
        path.write_text(whole[:end])
        assert run("import", path).exit_code == 0
    run("import", write(path, *SESSION), data_dir=tmp_path / "once")
    assert turns() == turns(data_dir=tmp_path / "once")
    assert len(run("log", "-q", "costs", "--json").stdout.splitlines()) == 1


@pytest.mark.parametrize("child_first", [False, True])
def test_sub_agents_go_under_their_parents(run, turns, tmp_path, child_first):
    task = {"id": "c", "name": "Task", "input": {"prompt": "Old style"}}
    inline, apart = {"isSidechain": True}, {"isSidechain": True, "agentId": "a1"}
    session = write(
        tmp_path / "in/s.jsonl",
        line(0, "user", "Delegate"),
        reply(1, "a", "tool_use", task),
        line(2, "user", "Old style", **inline),
        reply(3, "b", "text", "Inline.", parentUuid="u2", **inline),
        result(8, "c", "Done", toolUseResult={"agentId": "a1"}),
        reply(9, "c", "text", "Both done."),
    )
    rows = line(4, "user", "New style", **apart), reply(5, "d", "text", "Apart.", **apart)
    child = write(tmp_path / "in/s/subagents/agent-a1.jsonl", *rows)
    for path in [child, session] if child_first else [session]:
        run("import", path)
    parent, *children = turns()
    assert (parent["answer"], parent["parent_id"]) == ("Both done.", None)
    assert [(t["answer"], t["parent_id"]) for t in children] == [("Inline.", parent["id"]), ("Apart.", parent["id"])]
    with open_store(tmp_path / "data") as db:
        assert counter(db, "roots") == 1


def test_an_antigravity_folder(run, turns, tmp_path):
    def logs(conversation, name="transcript"):
        return tmp_path / "brain" / conversation / ".system_generated/logs" / f"{name}.jsonl"

    call = {"name": "invoke_subagent", "args": {"Role": '"Reader"', "Wait": "5"}}
    write(
        logs("parent"),
        asked(0, "Delegate"),
        step(1, "PLANNER_RESPONSE", thinking="Ask one.", tool_calls=[call]),
        step(2, "INVOKE_SUBAGENT", content='{"conversationId":  "child"}'),
        step(9, "CHECKPOINT", "SYSTEM", content="Summary"),
        step(8, "PLANNER_RESPONSE", content="Done."),
    )
    write(logs("child"), asked(3, "Read"), step(4, "PLANNER_RESPONSE", content="Al", truncated_fields=["content"]))
    write(logs("child", "transcript_full"), asked(3, "Read"), step(4, "PLANNER_RESPONSE", content="All of it."))
    write(tmp_path / "brain/other.json", {"theme": "dark"})
    outcome = run("import", tmp_path / "brain")
    assert (outcome.exit_code, "other.json: unknown format" in outcome.stderr) == (0, True)
    parent, child = turns()
    assert json.loads(parent["rounds"][0]["tool_calls"][0]["arguments"]) == {"Role": "Reader", "Wait": 5}
    assert (parent["user_text"], parent["answer"], parent["conversation"]) == ("Delegate", "Done.", "parent")
    assert (child["answer"], child["parent_id"]) == ("All of it.", parent["id"])


THOUGHT = {
    "id": 1,
    "timestamp": "2026-03-01T10:00:00",
    "user_text": "Weather?",
    "reasoning": '── round 1 of 2 · then called search({"q": "a), b(c"}), clock({}) ──\nLook.\n\n'
    "── round 2 of 2 · then answered ──\nGot it.",
    "answer": "It is 12 °C. I think.",
    "tools": ["search", "clock"],
    "rounds": 2,
    "starred": True,
    "flags": ["did date math: no tool"],
}


def test_lunas_lines_and_then_her_open_database(run, turns, tmp_path):
    run("import", write(tmp_path / "luna-thoughts.jsonl", THOUGHT))
    with open_store(tmp_path / "data") as db:
        db.execute("UPDATE turns SET rating = 'good'")
    folder = tmp_path / "agent"
    folder.mkdir()
    said = [["\n", "a", 0, []], ["\nIt is", "a", -0.1, []], [" 12", "a", -2, [[" 9", -1]]], [" °C.", "a", -0.1, []]]
    runs = [[["\nLook.", "t", -0.5, []], ["{", "c", 0, []]], [["Got it.\n", "t", -0.5, []], *said]]
    with closing(sqlite3.connect(folder / "thoughts.db", isolation_level=None)) as luna:
        luna.executescript(f"""PRAGMA journal_mode = WAL; CREATE TABLE thoughts ({", ".join(THOUGHT)});
                               CREATE TABLE thought_tokens (id, data)""")
        values = [json.dumps(value) if isinstance(value, list) else value for value in THOUGHT.values()]
        luna.execute(f"INSERT INTO thoughts VALUES ({', '.join('?' * len(values))})", values)
        cut = [2, "2026-03-01T11:00:00", "Why?", "Well\n[cut off - the model ran out of tokens]"]
        luna.execute("INSERT INTO thoughts (id, timestamp, user_text, reasoning) VALUES (?, ?, ?, ?)", cut)
        luna.execute("INSERT INTO thought_tokens VALUES (1, ?)", [zlib.compress(json.dumps(runs).encode())])
        before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}
        assert counts(run, folder) == {"added": 1, "known": 1, "failed": 0, "updated": 1}
        assert {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()} == before
    assert counts(run, folder / "thoughts.db") == {"added": 0, "known": 2, "failed": 0}
    assert [path.name for path in folder.iterdir()] == ["thoughts.db"]
    turn, cut_off = turns()
    assert [call["arguments"] for call in turn["rounds"][0]["tool_calls"]] == ['{"q": "a), b(c"}', "{}"]
    assert [[t["text"] for t in r["tokens"] if t["part"] == "thinking"] for r in turn["rounds"]] == [
        ["Look."],
        ["Got it."],
    ]
    answer = [(token["text"], token["logprob"]) for token in turn["rounds"][1]["tokens"] if token["part"] == "answer"]
    assert answer == [("It is", -0.1), (" 12", -2), (" °C.", -0.1), (" I think.", None)]
    codes = {flag["code"] for flag in turn["flags"]}
    assert (turn["starred"], turn["rating"], "date_math" in codes, "ungrounded" in codes) == (True, "good", True, False)
    assert (cut_off["rounds"][0]["reasoning"], cut_off["rounds"][0]["finish_reason"]) == ("Well", "length")


def test_extracts(run, turns, tmp_path):
    thought = {"created_at": "2026-03-01T10:00:00Z", "thinking": "Hm.", "content": None, "tool_calls": ["view_file"]}
    for name, thoughts in (("a", [thought]), ("b", [])):
        extract = {"conversation_id": name, "extracted_at": "2026-03-02T10:00:00", "thoughts": thoughts}
        (tmp_path / f"{name}.json").write_text(json.dumps(extract, indent=2))
        assert counts(run, tmp_path / f"{name}.json")["added"] == 1
    thoughtful, tainted = turns()
    assert (thoughtful["rounds"][0]["tool_calls"][0]["name"], thoughtful["receipt"]) == ("view_file", None)
    assert tainted["receipt"] == "tainted"


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b'{"messages": []}\n', b"[]", b"\xff\xfe{\0"])
def test_an_unknown_format_is_named(run, tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    outcome = run("import", tmp_path / "file")
    assert (outcome.exit_code, "unknown format" in outcome.stderr) == (1, True)


def test_fields_of_the_wrong_type_never_crash(run, tmp_path):
    chance = random.Random(3)

    def garbled(value):
        if chance.random() < 0.06:
            return chance.choice([None, 7, "x", [], [[1]], {"a": 1}, True])
        if isinstance(value, dict):
            return {name: garbled(inner) for name, inner in value.items()}
        return [garbled(inner) for inner in value] if isinstance(value, list) else value

    steps = [asked(0, "Hi"), step(1, "PLANNER_RESPONSE", tool_calls=[{"name": "a", "args": {}}]), step(2, "VIEW_FILE")]
    for number in range(60):
        write(tmp_path / f"in/{number}.jsonl", *map(garbled, (SESSION, steps, [THOUGHT])[number % 3]))
    assert counts(run, tmp_path / "in", "--no-review")["added"] > 3


async def test_following_a_growing_file(turns, tmp_path):
    path, whole = tmp_path / "s.jsonl", lines(*SESSION[:9])
    path.write_text(whole[:-20])
    command = ["-m", "thinktap", "import", path, "--follow", "--json", "--data-dir", tmp_path / "data"]
    pipe = asyncio.subprocess.PIPE
    follower = await asyncio.create_subprocess_exec(sys.executable, *command, stdout=pipe, stderr=pipe)
    try:
        async with asyncio.timeout(60):
            assert b"imported so far: 1. Updates: 0." in await follower.stderr.readline()
            with path.open("a") as file:
                file.write(whole[-20:])
            assert b"imported so far: 1. Updates: 1." in await follower.stderr.readline()
    finally:
        follower.terminate()
        await follower.communicate()
    assert (follower.returncode, [turn["answer"] for turn in turns()]) == (0, ["It costs $12."])
