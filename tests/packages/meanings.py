"""The command's embeddings carry meaning, and the Python package computes the same."""

import json
from pathlib import Path

import motley
import numpy as np

states = np.load("out/last_hidden_state.npy")
cat, kitten, shares = states[:, 0]
assert np.linalg.norm(cat - kitten) < np.linalg.norm(cat - shares)

vocabulary = json.loads(Path("tokenizer.json").read_bytes())["model"]["vocab"]
ids = np.array([[vocabulary[word] for word in "[CLS] the cat sleeps . [SEP]".split()]])
feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
(ours,) = motley.InferenceSession("model.onnx").run(None, feed)
np.testing.assert_allclose(ours[0], states[0, : ids.size], atol=1e-4)
for name, array in feed.items():
    np.save(name, array)
