"""Tiny random BERTs as Hugging Face folders, written without PyTorch."""

import json
import string

import numpy as np
from safetensors.numpy import save_file

import otherarch

WIDTH, POSITIONS = 64, 64
_LETTERS = string.ascii_lowercase + string.digits
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,?", *_LETTERS, *(f"##{each}" for each in _LETTERS)]


def bert_folder(folder, labels=0, **changes):
    """A text has a token for each letter. With `labels` it is a classifier."""
    folder.mkdir(parents=True)
    config = {
        "architectures": ["BertForSequenceClassification" if labels else "BertModel"],
        "model_type": "bert",
        "vocab_size": len(PIECES),
        "hidden_size": WIDTH,
        "intermediate_size": 2 * WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": POSITIONS,
        "id2label": {index: f"LABEL_{index}" for index in range(labels or 2)},
    }
    (folder / "config.json").write_text(json.dumps(config | changes))
    (folder / "vocab.txt").write_text("\n".join(PIECES) + "\n")
    save_file(_weights(labels), folder / "model.safetensors", {"format": "pt"})
    return folder


def bert_file(folder, name="tiny-bert", labels=0):
    path = folder / f"{name}.gguf"
    otherarch.convert(bert_folder(folder / ".sources" / name, labels), path, "F32")
    return path


def _weights(labels):
    random, weights = np.random.default_rng(1), {}

    def add(name, *shape, mean=0.0, has_bias=True):
        weights[f"{name}.weight"] = random.normal(mean, 0.15, shape).astype(np.float32)
        if has_bias:
            weights[f"{name}.bias"] = random.normal(0, 0.1, shape[0]).astype(np.float32)

    prefix = "bert." if labels else ""
    for table, rows in {"word": len(PIECES), "position": POSITIONS, "token_type": 2}.items():
        add(f"{prefix}embeddings.{table}_embeddings", rows, WIDTH, has_bias=False)
    add(f"{prefix}embeddings.LayerNorm", WIDTH, mean=1)
    for layer in (f"{prefix}encoder.layer.{index}" for index in range(2)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            add(f"{layer}.attention.{part}", WIDTH, WIDTH)
        add(f"{layer}.intermediate.dense", 2 * WIDTH, WIDTH)
        add(f"{layer}.output.dense", WIDTH, 2 * WIDTH)
        for norm in ("attention.output", "output"):
            add(f"{layer}.{norm}.LayerNorm", WIDTH, mean=1)
    add(f"{prefix}pooler.dense", WIDTH, WIDTH)
    if labels:
        add("classifier", labels, WIDTH)
    return weights
