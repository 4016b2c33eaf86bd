"""Cline, and its forks Roo and Kilo. A call is an XML element, and its result opens with the tool's name."""

import re
from collections.abc import Sequence
from itertools import pairwise

from proxy.conversation.text_agents.base import MOST_CALLS, Answered, TextAgent, written_call
from proxy.records import ToolCall
from proxy.wire.dialects.base import RESULT_NOT_STORED

# After one of these it is the user's turn to speak.
_CLOSING = {"attempt_completion", "ask_followup_question", "plan_mode_respond", "plan_mode_response"}
_TOOLS = _CLOSING | {
    *("read_file", "list_files", "search_files", "list_code_definition_names", "codebase_search"),
    *("write_to_file", "replace_in_file", "apply_diff", "apply_patch", "insert_content", "search_and_replace"),
    *("execute_command", "browser_action", "web_fetch", "use_mcp_tool", "access_mcp_resource"),
    *("new_task", "switch_mode", "update_todo_list", "fetch_instructions", "load_mcp_documentation"),
}
_DESCRIBED_TOOL = re.compile(r"\n## ([a-z]\w{2,60})\r?\nDescription:")
_TAG = re.compile(r"<([a-z_]{1,60})>")
# These hold a file's text, in which their own closing tag may stand.
_FILE_TEXT = ("content", "diff")
_NESTED_PATH = re.compile(r"<path>([^<]{1,1000})</path>")
_HEADING = re.compile(r"^\[(\w{1,60})(?: (?:for|to|in) .*?)?\] (?:Error )?Result:", re.DOTALL | re.MULTILINE)
_REBUKE = re.compile(r"\[ERROR\] You did not use a tool|You seem to be having trouble proceeding")
_AFTERWORD = re.compile(r"\n(?:<environment_details>|Tool \[\w+[^\n]*\] was not executed|# task_progress|# TODO LIST)")
_USER_SPEAKS = ("<feedback>", "<answer>", "<user_message>")


class Cline(TextAgent):
    def __init__(self, system: str) -> None:
        self._system = system

    def calls(self, reply: str) -> list[ToolCall]:
        names, calls, at = {"thinking", *_TOOLS, *_DESCRIBED_TOOL.findall(self._system)}, list[ToolCall](), 0
        while len(calls) < MOST_CALLS and (tag := _TAG.search(reply, at)):
            name, at = tag[1], tag.end()
            if name not in names or reply.endswith("`", 0, tag.start()):
                continue
            end = reply.find(f"</{name}>", at)
            if end < 0:
                names.remove(name)
                continue
            if name != "thinking":
                calls.append(written_call(name, _parameters(reply[at:end])))
            at = end
        return calls

    def waits_for(self, calls: Sequence[ToolCall]) -> bool:
        return bool(calls) and calls[0].name not in _CLOSING

    def is_result(self, text: str) -> bool:
        text = text.lstrip()
        if heading := _HEADING.match(text):
            return heading[1] not in _CLOSING or not any(tag in text for tag in _USER_SPEAKS)
        return bool(_REBUKE.match(text))

    def answered(self, calls: Sequence[ToolCall], text: str) -> Answered:
        text, starts, at = text.lstrip(), dict[int, re.Match[str]](), 0
        for index, call in enumerate(calls):
            # A result may quote a heading, so only that of the next call is looked for.
            at = text.find(f"\n[{call.name}", at) + 1 if index else 0
            if (index and not at) or not (heading := _HEADING.match(text, at)) or heading[1] != call.name:
                break
            starts[index], at = heading, heading.end()
        spans = pairwise([*starts.values(), None])
        results = [text[heading.end() : after and after.start()] for heading, after in spans if heading]
        results = [_AFTERWORD.split(result, 1)[0].strip() for result in results]
        return [(call, results[index] if index < len(results) else None) for index, call in enumerate(calls)]

    def unstored(self, text: str) -> str:
        heading = _HEADING.match(text.lstrip())
        return f"{heading[0]}\n{RESULT_NOT_STORED}" if heading else text


def _parameters(body: str) -> dict[str, str]:
    found, at = dict[str, str](), 0
    while tag := _TAG.search(body, at):
        closing = f"</{tag[1]}>"
        end = (body.rfind if tag[1] in _FILE_TEXT else body.find)(closing, tag.end())
        end = len(body) if end < 0 else end
        value = body[tag.end() : end]
        found[tag[1]] = value.strip("\r\n") if tag[1] in _FILE_TEXT else value.strip()
        at = end + len(closing)
    # Roo can wrap one or more files in `args`.
    if "path" not in found and (paths := _NESTED_PATH.findall(found.get("args", ""))):
        found["path"] = ", ".join(path.strip() for path in paths)
        if "<diff>" in found["args"]:
            found["diff"] = found.pop("args")
    return found
