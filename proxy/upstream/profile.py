"""What each kind of server can do. Features ask the profile, and never compare a server's name."""

from dataclasses import dataclass, replace
from typing import Literal

from proxy.records import Api

ServerKind = Literal["llama-server", "llama-swap", "LM Studio", "Ollama", "vLLM", "OpenAI-compatible"]


@dataclass(frozen=True)
class Profile:
    """The defaults are what may be assumed of any server that speaks OpenAI's API."""

    name: ServerKind = "OpenAI-compatible"
    # Probabilities are asked for with `n_probs`, because `logprobs` is refused beside tools in a stream.
    takes_n_probs: bool = False
    apis_without_probs: tuple[Api, ...] = ("ollama_chat", "ollama_generate")
    takes_thinking_budget: bool = False
    # It takes one on chat alone, and under this name of its own.
    chat_budget_field: str | None = None
    # What becomes of a request to switch the thinking off.
    thinking_switch: Literal["obeyed", "ignored", "unknown"] = "unknown"
    # On chat, that request is `reasoning_effort`, and not an argument for the template.
    switches_by_effort: bool = False
    # Newer builds end the thinking of a chat in mid-stream when told to.
    may_end_thinking: bool = False
    # Given a chat whose last message is thinking alone, it writes that message's answer.
    continues_after_thinking: bool = False
    # Where a stream says, if asked, how much of the prompt has been read.
    apis_with_progress: tuple[Api, ...] = ()
    reasoning_field: str = "reasoning_content"
    # The template is given the thinking that a history holds.
    reads_earlier_thinking: bool = False
    takes_seed_on_every_api: bool = False
    # It applies its template, tokenizes text and continues token ids on request.
    has_token_routes: bool = False
    # It lists its slots, each with a cache of its own, and a request can name one.
    has_slots: bool = False
    # Newer builds go on with a stream whose client has hung up, if it named its conversation.
    may_resume_streams: bool = False
    # A route of its own that tells which models are in memory.
    loaded_models_route: Literal["/api/ps", "/api/v0/models"] | None = None
    # Routes that tell the context size of each loaded model. Such a server cuts a prompt to fit, and says nothing.
    context_size_routes: tuple[str, ...] = ()
    # It shows the prompt that it makes of a chat, without running the model.
    renders_prompts: bool = False
    # Asked for embeddings from a chat model, it loads another model.
    loads_an_embedder: bool = False


LLAMA_SERVER = Profile(
    "llama-server",
    takes_n_probs=True,
    apis_without_probs=("responses", "ollama_chat", "ollama_generate"),
    takes_thinking_budget=True,
    thinking_switch="obeyed",
    may_end_thinking=True,
    continues_after_thinking=True,
    apis_with_progress=("chat", "responses"),
    reads_earlier_thinking=True,
    takes_seed_on_every_api=True,
    has_token_routes=True,
    has_slots=True,
    may_resume_streams=True,
)
# It passes requests on to a llama-server, but a call to a route of that server's own would load a model.
LLAMA_SWAP = replace(
    LLAMA_SERVER,
    name="llama-swap",
    may_end_thinking=False,
    has_token_routes=False,
    has_slots=False,
    may_resume_streams=False,
)
LM_STUDIO = Profile(
    "LM Studio",
    thinking_switch="ignored",
    loaded_models_route="/api/v0/models",
    loads_an_embedder=True,
    context_size_routes=("/api/v1/models", "/api/v0/models"),
)
OLLAMA = Profile(
    "Ollama",
    apis_without_probs=("responses",),
    switches_by_effort=True,
    reasoning_field="reasoning",
    loaded_models_route="/api/ps",
    context_size_routes=("/api/ps",),
    renders_prompts=True,
)
VLLM = Profile("vLLM", chat_budget_field="thinking_token_budget")
ANY_SERVER = Profile()
