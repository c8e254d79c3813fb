"""Writes a small Llama model with seeded weights, as GGUF. Its matrices are a mix of Q4_0, Q8_0 and F16.

Random weights often leave the two best tokens within rounding of each other, and then correct drivers write different
texts. So this runs the model on the prompt in double precision, and changes the last matrix by the least that lets each
token that follows win by a margin. It prints that text.

usage: llama_model.py FILE PROMPT TOKENS
"""

import itertools
import sys

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

WIDTH = 512
HIDDEN = 1536
LAYERS = 6
HEADS = 8
KEY_HEADS = 4
# The logits have a standard deviation of 1.
MARGIN = 0.15
# The control and byte tokens, which never win.
UNSPOKEN = 259

Weights = dict[str, np.ndarray]


def add_vocabulary(writer: gguf.GGUFWriter) -> list[str]:
    """Syllables, so that the text can be read."""
    syllables = ["".join(pair) for pair in itertools.product("bdfgklmnprstvz", "aeiou")]
    letters = ["▁", *"abcdefghijklmnopqrstuvwxyz"]
    words = letters + syllables + ["▁" + syllable for syllable in syllables]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *words]
    kinds = gguf.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types(
        [kinds.UNKNOWN] + [kinds.CONTROL] * 2 + [kinds.BYTE] * 256 + [kinds.NORMAL] * len(words)
    )
    return tokens


def last_state(weights: Weights, text: list[int]) -> np.ndarray:
    """What the last matrix is given after this text."""
    count, size = len(text), WIDTH // HEADS
    turns = np.exp(1j * np.outer(np.arange(count), 10000 ** (-np.arange(0, size, 2) / size)))[
        :, None
    ]
    future = np.triu(np.full((count, count), -np.inf), 1)

    def norm(x: np.ndarray, name: str) -> np.ndarray:
        return np.asarray(x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weights[name])

    x = weights["token_embd"][text]
    for block in (f"blk.{layer}" for layer in range(LAYERS)):
        y = norm(x, f"{block}.attn_norm")
        q, k, v = (
            (y @ weights[f"{block}.attn_{name}"].T).reshape(count, -1, size) for name in "qkv"
        )
        q, k = ((heads.view(complex) * turns).view(float) for heads in (q, k))
        k, v = (heads.repeat(HEADS // KEY_HEADS, 1) for heads in (k, v))
        shares = np.exp(np.einsum("ihd,jhd->hij", q, k) / size**0.5 + future)
        y = np.einsum("hij,jhd->ihd", shares / shares.sum(-1, keepdims=True), v).reshape(
            count, WIDTH
        )
        x = x + y @ weights[f"{block}.attn_output"].T
        y = norm(x, f"{block}.ffn_norm")
        gate, up = (y @ weights[f"{block}.ffn_{name}"].T for name in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weights[f"{block}.ffn_down"].T
    return norm(x[-1], "output_norm")


def widen_margins(weights: Weights, output: np.ndarray, text: list[int], count: int) -> np.ndarray:
    """Adds `count` tokens to `text`, and returns the matrix with which each wins by at least the margin."""
    states = np.zeros((count, WIDTH))
    raises = np.zeros((count, len(output)))
    for step in range(count):
        states[step] = last_state(weights, text)
        logits = output @ states[step]
        second, best = np.argsort(logits)[-2:]
        raises[step, best] = max(0, MARGIN - logits[best] + logits[second])
        text.append(int(best))
    correction = (np.linalg.pinv(states) @ raises).T
    return np.asarray(output + correction)


def main(path: str, prompt: str, count: int) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    random = np.random.default_rng(1)
    writer.add_context_length(512)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    tokens = add_vocabulary(writer)
    keys = WIDTH // HEADS * KEY_HEADS
    weights: Weights = {}

    def add(name: str, values: np.ndarray, kind: Type) -> None:
        stored = gguf.quants.quantize(values.astype("f4"), kind)
        writer.add_tensor(f"{name}.weight", stored, raw_dtype=kind)
        weights[name] = gguf.quants.dequantize(stored, kind).astype(float)

    def matrix(name: str, rows: int, columns: int, kind: Type, gain: float = 1) -> None:
        add(name, random.normal(0, gain / columns**0.5, (rows, columns)), kind)

    def norm(name: str) -> None:
        add(name, random.uniform(0.5, 1.5, WIDTH), Type.F32)

    matrix("token_embd", len(tokens), WIDTH, Type.F16, gain=WIDTH**0.5)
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
    output = random.normal(0, WIDTH**-0.5, (len(tokens), WIDTH))
    output[:UNSPOKEN] = 0
    text = [tokens.index("<s>"), *(tokens.index("▁" + word) for word in prompt.split())]
    add("output", widen_margins(weights, output, text, count), Type.F16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    print("".join(tokens[token] for token in text[1:]).replace("▁", " "))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
