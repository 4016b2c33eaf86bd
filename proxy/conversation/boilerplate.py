"""What coding agents put around the user's words."""

import re

# Agents send reminders and attachments along with a tool result, in the user's name.
_NOT_THE_USER = re.compile(
    r"(?:\s*+(?><((?:system|environment)[\w-]*|[\w-]*reminder)>.*?</\1>"
    r"|attached (?:images?|image\(s\)|media) from tool result:))*+\s*",
    re.DOTALL | re.IGNORECASE,
)
_ADDED_BLOCK = re.compile(
    r"<(system[-_]reminder|environment_(?:details|context)|user_instructions|INSTRUCTIONS|turn_aborted|ide_[a-z_]{1,30}"
    r"|command-message|local-command-[a-z]{1,10}|explicit_instructions|file_content|folder_content)"
    r"(?: [^<>\n]{0,500})?>"
)
_ADDED_LINE = re.compile(r"^# AGENTS\.md instructions\b.*|^Caveat: The messages below were generated.*", re.MULTILINE)
_SLASH_COMMAND = re.compile(r"<command-name>([^<]*)</command-name>\s*(?:<command-args>([^<]*)</command-args>)?")
_CLINE_WORDS = re.compile(
    r"\s*(?:\[(?:TASK RESUMPTION\]|\w+(?: for .{0,2000}?)?\] Result:).{0,2000}?)?<(task|feedback|answer|user_message)>",
    re.DOTALL,
)
_CODEX_REQUEST = "## My request for Codex:"
_OPENCODE_FILE = "Called the Read tool with the following input:"
_OPENCODE_FILE_END = re.compile(r"</(?:content|entries|file)>")
# `opencode run` quotes an argument that has a space in it.
_QUOTED = re.compile(r'"((?:[^"\\]++|\\.)*+)"', re.DOTALL)
_AIDER_REMINDER = re.compile(
    r"\n\n(?:# \*SEARCH/REPLACE block\* Rules:|To suggest changes to a file you MUST return|# File editing rules:"
    r"|# V4A Diff Format Rules:|NEVER RETURN CODE!|You are diligent and tireless!"
    r"|Pay careful attention to the scope of the user's request\.\nDo what|Reply in [\w -]{2,30}\.\n\Z)"
)


def is_boilerplate(text: str) -> bool:
    return bool(_NOT_THE_USER.fullmatch(text))


def own_words(text: str) -> str:
    """Empty if the message has none."""
    text = _without_blocks(without_format_reminder(text))
    if (opening := _CLINE_WORDS.match(text)) and (end := text.rfind(f"</{opening[1]}>")) >= opening.end():
        return text[opening.end() : end].strip()
    if text.startswith("[TASK RESUMPTION]"):
        return ""
    if text.startswith("# Context from my IDE setup"):
        text = text.rpartition(_CODEX_REQUEST)[2]
    text, *files = text.split(_OPENCODE_FILE)
    if files and not text.strip():  # the attachments come first
        text = _OPENCODE_FILE_END.split(files[-1])[-1]
    text = _SLASH_COMMAND.sub(r"\1 \2", _ADDED_LINE.sub("", text)).strip()
    quoted = _QUOTED.fullmatch(text)
    return quoted[1].replace('\\"', '"') if quoted and " " in text else text


def without_format_reminder(text: str) -> str:
    """aider ends the last message with the rules of its edit format."""
    return _AIDER_REMINDER.split(text, 1)[0]


def _without_blocks(text: str) -> str:
    """A block starts a line or follows another, unlike a tag that the user writes about."""
    kept, done, unclosed = [], 0, set()
    for tag in _ADDED_BLOCK.finditer(text):
        if tag.start() < done or tag[1] in unclosed or (tag.start() > done and text[tag.start() - 1] not in "\n>"):
            continue
        closing = f"</{tag[1]}>"
        if (end := text.find(closing, tag.end())) < 0:
            unclosed.add(tag[1])
        else:
            kept.append(text[done : tag.start()])
            done = end + len(closing)
    return "".join(kept) + text[done:]
