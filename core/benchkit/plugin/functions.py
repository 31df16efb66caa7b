"""A user's plain function as a kernel, or as the reference that defines an op. This runs only in child processes."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from benchkit.errors import BadInput, suggest
from benchkit.ops import BUILT_IN
from benchkit.ops.empirical import EmpiricalOp
from benchkit.plugin.types import Call
from benchkit.spec import synth
from benchkit.spec.case import Case
from benchkit.spec.layout import FLOATS, ITEMSIZE, Array, numpy_dtype

WIDENS = (
    "the reference returns float64 for {name}, which kernels must give as {dtype} unless outputs.{name}.dtype says "
    "otherwise. If it also computes in float64, the bound allows little more than one rounding: let it follow its "
    "inputs' type, or use --rtol"
)


def function_in(module: ModuleType, name: str) -> Callable[..., Any]:
    function = getattr(module, name, None)
    if not callable(function):
        own = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise BadInput(f"{module.__file__} has no function {name!r}; {suggest(name, own)}")
    return function  # type: ignore[no-any-return]


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter] | None:
    try:
        return list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    except (TypeError, ValueError):  # written in C
        return None


def bind(
    function: Callable[..., Any], order: Sequence[str], inputs: Mapping[str, Any], attrs: Mapping[str, Any]
) -> Callable[[], Any]:
    """Inputs by position, with None for an absent one that must be passed, and the attributes that it names."""
    parameters = parameters_of(function) or []
    keywords = {p.name: attrs[p.name] for p in parameters if p.name in attrs and p.kind != p.POSITIONAL_ONLY}
    required = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD and p.default is p.empty]
    needed = sum(p.name not in keywords for p in required)
    arguments = [inputs.get(name) for name in order or inputs]
    while len(arguments) > needed and arguments[-1] is None:
        arguments.pop()
    return partial(function, *arguments, **keywords)


def bind_traced(function: Callable[..., Any], call: Call) -> Callable[[], Any]:
    """A traced call's own arguments: as many as the function takes, and the keywords that it names."""

    def value(node: Any) -> Any:
        match node:
            case {"tensor": name}:
                return call.inputs[name]
            case {"float": text}:
                return float(text)
            case {"dtype": name} | {"torch": name}:
                return getattr(sys.modules.get("torch"), name, name)
        return list(map(value, node)) if isinstance(node, list) else node

    args, kwargs, parameters = call.arguments.get("args", []), call.arguments.get("kwargs", {}), parameters_of(function)
    if parameters is not None and not any(p.kind == p.VAR_POSITIONAL for p in parameters):
        args = args[: sum(p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)]
        kwargs = {p.name: kwargs[p.name] for p in parameters if p.name in kwargs}
    return partial(function, *value(args), **{name: value(node) for name, node in kwargs.items()})


def prepare(function: Callable[..., Any], order: Sequence[str], call: Call) -> Callable[[], Any]:
    return bind_traced(function, call) if call.arguments else bind(function, order, call.inputs, call.attrs)


class FunctionOp(EmpiricalOp):
    """The function gets torch tensors if its file imports torch, and NumPy arrays otherwise."""

    def __init__(self, function: Callable[..., Any], definition: str, wants_torch: bool) -> None:
        self.function, self.definition, self.wants_torch = function, definition, wants_torch
        self.name = "*"

    def results(self, case: Case, inputs: Mapping[str, Array]) -> list[Array]:
        # Copies, since a function may well work in place.
        arrays = {name: np.array(array) for name, array in inputs.items()}
        if self.wants_torch:
            arrays = {name: to_torch(array) for name, array in arrays.items()}
        value = bind(self.function, (), arrays, case.attrs)()
        return [to_numpy(item) for item in (value if isinstance(value, tuple | list) else [value]) if item is not None]

    def resolve(self, case: Case) -> Case:
        """Nothing says what the outputs are, short of calling it."""
        inputs = {name: synth.make(layout, case.values[name]) for name, layout in case.inputs.items()}
        usual = BUILT_IN[case.op].attrs if case.op in BUILT_IN else {}
        case = replace(
            case, attrs={key: value for key, value in usual.items() if not isinstance(value, type)} | {**case.attrs}
        )
        with np.errstate(all="ignore"):
            results = self.results(case, inputs)
            if any(map(differ, results, self.results(case, inputs))):
                raise BadInput("the reference gives different results for the same inputs, so it can judge nothing")
        names = list(case.asked) or (["output"] if len(results) == 1 else [f"output{n}" for n in range(len(results))])
        if len(names) != len(results) or not results:
            raise BadInput(f"outputs: the reference returns {len(results)} arrays, and the case names {len(names)}")
        floats = [layout.dtype for layout in case.inputs.values() if layout.dtype in FLOATS]
        inferred = {}
        for name, result in zip(names, results, strict=True):
            dtype = result.dtype.name
            if dtype not in ITEMSIZE or name in case.inputs:
                raise BadInput(f"outputs.{name}: should be an array of real numbers, with a name of its own")
            if dtype == "float64" and floats:  # NumPy widens at the slightest cause, which kernels need not copy
                dtype = max(floats, key=lambda name: FLOATS[name])
                if dtype != "float64":
                    case = replace(case, warnings=(*case.warnings, WIDENS.format(name=name, dtype=dtype)))
            asked = case.asked[name].dtype if name in case.asked else None
            inferred[name] = asked or dtype, result.shape
        return self.with_outputs(replace(case, definition=self.definition, signature=tuple(names)), inferred)

    def evaluate(self, case: Case, inputs: Mapping[str, Array], wide: bool) -> Mapping[str, Array]:
        results = dict(zip(case.outputs, self.results(case, inputs), strict=True))
        return results if wide else {n: a.astype(numpy_dtype(case.outputs[n].dtype)) for n, a in results.items()}


def differ(one: Array, other: Array) -> bool:
    """By more than threads that add in another order would."""
    if one.dtype.name not in ITEMSIZE or not one.size:
        return False
    one, other = (np.nan_to_num(array.astype(np.float64)) for array in (one, other))
    return one.shape != other.shape or bool(np.abs(one - other).mean() > 0.01 * np.abs(one).mean())


def to_torch(array: Array) -> Any:
    torch = sys.modules["torch"]  # the user's file has imported it
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_numpy(value: Any) -> Array:
    if not hasattr(value, "detach"):
        return np.asarray(value)
    tensor = value.detach().cpu()
    if str(tensor.dtype) == "torch.bfloat16":
        return np.asarray(tensor.float().numpy()).astype(numpy_dtype("bfloat16"))
    return np.asarray(tensor.numpy())
