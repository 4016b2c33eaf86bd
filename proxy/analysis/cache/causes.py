"""The name of each cause of a lost cache, and what to do about it."""

from proxy.records import CacheCause, CacheLoss

CAUSES: dict[CacheCause, str] = {
    "system_line": "a changing line in the system prompt",
    "system_edited": "an edited system prompt",
    "tools_changed": "changed tools",
    "tools_reordered": "reordered tools",
    "history_rewritten": "a rewritten history",
    "history_compacted": "a shortened history",
    "thinking_dropped": "thinking dropped from the history",
    "background": "a background request took the slot",
    "other_client": "another conversation took the slot",
    "reloaded": "a reloaded model",
    "no_rollback": "a model that cannot roll back its cache",
    "cache_off": "the request switched the cache off",
    "unknown": "an unknown cause",
}
_MORE_ROOM = "give the server another slot (llama-server: -np 2, or more --cache-ram; Ollama: OLLAMA_NUM_PARALLEL=2)."
FIXES: dict[CacheCause, str] = {
    "system_line": "Take the line out, or set stabilize = true under [cache].",
    "system_edited": "An edit costs this once. If the client makes it, have it add the text to the newest message.",
    "tools_changed": "Keep the same tools for the whole conversation.",
    "tools_reordered": "Set stabilize = true under [cache], which keeps the tools in one order.",
    "history_rewritten": "Have the client leave earlier messages as they were sent.",
    "history_compacted": "Raise the context size in the client and the server, so that it shortens less often.",
    "thinking_dropped": "Have the client send the thinking back, with a chat template that keeps it.",
    "background": f"Switch off the client's titles and suggestions, send them to another model, or {_MORE_ROOM}",
    "other_client": f"To keep both, {_MORE_ROOM}",
    "reloaded": "Keep the model loaded (Ollama: OLLAMA_KEEP_ALIVE; llama-swap: ttl), and its context size the same.",
    "no_rollback": "Start llama-server with --swa-full for a sliding-window model, or with more --ctx-checkpoints.",
    "cache_off": "Have the client leave out cache_prompt: false.",
    "unknown": "",
}


def in_words(loss: CacheLoss) -> str:
    about = "about " * loss.inferred
    return f"{loss.summary} Reading {about}{loss.tokens:,} tokens again took {about}{loss.seconds:.1f} s."
