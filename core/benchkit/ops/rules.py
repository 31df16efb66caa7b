"""Validation that the built-in ops share."""

from benchkit.errors import BadInput
from benchkit.spec.case import Case
from benchkit.spec.faults import Faults

KERNEL_FLOATS = ("float16", "bfloat16", "float32")


def require_dtype(case: Case, faults: Faults, *names: str, among: tuple[str, ...] = KERNEL_FLOATS) -> None:
    """Those of the named inputs that are present share one of these types."""
    first, *others = (name for name in names if name in case.inputs)
    dtype = case.inputs[first].dtype
    if faults.require(dtype in among, f"inputs.{first}.dtype: should be {' or '.join(among)}, not {dtype}"):
        for name in others:
            found = case.inputs[name].dtype
            faults.require(found == dtype, f"inputs.{name}.dtype: should be {dtype} like {first}, not {found}")


def require_shape(case: Case, faults: Faults, name: str, *shapes: tuple[int, ...]) -> None:
    if name in case.inputs and (found := case.inputs[name].shape) not in shapes:
        wanted = " or ".join(str(list(shape)) for shape in dict.fromkeys(shapes))
        faults.errors.append(f"inputs.{name}.shape: should be {wanted}, not {list(found)}")


def require_attr(case: Case, faults: Faults, name: str, *choices: object) -> None:
    wanted = " or ".join(map(repr, choices))
    faults.require(case.attrs[name] in choices, f"attrs.{name}: should be {wanted}, not {case.attrs[name]!r}")


def require_epsilon(case: Case, faults: Faults) -> None:
    faults.require(0 <= case.attrs["epsilon"] < 1e30, "attrs.epsilon: should be a small number, and not negative")


def require_axis(case: Case, name: str) -> None:
    """Raises at once, since the other rules depend on it."""
    rank, axis = len(case.inputs[name].shape), case.attrs.get("axis", -1)
    if not rank:
        raise BadInput(f"inputs.{name}.shape: should have at least one dimension")
    if not -rank <= axis < rank:
        raise BadInput(f"attrs.axis: should be from {-rank} to {rank - 1} for a tensor of rank {rank}, not {axis}")


def require_broadcast(case: Case, faults: Faults, name: str, onto: str) -> None:
    shape, full = case.inputs[name].shape, case.inputs[onto].shape
    fits = len(shape) <= len(full) and all(n in (1, m) for n, m in zip(shape[::-1], full[::-1], strict=False))
    faults.require(fits, f"inputs.{name}.shape: {list(shape)} does not broadcast to {onto}'s {list(full)}")
