"""The jobs that make a run: from a prompt, or from a token of another run."""

from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator, Field, model_validator

from introspection.jobs import LONGEST_TITLE, Job, JobKind, Params
from introspection.scope.forking import Fork, continue_from, runner_up
from introspection.scope.subject import stretches
from proxy.errors import UserError
from proxy.exchange import Exchange
from proxy.limits import LONGEST_QUESTION
from proxy.model_client import CHAT_ROUTE
from proxy.records import Json, Turn
from proxy.store.read.turns import find_turn

_MOST_TOKENS = 100_000


def _has_words(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


Prompt = Annotated[str, Field(max_length=LONGEST_QUESTION), AfterValidator(_has_words)]


class Asking(Params):
    """What every job that starts from a prompt takes."""

    prompt: Prompt
    system: str = Field("", max_length=LONGEST_QUESTION)
    model: str = Field("", max_length=200)
    max_tokens: int = Field(512, ge=1, le=_MOST_TOKENS)
    temperature: float | None = Field(None, ge=0, le=5)
    seed: int | None = Field(None, ge=0, lt=2**32)


class Generate(Asking):
    raw: bool = False
    top_p: float | None = Field(None, gt=0, le=1)
    thinking: bool | None = None
    # The chosen token and five runners-up.
    top_n: int = Field(6, ge=1, le=20)

    @model_validator(mode="after")
    def _fits_its_mode(self) -> "Generate":
        if self.raw and self.system:
            raise ValueError("a raw prompt has no system prompt; write it into the prompt")
        return self


class Branch(Params):
    turn_id: str = Field(min_length=1, max_length=200)
    index: int = Field(ge=0)
    alternative: int | None = Field(None, ge=0)
    text: str | None = Field(None, min_length=1, max_length=10_000)
    max_tokens: int | None = Field(None, ge=1, le=_MOST_TOKENS)

    @model_validator(mode="after")
    def _has_one_choice(self) -> "Branch":
        if self.alternative is not None and self.text is not None:
            raise ValueError("give a runner-up or a text, not both")
        return self


async def generate_run(
    job: Job, params: Generate, origin: str, parent_id: str | None, started: Callable[[Exchange], None] | None
) -> Turn:
    upstream = await job.runtime.upstreams.for_model(params.model)
    profile = (await upstream.ready()).profile
    given = params.model_dump(include={"model", "max_tokens", "temperature", "top_p", "seed"})
    body: Json = {name: value for name, value in given.items() if value not in (None, "")}
    if params.raw:
        route = "/v1/completions"
        body |= {"prompt": params.prompt, "n_probs" if profile.takes_n_probs else "logprobs": params.top_n}
    else:
        route, said = CHAT_ROUTE, (("system", params.system), ("user", params.prompt))
        body["messages"] = [{"role": role, "content": text} for role, text in said if text]
        if profile.takes_n_probs:
            body["n_probs"] = params.top_n
        if profile.has_token_routes and params.thinking is not False:
            # With the thinking left in the text, no token's id is lost.
            body["reasoning_format"] = "none"

    def begin(exchange: Exchange) -> None:
        if "top_logprobs" in exchange.added:
            exchange.added["top_logprobs"] = params.top_n
        if started:
            started(exchange)

    thinking = None if params.raw else params.thinking
    return await job.ask(body, origin, parent_id, route=route, upstream=upstream, thinking=thinking, started=begin)


def _noting_its_turn(job: Job) -> Callable[[Exchange], None]:
    return lambda exchange: job.state.update(turn_id=exchange.turn.id)


async def _generate(job: Job, params: Generate) -> None:
    await job.save("Generating")
    await generate_run(job, params, "generate", None, _noting_its_turn(job))


async def _branch(job: Job, params: Branch) -> None:
    parent = await job.readers.run(find_turn, params.turn_id)
    if not any(round_.tokens for round_ in parent.rounds):
        for round_ in parent.rounds:
            round_.tokens = stretches(round_)
    tokens = [token for round_ in parent.rounds for token in round_.tokens]
    if params.index >= len(tokens):
        raise UserError(f"the turn has {len(tokens)} tokens, which count from 0")
    token = tokens[params.index]
    if params.alternative is not None and params.alternative >= len(token.alternatives):
        raise UserError(f"that token has {len(token.alternatives)} runners-up")
    choice = params.text or (token if params.alternative is None else runner_up(token, params.alternative))
    job.record.title = f"At token {params.index} of: {parent.user_text}"[:LONGEST_TITLE]
    await job.save("Branching")
    await continue_from(job, Fork(parent, params.index, choice), "branch", params.max_tokens, _noting_its_turn(job))


GENERATE = JobKind(Generate, lambda params: params.prompt, _generate)
BRANCH = JobKind(Branch, lambda params: f"A branch of {params.turn_id} at token {params.index}", _branch)
