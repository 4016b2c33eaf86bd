"""Who asked, what reads the reply, and which turns belong together."""

import pytest

from tests.support.messages import CONVERSATION_APIS, assistant, system, user
from tests.support.script import Reply

AGENTS = [
    ("", {"User-Agent": "opencode/1.19.5 ai-sdk/provider-utils/4.0.23"}, "opencode"),
    ("", {"User-Agent": "OpenAI/Python 3.76.1"}, "openai-python"),
    ("", {"User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36"}, "browser"),
    ("", {"User-Agent": "curl/8.5.0", "X-Thinktap-Agent": "luna"}, "luna"),
    ("/agent/luna", {"User-Agent": "curl/8.5.0"}, "luna"),
    ("/agent/night%20owl", {"X-Thinktap-Agent": "luna"}, "night owl"),
]


@pytest.mark.parametrize(("prefix", "headers", "agent"), AGENTS)
async def test_the_agent_comes_from_the_url_the_header_or_the_user_agent(tap, upstream, prefix, headers, agent):
    assert (await tap.record(prefix=prefix, headers=headers))["agent"] == agent
    assert upstream.asked[0].target == "/v1/chat/completions"


CODER = system("You edit code for the user. Give every change as a SEARCH/REPLACE block.")
TASK = "### Task:\n{}\n### Output:\nJSON only.\n### Chat History:\n<chat_history>\nUSER: Hi\n</chat_history>"
CITING = "### Task:\nAnswer the question from the sources and cite them.\n<context>Oslo</context>\nWhere is it?"
NOT_CHORES = [
    "You are a friendly chat assistant. Give a short summary at the end of each answer.",
    "You are a helpful assistant. Never summarize the conversation unless asked.",
    "You review diffs and write a summary of the risks.",
    "You answer support questions about our CLI tool.",
    "You are a support bot for a CLI tool.",
]
PAST = [user("Hi"), assistant("Hello")]
TITLE = "Generate a concise title for this conversation. Reply with the title only, nothing else."
NAME = "Based on the chat history, give this conversation a name. Just provide the name, nothing else."
ROLEPLAY = "Write Mira's next reply in this chat. Do not summarize or speak for the user."
KINDS = {
    **{
        f"{prompt} {stream}": ("chat", [system(prompt), user("Why?")], {"stream": stream})
        for prompt in NOT_CHORES
        for stream in (True, False)
    },
    "a roleplay's last instruction": ("chat", [*PAST, user("I knock."), system(ROLEPLAY)], {}),
    "a person's task": ("chat", "### Task: write a haiku about rain", {"stream": False}),
    "a person who wants a recap": ("chat", [*PAST, user("Summarize our conversation.")], {"stream": False}),
    "a title after the history": ("background", [*PAST, user(TITLE)], {"stream": False}),
    "a name after the history": ("background", [*PAST, user(NAME)], {"stream": False}),
    "a summary job": ("background", [system("Briefly summarize this conversation."), user("Hi")], {"stream": False}),
    "an agent's persona": ("agent", [system("You are Kit, an interactive CLI tool."), user("Fix it.")], {}),
    "plain chat": ("chat", "Hello?", {}),
    "a blocking pipe": ("chat", "Hello?", {"stream": False}),
    "a frontend with many tools": ("chat", "Hello?", {"tools": [f"lookup_{n}" for n in range(36)]}),
    "a person who wants a title": ("chat", "Suggest a title for my novel about bees.", {}),
    "a person who wants a summary": ("chat", "Summarize the French Revolution.", {"stream": False}),
    "a persona": ("chat", [system("You are a cheerful pirate."), user("Hello?")], {}),
    "an answer from documents": ("chat", CITING, {}),
    "a plain text format": ("chat", "Hello?", {"response_format": {"type": "text"}}),
    "an editor known by its prompt": ("agent", [CODER, user("Rename it.")], {}),
    "OpenCode": ("agent", "Fix it.", {"headers": {"User-Agent": "opencode/1.19.5"}, "tools": ["read"]}),
    "Codex": ("agent", "Fix it.", {"headers": {"User-Agent": "codex_exec/0.177.3"}, "api": "responses"}),
    "Claude Code": ("agent", "Fix it.", {"headers": {"User-Agent": "claude-cli/2.1.0 (cli)"}, "api": "messages"}),
    "JSON mode": ("structured", "List.", {"response_format": {"type": "json_object"}}),
    "a schema on Responses": ("structured", "List.", {"api": "responses", "text": {"format": {"type": "json_schema"}}}),
    "a grammar": ("structured", "Yes?", {"grammar": 'root ::= "yes"'}),
    "several choices": ("structured", "Toss.", {"n": 2}),
    "a prefill": ("structured", [user("Capital?"), assistant("It is")], {}),
    "a raw completion": ("structured", "Once upon", {"api": "completions"}),
    "a native completion": ("structured", "Once upon", {"api": "native"}),
    "a title task": ("background", TASK.format("Generate a short title for this chat."), {"stream": False}),
    "a tags task": ("background", TASK.format("Pick up to three tags for this chat."), {"stream": False}),
    "a follow-ups task": ("background", TASK.format("Guess what the user asks next."), {"stream": False}),
    "a streamed title without thinking": (
        "background",
        "Generate a short title for the following conversation.\nUser: Hi\nAssistant: Hello",
        {"chat_template_kwargs": {"enable_thinking": False}},
    ),
    "an agent's title": (
        "background",
        [system("You are a title generator. Name the thread in a few words."), user("Fix it.")],
        {"headers": {"User-Agent": "opencode/1.19.5"}},
    ),
    "a commit message": (
        "background",
        [system("You are an engineer who writes one-line Git commit messages for diffs."), user("-a\n+b")],
        {"stream": False},
    ),
    "cache warming": ("background", "Hello?", {"n_predict": 0, "stream": False}),
    "the header overrules": ("agent", "Hello?", {"headers": {"X-Thinktap-Kind": "agent"}, "n": 2}),
}


@pytest.mark.parametrize("name", KINDS)
async def test_each_request_gets_its_kind(tap, name):
    kind, messages, options = KINDS[name]
    assert (await tap.record(messages, **options))["kind"] == kind


async def conversation_of(tap, upstream, messages, reply="Fine.", **options):
    upstream.queue(Reply(reply))
    return (await tap.record(messages, **options))["conversation"]


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_turns_that_share_a_history_share_a_conversation(tap, upstream, api):
    async def say(messages, reply):
        return await conversation_of(tap, upstream, [system("Be brief."), *messages], reply, api=api)

    bees, owls = await say([user("Bees?")], "They hum."), await say([user("Owls?")], "They hoot.")
    assert bees != owls
    history = [user("Bees?"), assistant("They hum."), user("Why?")]
    assert await say(history, "Wings.") == bees
    assert await say([user("Owls?"), assistant("They hoot."), user("Why?")], "Night.") == owls
    assert await say(history, "A second try.") == bees
    await tap.restart()
    assert await say([*history, assistant("Wings."), user("Really?")], "Yes.") == bees


async def test_chats_that_open_alike_are_told_apart_by_the_reply(tap, upstream):
    openings = {reply: await conversation_of(tap, upstream, "Hi", reply) for reply in ("Hello.", "Good day.")}
    assert len(set(openings.values())) == 2
    for reply, conversation in openings.items():
        assert await conversation_of(tap, upstream, [user("Hi"), assistant(reply), user("News?")]) == conversation


THOUGHTFUL = "<think>hm</think>\n\nThey hum. "
ECHOES = {
    "exact": (THOUGHTFUL, [assistant(THOUGHTFUL)]),
    "trimmed, without the thinking": (THOUGHTFUL, [assistant("They hum.")]),
    "thinking moved to a field": (THOUGHTFUL, [assistant("They hum.") | {"reasoning_content": "hm"}]),
    "as typed parts": (THOUGHTFUL, [assistant([{"type": "text", "text": "They hum."}])]),
    "an empty reply kept": ("", [assistant("")]),
    "an empty reply left out": ("", []),
}


@pytest.mark.parametrize("name", ECHOES)
async def test_a_reply_is_recognised_however_the_client_sends_it_back(tap, upstream, name):
    reply, echo = ECHOES[name]
    first = await conversation_of(tap, upstream, "Bees?", reply)
    assert await conversation_of(tap, upstream, [user("Bees?"), *echo, user("Why?")]) == first


async def test_a_system_prompt_that_changes_does_not_split_a_conversation(tap, upstream):
    first = await conversation_of(tap, upstream, [system("It is 09:15."), user("Bees?")], "They hum.")
    later = [system("It is 09:16."), user("Bees?"), assistant("They hum."), user("Why?")]
    assert await conversation_of(tap, upstream, later) == first


async def test_a_rewritten_history_is_joined_by_the_reply_in_it(tap, upstream):
    example = [CODER, user("An example request."), assistant("An example edit.")]
    files = [user("The file: a = 1"), assistant("Noted.")]
    edit = "Here is main.py with the variable renamed as you asked: b = 1"
    first = await conversation_of(tap, upstream, [*example, *files, user("Rename a.\n\nUse the block format.")], edit)
    moved = [user("Rename a."), assistant(edit), user("The file: b = 1"), assistant("Noted.")]
    assert await conversation_of(tap, upstream, [*example, *moved, user("Thanks.\n\nUse the block format.")]) == first
    assert await conversation_of(tap, upstream, [*example, *files, user("Another session.")]) != first


@pytest.mark.parametrize(
    ("header", "forwarded"),
    [
        ("X-Thinktap-Conversation", False),
        ("X-Conversation-Id", False),
        ("x-session-id", True),
        ("session-id", True),
        ("x-claude-code-session-id", True),
    ],
)
async def test_a_header_names_the_conversation(tap, upstream, header, forwarded):
    assert await conversation_of(tap, upstream, "Bees?", "They hum.", headers={header: "one"}) == "one"
    history = [user("Bees?"), assistant("They hum."), user("Why?")]
    assert await conversation_of(tap, upstream, history, headers={header: "two"}) == "two"
    assert (header in upstream.asked[0].headers) == forwarded


@pytest.mark.parametrize("reply", [" upon a time.", "Once upon a time."], ids=["new text", "with the prefill"])
async def test_a_continued_reply_comes_back_as_one_message(tap, upstream, reply):
    first = await conversation_of(tap, upstream, "Story?", "Once")
    assert await conversation_of(tap, upstream, [user("Story?"), assistant("Once")], reply) == first
    assert await conversation_of(tap, upstream, [user("Story?"), assistant("Once upon a time."), user("More")]) == first


async def test_a_restored_chat_is_known_despite_the_thinking_that_aider_saved_in_it(tap, upstream):
    upstream.queue(Reply("It is 9021 now.", reasoning="Only the number changes."))
    first = await tap.record("Change the code.")
    saved = "\n<thinking-content-7bbe>\n\nOnly the number changes.\n\n</thinking-content-7bbe>\n\nIt is 9021 now.\n"
    second = await tap.record([user("Change the code."), assistant(saved), user("Is that all?")])
    assert second["conversation"] == first["conversation"]
