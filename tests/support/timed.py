"""Long prompts, and replies with llama-server's timings for them."""

from tests.support.script import raw_json

RULES = "\n".join(f"Rule {number} is to keep shelf {number * 7} tidy." for number in range(200))


def chat(first_line, *texts):
    turns = [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]
    return [{"role": "system", "content": f"{first_line}\n{RULES}"}, *turns]


def timed(prompt, cached=0, *, ms_each=5, load_ms=0, written=2, model="tiny", **message):
    timings = {"cache_n": cached, "prompt_n": prompt - cached, "prompt_ms": (prompt - cached) * ms_each}
    timings |= {"predicted_n": written, "predicted_ms": 20 * written, "load_ms": load_ms}
    reason = "tool_calls" if "tool_calls" in message else "stop"
    choice = {"index": 0, "message": {"role": "assistant", "content": "Yes."} | message, "finish_reason": reason}
    return raw_json({"model": model, "choices": [choice], "timings": timings})
