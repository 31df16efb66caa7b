"""What a user would write without benchkit: draw the smoke cases' inputs, and compute the reference once."""

import json
import sys
from pathlib import Path

import numpy as np

for case in json.loads(Path(sys.argv[1]).read_text())["cases"]:
    if case["preset"] != "smoke":
        continue
    t, attrs = {}, case["attrs"]
    for name, tensor in case["inputs"].items():
        rng, shape = np.random.default_rng(tensor["seed"]), tensor["shape"]
        values = rng.standard_normal(shape) if tensor["dist"] == "normal" else rng.uniform(-1, 1, shape)
        t[name] = (tensor.get("offset", 0) + tensor["scale"] * values).astype(tensor["dtype"]).astype(np.float64)
    if not attrs["channels_last"]:
        t["X"], t["skip"] = t["X"].transpose(0, 2, 3, 1), t["skip"].transpose(0, 2, 3, 1)
    total = t["X"] + t["skip"] + t.get("bias", 0)
    groups = total.reshape(len(total), -1, attrs["groups"], total.shape[-1] // attrs["groups"])
    mean, variance = groups.mean((1, 3), keepdims=True), groups.var((1, 3), keepdims=True)
    z = ((groups - mean) / np.sqrt(variance + attrs.get("epsilon", 1e-5))).reshape(total.shape) * t["gamma"] + t["beta"]
    y = z / (1 + np.exp(-z)) if attrs["activation"] else z
    assert np.isfinite(y.reshape(-1)[0])
