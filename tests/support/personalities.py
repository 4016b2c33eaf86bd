"""How the real model servers differ, traps included."""

from tests.support.script import Raw, raw_json


class Generic:
    """A server that speaks the OpenAI API and says nothing more about itself."""

    reasoning_field = "reasoning"
    server_header = "uvicorn"
    native_details = False  # token ids, timings, and entries for markup
    closes_after_stream = False

    def __init__(self, model="tiny"):
        self.model = model

    def pages(self):
        return {"/v1/models": raw_json({"object": "list", "data": [{"id": self.model, "object": "model"}]})}

    def unknown_route(self, path):
        return raw_json({"error": {"code": 404, "message": "no such route"}}, 404)

    def refusal(self, api, body):
        return None

    def candidates(self, api, body):
        """How many candidates each token's entry lists, or None if the reply has no probabilities."""
        if api == "chat" and body.get("logprobs"):
            return body.get("top_logprobs") or 0
        return body.get("logprobs") if api == "completions" else None


class LlamaServer(Generic):
    reasoning_field = "reasoning_content"
    server_header = "llama.cpp"
    native_details = True
    closes_after_stream = True

    def pages(self):
        props = {
            "default_generation_settings": {"n_ctx": 4096, "params": {}},
            "total_slots": 4,
            "model_alias": self.model,
            "model_path": f"/models/{self.model}.gguf",
            "build_info": "b1-0000000",
        }
        return {
            "/": Raw(b"<!doctype html><title>llama.cpp</title>", content_type="text/html"),
            "/health": raw_json({"status": "ok"}),
            "/props": raw_json(props),
            "/v1/models": raw_json({"object": "list", "data": [{"id": self.model, "owned_by": "llamacpp"}]}),
        }

    def refusal(self, api, body):
        if api == "chat" and body.get("logprobs") and body.get("tools") and body.get("stream"):
            return "logprobs is not supported with tools + stream"
        return None

    def candidates(self, api, body):
        if api in ("responses", "messages"):
            return None
        if api == "chat" and body.get("logprobs"):
            return body.get("top_logprobs", 20)
        return body.get("n_probs") or super().candidates(api, body)


class LMStudio(Generic):
    reasoning_field = "reasoning_content"
    server_header = "Express"

    def pages(self):
        return super().pages() | {
            "/api/v0/models": raw_json({"object": "list", "data": [{"id": self.model, "state": "loaded"}]}),
            "/api/v1/models": raw_json({"models": [{"type": "llm", "key": self.model, "loaded_instances": []}]}),
        }

    def unknown_route(self, path):
        return raw_json({"error": f"Unexpected endpoint or method: {path}"})

    def candidates(self, api, body):
        asked = api == "responses" and "message.output_text.logprobs" in body.get("include", ())
        return body.get("top_logprobs", 0) if asked else None


class Ollama(Generic):
    server_header = ""

    def pages(self):
        return super().pages() | {
            "/": Raw(b"Ollama is running", content_type="text/plain"),
            "/api/version": raw_json({"version": "0.13.0"}),
            "/api/tags": raw_json({"models": [{"name": self.model, "model": self.model}]}),
        }

    def unknown_route(self, path):
        return Raw(b"404 page not found", status=404, content_type="text/plain")

    def candidates(self, api, body):
        return super().candidates("chat", body) if api in ("chat", "ollama_chat") else None


PERSONALITIES = {"llama-server": LlamaServer, "lm-studio": LMStudio, "ollama": Ollama, "generic": Generic}
