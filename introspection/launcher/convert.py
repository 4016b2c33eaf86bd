"""Turns a SmolLM2 checkpoint into a GGUF file without PyTorch. Matrices become Q8_0, norms F32."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from proxy.errors import UserError
from proxy.records import Json

CHECKPOINT_FILES = ["config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors"]
Weights = NDArray[np.float32]


def convert(checkpoint: Path, target: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    q8 = gguf.GGMLQuantizationType.Q8_0
    with closing(gguf.GGUFWriter(target, "llama")) as writer:
        writer.add_name(target.stem)
        _add_shape(writer, config)
        _add_vocabulary(writer, checkpoint)
        for name, weights in read_tensors(checkpoint / "model.safetensors"):
            gguf_name = names.get_name(name, try_suffixes=(".weight",))
            if gguf_name is None:
                raise UserError(f"cannot convert {checkpoint}: {name} is not a Llama tensor")
            if name.endswith("q_proj.weight"):
                weights = interleave_rotary(weights, config["num_attention_heads"])
            elif name.endswith("k_proj.weight"):
                weights = interleave_rotary(weights, config["num_key_value_heads"])
            if weights.ndim == 1:
                writer.add_tensor(gguf_name, weights)
            else:
                writer.add_tensor(gguf_name, gguf.quantize(weights, q8), raw_dtype=q8)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def read_tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """A bfloat16 safetensors file as float32. NumPy has no bfloat16, so the safetensors library cannot do it."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        data_start = file.tell()
        for name, entry in track(header.items(), "Converting", console=Console(stderr=True)):
            if entry["dtype"] != "BF16":
                raise UserError(f"cannot convert {path}: {name} is {entry['dtype']}, not BF16")
            start, end = entry["data_offsets"]
            file.seek(data_start + start)
            widened = np.frombuffer(file.read(end - start), "<u2").astype(np.uint32) << 16
            yield name, widened.view(np.float32).reshape(entry["shape"])


def interleave_rotary(weights: Weights, heads: int) -> Weights:
    """Transformers keeps each head's rotary halves apart; llama.cpp wants them in pairs."""
    rows, columns = weights.shape
    return weights.reshape(heads, 2, rows // heads // 2, columns).swapaxes(1, 2).reshape(rows, columns)


def _add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def _add_vocabulary(writer: gguf.GGUFWriter, checkpoint: Path) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([kinds.CONTROL if i in special else kinds.NORMAL for i in range(len(vocabulary))])
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)
