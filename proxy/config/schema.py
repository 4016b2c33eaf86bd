"""Every setting, with its default. `config.example.toml` explains them."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import SplitResult, urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PrivateAttr, field_validator, model_validator

from proxy.analysis.checks.registry import FLAG_LABELS
from proxy.analysis.risk.model import Weights
from proxy.analysis.text.user_patterns import compile_pattern
from proxy.records import Severity

Port = Annotated[int, Field(ge=0, le=65535)]
Key = Annotated[str, Field(pattern=r"^[!-~]*$")]  # it has to fit in a header
Text = Annotated[str, Field(min_length=1)]
# What `serve --assist` turns on, where the file does not say otherwise.
ASSIST: dict[str, object] = {
    "adaptive.enabled": True,
    "adaptive.mode": "fact",
    "adaptive.warn": True,
    "adaptive.follow_through": True,
    "adaptive.verify_claims": True,
    "adaptive.stop_loops": True,
    "adaptive.quiet_background": True,
    "grounding.mode": "hedge",
    "grounding.remind": True,
}
THINK_TAGS = (
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
)


def _http_address(address: str, example: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(address if "://" in address else f"http://{address}")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and " " not in address:
            return url
    raise ValueError(f"not an HTTP address such as {example}")


def server_root(address: str) -> str:
    """The URL that routes are appended to, however the address was typed."""
    address = address.strip()
    if address.isdecimal():
        address = f"127.0.0.1:{address}"
    url = _http_address(address, "http://127.0.0.1:8080")
    if url.username or url.query:
        raise ValueError("the address cannot hold a login or a query; the client's own key is passed on")
    return f"{url.scheme}://{url.netloc}{url.path.rstrip('/').removesuffix('/v1')}"


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class UpstreamConfig(Table):
    url: str = ""
    ports: tuple[Port, ...] = (8080, 9931, 1234, 11434)
    api_key: Key = Field("", repr=False)
    api_key_env: str = ""

    @field_validator("url")
    @classmethod
    def _as_root(cls, url: str) -> str:
        return url and server_root(url)


class NamedUpstream(Table):
    url: Annotated[Text, AfterValidator(server_root)]
    api_key: Key = Field("", repr=False)
    api_key_env: str = ""


class Listener(Table):
    host: Text = "127.0.0.1"
    port: Port
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    allow_unauthenticated: bool = False


class ProxyConfig(Listener):
    port: Port = 8790
    api_keys: tuple[Annotated[Key, Field(min_length=1)], ...] = Field((), repr=False)
    max_body_mb: float = Field(256, gt=0, allow_inf_nan=False)
    shutdown_s: float = Field(20, ge=0, le=3600)


class ViewerConfig(Listener):
    port: Port = 8792
    token: Key = Field("", repr=False)


class EmbeddingsConfig(Table):
    url: Annotated[str, AfterValidator(lambda url: url and server_root(url))] = ""
    model: str = ""
    api_key: Key = Field("", repr=False)


class OtelConfig(Table):
    endpoint: str = ""
    include_text: bool = False

    @field_validator("endpoint")
    @classmethod
    def _is_an_address(cls, endpoint: str) -> str:
        return endpoint and _http_address(endpoint.strip(), "http://127.0.0.1:4318").geturl()


class NotifyConfig(Table):
    command: tuple[Annotated[str, Field(pattern=r"^[^\x00]*$")], ...] = Field((), repr=False)

    @field_validator("command", mode="before")
    @classmethod
    def _as_words(cls, command: object) -> object:
        return shlex.split(command) if isinstance(command, str) else command

    @field_validator("command")
    @classmethod
    def _from_home(cls, command: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(Path(word).expanduser()) if word.startswith("~/") else word for word in command)


class ThoughtsConfig(Table):
    enabled: bool = True
    token_probs: bool = True
    top_tokens: int = Field(3, ge=1, le=20)
    tags: tuple[tuple[Text, Text], ...] = THINK_TAGS
    keep_context: bool = True
    keep_tool_results: bool = False
    recall: int = Field(0, ge=0, le=20)
    tool_wait_minutes: float = Field(30, gt=0, le=1e6)
    max_records: int = Field(100_000, ge=0)
    max_size_gb: float = Field(5, ge=0)
    max_age_days: float = Field(0, ge=0, le=1e5)


class PatternCheck(Table):
    """A check of the user's own."""

    code: str = Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")
    pattern: Text
    label: str = ""
    part: Literal["answer", "thinking", "both"] = "answer"
    severity: Severity = "warning"

    @field_validator("code")
    @classmethod
    def _is_new(cls, code: str) -> str:
        if code in FLAG_LABELS:
            raise ValueError(f"{code} is a built-in check; choose another code")
        return code

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        compile_pattern(pattern)
        return pattern


class ReviewConfig(Table):
    enabled: bool = True
    disabled: tuple[str, ...] = ()
    date_tools: tuple[str, ...] = ()
    fallback_lines: tuple[str, ...] = ()
    unlikely_below: float = Field(0.3, ge=0, le=1)
    unsure_below: float = Field(0.6, ge=0, le=1)
    risk_weights: tuple[Weights, ...] = ()
    patterns: tuple[PatternCheck, ...] = Field((), max_length=50)


class GroundingConfig(Table):
    enabled: bool = True
    mode: Literal["flag", "hedge", "check"] = "flag"
    hedge_line: Text = "(I have not checked those details, so please verify them.)"
    remind: bool = False


class AdaptiveConfig(Table):
    enabled: bool = False
    mode: Literal["vote", "fact", "rethink"] = "vote"
    votes: int = Field(2, ge=1, le=8)
    vote_temperature: float = Field(0.7, gt=0, le=2)
    rethink_below: float = Field(0, ge=0, le=1)
    max_share: float = Field(0.25, ge=0, le=1)
    always: bool = False
    min_gain: float = Field(0.05, ge=0, le=1)
    first_budget: int = Field(-1, ge=-1, le=10**9)
    deep_budget: int = Field(-1, ge=-1, le=10**9)
    warn: bool = False
    follow_through: bool = False
    verify_claims: bool = False
    stop_loops: bool = False
    quiet_background: bool = False
    self_check: bool = False
    delivery: Literal["append", "replace"] = "append"
    speak_corrections: bool = True
    correction_line: Text = "On a second look, I need to correct that:"
    check_line: Text = "Let me check that."
    time_limit_s: float = Field(120, gt=0, le=86_400)
    keepalive: Literal["comment", "event", "off"] = "comment"
    keepalive_s: float = Field(5, ge=0.05, le=3600)


class CacheConfig(Table):
    stabilize: bool = False
    patterns: tuple[Text, ...] = Field((), max_length=50)

    @field_validator("patterns")
    @classmethod
    def _compile(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            compile_pattern(pattern)
        return patterns


class ReceiptsConfig(Table):
    mode: Literal["off", "flag", "hold"] = "off"
    elicit: bool = False
    wait_s: float = Field(600, gt=0, le=86_400)


class ToolsConfig(Table):
    disabled: tuple[str, ...] = ()
    builtin: tuple[Literal["introspect", "get_datetime", "time_until"], ...] = ()
    rescue: bool = False
    replay: bool = True
    example: bool = False
    fallback: bool = False
    max_rounds: int = Field(4, ge=1, le=50)
    timeout_s: float = Field(30, gt=0, le=3600)
    max_result_chars: int = Field(8000, ge=100, le=1_000_000)
    wait_s: float = Field(120, gt=0, le=86_400)


class McpServer(Table):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    url: str = Field("", pattern=r"^(https?://\S+)?$", repr=False)
    tools: tuple[str, ...] | None = None
    agents: tuple[str, ...] = ()
    approve: bool = True
    allow: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_one_address(self) -> "McpServer":
        if bool(self.command) == bool(self.url) or (self.url and (self.args or self.env)):
            raise ValueError("give either command, with any args and env, or url")
        return self

    def is_for(self, agent: str) -> bool:
        return any(name == "*" or name.casefold() == agent.casefold() for name in self.agents)


class McpConfig(Table):
    servers: dict[str, McpServer] = Field(default_factory=dict)

    @field_validator("servers")
    @classmethod
    def _names_fit_a_tool(cls, servers: dict[str, McpServer]) -> dict[str, McpServer]:
        for name in servers:
            if len(name) > 30 or not re.fullmatch(r"[A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)*", name):
                raise ValueError(f"{name!r} must be 30 letters and digits at most, with single - or _ between them")
        return servers


class AgentConfig(Table):
    """The tables that `[agents.NAME.TABLE]` may override."""

    thoughts: ThoughtsConfig = ThoughtsConfig()
    review: ReviewConfig = ReviewConfig()
    grounding: GroundingConfig = GroundingConfig()
    adaptive: AdaptiveConfig = AdaptiveConfig()
    cache: CacheConfig = CacheConfig()
    receipts: ReceiptsConfig = ReceiptsConfig()
    tools: ToolsConfig = ToolsConfig()


class Config(AgentConfig):
    upstream: UpstreamConfig = UpstreamConfig()
    proxy: ProxyConfig = ProxyConfig()
    viewer: ViewerConfig = ViewerConfig()
    upstreams: dict[str, NamedUpstream] = Field(default_factory=dict)
    otel: OtelConfig = OtelConfig()
    notify: NotifyConfig = NotifyConfig()
    embeddings: EmbeddingsConfig = EmbeddingsConfig()
    mcp: McpConfig = McpConfig()
    agents: dict[str, AgentConfig] = Field(default_factory=dict)
    _merged: dict[str, "Config"] = PrivateAttr(default_factory=dict)

    def model_post_init(self, context: Any) -> None:
        for name, overrides in self.agents.items():
            tables = {table: _overlay(getattr(self, table), own) for table, own in overrides}
            self._merged[name.casefold()] = self.model_copy(update=tables)

    @model_validator(mode="after")
    def _disables_known_checks(self) -> "Config":
        reviews = [self.review, *(agent.review for agent in self.agents.values())]
        codes = [*FLAG_LABELS, *(check.code for review in reviews for check in review.patterns)]
        for code in (code for review in reviews for code in review.disabled if code not in codes):
            raise ValueError(f"review.disabled names {code!r}, but the checks are {', '.join(codes)}")
        return self

    def for_agent(self, agent: str) -> "Config":
        return self._merged.get(agent.casefold(), self) if self.agents else self


def _overlay(shared: Table, own: Table) -> Table:
    return shared.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})
