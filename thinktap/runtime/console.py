"""What `serve` prints. It holds no prompt text, because it may end up in a journal."""

import logging
import os
import re
import sqlite3
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler, QueueListener
from pathlib import Path
from queue import Full, Queue
from typing import TextIO

from proxy.analysis.cache.causes import CAUSES
from proxy.analysis.risk.headline import headline
from proxy.assist.approvals import Approval
from proxy.config.schema import Config
from proxy.events import ServerChanged, TurnEnded, Warned
from proxy.records import Flag, Round, Turn
from proxy.runtime import Runtime
from proxy.upstream.discovery import Server
from proxy.upstream.fixes import fix_for
from thinktap.output.terminal import one_line

log = logging.getLogger("thinktap")
_SWITCH = "asking slows the server; thoughts.token_probs = false turns it off"
_ASSISTED_ROUTES = "on /v1/chat/completions, /v1/responses, /v1/messages and /api/chat; other routes are never edited"
_PROBABILITIES = {
    "llama-server": "yes, except on /v1/responses and /v1/messages",
    "llama-swap": "from llama-server, except on /v1/responses and /v1/messages",
    "LM Studio": "on /v1/responses; on chat only if this version sends them",
    "Ollama": "on chat, if this version sends them",
    "OpenAI-compatible": "if the server sends them",
}
_REASONING = {
    True: "yes, the model's template has a place for it",
    False: "only if the model writes think tags; its template has no place for it",
    None: "if the model is one that thinks",
}


class _DiscreetFormatter(logging.Formatter):
    """Says where an exception arose and of what kind it is. Its message may quote a prompt, and is left out."""

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.name == "asyncio":
            # It goes on to print the arguments and results of whatever failed.
            message = re.split(r"[\n(<]", message)[0]
        error = record.exc_info[1] if record.exc_info else None
        chain: list[BaseException] = []
        while error is not None and error not in chain:
            chain.append(error)
            error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        return "\n".join([message, *map(_trace, reversed(chain))])


def _trace(error: BaseException) -> str:
    kind = type(error).__name__
    if isinstance(error, sqlite3.Error) and hasattr(error, "sqlite_errorname"):
        kind += f": {error.sqlite_errorname}"
    elif isinstance(error, OSError) and isinstance(error.errno, int):
        kind += f": {os.strerror(error.errno)}"
    return "".join(["Traceback (most recent call last):\n", *traceback.format_tb(error.__traceback__), kind])


class _JournalFormatter(logging.Formatter):
    """The journal makes an entry of each line, and reads its priority from a prefix."""

    def format(self, record: logging.LogRecord) -> str:
        priority = 3 if record.levelno >= logging.ERROR else 4 if record.levelno >= logging.WARNING else 6
        return "\n".join(f"<{priority}>{line}" for line in record.getMessage().splitlines() if line)


def _printer(stream: TextIO) -> logging.Handler:
    printer = logging.StreamHandler(stream)
    # A desktop's terminals inherit the variable, so it counts only if it names this very stream.
    if journal := os.environ.get("JOURNAL_STREAM"):
        with suppress(OSError):
            status = os.fstat(stream.fileno())
            if journal == f"{status.st_dev}:{status.st_ino}":
                printer.setFormatter(_JournalFormatter())
    return printer


class _DroppingHandler(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with suppress(Full):
            self.queue.put_nowait(record)


@contextmanager
def console_logging() -> Iterator[None]:
    """Printing has a thread of its own, so that a paused terminal or an unread pipe cannot stall replies."""
    news, problems = _printer(sys.stdout), _printer(sys.stderr)
    news.addFilter(lambda record: record.levelno < logging.WARNING)
    problems.setLevel(logging.WARNING)
    lines: Queue[logging.LogRecord] = Queue(2000)
    handler, listener = _DroppingHandler(lines), QueueListener(lines, news, problems, respect_handler_level=True)
    handler.setFormatter(_DiscreetFormatter())
    logging.getLogger().addHandler(handler)
    log.setLevel(logging.INFO)
    listener.start()
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        with suppress(Full):
            listener.stop()


class Announcer:
    def __init__(self, runtime: Runtime, proxy_url: str, viewer_url: str) -> None:
        self._runtime, self._proxy_url, self._viewer_url = runtime, proxy_url, viewer_url

    def start(self, data_dir: Path, hint: str) -> None:
        upstream = self._runtime.upstream
        config = self._runtime.config_file.current()
        rows = [
            ("Base URL", f"{self._proxy_url}/v1  (paste this into your frontend)"),
            ("Viewer", f"{self._viewer_url}/"),
            ("Recording", f"to {data_dir}" if config.thoughts.enabled else "off (thoughts.enabled)"),
            *([("Assist", assisting), ("", _ASSISTED_ROUTES)] if (assisting := _assisting(config)) else []),
            *(("Also found", _name(server)) for server in upstream.found if server.url != upstream.url),
            *(row for each in self._runtime.upstreams.all for row in self._server_rows(each.url, each.server)),
        ]
        log.info("thinktap is running.\n%s\n%s", _table(rows), hint.replace("{proxy}", self._proxy_url))
        self._runtime.bus.subscribe(TurnEnded, self._turn_ended)
        self._runtime.bus.subscribe(Warned, self._warned)
        self._runtime.bus.subscribe(ServerChanged, self._server_changed)
        self._runtime.bus.subscribe(Approval, self._approval_needed)

    def _server_rows(self, url: str, server: Server | None) -> list[tuple[str, str]]:
        config = self._runtime.config_file.current()
        if server is None and url:
            return [("Server", f"{url} is down; thinktap will notice when it is back")]
        if server is None:
            ports = ", ".join(map(str, config.upstream.ports))
            return [("Server", f"no model server found on ports {ports}; start one, or try `thinktap demo`")]
        asking = f"{_PROBABILITIES[server.kind]} ({_SWITCH})"
        if server.speculates:
            asking = (
                f"for few tokens: the server uses speculative decoding. {fix_for('speculative decoding', server.kind)}"
            )
        takes_budget = server.profile.takes_thinking_budget or server.profile.chat_budget_field
        lacks_budget = config.adaptive.first_budget >= 0 and not takes_budget
        return [
            ("Server", _name(server)),
            ("Reasoning", _REASONING[server.thinks]),
            *([("", "this server takes no thinking budget")] if lacks_budget else []),
            (
                "Probabilities",
                asking if config.thoughts.token_probs else "not asked for (thoughts.token_probs = false)",
            ),
        ]

    def _server_changed(self, event: ServerChanged) -> None:
        log.info("The model server has changed.\n%s", _table(self._server_rows(event.url, event.server)))

    def _approval_needed(self, approval: Approval) -> None:
        log.info("%s is waiting for your decision: %s/approvals/", one_line(approval.agent, 24), self._viewer_url)

    def _warned(self, event: Warned) -> None:
        if event.turn.status == "awaiting_tools":
            self._print(event.turn, event.flags, f"still running, in round {len(event.turn.rounds)}")

    def _turn_ended(self, event: TurnEnded) -> None:
        turn = event.turn
        if turn.origin == "client":
            self._print(turn, turn.flags, "" if turn.status == "complete" else turn.status)

    def _print(self, turn: Turn, flags: list[Flag], status: str) -> None:
        facts = [
            f"{turn.started_at.astimezone():%H:%M:%S}",
            one_line(turn.agent, 24),
            one_line(turn.model, 40),
            f"{turn.duration_s:.1f} s",
            _speed(turn.rounds),
            _lost_cache(turn.rounds),
            headline(turn),
            " ".join(dict.fromkeys(f"[{flag.code}]" for flag in flags if flag.severity == "warning")),
            ", ".join(f"{assist.kind}: {assist.outcome}" for assist in turn.assists),
            "background" if turn.kind == "background" else "",
            status,
            f"{self._viewer_url}/thoughts/?turn={turn.id}",
        ]
        log.info("%s", "  ".join(filter(None, facts)))


def _speed(rounds: list[Round]) -> str:
    """Of the writing alone. One token has no speed."""
    written = [(r.usage.completion_tokens or 0, r.time.thinking_s + r.time.answer_s) for r in rounds if r.time]
    timed = [(tokens, seconds) for tokens, seconds in written if tokens > 1 and seconds]
    return f"{sum(tokens for tokens, _ in timed) / sum(seconds for _, seconds in timed):.1f} tok/s" if timed else ""


def _lost_cache(rounds: list[Round]) -> str:
    """Names the costliest cause, and never the line, which is prompt text."""
    losses = [round_.cache_loss for round_ in rounds if round_.cache_loss]
    if not losses:
        return ""
    cause = max({loss.cause for loss in losses}, key=lambda kind: sum(x.seconds for x in losses if x.cause == kind))
    times = f" {len(losses)} times" if len(losses) > 1 else ""
    return f"cache lost{times} ({sum(loss.seconds for loss in losses):.1f} s): {CAUSES[cause]}"


def _assisting(config: Config) -> str:
    adaptive, grounding = config.adaptive, config.grounding
    features = {
        "warning in the chat": adaptive.warn,
        f"asking again ({adaptive.mode})": adaptive.enabled,
        "follow-through": adaptive.follow_through,
        "verifying claims": adaptive.verify_claims,
        "stopping loops": adaptive.stop_loops,
        "hedging details with no source": grounding.mode == "hedge",
        "checking details with no source": grounding.mode == "check",
        "reminders": grounding.remind,
        "keeping the cache": config.cache.stabilize,
        "recall": config.thoughts.recall > 0,
        "self-check": adaptive.self_check,
        "asking for a trace": config.receipts.elicit,
        "holding replies with no trace": config.receipts.mode == "hold",
        "a thinking budget": adaptive.first_budget >= 0,
        "no thinking in background requests": adaptive.quiet_background,
    }
    return ", ".join(name for name, is_on in features.items() if is_on)


def _name(server: Server) -> str:
    models = ", ".join(server.models[:3]) + (" and more" if len(server.models) > 3 else "")
    return f"{server.kind} at {server.url}" + (f", with {one_line(models, 120)}" if models else "")


def _table(rows: list[tuple[str, str]]) -> str:
    return "\n".join(f"  {name:<14} {value}" for name, value in rows)
