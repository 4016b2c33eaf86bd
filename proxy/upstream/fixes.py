"""What to do about each problem, by kind of server. Flags, statistics and doctor all give this advice."""

from proxy.upstream.profile import ServerKind

_NO_BUDGET = "thinktap sets a budget only on llama-server and vLLM. Here, lower the reasoning effort in your frontend."
LOOP_FIX = "More tokens would not help. Switch on adaptive.stop_loops, or try a higher temperature."
# The entry under None serves every kind that has none of its own.
_FIXES: dict[str, dict[ServerKind | None, str]] = {
    "context": {
        "llama-server": "Raise --ctx-size.",
        "LM Studio": "Load the model with a larger Context Length.",
        "Ollama": "Raise num_ctx in the frontend or the Modelfile, or OLLAMA_CONTEXT_LENGTH for the server.",
        None: "Raise the server's context size.",
    },
    "token limit": {
        "llama-server": "Raise --n-predict.",
        "LM Studio": "Switch off Limit Response Length in the model's settings.",
        "Ollama": "Raise num_predict in the frontend or the Modelfile.",
        None: "Raise the server's limit on the length of a reply.",
    },
    "template": {
        "llama-server": "Start it with --jinja and no --chat-template or --special, or get a newer GGUF file.",
        "LM Studio": "Reset the Prompt Template in the model's settings, or download the model again.",
        "Ollama": "Check TEMPLATE and stop in `ollama show --modelfile NAME`, or pull the model again.",
        None: "Serve the model with its own chat template and stop tokens.",
    },
    "soup": {
        "llama-server": "Lower the temperature; then try --flash-attn off, no --cache-type-k, and another GGUF file.",
        "LM Studio": "Lower the temperature; then switch off Flash Attention and K/V cache quantization.",
        "Ollama": "Lower the temperature; then unset OLLAMA_KV_CACHE_TYPE, update Ollama and pull the model again.",
        None: "Lower the temperature; then update the server and try other weights.",
    },
    "format": {
        "llama-server": "Update llama.cpp, and send the schema in response_format without tools.",
        "LM Studio": "Send response_format with the type json_schema to /v1/chat/completions.",
        "Ollama": "Update Ollama, use a local model, and send the schema as format or response_format.",
        None: "Check that the server has structured output for this model.",
    },
    "bare cut": {
        "llama-server": 'Start it with --reasoning-budget-message "... I will answer now."',
        "vLLM": "Put a sentence before the closing tag in reasoning_end_str of --reasoning-config.",
        None: "Raise the budget, or have the server end the thinking with a sentence.",
    },
    "server budget": {
        "llama-server": "For more, raise --reasoning-budget.",
        None: "For more, raise the server's thinking budget.",
    },
    "speculative decoding": {
        "llama-server": "Start it without --model-draft, --spec-type and --spec-default.",
        "LM Studio": "Remove the draft model in the model's settings.",
        None: "Start the server without speculative decoding.",
    },
    "chat": {
        "llama-server": "Wait until the model has loaded, and read llama-server's log.",
        "LM Studio": "Load a chat model, and read the log in LM Studio's Developer tab.",
        None: "Read the server's log, or choose a chat model with --model.",
    },
    "model": {
        "LM Studio": "Load one with `lms load`, or name one with `thinktap doctor --model NAME`, which may load it.",
        "Ollama": "Load one with `ollama run NAME`, or name one with `thinktap doctor --model NAME`, which loads it.",
        None: "Name one with `thinktap doctor --model NAME`, which may load it.",
    },
    "reasoning": {
        "llama-server": "Use a reasoning model such as Qwen3, with --jinja and without --reasoning-budget 0.",
        "LM Studio": "Load a reasoning model such as Qwen3, and leave its thinking on.",
        "Ollama": "Use a model for which `ollama show NAME` lists thinking, such as qwen3.",
        None: "Use a reasoning model. On vLLM add --reasoning-parser; for unusual tags, set thoughts.tags.",
    },
    "probabilities": {
        "llama-server": "Update llama.cpp.",
        "LM Studio": "Use a frontend that calls /v1/responses (LM Studio 0.3.39 or later), or use llama-server.",
        "Ollama": "Update Ollama to a release that has logprobs, and use a local model.",
        None: "Switch logprobs on in the server (on vLLM, --max-logprobs), or serve the model with llama-server.",
    },
    "probabilities with tools": {
        "llama-server": "Update llama.cpp.",
        None: "For confidence in chats with tools, serve the model with llama-server, or switch the tools off.",
    },
    "thinking budget": {
        "llama-server": "Update llama.cpp, and start it without --reasoning-budget, which wins on older builds.",
        "vLLM": "Update vLLM, and start it with --reasoning-parser and --reasoning-config.",
        None: _NO_BUDGET,
    },
    "tools": {
        "llama-server": "Start it with --jinja, and use a model whose chat template has tools, such as Qwen3.",
        "LM Studio": "Load a model that LM Studio marks as trained for tool use.",
        "Ollama": "Use a model for which `ollama show NAME` lists tools.",
        None: "Use a model trained for tools. On vLLM add --enable-auto-tool-choice and --tool-call-parser.",
    },
    "embeddings": {
        "llama-server": "If a frontend needs them, run a second llama-server with --embeddings and an embedding model.",
        "LM Studio": "If a frontend needs them, load an embedding model beside the chat model.",
        "Ollama": "If a frontend needs them, give it an embedding model: `ollama pull nomic-embed-text`.",
        None: "If a frontend needs them, serve an embedding model.",
    },
}


def fix_for(problem: str, kind: str | None) -> str:
    """`kind` is a profile's name. An imported turn may give any other, or none."""
    fixes = _FIXES[problem]
    # Its models run in llama-server, whose options stand in its config.
    kind = "llama-server" if kind == "llama-swap" and kind not in fixes else kind
    return next((fix for name, fix in fixes.items() if name == kind), fixes[None])
