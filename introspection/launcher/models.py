"""Small models from Hugging Face, as GGUF files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from introspection.launcher.cache import Say, cache_folder, cached, first_sentence
from proxy.errors import UserError

# Makes llama-server run its reasoning and tool parsers on SmolLM2, which was trained for neither.
THINKING_TEMPLATE = Path(__file__).with_name("thinking.jinja")
_SMOLLM3 = "SmolLM3-3B"


def qwen3(say: Say) -> Path:
    """Qwen3-0.6B, a real reasoning model."""
    from huggingface_hub import try_to_load_from_cache

    repository, name = "Qwen/Qwen3-0.6B-GGUF", "Qwen3-0.6B-Q8_0.gguf"
    known = try_to_load_from_cache(repository, name)
    return Path(known) if isinstance(known, str) else _download(repository, [name], say) / name


def smollm2(say: Say, size: Literal["135M", "360M"] = "135M") -> Path:
    """SmolLM2, converted on first use."""
    return _converted(f"SmolLM2-{size}-Instruct", ["model.safetensors"], "Q8_0", say)


def smollm3(say: Say) -> Path:
    """SmolLM3-3B, a real reasoning model, converted on first use."""
    files = ["chat_template.jinja", "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
    return _converted(_SMOLLM3, files, "Q4_0", say)


def has_smollm3() -> bool:
    return (cache_folder() / _SMOLLM3).exists()


def _converted(name: str, files: Sequence[str], quantization: str, say: Say) -> Path:
    def fill(draft: Path) -> None:
        from introspection.launcher.convert import convert

        wanted = ["config.json", "tokenizer_config.json", "tokenizer.json", *files]
        convert(_download(f"HuggingFaceTB/{name}", wanted, say), draft / f"{name}.gguf", quantization)

    return cached(name, fill) / f"{name}.gguf"


def _download(repository: str, names: Sequence[str], say: Say) -> Path:
    """The folder that holds the files. Hugging Face's cache names a file only once it is whole."""
    from huggingface_hub import hf_hub_download

    say(f"Fetching {repository} from Hugging Face")
    try:
        paths = [hf_hub_download(repository, name) for name in names]
    except Exception as error:  # The hub lets the errors of its HTTP and Xet clients through.
        raise UserError(f"cannot fetch {repository} ({first_sentence(error)})") from None
    return Path(paths[0]).parent
