"""Check, time and track GPU kernels. The names in `__all__` are the whole public API."""

from benchkit.errors import BadInput, Unavailable, Unsupported
from benchkit.plugin.hooks import hookimpl
from benchkit.plugin.types import Backend, Call, Device, DeviceInfo, Kernel, Sample
from benchkit.spec.layout import Array, Layout

__version__ = "0.1.0"

__all__ = [
    "Array",
    "Backend",
    "BadInput",
    "Call",
    "Device",
    "DeviceInfo",
    "Kernel",
    "Layout",
    "Sample",
    "Unavailable",
    "Unsupported",
    "hookimpl",
]
