"""A table of a model's weights. It has no activations, so their sizes come from the settings."""

import math
import re
from pathlib import Path

from benchkit.errors import BadInput
from benchkit.importers import tables
from benchkit.importers.harvest import Harvest, objection
from benchkit.importers.pasted import unbarred
from benchkit.ops.examples import Written, example, tensor
from benchkit.spec.faults import Faults

COLUMNS = {"name": "name", "shape": "shape"}
SHAPE = re.compile(r"(?:torch\.Size\()?[\[(]\s*((?:[0-9]{1,9}\s*(?:[,;]\s*|(?=[\])]))){0,16})[\])]\)?")
CONSTANT = re.compile(r"const(?![a-z])|constant|shape_", re.IGNORECASE)
BIAS = re.compile(r"bias|(^|[/.])add(_[0-9]+)?([/:]|$)", re.IGNORECASE)
EMBEDDING = re.compile(r"(embed_tokens|embed_positions|embeddings?|wte|wpe)(\.weight|:[0-9]+)?$", re.IGNORECASE)


def add_table(text: str, path: Path, harvest: Harvest) -> bool:
    """False if the text has no such table."""
    lines = unbarred(text)
    table = tables.delimited(lines, COLUMNS, ",;\t|")
    if not table:
        return False
    rows, faults, layers = list(table.rows), Faults(), set[tuple[str, str]]()
    furniture = sum(map(bool, lines[: table.header - 1]))
    while rows and not rows[-1][1]["shape"] and not re.match(r"[0-9]+\s*[,;\t|]", lines[rows[-1][0] - 1]):
        furniture += bool(rows.pop())
    for number, row in rows:
        with faults.at(f"{path}: line {number}"):
            if not (shape := SHAPE.fullmatch(row["shape"])):
                raise BadInput(f"the shape should look like [32, 64], not {row['shape']!r:.60}")
            case = case_of(row["name"], list(map(int, re.findall("[0-9]+", shape[1]))), harvest)
            layer = re.split(r"[/.](?=[^/.]*$)", row["name"])[0], row["shape"]
            if case and case["op"] == "GroupNorm" and layer in layers:
                layers.remove(layer)
                harvest.skip("the second parameter of a group norm")
            elif case:
                layers.add(layer)
                harvest.add(case, path.name.partition(".")[0] or "unnamed")
    faults.require(rows, f"{path}: the table has no rows")
    faults.settle()
    if furniture:
        harvest.notes.append(f"{path}: ignored {furniture} lines of page text around the table")
    harvest.has_weights = True
    size, dtype = "x".join(map(str, harvest.settings.activation)), harvest.settings.dtype
    harvest.notes.append(f"{path}: has no activation sizes; took --activation {size} (batch, height, width) in {dtype}")
    return True


def case_of(name: str, shape: list[int], harvest: Harvest) -> Written | None:
    (batch, *pixels), dtype = harvest.settings.activation, harvest.settings.dtype
    grouped = len(shape) > 2 and set(shape[:-2]) == {1} and (len(shape) == 5 or "norm" in name.lower())
    if not 0 < math.prod(shape) < 2**40:
        harvest.skip("empty, or too large to be a weight")
    elif grouped:
        case = example("GroupNorm", [batch, *pixels, shape[-2] * shape[-1]], dtype, groups=shape[-2])
        if not (fault := objection(case)):
            return case
        harvest.skip(fault)
    elif len(shape) < 2 or CONSTANT.search(name):
        harvest.skip("constants, scalars and vectors")
    elif BIAS.search(name) or sorted(shape)[-2] == 1:
        harvest.skip("biases", name[-60:])
    elif EMBEDDING.search(name):
        harvest.skip("embeddings, which are looked up", name[-60:])
    elif len(shape) == 2:
        shape = shape[::-1] if name.endswith(".weight") else shape  # torch keeps out features first
        inputs = tensor(dtype, [batch * math.prod(pixels), shape[0]]), tensor(dtype, shape, scale=shape[0] ** -0.5)
        return aten("aten.mm.default", inputs, [])
    elif len(shape) == 4:  # out channels, in channels, height, width
        groups = shape[0] if shape[1] == 1 and min(shape[2:]) > 1 else 1
        if groups > 1:
            harvest.notes.append("weights with one input channel were taken as depthwise convolutions")
        weight = tensor(dtype, shape, scale=math.prod(shape[1:]) ** -0.5)
        rest: list[object] = [None, [1, 1], [n // 2 for n in shape[2:]], [1, 1], False, [0, 0], groups]
        return aten("aten.convolution.default", (tensor(dtype, [batch, shape[1] * groups, *pixels]), weight), rest)
    else:
        harvest.skip("no op is known for weights of this rank", f"rank {len(shape)}")
    return None


def aten(op: str, inputs: tuple[Written, ...], rest: list[object]) -> Written:
    named = {f"arg{index}": value for index, value in enumerate(inputs)}
    return {"op": op, "inputs": named, "arguments": {"args": [*({"tensor": n} for n in named), *rest], "kwargs": {}}}
