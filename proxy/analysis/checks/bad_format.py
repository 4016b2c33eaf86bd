"""The reply is not the JSON, or not the schema, that was asked for."""

from collections.abc import Iterator

import orjson

from proxy.analysis.case import Case, Passage
from proxy.analysis.check import check
from proxy.analysis.text.endings import ran_to_its_end
from proxy.analysis.text.patterns import phrases, unquoted
from proxy.analysis.tool_use.arguments import argument_problem
from proxy.records import Flag, Json
from proxy.wire.loose_json import as_object, load_object
from proxy.wire.redact import NOT_STORED

_QUOTED, _LONGEST_PROBLEM, _READ = 160, 110, 4000
# A whole sentence, so that one with a condition does not count.
_ONLY_JSON = phrases(
    r"(?:^|[.!?] |\n)(?:you must |please )?(?:always )?(?:reply|respond|answer|return|output) "
    r"(?:only (?:(?:with|in) )?(?:valid )?json|(?:(?:with|in) )?(?:valid )?json only)(?:[.!]|\n|\Z)"
)


@check("bad_format", "Wrong format", bit=25, needs={"whole_reply"})
def bad_format(case: Case) -> Iterator[Flag]:
    for answer in case.answers:
        round_ = case.turn.rounds[answer.round]
        # After a prefill the answer may be only the rest of the JSON.
        is_continued = case.messages and case.messages[-1].role == "assistant"
        if round_.tool_calls or is_continued or not ran_to_its_end(case.turn, round_):
            continue
        text = round_.answer.strip()
        if (schema := _schema_in(round_.settings)) is not None:
            if problem := _problem(text, schema):
                yield _flag(answer, f"{problem}. The server did not enforce the format. {case.fix('format')}")
        elif _only_the_prompt_asks(case) and "{" not in text and "[" not in text and not _is_json(text):
            advice = "Ask with response_format too (format on Ollama's own API), so that the server enforces it."
            yield _flag(answer, f"The prompt asks for JSON only, and the reply has none. {advice}")


def _schema_in(settings: Json) -> Json | None:
    """In any API's spelling. Empty where any JSON will do, and None where none was asked for."""
    gemini = as_object(settings.get("generationConfig") or settings.get("generation_config"))
    if (gemini.get("responseMimeType") or gemini.get("response_mime_type")) == "application/json":
        # Its `responseSchema` is not JSON Schema.
        return as_object(gemini.get("responseJsonSchema") or gemini.get("response_json_schema"))
    nested = (as_object(settings.get(name)).get("format") for name in ("text", "output_config"))
    for wanted in map(as_object, (settings.get("response_format"), settings.get("output_format"), *nested)):
        if wanted.get("type") in ("json_object", "json_schema"):
            return as_object(as_object(wanted.get("json_schema")).get("schema") or wanted.get("schema"))
    vllm = as_object(settings.get("structured_outputs")).get("json") or settings.get("guided_json")
    for schema in (settings.get("json_schema"), settings.get("format"), vllm):
        if isinstance(schema, dict):
            return schema
    if isinstance(vllm, str):
        return load_object(vllm.encode())
    return {} if settings.get("format") == "json" else None


def _problem(text: str, schema: Json) -> str | None:
    if not _is_json(text):
        return f"JSON was asked for, and the reply is {'in a code block' if text.startswith('```') else 'not JSON'}"
    # A schema that lost a part in storage would blame the reply for it.
    if NOT_STORED in str(schema) or not (problem := argument_problem(text, schema)):
        return None
    shown = problem if len(problem) <= _LONGEST_PROBLEM else f"{problem[:30]}…{problem[30 - _LONGEST_PROBLEM :]}"
    return f"The reply breaks its schema: {shown}"


def _is_json(text: str) -> bool:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def _only_the_prompt_asks(case: Case) -> bool:
    """A long message may be a pasted prompt, and an agent's may be meant for one of its tools."""
    asked = case.turn.user_text
    if case.turn.kind == "agent" or case.tools or "JSON" not in f"{case.system[:_READ]}{asked[-_READ:]}".upper():
        return False
    if _ONLY_JSON.search(unquoted(case.system[:_READ])):
        return True
    return any(found.end() >= len(asked.rstrip()) for found in _ONLY_JSON.finditer(asked, max(0, len(asked) - 80)))


def _flag(answer: Passage, detail: str) -> Flag:
    text = answer.prose.original
    start = len(text) - len(text.lstrip())
    return answer.flag("warning", detail, start, min(len(text), start + _QUOTED))
