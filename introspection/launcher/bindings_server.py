"""A script that stands in for llama-server: the same HTTP server, started through the xllamacpp bindings.

The bindings have no command line, so this reads those of llama-server's options that we use.
"""

import argparse
import json
import os
import sys
import threading
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any


def _read_options() -> argparse.Namespace:
    """A destination that starts with `params.` is a field of the bindings' CommonParams."""
    parser = argparse.ArgumentParser(argument_default=argparse.SUPPRESS)
    add = parser.add_argument
    add("bindings", help="the folder that xllamacpp is installed in")
    add("--model", dest="params.model.path", required=True)
    add("--alias", dest="params.model_alias", type=lambda name: {name})
    add("--host", dest="params.hostnames", nargs=1)
    add("--port", dest="params.port", type=int)
    add("--ctx-size", dest="params.n_ctx", type=int)
    add("--parallel", dest="params.n_parallel", type=int)
    add("--predict", dest="params.n_predict", type=int)
    add("--cache-ram", dest="params.cache_ram_mib", type=int)
    add("--jinja", dest="params.use_jinja", action="store_true")
    add("--embeddings", dest="params.embedding", action="store_true")
    add("--path", dest="params.public_path")
    add("--chat-template-file", dest="params.chat_template", type=lambda path: Path(path).read_text(encoding="utf-8"))
    add("--chat-template-kwargs", dest="params.default_template_kwargs", type=_each_value_as_json)
    add("--reasoning-budget", dest="params.sampling.reasoning_budget_tokens", type=int)
    add("--reasoning-budget-message", dest="params.sampling.reasoning_budget_message")
    add("--model-draft", dest="params.speculative.draft.mparams.path")
    add("--spec-type", default=None)
    add("--pooling", default=None)
    add("--grammar", default=None)
    add("--threads", type=int, default=os.environ.get("LLAMA_ARG_THREADS"))
    return parser.parse_args()


def _each_value_as_json(text: str) -> dict[str, str]:
    return {name: json.dumps(value) for name, value in json.loads(text).items()}


def _params(llama: Any, options: argparse.Namespace) -> Any:
    params = llama.CommonParams()
    params.n_parallel = -1  # As in llama-server: several slots that share the whole context.
    for destination, value in vars(options).items():
        if destination.startswith("params."):
            *parents, field = destination.split(".")[1:]
            setattr(reduce(getattr, parents, params), field, value)
    if options.threads:
        for part in (params, params.speculative.draft):
            part.cpuparams.n_threads = part.cpuparams_batch.n_threads = options.threads
    if kind := options.spec_type or (params.speculative.draft.mparams.path and "draft-simple"):
        params.speculative.types = [_member(llama.common_speculative_type, "COMMON_SPECULATIVE_TYPE", kind)]
    if options.pooling:
        params.pooling_type = _member(llama.llama_pooling_type, "LLAMA_POOLING_TYPE", options.pooling)
    if options.grammar:
        kind = llama.common_grammar_type.COMMON_GRAMMAR_TYPE_USER
        params.sampling.grammar = llama.CommonGrammar(kind, options.grammar)
    return params


def _member(enumeration: Any, prefix: str, name: str) -> Any:
    return enumeration[f"{prefix}_{name.upper().replace('-', '_')}"]


if __name__ == "__main__":
    given = _read_options()
    sys.path.insert(0, given.bindings)
    bindings = import_module("xllamacpp")
    server = bindings.Server(_params(bindings, given))  # It serves from a thread of its own, while the name lives.
    threading.Event().wait()
