"""The names that agents give their tools and those tools' arguments. To know another agent, add its names here."""

import re
from typing import Literal

from proxy.records import RunKind

Action = Literal["read", "search", "edit", "write", "run", "fetch", "other"]

# From OpenCode, Codex, Claude Code, OpenHands, Cline, Roo, aider, Gemini CLI, Antigravity, Cursor and Goose.
# Case, underscores and hyphens do not count.
_TOOLS: dict[Action, str] = {
    "read": "read read_file read_files read_many_files read_text_file view view_file view_image open_file cat"
    " notebook_read view_code_item view_file_outline get_file_contents",
    "search": "grep glob find ls list list_dir list_directory list_files search_files search_file search_dir find_file"
    " grep_files grep_search file_search codebase_search code_search search_codebase search_file_content find_by_name"
    " list_code_definition_names directory_tree",
    "edit": "edit edit_file edit_block multi_edit notebook_edit patch apply_patch apply_diff replace replace_in_file"
    " str_replace search_replace search_and_replace insert insert_content append_to_file delete_file undo_edit"
    " replace_file_content multi_replace_file_content replace_string_in_file insert_edit_into_file",
    "write": "write write_file write_to_file create_file create_new_file save_file",
    "run": "bash sh shell powershell terminal exec exec_command local_shell shell_command container.exec execute_bash"
    " execute_command run run_command run_commands run_shell_command run_terminal_cmd run_terminal_command"
    " run_in_terminal execute_ipython_cell python run_python run_code execute_code code_interpreter run_tests"
    " write_stdin bash_output command_status read_command_output get_terminal_output auto_test auto_lint",
    "fetch": "fetch web_fetch fetch_url fetch_web_content web_search google_web_search search_web web_read browser"
    " browser_action read_url_content",
    "other": "task agent new_task invoke_subagent skill slash_command todo_write todo_read update_plan update_todo_list"
    " task_tracker think finish attempt_completion ask_followup_question plan_mode_respond message_user",
}
# These do several things, and their `command` says which. Any other command is an edit.
_EDITORS = "str_replace_editor str_replace_based_edit_tool file_editor text_editor editor"
_EDITOR_COMMANDS: dict[str, Action] = {"view": "read", "create": "write", "write": "write"}
# Tools whose name says what they run, whatever the command.
RUNS: dict[str, RunKind] = {"runtests": "tests", "autotest": "tests", "autolint": "lint"}

# What an argument may be called, the likeliest first.
PATH = ("filepath", "path", "targetfile", "absolutepath", "notebookpath", "filename", "file", "paths", "files")
FOLDER = ("directorypath", "dirpath", "directory", "relativeworkspacepath")
COMMAND = ("command", "cmd", "commandline", "commands")
CODE = ("code", "script")
QUERY = ("pattern", "regex", "query", "searchterm", "glob")
ADDRESS = ("url", "uri")
OLD = ("oldstring", "oldstr", "oldtext", "old", "search", "targetcontent")
NEW = ("newstring", "newstr", "newtext", "new", "replace", "replacementcontent", "newsource", "inserttext", "codeedit")
CONTENT = ("content", "filetext", "contents", "codecontent", "text")
PATCH = ("patchtext", "patch", "diff", "input")
EDITS = ("edits", "replacementchunks", "replacements", "operations")

# Clients put their own name for an MCP server before a tool's.
_PREFIX = re.compile(r".*(?:__|[./:])")


def plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


_ACTIONS = {plain(name): action for action, names in _TOOLS.items() for name in names.split()}
_EDITOR_NAMES = frozenset(map(plain, _EDITORS.split()))


def action_of(name: str, arguments: set[str], command: str) -> Action:
    """By the tool's name, and for a tool that is not listed by the `plain` names of its arguments."""
    short = plain(_PREFIX.sub("", name[-200:]))
    has_path = not arguments.isdisjoint(PATH)
    if short in _EDITOR_NAMES or (has_path and command in ("view", "create", "str_replace")):
        return _EDITOR_COMMANDS.get(command, "edit")
    if action := _ACTIONS.get(short):
        return action
    if has_path and not arguments.isdisjoint((*OLD[:4], "diff", "patch", "edits")):
        return "edit"
    if has_path and not arguments.isdisjoint(CONTENT) and re.search("write|save|create", short):
        return "write"
    if command and re.search("run|exec|shell|bash|terminal|command|cmd", short):
        return "run"
    if has_path and re.search("read|view|open|show", short):
        return "read"
    if has_path and re.search("search|find|grep|list", short):
        return "search"
    return "fetch" if "url" in arguments else "other"
