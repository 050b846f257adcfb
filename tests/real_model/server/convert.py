"""Download a SmolLM2 checkpoint and turn it into a quantised GGUF file."""

import ctypes
import json
import os
import tempfile
from pathlib import Path

import gguf
import llama_cpp
import ml_dtypes  # noqa: F401  Teaches numpy bfloat16, the type of the weights.
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import safe_open

CHECKPOINT_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def ensure_gguf(name: str, quantisation: str, folder: Path) -> Path:
    """Return the GGUF file of HuggingFaceTB/`name` in `folder`, making it first if it is not there.

    The file gets its name only when it is complete, so an interrupted conversion is redone.
    """
    target = folder / f"{name}-{quantisation}.gguf"
    if target.exists():
        return target
    checkpoint = Path(snapshot_download(f"HuggingFaceTB/{name}", allow_patterns=CHECKPOINT_FILES))
    folder.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one file system.
    with tempfile.TemporaryDirectory(dir=folder, prefix="converting-") as scratch:
        full, quantised = Path(scratch, "full.gguf"), Path(scratch, "quantised.gguf")
        _write_gguf(name, checkpoint, full)
        _quantise(full, quantised, quantisation)
        with quantised.open("rb+") as file:
            os.fsync(file.fileno())
        quantised.replace(target)
    return target


def _write_gguf(name: str, checkpoint: Path, target: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    # The temporary file keeps all but one tensor out of memory.
    writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
    writer.add_name(name)
    _add_architecture(writer, config)
    _add_tokenizer(writer, config, checkpoint)
    _add_weights(writer, config, checkpoint)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_architecture(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict, checkpoint: Path) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")  # Splits numbers into digits before merging.
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # The chat template writes it.
    writer.add_chat_template(json.loads((checkpoint / "tokenizer_config.json").read_bytes())["chat_template"])


def _add_weights(writer: gguf.GGUFWriter, config: dict, checkpoint: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(checkpoint / "model.safetensors", framework="numpy") as weights:
        for key in weights.keys():  # noqa: SIM118  Not a dict, and not iterable.
            name, tensor = names.get_name(key, try_suffixes=[".weight"]), weights.get_tensor(key)
            if key.endswith(("q_proj.weight", "k_proj.weight")):
                tensor = tensor[_rotary_row_order(len(tensor), _head_size(config))]
            if tensor.ndim == 1:
                writer.add_tensor(name, tensor.astype(np.float32))  # llama.cpp takes norms only as float32.
            else:
                writer.add_tensor(name, tensor.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.BF16)


def _head_size(config: dict) -> int:
    return config["hidden_size"] // config["num_attention_heads"]


def _rotary_row_order(rows: int, head_size: int) -> list[int]:
    """The checkpoint rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    half = head_size // 2
    return [head + i + offset for head in range(0, rows, head_size) for i in range(half) for offset in (0, half)]


def _quantise(source: Path, target: Path, quantisation: str) -> None:
    params = llama_cpp.llama_model_quantize_default_params()
    params.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{quantisation}")
    status = llama_cpp.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(params))
    if status != 0:
        raise RuntimeError(f"Quantising to {quantisation} failed with status {status}. Is {target.parent} full?")
