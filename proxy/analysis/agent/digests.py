"""What is kept of a result: how the step went, and the line that shows it."""

from dataclasses import replace
from itertools import takewhile

from proxy.analysis.agent.output import Output, plain_lines, read_output
from proxy.analysis.agent.runs import crash_line, read_summaries
from proxy.analysis.agent.shell import Command
from proxy.analysis.agent.steps import command_of, step_of
from proxy.analysis.agent.tools import Action
from proxy.analysis.text.regex import Regex
from proxy.analysis.tool_use.errors import error_line
from proxy.records import Digest, ToolCall
from proxy.wire.redact import scrub_line

PARTLY_MADE = "only some of the changes were made"
_LONGEST_LINE, _OPENING = 200, 1500
_DECLINED = Regex(
    r"(?:Error: )?The user (?:denied|rejected|doesn't want to proceed|has specified a rule)"
    r"|(?:\w+ )*rejected by (?:the )?user"
    r"|Permission to use \w+ .*denied|\{\"status\": ?\"denied\""
)
# How clients say that an edit was not made, and the same in words that hold for all of them.
_EDIT_FAILURES = {
    "old text not found": Regex(
        r"(?i)could not find old_?string|old_?(?:string|str|text) (?:was )?not found|string to replace not found"
        r"|did not appear verbatim|No replacement was performed, old_str|does(?:n't| not) match anything"
        r"|no sufficiently similar match|failed to (?:exactly )?match|SearchReplaceNoExactMatch|UnifiedDiffNoMatch"
        r"|failed to find (?:expected lines|context)|0 occurrences found|could not find (?:the string|exact match)"
        r"|no match(?:es)? found|patch does not apply|hunks? (?:#\d+ )?FAILED|target content not found"
    ),
    "old text found more than once": Regex(
        r"(?i)found (?:multiple|\d+) matches|multiple occurrences of|oldString found multiple times"
        r"|contains multiple sets of lines"
    ),
    "old and new text are the same": Regex(
        r"(?i)no changes to (?:make|apply)|(?:old|new)_?str\w*`? and `?\w+`? (?:must be different|are identical)"
    ),
    "the file was not read first": Regex(r"(?i)has not been read yet|must read (?:the )?file"),
    "the file changed since it was read": Regex(r"(?i)has been (?:unexpectedly )?modified since"),
}
_EDIT_MADE = Regex(
    r"(?i)edit applied|applied\b|success|(?:created|updated|saved) "
    r"|the file \S+ has been (?:edited|updated)|file created|wrote |done!"
    r"|the content was successfully|changes successfully|<file_write_result>"
)
_PARTLY = Regex(r"(?i)unable to apply all diff parts")
_REFUSED = Regex(
    r"(?i)the tool execution failed|apply_patch(?: verification failed|: )|invalid (?:patch|context)|patch rejected"
    r"|the \w+ tool was called with invalid|tool execution aborted|no replacement was performed|unsupported call"
    r"|your proposed edit has introduced|skipping tool|tool \[.*\] was not executed|ERROR:$|file does not exist"
)
_ABOUT_A_FILE = Regex(r"(?i)not found|no such|not exist|denied|directory|reading|tool_use_error|too large")
_COMPLAINT = Regex(r"(?:\S*sh: (?:line \d+: )?)?(?:cat|sed|head|tail|nl|ls|e?grep|rg|find|cd|rm|mv|cp|mkdir|curl): \S")
# A script's word that what it checked is wrong. It may be expected, so it is shown and does not decide the outcome.
OWN_VERDICT = Regex(r"(?:ERROR|Error|FAIL(?:ED|URE)?|Fail(?:ed|ure)|Test failed)(?:[:!]| -|$)|[✗✘❌]")
_LOOKS_LIKE_TROUBLE = Regex(r"(?i)error|fail|fatal|cannot|can't|not found|no such|denied|invalid|unknown")


def note_result(call: ToolCall, result: str, failed: bool = False) -> None:
    """Gives the call all that is kept of a result even when the result is not. `failed`: the client says so."""
    digest = digest_of(call, result)
    # A runner's summary is the tool's answer, and no error of the tool.
    error = (error_line(result) or ("" if digest.kind else digest.line)) if digest.outcome == "failed" else ""
    if failed and not error:
        error = "".join(plain_lines(result[:_OPENING])[:1]) or "The tool failed."
        if digest.outcome != "failed":
            digest = replace(digest, outcome="failed", line=_kept(error))
    call.digest, call.error = digest, _kept(error) or None


def digest_of(call: ToolCall, result: str) -> Digest:
    digest = _digest(call, result)
    digest.line = _kept(digest.line)
    return digest


def _kept(line: str) -> str:
    return scrub_line("".join(plain_lines(line)[:1]).encode(errors="replace").decode())[:_LONGEST_LINE]


def _digest(call: ToolCall, result: str) -> Digest:
    step, command = step_of(call), command_of(call)
    opening = read_output(result[:_OPENING], "").lines
    first = "".join(opening[:1])
    if _DECLINED.match(first):
        return Digest("failed", "the user did not allow it")
    is_refused = bool(_REFUSED.match(first))
    if step.action in ("edit", "write") and (command is None or command.changes[0].old or is_refused):
        if _PARTLY.search(" ".join(opening)):
            return Digest("failed", PARTLY_MADE)
        # What follows a success is the file's own text, and so is what follows a shell's first lines.
        said = "" if _EDIT_MADE.match(first) else " ".join(opening if is_refused or not command else opening[:2])
        for reason, pattern in _EDIT_FAILURES.items():
            if pattern.search(said):
                return Digest("failed", reason)
    if is_refused and (command is None or first != "ERROR:"):
        return Digest("failed", "".join(opening[1:2]) if first.endswith(":") and opening[1:] else first)
    if command is None:
        return _of_tool(step.action, opening, result)
    output = read_output(result, step.target if step.action == "run" else "")
    digest = _of_run(command, output, result) if command.runs_code else _of_chore(command, output)
    digest.exit_code = output.exit_code
    return replace(digest, kind=None, passed=None, failed=None, skipped=None) if command.stashes else digest


def _of_tool(action: Action, opening: list[str], result: str) -> Digest:
    first, changes = "".join(opening[:1]), action in ("edit", "write")
    if changes and _EDIT_MADE.match(first):
        return Digest("worked")
    error = error_line(result)
    if error and action in ("read", "search"):
        # The file itself may be a log of errors.
        is_about_file = _ABOUT_A_FILE.search(error) and error in result[:_OPENING].lstrip().partition("\n")[0]
        is_brief = len(plain_lines(result[:_OPENING])) <= 3 and not error.startswith("FAIL")
        error = error if is_about_file or is_brief else None
    if error:
        return Digest("failed", error)
    return Digest("unknown", first) if changes and _LOOKS_LIKE_TROUBLE.search(first) else Digest("worked")


def _of_chore(command: Command, output: Output) -> Digest:
    """Its output may be any file's text, so only the exit code and the programs' own complaints count."""
    lines, code = output.lines, output.exit_code
    complaint = next((line for line in lines[:3] if _COMPLAINT.match(line) and _LOOKS_LIKE_TROUBLE.search(line)), None)
    if command.action not in ("read", "search") and not complaint:
        complaint = next((line for line in lines[:3] if line.startswith(("fatal: ", "error: "))), None)
    if output.timed_out or output.unfinished:
        return Digest("failed", output.timed_out) if output.timed_out else Digest("unknown", "still running")
    if command.action in ("read", "search"):
        # To grep and diff, 1 is an answer. And a search that could not open one folder has still searched.
        if complaint and code != 0 and len(lines) <= 3:
            return Digest("failed", complaint)
        return Digest("unknown", f"exit code {code}") if code not in (None, 0, 1) else Digest("worked")
    if code or (complaint and code is None):
        return Digest("failed", complaint or f"exit code {code}")
    return Digest("worked" if code == 0 or command.action != "run" or not lines else "unknown")


def _of_run(command: Command, output: Output, result: str) -> Digest:
    kinds, code = command.kinds, output.exit_code
    if output.echoed_code is not None:
        code = output.echoed_code if output.echoed_code or not command.is_piped else None
    elif not (command.failure_counts if code else command.zero_counts):
        code = None
    said = read_summaries(output.lines, command)
    tests = said.get("tests")
    kind = command.blamed
    if tests and tests.outcome == "failed":
        return tests
    counted = tests or Digest()
    # Tests may well print a compiler's complaints, and so may any script.
    is_beside_the_point = code == 0 or (counted.outcome == "worked" and not code)
    for other in said.values():
        if other.outcome == "failed" and (other.kind in kinds or not is_beside_the_point):
            # Tests that do not compile do not pass.
            of = "tests" if not tests and kind == "tests" else other.kind
            return replace(counted, outcome="failed", line=other.line, kind=of)
    if counted.outcome == "worked":
        return _after_passing(counted, output, code)
    crash = output.timed_out or crash_line(output.lines)
    if code or output.failed or (crash and code is None):
        hints = [line for line in output.lines[-5:] if _LOOKS_LIKE_TROUBLE.search(line)]
        line = crash or counted.line or ": ".join([f"exit code {code}" if code else "it failed", *hints[-1:]])
        return Digest("failed", line, "tests" if tests else kind)
    if output.unfinished or crash:
        return Digest("unknown", crash or "still running", kind)
    return tests or _without_failure(command, output, code, list(said.values()), result)


def _after_passing(tests: Digest, output: Output, code: int | None) -> Digest:
    """What fails after the tests have passed is no failure of the tests, so it has their counts and no kind."""
    later = [*takewhile(lambda line: not tests.line.endswith(line), reversed(output.lines))][::-1]
    crash = crash_line(later) if code != 0 else None
    if code or crash or output.failed:
        return replace(tests, outcome="failed", line=crash or f"it failed after {tests.line}", kind=None)
    return Digest("unknown", output.timed_out or "still running", "tests") if output.unfinished else tests


def _without_failure(command: Command, output: Output, code: int | None, said: list[Digest], result: str) -> Digest:
    kinds = command.kinds
    kind = "tests" if "tests" in kinds else kinds[-1] if kinds else None
    # That a build worked says nothing of the tests after it, unless the build ran them.
    summary = next((each for each in said if each.kind == kind or "BUILD SUCC" in each.line), None)
    if summary and summary.outcome == "worked":
        return replace(summary, kind=kind)
    verdict = "" if kind else next((line for line in output.lines[-10:] if OWN_VERDICT.match(line)), "")
    if code == 0:
        return Digest("worked", verdict or "exit code 0", kind)
    is_terse = code is None and output.exit_code is None and len(output.lines) <= 3
    if is_terse and (error := error_line(result) or error_line("\n".join(output.lines))):
        return Digest("failed", error, command.blamed)
    # Compilers and linters say nothing when all is well. Package managers repeat what they start.
    is_silent = all(line.startswith(("> ", "$ ", "Done in ")) for line in output.lines)
    if is_silent and command.silence_counts and kind != "tests":
        return Digest("worked", "no complaints", kind)
    return Digest("unknown", verdict, kind)
