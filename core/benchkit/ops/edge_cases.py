"""Seeded edge cases for the built-in ops. Each is built from a recipe, which can be made simpler step by step."""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from benchkit.ops import BUILT_IN
from benchkit.ops.examples import Written, example, shift
from benchkit.spec.layout import dense_strides

DTYPES = ("float32", "float16", "bfloat16")
LAYOUTS = ("dense", "dense", "dense", "reversed", "gapped", "repeated")
VALUES: dict[str, dict[str, float]] = {
    "normal": {},
    "tiny": {"scale": 1e-3},
    "large": {"scale": 400},
    "far": {"offset": 1000},
    "flat": {"scale": 0, "offset": 3},
}
ELEMENTWISE = [
    (),
    (1,),
    (0, 3),
    (7,),
    (255,),
    (4099,),
    (3, 5),
    (33, 64),
    (2, 3, 5, 7),
    (2, 1, 3, 2, 1, 2, 3, 2),
    (5, 1, 24),
]
ROWS = [
    (1,),
    (5, 1),
    (0, 4),
    (3, 2),
    (7, 5),
    (2, 3, 33),
    (5, 64),
    (3, 255),
    (9, 768),
    (2, 4099),
    (2, 3, 4, 5),
    (300, 8),
]
IMAGES = [
    (1, 1, 1, 4),
    (2, 5, 7, 4),
    (2, 5, 7, 12),
    (1, 3, 5, 3),
    (3, 4, 4, 40),
    (1, 8, 8, 64),
    (2, 3, 3, 20),
    (1, 2, 2, 2560),
]
# Past what one workgroup, one loop or one dimension of a grid can take.
LIMITS: dict[str, list[tuple[int, ...]]] = {
    "elementwise": [(1_100_003,), (70_001, 3)],
    "rows": [(70_001, 4), (1, 1_000_003), (3, 70_000)],
    "images": [(70_001, 1, 2, 4), (1, 192, 192, 16), (2, 47, 49, 40)],
}
PER_OP = 32


@dataclass(frozen=True)
class Recipe:
    op: str
    shape: tuple[int, ...]
    dtype: str = "float32"
    layout: str = "dense"
    values: str = "normal"
    extras: tuple[str, ...] = ()
    """Optional tensors that are present, and `broadcast` or `wide weights`."""
    attrs: dict[str, Any] = field(default_factory=dict)

    def written(self, name: str) -> Written:
        op, attrs, shape = BUILT_IN[self.op], dict(self.attrs), self.shape
        if self.op.endswith("GroupNorm"):  # the recipe's shape is NHWC
            attrs["groups"] = math.gcd(attrs.get("groups", 1), shape[-1])
            shape = shape if attrs.get("channels_last", 1) else (shape[0], shape[3], *shape[1:3])
        case = example(self.op, shape, self.dtype, **attrs)
        inputs, first = case["inputs"], op.inputs[0]
        inputs["bias"] = shift(self.dtype, inputs.get("gamma", inputs[first])["shape"])
        case["inputs"] = inputs = {n: inputs[n] for n in map(bare_name, op.inputs) if self.has(op.inputs, n)}
        second = "skip" if "skip" in inputs else "B" if self.op in ("Add", "Mul") else None
        if second and "broadcast" in self.extras:
            inputs[second]["shape"] = {
                "SkipGroupNorm": [*shape[:1], *self.shape[-1:]],
                "SkipLayerNormalization": list(shape[-2:]),
            }.get(self.op, [1 if axis % 2 else n for axis, n in enumerate(shape[1:])])
        for weight in ("gamma", "beta") if "wide weights" in self.extras else ():
            inputs[weight]["dtype"] = "float32"
        # float16 cannot tell values near 1000 apart well enough for a bound to mean anything.
        far = self.values == "far" and self.dtype != "float32"
        inputs[first] |= {"offset": 8} if far else VALUES[self.values]
        if second and self.values in ("tiny", "flat") and self.op != "Mul":
            inputs[second] |= VALUES[self.values]
        if self.layout != "dense":
            inputs[first]["strides"] = strides(shape, self.layout)
        outputs: Written = {n: {} for n in map(bare_name, op.outputs) if self.has(op.outputs, n)}
        return case | {"name": name, "outputs": outputs}

    def has(self, signature: tuple[str, ...], name: str) -> bool:
        return name in signature or name in self.extras

    def simpler(self) -> Iterator["Recipe"]:
        """The boldest steps first."""
        plain = Recipe(self.op, self.shape)
        for key in ("layout", "values", "dtype"):
            if getattr(self, key) != getattr(plain, key):
                yield replace(self, **{key: getattr(plain, key)})
        for cut in (lambda n: 1, lambda n: n // 16, lambda n: n // 2):
            for axis, n in enumerate(self.shape):
                if 0 < cut(n) < n:
                    yield replace(self, shape=(*self.shape[:axis], cut(n), *self.shape[axis + 1 :]))
        yield from (replace(self, extras=tuple(e for e in self.extras if e != extra)) for extra in self.extras)
        yield from (replace(self, attrs={k: v for k, v in self.attrs.items() if k != key}) for key in self.attrs)


def bare_name(name: str) -> str:
    return name.rstrip("?")


def strides(shape: tuple[int, ...], layout: str) -> list[int]:
    if layout == "reversed":
        return list(dense_strides(shape[::-1])[::-1])
    if layout == "gapped":
        return [step * (2 if len(shape) == 1 else 1) for step in dense_strides(tuple(n + 3 for n in shape))]
    return [0, *dense_strides(shape)[1:]][: len(shape)]


def recipes(op: str, seed: int) -> Iterator[Recipe]:
    rng = random.Random(f"{op} {seed}")
    family = "images" if op.endswith("GroupNorm") else "elementwise" if op in ("Add", "Mul", "Gelu") else "rows"
    signature = BUILT_IN[op]
    extras = [bare_name(name) for name in (*signature.inputs, *signature.outputs) if name.endswith("?")]
    extras += ["broadcast"] + ["wide weights"] * (family == "images")

    def each(choices: Any) -> Iterator[Any]:
        """Every choice comes up before any does again."""
        return itertools.chain.from_iterable(rng.sample(list(choices), len(choices)) for _ in itertools.count())

    small = itertools.islice(each({"images": IMAGES, "elementwise": ELEMENTWISE, "rows": ROWS}[family]), PER_OP)
    layouts = each(("dense",) * 7 + ("reversed",) if family == "images" else LAYOUTS)
    for shape, dtype, layout, values in zip(
        [*small, *LIMITS[family]], each(DTYPES), layouts, each(VALUES), strict=False
    ):
        at_limit = shape in LIMITS[family]
        options: dict[str, Any] = {
            "axis": [-1] if at_limit else [-1, *range(len(shape))],
            "epsilon": [1e-5, 1e-3],
            "approximate": ["none", "tanh"],
            "groups": [1, 2] if at_limit else [1, 4, 4, 32],
            "activation": [0, 1],
            "channels_last": [0, 1],
        }
        attrs = {name: rng.choice(options[name]) for name in signature.attrs if name in options}
        if 0 in shape:
            attrs.pop("axis", None)
        chosen = tuple(extra for extra in extras if rng.random() < 0.5)
        if at_limit:
            dtype, layout, values = rng.choice(DTYPES[:2]), "dense", "normal"
        yield Recipe(op, shape, dtype, layout, values, chosen, attrs)


def edge_cases(op: str, seed: int) -> Iterator[Written]:
    """A case keeps its recipe in its vars, so that it can be shrunk wherever it runs."""
    for number, recipe in enumerate(recipes(op, seed)):
        words = [op, number, "x".join(map(str, recipe.shape)) or "scalar", recipe.dtype, recipe.layout, recipe.values]
        name = "-".join(str(word) for word in words if word not in ("dense", "normal"))
        yield recipe.written(name) | {"vars": {"number": number, "recipe": asdict(recipe)}}
