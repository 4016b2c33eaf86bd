"""What a replay is asked for: which turns, and what to change."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from introspection.jobs import Params
from proxy.config.schema import server_root
from proxy.records import Json
from proxy.store.read.filters import TurnFilter

DEFAULT_TURNS = 50
MOST_TURNS = 100_000
LONGEST_SYSTEM = 1_000_000
DEFAULT_SCORED = 256
MOST_SCORED = 100_000


def _place(text: str) -> str:
    return text if re.fullmatch(r"[^\W\d][\w-]*", text) else server_root(text)


class Change(Params):
    """What is not given stays as it was recorded."""

    model: str | None = Field(None, min_length=1, max_length=500)
    # An address, a port, or a server's name in the settings.
    upstream: Annotated[str, AfterValidator(_place)] | None = None
    # The text of the new system prompt. An empty one removes the prompt.
    system: str | None = Field(None, max_length=LONGEST_SYSTEM)
    temperature: float | None = Field(None, ge=0, le=100)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=0, lt=2**31)
    min_p: float | None = Field(None, ge=0, le=1)
    seed: int | None = Field(None, ge=0, lt=2**32)
    max_tokens: int | None = Field(None, ge=1, lt=2**31)
    thinking: bool | None = None
    thinking_budget: int | None = Field(None, ge=1, lt=2**31)

    @property
    def given(self) -> Json:
        """Empty for a replay that measures how much the model differs from itself."""
        return self.model_dump(exclude_none=True)

    @property
    def words(self) -> str:
        """Such as "qwen3 at http://127.0.0.1:8081, temperature 0.2"."""
        given = self.given
        place = " at ".join(filter(None, (given.pop("model", None), given.pop("upstream", None))))
        said = {"system": "another system prompt", "thinking": f"thinking {'on' if self.thinking else 'off'}"}
        settings = [said.get(name) or f"{name.replace('_', ' ')} {value}" for name, value in given.items()]
        return ", ".join(filter(None, (place, *settings))) or "no change"


class ReplayParams(Params):
    filter: TurnFilter = TurnFilter()
    # The newest turns that match and can be replayed.
    limit: int = Field(DEFAULT_TURNS, ge=1, le=MOST_TURNS)
    change: Change = Change()
    # With another model or server: how many of each recorded reply's tokens it scores.
    score_tokens: int = Field(DEFAULT_SCORED, ge=0, le=MOST_SCORED)

    @property
    def is_unchanged(self) -> bool:
        return not self.change.given
