"""Real servers and models. The first run downloads them into the user's cache; a test is skipped if that fails."""

import hashlib
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from introspection.launcher.models import THINKING_TEMPLATE, smollm2, smollm3
from introspection.launcher.programs import conda_package, current_server, pinned_program
from introspection.launcher.server import llama_server, running
from proxy.errors import UserError
from tests.support.ports import spare_port

# No thinking budget, because on b9222 that would beat each request's own.
THINKING = ["--chat-template-file", THINKING_TEMPLATE]
REPLY_WITH_CALLS = r"""{{- content.lstrip("\n") -}}
{%- for call in message.tool_calls or [] -%}
{{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' -}}
{{- call.function.arguments if call.function.arguments is string else call.function.arguments | tojson -}}
{{- '}\n</tool_call>' -}}
{%- endfor -%}
{{- "<|im_end|>\n" -}}"""
OLLAMA_VERSION = "0.24.0"
OLLAMA_MODEL = "smollm2"


def fetched(fetch, *arguments):
    try:
        return fetch(*arguments, print)
    except UserError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def llama_program():
    return fetched(pinned_program, "llama-server")


@pytest.fixture(scope="session")
def current_llama_program():
    return fetched(current_server)


@pytest.fixture(scope="session")
def llama_model():
    return fetched(smollm2)


@pytest.fixture(scope="session")
def llama_url(llama_program, llama_model, tmp_path_factory):
    """The root URL of b9222 with SmolLM2."""
    with llama_server(llama_program, llama_model, THINKING, log=tmp_path_factory.mktemp("llama") / "log") as url:
        yield url


@pytest.fixture(scope="session")
def current_llama_url(current_llama_program, llama_model, tmp_path_factory):
    """The root URL of b11549 with SmolLM2."""
    log = tmp_path_factory.mktemp("llama") / "log"
    with llama_server(current_llama_program, llama_model, THINKING, log=log) as url:
        yield url


@pytest.fixture(
    params=[
        pytest.param("llama_url", id="b9222", marks=[pytest.mark.xdist_group("llama_url"), pytest.mark.slow]),
        pytest.param("current_llama_url", id="b11549", marks=pytest.mark.xdist_group("current_llama_url")),
    ]
)
def each_llama_url(request):
    """Runs a test once on each build. The older one has no vector instructions, and takes much longer."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def smollm3_model():
    """For slow tests only: the first use downloads 6 GB."""
    return fetched(smollm3)


@pytest.fixture(scope="session")
def smollm3_url(current_llama_program, smollm3_model, tmp_path_factory):
    """The root URL of b11549 with SmolLM3.

    The server learns to parse tool calls from how a template writes them, so we add that to the model's own.
    """
    from huggingface_hub import hf_hub_download

    folder = tmp_path_factory.mktemp("llama")
    own = Path(hf_hub_download("HuggingFaceTB/SmolLM3-3B", "chat_template.jinja")).read_text(encoding="utf-8")
    before, reply, after = own.partition(r"""{{- content.lstrip("\n") + "<|im_end|>\n" -}}""")
    assert reply, "SmolLM3's template has changed"
    (template := folder / "template.jinja").write_text(before + REPLY_WITH_CALLS + after, encoding="utf-8")
    arguments = ["--chat-template-file", template, "--ctx-size", "2048"]
    with llama_server(current_llama_program, smollm3_model, arguments, log=folder / "log") as url:
        yield url


@pytest.fixture
def start_current_llama(current_llama_program, llama_model, tmp_path_factory):
    """Starts a b11549 for one test, with options that bindings_server.py knows, and gives its root URL."""
    with ExitStack() as stack:

        def start(*options, model=llama_model, template=THINKING):
            log = tmp_path_factory.mktemp("llama") / "log"
            arguments = [*template, *map(str, options)]
            return stack.enter_context(llama_server(current_llama_program, model, arguments, log=log))

        yield start


@pytest.fixture(scope="session")
def ollama_url(llama_model, tmp_path_factory):
    """The root URL of an Ollama that has SmolLM2 as `OLLAMA_MODEL`. Its home folder is its own."""
    program = fetched(conda_package, "ollama", OLLAMA_VERSION, f"ollama =={OLLAMA_VERSION} cpu*") / "bin/ollama"
    home = tmp_path_factory.mktemp("ollama")
    address = f"127.0.0.1:{spare_port()}"
    url = f"http://{address}"
    variables = [f"HOME={home}", f"OLLAMA_MODELS={home}/models", f"OLLAMA_HOST={address}", "OLLAMA_NO_CLOUD=1"]
    with running("ollama", ["env", *variables, program, "serve"], url, log=home / "log", timeout_s=120):
        add_ollama_model(url, OLLAMA_MODEL, llama_model)
        yield url


def add_ollama_model(url, name, file, **fields):
    """`fields` are those of /api/create, such as `template`. Without one, Ollama uses the file's."""
    weights = file.read_bytes()
    digest = f"sha256:{hashlib.sha256(weights).hexdigest()}"
    model = {"model": name, "files": {file.name: digest}, "parameters": {"num_thread": 1}, "stream": False}
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
        client.post(f"/api/blobs/{digest}", content=weights).raise_for_status()
        client.post("/api/create", json=model | fields).raise_for_status()
