"""The graphs that compute each op, best first. The first that the provider can run is the one that is timed."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

import benchkit
from benchkit_onnxruntime.graph import CONTRIB, Graph
from benchkit_shapes.groups import Groups

Form = Callable[[benchkit.Call], Graph]


def single(inputs: str, outputs: str, domain: str = "", opset: int = 21, cast: Mapping[str, str] | None = None) -> Form:
    """The op as one node, with the call's attributes.

    `inputs` and `outputs` name all of its slots in order, since ONNX marks an absent tensor by its position.
    `cast` gives the type of any input that the node takes in one type only.
    """

    def build(call: benchkit.Call) -> Graph:
        graph = Graph(call, opset)
        casts = {name: graph.cast(name, dtype) for name, dtype in (cast or {}).items()}

        def slots(names: str) -> list[str]:
            filled = [casts.get(name, name) if name in call.layouts else "" for name in names.split()]
            while not filled[-1]:
                filled.pop()
            return filled

        graph.node(call.op, slots(inputs), slots(outputs), domain, **call.attrs)
        return graph

    return build


def decomposed_group_norm(call: benchkit.Call) -> Graph:
    """GroupNorm of any rank, with or without a skip, as InstanceNormalization with one channel for each group."""
    p, graph, shape = Groups.of(call), Graph(call), call.layouts["X"].shape
    last = len(shape) - 1

    def per_channel(name: str, batch: int = 1) -> str:
        if p.channels_last and batch == 1:
            return name  # it broadcasts as it is
        ones = [1] * (last - 1)
        return graph.reshape(name, batch, *([*ones, p.channels] if p.channels_last else [p.channels, *ones]))

    terms = ["X", "skip"] if p.skip == "full" else ["X"]
    small = [per_channel("skip", p.batch)] if p.skip == "channel" else []
    small += [per_channel("bias")] if p.bias else []
    terms += [graph.apply("Add", *small)] if len(small) == 2 else small  # which spares a pass over X
    x = "X"
    for term in terms[1:]:
        x = graph.apply("Add", x, term, output="S" if p.want_sum and term == terms[-1] else "")

    if p.channels_last:
        x = graph.apply("Transpose", x, perm=[0, last, *range(1, last)])
    unit = (graph.constant(np.full(p.groups, value, p.dtype)) for value in (1, 0))
    x = graph.reshape(x, p.batch, p.groups, p.per_group * p.pixels)
    x = graph.apply("InstanceNormalization", x, *unit, epsilon=float(p.epsilon))
    if p.channels_last:
        x = graph.reshape(x, p.batch, p.channels, *shape[1:-1])
        x = graph.apply("Transpose", x, perm=[0, *range(2, last + 1), 1])
    else:
        x = graph.reshape(x, *shape)

    gamma, beta = (per_channel(graph.cast(name, p.dtype)) for name in ("gamma", "beta"))
    x = graph.apply("Add", graph.apply("Mul", x, gamma), beta, output="" if p.silu else "Y")
    if p.silu:
        graph.apply("Mul", x, graph.apply("Sigmoid", x), output="Y")
    return graph


FLOAT_WEIGHTS = {"gamma": "float32", "beta": "float32"}

BY_OP: dict[str, Sequence[Form]] = {
    "Add": [single("A B", "C")],
    "SkipGroupNorm": [single("X gamma beta skip bias", "Y S", CONTRIB, cast=FLOAT_WEIGHTS), decomposed_group_norm],
}
