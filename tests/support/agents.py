"""The real OpenCode, Codex and aider, each set up as docs/getting-started.md says. The first run downloads them.

A test writes files into `agent.project`, gives the model's replies to `agent.script`, and calls `agent.say` once for
each message of the user's. Later messages continue the session.
"""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
from collections import deque
from contextlib import suppress

import pytest

from introspection.launcher.cache import cached
from tests.support.script import PATIENCE, Reply

OPENCODE, CODEX, AIDER = "1.19.5", "0.177.3", "0.86.2"
CHORE_REPLY = "Mend the notes"


class Agent:
    """A program with a home and a git repository of its own, and none of the developer's variables or keys."""

    def __init__(self, program, folder, tap, upstream, outside):
        self.program, self.tap, self.upstream = program, tap, upstream
        self.model = upstream.personality.model
        self.home, self.project = folder / "home", folder / "project"
        self.home.mkdir(parents=True)
        self.project.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "PWD": str(self.project), "LANG": "C.UTF-8"}
        self.env |= {"NO_COLOR": "1", "DO_NOT_TRACK": "1", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        self.env |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), outside.url)
        self._has_spoken = False
        self._replies = deque()
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.git("init", "--quiet")
        self.configure()
        upstream.queue(self._answer)

    def script(self, *replies):
        """As `Upstream.queue`, but titles, summaries and commit messages use none up, whenever they are asked for."""
        self._replies.extend(replies)

    def commit(self, files):
        for name, text in files.items():
            (self.project / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "--quiet", "--message", "Add files")

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.project, env=self.env, text=True)

    async def say(self, message, *arguments):
        """Runs the program until it has dealt with the message, and gives what it printed."""
        command = [*self.command(message, resume=self._has_spoken), *arguments]
        self._has_spoken = True
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = await asyncio.create_subprocess_exec(
            *command, cwd=self.project, env=self.env, start_new_session=True, **pipes
        )
        try:
            out, err = await asyncio.wait_for(process.communicate(), 3 * PATIENCE)
        finally:
            # The program may be a wrapper, and starts others.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
        assert process.returncode == 0, (out + err).decode()
        await self.tap.written()
        return out.decode()

    def is_chore(self, body):
        return False

    def _answer(self, received):
        self.upstream.queue(self._answer)
        if self.is_chore(received.json):
            return Reply(CHORE_REPLY)
        reply = self._replies.popleft() if self._replies else Reply("The script has no more replies.")
        return reply(received) if callable(reply) else reply


class OpenCode(Agent):
    def configure(self):
        options = {"baseURL": f"{self.tap.proxy_url}/v1"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {self.model: {}}}
        self.settings = {"provider": {"thinktap": provider}, "model": f"thinktap/{self.model}", "share": "disabled"}
        for feature in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"):
            self.env[f"OPENCODE_DISABLE_{feature}"] = "1"
        # It would fetch its library for plugins at every start.
        self.env["npm_config_offline"] = "true"

    def command(self, message, resume):
        self.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(self.settings)
        return [self.program, "run", *(["--continue"] if resume else []), message]

    def is_chore(self, body):
        return not body.get("tools")


class Codex(Agent):
    def configure(self):
        (self.home / ".codex").mkdir()
        (self.home / ".codex" / "config.toml").write_text(f"""
            model = "{self.model}"
            model_provider = "thinktap"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features = {{ plugins = false, apps = false }}

            [model_providers.thinktap]
            name = "thinktap"
            base_url = "{self.tap.proxy_url}/v1"
            wire_api = "responses"
        """)

    def command(self, message, resume):
        return [self.program, "exec", *(["resume", "--last"] if resume else []), message]


class Aider(Agent):
    def configure(self):
        # Without these two, it fetches a list of models and their prices.
        self.env["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        facts = {"max_input_tokens": 32768, "litellm_provider": "openai", "mode": "chat"}
        (self.home / ".aider.model.metadata.json").write_text(json.dumps({f"openai/{self.model}": facts}))

    def command(self, message, resume):
        server = ["--openai-api-base", f"{self.tap.proxy_url}/agent/aider/v1", "--openai-api-key", "none"]
        quiet = ["--no-analytics", "--no-check-update", "--no-show-release-notes", "--no-show-model-warnings"]
        options = ["--model", f"openai/{self.model}", "--yes-always", "--no-pretty", "--no-detect-urls"]
        history = ["--restore-chat-history"] if resume else []
        return [self.program, "-m", "aider", *server, *quiet, *options, *history, "--message", message]

    def is_chore(self, body):
        return not body.get("stream")


def _from_npm(package, version, program):
    if not shutil.which("npm"):
        pytest.skip(f"{program} needs npm")

    def install(draft):
        command = ["npm", "install", "--prefix", draft, "--no-audit", "--no-fund", f"{package}@{version}"]
        subprocess.run(command, check=True)

    return cached(f"{program}-{version}", install) / "node_modules" / ".bin" / program


def _aider_python():
    """aider pins every library that it uses, so it gets an environment of its own."""

    def install(draft):
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--no-project", "--python", ">=3.11,<3.13", draft], check=True)
        subprocess.run([*uv, "pip", "install", "--python", draft, f"aider-chat=={AIDER}"], check=True)

    return cached(f"aider-{AIDER}", install) / "bin" / "python"


@pytest.fixture
async def outside(start_upstream):
    """Stands in for the internet, as the programs' HTTP proxy. It passes nothing on, and must be asked for nothing."""
    server = await start_upstream()
    yield server
    assert [request.target for request in server.requests] == []


@pytest.fixture
def opencode(tmp_path, tap, upstream, outside):
    return OpenCode(_from_npm("opencode-ai", OPENCODE, "opencode"), tmp_path / "opencode", tap, upstream, outside)


@pytest.fixture
def codex(tmp_path, tap, upstream, outside):
    return Codex(_from_npm("@openai/codex", CODEX, "codex"), tmp_path / "codex", tap, upstream, outside)


@pytest.fixture
def aider(tmp_path, tap, upstream, outside):
    return Aider(_aider_python(), tmp_path / "aider", tap, upstream, outside)
