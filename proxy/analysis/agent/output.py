"""A command's output as plain lines, and what the client wrote around it."""

import re
from dataclasses import dataclass

from proxy.analysis.text.regex import Regex
from proxy.analysis.tool_use.errors import EXIT_KEYS
from proxy.wire.loose_json import as_object, load_object, text_of

# Runners sum up at the end, and compilers stop at the first errors, so the middle of a long output is not read.
_HEAD, _TAIL = 16_000, 64_000
_FIRST_LINES, _LAST_LINES, _LONGEST_LINE = 200, 1000, 400
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+\x07?|\(B|.)|[\x00-\x08\ufeff]")
_TAGS = re.compile(r"</?(?:stdout|stderr|output|error|tool_use_error|(?:bash|shell)_metadata)>")
_EXIT = Regex(
    r"[\[(<]?(?:Error: )?(?:Command executed[^\n]*?\. )?(?:(?:the )?(?:command|process) )?"
    r"(?:exit(?:ed)?|failed|finished|completed|returned|return)[ _]?(?:with )?(?:non-zero )?(?:exit )?"
    r"(?:code|status)[:=>]? ?(-?\d{1,10})(?:\W*$|</|\)?\. )|(?:EXIT|rc)[=:] ?(\d{1,3})$"
    r"|The command completed successfully\.$|Command executed successfully \(exit code 0\)",
    re.IGNORECASE,
)
_UNFINISHED = Regex(
    r"Process running with session ID|Command (?:is still running|running in background)|<status>running"
    r"|\[The command has no new output|\[The command timed out|Background command ID",
)
_TIMED_OUT = Regex(r"\W?(?:Error: )?(?:[Cc]ommand (?:execution )?timed out|\w+ tool terminated command after)")
_FRAME = Regex(
    r"(?:Chunk ID|Wall time|Original token count|Total output lines): |(?:Output|Stdout|Stderr):$|Error: \(none\)$"
    r"|Command executed\.$"
    r"|\[(?:Current working directory|Python interpreter): |\[\w+ for .*\] Result:$"
    r"|\((?:no output|Bash completed with no output|no content)\)$|OBSERVATION:$|EXECUTION RESULT of \["
)


@dataclass(slots=True)
class Output:
    lines: list[str]
    exit_code: int | None = None
    # The command printed the code itself, as with `echo "exit code: $?"`.
    echoed_code: int | None = None
    # The client says that it failed, and gives no code.
    failed: bool = False
    unfinished: bool = False
    timed_out: str | None = None


def plain_lines(text: str) -> list[str]:
    """Those near its ends, without colours, rules, blank lines or runs of spaces."""
    if len(text) > _HEAD + _TAIL:
        text = text[:_HEAD] + "\n" + text[-_TAIL:].partition("\n")[2]
    # Cline and Roo add the state of the editor.
    raw = _TAGS.sub("\n", _ESCAPES.sub("", text.partition("<environment_details>")[0])).strip().splitlines()
    if len(raw) > _FIRST_LINES + _LAST_LINES:
        raw = raw[:_FIRST_LINES] + raw[-_LAST_LINES:]
    lines = (" ".join(line.strip("= \t")[:_LONGEST_LINE].split()) for line in raw)
    return [line for line in lines if line]


def read_output(result: str, command: str) -> Output:
    output = Output([])
    if result[:100].lstrip().startswith("{") and (fields := load_object(result.encode(errors="replace"))):
        codes = (place.get(key) for place in (fields, as_object(fields.get("metadata"))) for key in EXIT_KEYS)
        output.exit_code = next((code for code in codes if type(code) is int and abs(code) < 2**53), None)
        texts = [text_of(fields[key]) for key in ("output", "content", "stdout", "stderr") if key in fields]
        result = "\n".join(texts) if texts else result
    lines = plain_lines(result)
    # A terminal repeats the command.
    typed = plain_lines(command)
    if typed and lines[:1] == typed[:1]:
        repeated = {*typed, *(f"> {line}" for line in typed), ">"}
        lines = lines[next((at for at, line in enumerate(lines) if line not in repeated), len(lines)) :]
    codes_said = []
    for at, line in enumerate(lines):
        if 5 <= at < len(lines) - 5:
            output.lines.append(line)
        elif found := _EXIT.match(line):
            codes_said.append(int(found[1] or found[2] or 0))
        elif at == 0 and line == "Command failed.":
            output.failed = True
        elif _UNFINISHED.match(line):
            output.unfinished = True
        elif _TIMED_OUT.match(line):
            output.timed_out = line
        elif not _FRAME.match(line):
            output.lines.append(line.removeprefix("Output: "))
    if "$?" in command and codes_said:
        output.echoed_code = max(codes_said)
    elif output.exit_code is None and codes_said:
        # OpenHands writes it last, in brackets. The others write it first.
        output.exit_code = codes_said[-1 if lines[-1].startswith("[") else 0]
    if output.exit_code == -1:
        output.exit_code, output.unfinished = None, True
    return output
