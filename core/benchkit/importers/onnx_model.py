"""The nodes of an ONNX model, with shapes by inference. Its weights are never loaded."""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchkit.errors import BadInput, Unavailable, suggest
from benchkit.importers.harvest import Harvest, objection
from benchkit.ops import BUILT_IN
from benchkit.ops.examples import Written, gain, shift, tensor

DOMAINS = ("", "ai.onnx", "com.microsoft")
ALIASES = {"GroupNormalization": "GroupNorm", "SimplifiedLayerNormalization": "RMSNormalization", "FastGelu": "Gelu"}
DTYPES = {1: "float32", 10: "float16", 11: "float64", 16: "bfloat16"}
LARGE = 1024

Shapes = dict[str, tuple[int, list[int]]]


def add_model(raw: bytes, path: Path, harvest: Harvest) -> None:
    if not find_spec("onnx"):
        raise Unavailable(f'{path}: reading a model needs onnx; `pip install ".[onnx]"` from benchkit\'s checkout')
    import onnx
    import onnx.inliner

    try:
        model = onnx.load_model_from_string(raw)
        model = onnx.inliner.inline_local_functions(model) if model.functions else model
        set_dimensions(model.graph, path, harvest)
        shapes = infer(model, onnx)
        opset = max((entry.version for entry in model.opset_import if entry.domain in DOMAINS[:2]), default=13)
        nodes = [(n, {a.name: onnx.helper.get_attribute_value(a) for a in n.attribute}) for n in model.graph.node]
    except BadInput:
        raise
    except Exception as error:  # protobuf and onnx's C++ raise many kinds
        raise BadInput(f"{path}: not a sound ONNX model: {str(error)[:300]}") from None
    if not nodes:
        raise BadInput(f"{path}: the model has no nodes")
    for node, attrs in nodes:
        op, inputs = ALIASES.get(node.op_type, node.op_type), [shapes.get(name) for name in node.input if name]
        if op not in BUILT_IN or node.domain not in DOMAINS or not inputs:
            harvest.skip("no op for it", str(node.op_type))
        elif not all(inputs):
            harvest.skip("shape inference does not reach it", op)
        elif not all(known and known[0] in DTYPES for known in inputs):
            harvest.skip("not floating-point", op)
        elif fault := objection(case := case_of(op, node, attrs, shapes, opset)) or extra_inputs(op, node):
            harvest.skip(fault, op)
        else:
            harvest.add(case, path.stem, origin=node.op_type)


def extra_inputs(op: str, node: Any) -> str | None:
    return "it has inputs that the op lacks" if any(node.input[len(BUILT_IN[op].inputs) :]) else None


def set_dimensions(graph: Any, path: Path, harvest: Harvest) -> None:
    given, names = harvest.settings.dims, set()
    for value in graph.input:
        for axis, dimension in enumerate(value.type.tensor_type.shape.dim):
            if not dimension.HasField("dim_value") or dimension.dim_value < 0:
                names.add(name := dimension.dim_param or f"{value.name}:{axis}")
                dimension.dim_value = given.get(name, 1)
    for name in given.keys() - names:
        harvest.notes.append(f"{path}: has no dimension {name!r}; {suggest(name, sorted(names))}")
    for name in sorted(names - given.keys()):
        harvest.notes.append(f"{path}: dimension {name!r} is symbolic, and taken as 1; set it with --dim {name}=N")
    for value in (*graph.value_info, *graph.output):
        for dimension in value.type.tensor_type.shape.dim:
            if dimension.dim_param in names:
                dimension.dim_value = given.get(dimension.dim_param, 1)


def infer(model: Any, onnx: Any) -> Shapes:
    """On a light copy: large weights become inputs, and our ops that ONNX cannot infer become Identity."""
    graph, helper = model.graph, onnx.helper
    large = {t.name: t for t in graph.initializer if math.prod(t.dims) > LARGE or t.data_location == t.EXTERNAL}
    inputs = {value.name: value for value in graph.input}
    inputs |= {name: helper.make_tensor_value_info(name, t.data_type, t.dims) for name, t in large.items()}
    nodes = []
    for node in graph.node:
        op = ALIASES.get(node.op_type, node.op_type)
        if op in BUILT_IN and node.input and (node.domain == DOMAINS[2] or op != node.op_type):
            alike = [name for index, name in enumerate(node.output) if name and (index in (0, 3) or "Group" in op)]
            nodes += [helper.make_node("Identity", [node.input[0]], [name]) for name in alike]
        else:
            nodes.append(node)
    small = [t for t in graph.initializer if t.name not in large]
    opsets = {"": 13} | {entry.domain: entry.version for entry in model.opset_import}

    def inferred(stored: list[Any]) -> Shapes:
        light = helper.make_graph(nodes, "light", inputs.values(), [], small, value_info=stored)
        copy = helper.make_model(light, opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()])
        result, shapes = onnx.shape_inference.infer_shapes(copy, data_prop=True).graph, {}
        for value in (*result.value_info, *result.input):
            kind = value.type.tensor_type
            if kind.HasField("shape") and all(d.HasField("dim_value") for d in kind.shape.dim):
                shapes[value.name] = kind.elem_type, [d.dim_value for d in kind.shape.dim]
        return shapes | {t.name: (t.data_type, list(t.dims)) for t in graph.initializer}

    # Stored shapes reach past ops that cannot be inferred, but may date from before a size was made symbolic.
    fresh, helped = inferred([]), inferred([*graph.value_info, *graph.output])
    return helped if all(helped.get(name) == shape for name, shape in fresh.items()) else fresh


def case_of(op: str, node: Any, written: dict[str, Any], shapes: Shapes, opset: int) -> Written:
    signature, inputs = BUILT_IN[op], {}
    for role, name in zip((role.rstrip("?") for role in signature.inputs), node.input, strict=False):
        if name:
            offset = role in ("beta", "bias") or (role, op) == ("B", "LayerNormalization")
            make = gain if role.lower() in ("gamma", "scale") else shift if offset else tensor
            inputs[role] = make(DTYPES[shapes[name][0]], shapes[name][1])
    outputs = [role.rstrip("?") for role, name in zip(signature.outputs, node.output, strict=False) if name]
    attrs = {key: plain(value) for key, value in written.items() if key in signature.attrs}
    first: Written = next(iter(inputs.values()), {"shape": []})
    shape = first["shape"]
    if node.op_type == "FastGelu":
        attrs["approximate"] = "tanh"
    elif node.op_type == "GroupNormalization":
        attrs |= {"groups": plain(written.get("num_groups")), "activation": 0, "channels_last": 0}
        for role in inputs.keys() - {"X"} if opset < 21 else ():  # it had one value per group, at the same cost
            inputs[role]["shape"] = shape[1:2]
    elif op == "Softmax" and opset < 13 and isinstance(axis := attrs.pop("axis", 1), int):  # it flattened to a matrix
        first["shape"] = [math.prod(shape[:axis]), math.prod(shape[axis:])]
    return {"op": op, "attrs": attrs, "inputs": inputs, "outputs": {name: {} for name in outputs}}


def plain(value: Any) -> Any:
    """Attributes hold bytes for text, and float32, which prints with stray digits."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return float(f"{value:.7g}") if isinstance(value, float) else value if isinstance(value, int) else None
