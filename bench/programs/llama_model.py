"""Writes a small Llama model with seeded weights, as GGUF. Its matrices are a mix of Q4_0, Q8_0 and F16.

usage: llama_model.py FILE
"""

import itertools
import sys

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

WIDTH, HIDDEN, LAYERS, HEADS, KEY_HEADS = 512, 1536, 6, 8, 4


def add_vocabulary(writer: gguf.GGUFWriter) -> int:
    """Syllables, so that the text can be read. Returns how many tokens there are."""
    syllables = ["".join(pair) for pair in itertools.product("bdfgklmnprstvz", "aeiou")]
    letters = ["▁", *"abcdefghijklmnopqrstuvwxyz"]
    words = letters + syllables + ["▁" + syllable for syllable in syllables]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *words]
    kinds = gguf.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([kinds.UNKNOWN] + [kinds.CONTROL] * 2 + [kinds.BYTE] * 256 + [kinds.NORMAL] * len(words))
    return len(tokens)


def main(path: str) -> None:
    writer, random = gguf.GGUFWriter(path, "llama"), np.random.default_rng(1)
    writer.add_context_length(512)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    tokens, keys = add_vocabulary(writer), WIDTH // HEADS * KEY_HEADS

    def matrix(name: str, rows: int, columns: int, kind: Type, gain: float = 1, zero_rows: int = 0) -> None:
        values = random.normal(0, gain / columns**0.5, (rows, columns)).astype("f4")
        values[:zero_rows] = 0
        writer.add_tensor(f"{name}.weight", gguf.quants.quantize(values, kind), raw_dtype=kind)

    def norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", random.uniform(0.5, 1.5, WIDTH).astype("f4"))

    matrix("token_embd", tokens, WIDTH, Type.F16, gain=WIDTH**0.5)
    for block in (f"blk.{layer}" for layer in range(LAYERS)):
        norm(f"{block}.attn_norm")
        matrix(f"{block}.attn_q", WIDTH, WIDTH, Type.Q8_0)
        matrix(f"{block}.attn_k", keys, WIDTH, Type.Q8_0)
        matrix(f"{block}.attn_v", keys, WIDTH, Type.F16)
        matrix(f"{block}.attn_output", WIDTH, WIDTH, Type.Q8_0)
        norm(f"{block}.ffn_norm")
        matrix(f"{block}.ffn_gate", HIDDEN, WIDTH, Type.Q4_0)
        matrix(f"{block}.ffn_up", HIDDEN, WIDTH, Type.Q4_0)
        matrix(f"{block}.ffn_down", WIDTH, HIDDEN, Type.Q4_0)
    norm("output_norm")
    # The control and byte tokens never win.
    matrix("output", tokens, WIDTH, Type.F16, zero_rows=259)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1])
