"""Who is asking, and what will read the reply. Neither streaming nor tools say that, so prompts are read."""

import re
from collections.abc import Mapping

from proxy.analysis.text.sentences import Prose
from proxy.conversation.text_agents.reading import text_agent_of
from proxy.records import Kind
from proxy.wire.dialects.base import Request

_OPENING = 400
_CODING_AGENTS = re.compile(
    r"\b(?:aider|cline|roo.?code|kilo.?code|opencode|codex|claude.(?:cli|code)|qwen.?code|gemini.?cli|goose|crush"
    r"|openhands)(?![a-z])",
    re.I,
)
# The model must be the tool, not a helper for one.
_AGENT_PERSONA = re.compile(
    r"\byou(?: are|'re) (?:(?!(?:for|about|of|on|in|with|to|who|that|our) )\S+ ){0,8}?"
    r"(?:coding agent|CLI (?:tool|agent)|agentic cod)",
    re.I,
)
_EDIT_FORMATS = (
    "SEARCH/REPLACE",
    "<<<<<<< SEARCH",
    "*file listing*",
    "<replace_in_file>",
    "<attempt_completion>",
    "*** Begin Patch",
    "unified diffs that",
)
_SHELL_TOOL = re.compile(r"bash|shell|exec(?:ute)?_command|run_(?:terminal_|shell_)?(?:command|cmd)", re.I)
_EDIT_TOOL = re.compile(r"edit(?:_file)?|write(?:_file|_to_file)?|apply_(?:patch|diff)|\w*replace\w*", re.I)

_MAKES = r"\b(?:generat|creat|writ|suggest|predict|produc|giv|provid|extract|reply with)\w*\b.{0,80}?"
_LABELS = re.compile(rf"{_MAKES}\b(?:title|tags|follow.?ups?|search quer(?:y|ies)|an? (?:\w+ )?name)\b", re.I)
_SUMMARISES = re.compile(rf"{_MAKES}\bsummary\b|\bsummari[sz](?:e|es|ing)\b", re.I)
_COMMITS = re.compile(rf"{_MAKES}\bcommit messages?\b.*\bdiffs?\b", re.I)
_ABOUT_THE_CHAT = re.compile(
    r"\b(?:conversations?|chat|thread|interaction|dialogue|story so far)\b(?! ?(?:assistant|bot|partner))", re.I
)
# A prohibition, or a habit for ordinary replies.
_NOT_NOW = re.compile(
    r"\b(?:never|not|don.t|avoid) (?:\w+ ){0,2}(?:summari|generat|creat|writ|suggest|giv|provid|add)"
    r"|\b(?:if|when|unless) (?:\w+ ){0,2}ask|\b(?:each|every) (?:answer|reply|response)",
    re.I,
)
_TITLE_GENERATOR = re.compile(r"\btitle generator\b", re.I)
_ONLY_THAT = re.compile(r"\b(?:only|nothing else)\b", re.I)
_DICTATES_FORM = re.compile(rf"{_ONLY_THAT.pattern}|\b(?:\d+|three|four|five|six)[ -]words?\b|\bquot(?:es|ation)", re.I)
_SPEAKERS = [re.compile(rf"^[#> *]{{0,4}}{who}\b", re.I | re.M) for who in ("(?:user|human)", "(?:assistant|ai)")]
_STEPS_OUT = re.compile(r"\W{0,3}(?:ignore previous instructions|pause (?:your|the) roleplay)", re.I)


def agent_from(user_agent: str) -> str:
    products = [product for product in user_agent.lower().split() if product[0].isalpha()]
    if not products:
        return "unknown"
    if products[0].startswith("mozilla/"):
        return "browser"
    # "Python/3.11 aiohttp/3.14" names the runtime first, and "OpenAI/Python 3.1" has a language for a version.
    name, _, version = products[1 if products[0].startswith("python/") and products[1:] else 0].partition("/")
    name = name.removeprefix("async")
    return f"{name}-{version}" if version.isalpha() else name


def kind_of(request: Request, headers: Mapping[str, str], agent: str = "") -> Kind:
    if request.max_tokens == 0 or (not request.raw and not request.tools and _is_chore(request)):
        return "background"
    if request.constrained or request.prefill is not None or request.choices > 1:
        return "structured"
    return "agent" if _is_agent(request, headers) or text_agent_of(agent, request) else "chat"


def _is_chore(request: Request) -> bool:
    """A frontend's own request about the chat. A person who asks for a title or a summary is not one."""
    if not request.messages:
        return False
    last = request.messages[-1]
    text = last.text.lstrip()
    if text.startswith("### Task:") and ("<chat_history>" in text or (not request.stream and "\n### " in text)):
        return "<context>" not in text  # Open WebUI words its answers from documents like this too
    ends = f"{text[:_OPENING]}\n{text[-_OPENING:]}"
    if _asks(ends, _LABELS, _SUMMARISES):
        by_machine = not request.stream or request.thinking_off or _ONLY_THAT.search(ends)
        if by_machine and all(speaker.search(text) for speaker in _SPEAKERS):
            return True
        if last.role == "system" or _STEPS_OUT.match(text):
            return True
        if not request.stream and _asks(ends, _LABELS) and _DICTATES_FORM.search(ends):
            return True
    # A system prompt whose first sentences make the chore the model's whole job.
    job = "\n".join(_sentences(request.system[:_OPENING])[:2])
    names_chats = _TITLE_GENERATOR.search(job) and _ABOUT_THE_CHAT.search(job)
    is_the_job = bool(names_chats or _COMMITS.search(job) or _asks(job, _LABELS, _SUMMARISES))
    answered_before = any(message.role == "assistant" for message in request.messages)
    return is_the_job and (not answered_before or not request.stream)


def _asks(text: str, *chores: re.Pattern[str]) -> bool:
    """Whether one sentence asks for one of the chores to be done on the chat."""
    return any(
        _ABOUT_THE_CHAT.search(sentence) and chore.search(sentence) and not _NOT_NOW.search(sentence)
        for sentence in _sentences(text)
        for chore in chores
    )


def _sentences(text: str) -> list[str]:
    prose = Prose(text)
    return [prose.text[start:end] for start, end in prose.sentences]


def _is_agent(request: Request, headers: Mapping[str, str]) -> bool:
    if any(_CODING_AGENTS.search(headers.get(name, "")) for name in ("User-Agent", "X-Title", "originator")):
        return True
    system = request.system
    if _AGENT_PERSONA.search(system, 0, _OPENING) or any(mark in system for mark in _EDIT_FORMATS):
        return True
    names = [tool.name for tool in request.tools]
    return bool(system) and any(map(_SHELL_TOOL.fullmatch, names)) and any(map(_EDIT_TOOL.fullmatch, names))
