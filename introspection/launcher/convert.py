"""Turns a SmolLM2 or SmolLM3 checkpoint into a GGUF file without PyTorch. Norms stay F32."""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from proxy.errors import UserError
from proxy.records import Json

# By the checkpoint's model type, which is also llama.cpp's name for the architecture.
_PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}
Weights = NDArray[np.float32]


def convert(checkpoint: Path, target: Path, quantization: str) -> None:
    """`quantization` is that of the layers' matrices. The embeddings, which also pick each token, are always Q8_0."""
    config = json.loads((checkpoint / "config.json").read_bytes())
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    parts = sorted(checkpoint.glob("model*.safetensors"))
    with closing(gguf.GGUFWriter(target, config["model_type"])) as writer:
        writer.add_name(target.stem)
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantization}"])
        _add_shape(writer, config)
        _add_vocabulary(writer, checkpoint, _PRE_TOKENIZERS[config["model_type"]])
        for name, weights in chain.from_iterable(map(read_tensors, parts)):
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
                kind = gguf.GGMLQuantizationType[quantization if gguf_name.startswith("blk.") else "Q8_0"]
                writer.add_tensor(gguf_name, gguf.quantize(weights, kind), raw_dtype=kind)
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
            widened = np.left_shift(np.frombuffer(file.read(end - start), "<u2"), 16, dtype=np.uint32)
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


def _add_vocabulary(writer: gguf.GGUFWriter, checkpoint: Path, pre_tokenizer: str) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    kinds = [gguf.TokenType.NORMAL] * len({*vocabulary, *(token["content"] for token in tokenizer["added_tokens"])})
    for token in tokenizer["added_tokens"]:
        vocabulary[token["content"]] = token["id"]
        kinds[token["id"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(kinds)
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)
