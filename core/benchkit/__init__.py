"""Check, time and track GPU kernels. The names in `__all__` are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from benchkit.api import Session, check, load, run
    from benchkit.errors import BadInput, Unavailable, Unsupported
    from benchkit.ops.base import Block, Op
    from benchkit.ops.empirical import EmpiricalOp
    from benchkit.plugin.hooks import hookimpl
    from benchkit.plugin.types import Backend, Call, Device, DeviceInfo, Kernel, Sample
    from benchkit.results.files import Results, read
    from benchkit.results.record import Record
    from benchkit.spec.case import Case
    from benchkit.spec.layout import Array, Layout
    from benchkit.testing import conformance, tests

# Names load on first use: `--help` needs none of them, and a worker only a few.
_HOMES = {
    "api": ("Session", "check", "load", "run"),
    "errors": ("BadInput", "Unavailable", "Unsupported"),
    "ops.base": ("Block", "Op"),
    "ops.empirical": ("EmpiricalOp",),
    "plugin.hooks": ("hookimpl",),
    "plugin.types": ("Backend", "Call", "Device", "DeviceInfo", "Kernel", "Sample"),
    "results.files": ("Results", "read"),
    "results.record": ("Record",),
    "spec.case": ("Case",),
    "spec.layout": ("Array", "Layout"),
    "testing": ("conformance", "tests"),
}

__all__ = [
    "Array",
    "Backend",
    "BadInput",
    "Block",
    "Call",
    "Case",
    "Device",
    "DeviceInfo",
    "EmpiricalOp",
    "Kernel",
    "Layout",
    "Op",
    "Record",
    "Results",
    "Sample",
    "Session",
    "Unavailable",
    "Unsupported",
    "check",
    "conformance",
    "hookimpl",
    "load",
    "read",
    "run",
    "tests",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"benchkit.{home}"), name))
        raise AttributeError(f"module 'benchkit' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
