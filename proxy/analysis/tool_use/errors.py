"""Whether a tool's result is an error. Only its ends are read, so a file that mentions errors is none."""

import re
from typing import Any

import orjson

from proxy.analysis.text.regex import Regex
from proxy.records import Json
from proxy.wire.loose_json import as_object, as_text, text_of

_LONGEST_LINE = 200
_END = 2000
_LONGEST_JSON = 65_536
_OPENS_AS_ERROR = Regex(
    r"[\s\[(*❌⚠️]{0,6}(?:"
    r"(?:(?:tool|mcp|api|http|fatal|internal|server|network|connection|validation|execution|unexpected) ){0,2}"
    r"(?:error|exception|fatal|failure|failed|panic)(?: ?[:!\])]|\.?$| [-–—(\[]| -?\d{3})"
    r"|error (?:while|when|during|in (?:tool|call)|occurred|(?!handling|logging|reporting|tracking|monitoring)\w+ing)\b"
    r"|(?-i:[\w.]{0,60}[a-zA-Z](?:Error|Exception))(?::|$)|exception in thread|<(?:tool_use_)?error>"
    r"|an? (?:\w+ )?(?:error|exception) (?:has )?occurred|(?:failed|unable) to \w|(?:could not|couldn't|cannot) \w"
    r"|(?:[\w-]{1,30} ){0,2}(?:tool|call|request|command|execution|operation|connection|authentication|search) "
    r"(?:failed|timed out)\b|timed out\b|(?:permission|access) denied|connection refused|unauthorized\W*$"
    r"|(?:unknown|no such) (?:tool|function|file)|(?:file|tool|command) (?:\S{1,80} )?(?:not found|does not exist)"
    r"|invalid (?:api key|arguments?|parameters?|input)\b|rate limit (?:exceeded|reached)|service unavailable"
    r"|internal server error|(?:http\S{0,4} )[45]\d\d\b|(?-i:E[A-Z]{4,12}): (?:no such|permission|operation)|npm err"
    r"|[45]\d\d:? (?:bad|unauthorized|forbidden|not found|too many|internal|service|gateway|client error|server error)"
    r"|[\w./-]{1,40}: [^\n]{0,200}(?:command not found|no such file or directory|permission denied)$"
    r")",
    re.IGNORECASE,
)
_NOTHING_FOUND = Regex(r"\b(?:no|any) (?:\w+ )?(?:results?|match(?:es)?)\b", re.IGNORECASE)
_EXIT = Regex(
    r"[\[(<]?(?:(?:the )?(?:command|process) )?(?:exit(?:ed)?|failed|finished|returned|return)[ _]?(?:with )?"
    r"(?:non-zero )?(?:exit )?(?:code|status)[:=>]? ?(-?\d{1,10})\b",
    re.IGNORECASE,
)
_TRACEBACK = "Traceback (most recent call last):"
_EXCEPTION = Regex(r"[\w.]{1,100}(?:Error|Exception|Interrupt)\b")
_JSON_OPENS_AS_ERROR = Regex(r"""\{\s*["']error["']\s*:\s*(?:\{\s*["']|["'][^"'])""")
EXIT_KEYS = ("exit_code", "exitCode", "returncode", "return_code")


def error_line(result: str) -> str | None:
    """The line that says what went wrong, or None if nothing did."""
    line = _error(result, depth=0)
    return line.strip().splitlines()[0][:_LONGEST_LINE] if line and line.strip() else None


def _error(result: str, depth: int) -> str | None:
    head = result[:_END].lstrip()
    if head.startswith(("{", "[", '"')) and len(result) <= _LONGEST_JSON and depth < 3:
        try:
            return _json_error(orjson.loads(result), depth + 1)
        except orjson.JSONDecodeError:
            pass
    if _JSON_OPENS_AS_ERROR.match(head):
        return " ".join(head.split())
    return _text_error(head, result[-_END:])


def _text_error(head: str, tail: str) -> str | None:
    first, last = head.splitlines()[:3], tail.rstrip().splitlines()[-3:]
    if not first:
        return None
    exits = [found for line in (*first, *last[-2:]) if (found := _EXIT.match(line))]
    if exits and not int(exits[0][1]):
        return None
    raised = [line for line in last if _EXCEPTION.match(line)]
    if head.startswith(_TRACEBACK) or (_TRACEBACK in tail and raised):
        return raised[-1] if raised else _TRACEBACK
    if _OPENS_AS_ERROR.match(first[0].rstrip()) and not _NOTHING_FOUND.search(first[0]):
        return first[0]
    return exits[0].string if exits else None


def _json_error(value: Any, depth: int) -> str | None:
    if not isinstance(value, dict):
        return _error(text_of(value), depth)
    error = value.get("error") or (value.get("errors") if not value.get("data") else None)
    if error and not isinstance(error, float) and str(error).lower() not in ("none", "null", "false", "ok"):
        counts_errors = "error" not in value and isinstance(error, int)
        if not counts_errors and value.get("success") is not True:
            said = _message(error) or _message(value) or orjson.dumps(value).decode()
            return None if _NOTHING_FOUND.search(said[:_END]) else said
    if _says_it_failed(value):
        return _message(value) or orjson.dumps(value).decode()
    wrapped = value.get("result") if len(value) == 1 else value.get("content")
    return _error(text_of(wrapped), depth) if len(value) == 1 or isinstance(wrapped, list) else None


def _says_it_failed(fields: Json) -> bool:
    if fields.get("isError") is True or fields.get("is_error") is True:
        return True
    if fields.get("success") is False or fields.get("ok") is False:
        return True
    codes = [place.get(key) for place in (fields, as_object(fields.get("metadata"))) for key in EXIT_KEYS]
    if any(type(code) is int and code for code in codes):
        return True
    status = fields.get("status", fields.get("status_code", fields.get("statusCode")))
    # With an id it is a record that was looked up, such as a build, and the looking worked.
    failed = status == "error" or (status in ("failed", "failure", "fail") and "id" not in fields)
    return failed or (type(status) is int and 400 <= status < 600)


def _message(error: Any) -> str:
    if isinstance(error, list):
        error = error[0]
    if isinstance(error, dict):
        texts = (text_of(error.get(key)) for key in ("message", "detail", "reason", "stderr", "content", "output"))
        return next((text for text in texts if text.strip()), "")
    return as_text(error).strip()
