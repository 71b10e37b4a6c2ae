"""Convert a SmolLM2 model from Hugging Face to GGUF, without torch."""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Weights = NDArray[np.float32]


def download(model: str, name: str) -> bytes:
    return Path(hf_hub_download(model, name)).read_bytes()


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def add_tokenizer(writer: gguf.GGUFWriter, model: str) -> None:
    tokenizer = json.loads(download(model, "tokenizer.json"))
    settings = json.loads(download(model, "tokenizer_config.json"))
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    # A merge is "a b" or ["a", "b"], depending on the file's age.
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(merges)
    writer.add_bos_token_id(ids[settings["bos_token"]])
    writer.add_eos_token_id(ids[settings["eos_token"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])


def from_bfloat16(data: bytes, shape: list[int]) -> Weights:
    # numpy has no bfloat16, which is the top half of a float32.
    bits = np.frombuffer(data, dtype="<u2").astype(np.uint32) << 16
    return bits.view(np.float32).reshape(shape)


def interleave_rotary(weights: Weights, heads: int) -> Weights:
    # Hugging Face rotates a head's two halves; llama.cpp rotates neighbouring pairs.
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_weights(writer: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = dict(safetensors.deserialize(download(model, "model.safetensors")))
    for source, tensor in sorted(tensors.items()):
        name = names.get_name(source, try_suffixes=(".weight",))
        if name is None or tensor["dtype"] != "BF16":
            raise SystemExit(f"cannot convert {source} ({tensor['dtype']})")
        weights = from_bfloat16(tensor["data"], tensor["shape"])
        if name.endswith("attn_q.weight"):
            weights = interleave_rotary(weights, config["num_attention_heads"])
        elif name.endswith("attn_k.weight"):
            weights = interleave_rotary(weights, config["num_key_value_heads"])
        writer.add_tensor(name, weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="OWNER/NAME on Hugging Face")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    config = json.loads(download(args.model, "config.json"))
    writer = gguf.GGUFWriter(args.output, "llama")
    writer.add_name(args.model)
    # conda-forge builds llama.cpp without AVX, which makes quantised weights the slower choice.
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    add_shape(writer, config)
    add_tokenizer(writer, args.model)
    add_weights(writer, args.model, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
