"""Runs each launch with its threads in both orders: a kernel whose results then differ has a race."""

import _ctypes
import ctypes
import weakref
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

import benchkit
from benchkit import Array
from benchkit_cupy import copies
from benchkit_cupy.emulator import build
from benchkit_cupy.function import Bound, CudaDevice, Function
from benchkit_cupy.signature import parameters_of
from benchkit_cupy.source import Source
from benchkit_numpy.device import HostDevice

ATOMIC_NOISE = 0.05
"""How far, relative to an array's largest value, the order of atomic sums is allowed to move it."""


class KernelError(Exception):
    """The kernel did something that is undefined on a GPU."""


def storage(array: Array) -> Array:
    """The bytes that an array spans, whatever its strides."""
    low, high = byte_bounds(array)
    return np.asarray((ctypes.c_uint8 * (high - low)).from_address(low))


def differences(first: Array, second: Array, dtype: np.dtype[Any], atomics: bool) -> Array:
    """Which elements differ by more than the order of atomic operations explains."""
    if not atomics:
        return np.flatnonzero((first != second).reshape(-1, dtype.itemsize).any(axis=1))
    if "float" not in dtype.name:  # tickets and compacted lists rightly come in any order
        return np.empty(0, int)
    with np.errstate(all="ignore"):
        a, b = (data.view(dtype).astype(np.float64) for data in (first, second))
        # Values that only changed places were given them by an atomic counter.
        if np.array_equal(np.sort(a), np.sort(b), equal_nan=True):
            return np.empty(0, int)
        allowed = ATOMIC_NOISE * np.abs(a[np.isfinite(a)]).max(initial=0)
        return np.flatnonzero(~np.isclose(a, b, rtol=0, atol=allowed, equal_nan=True))


class EmulatedFunction(Function):
    max_threads = 1024
    max_shared = 163 << 10  # sm_80's

    def __init__(self, source: Source, library: ctypes.CDLL) -> None:
        self.name, self.library = source.name, library
        weakref.finalize(self, _ctypes.dlclose, library._handle).atexit = False
        library.benchkit_signature.restype = ctypes.POINTER(ctypes.c_int)
        library.benchkit_launch.restype = ctypes.c_char_p
        words = library.benchkit_signature()
        self.parameters = parameters_of(source, words[: 1 + 4 * words[0]])

    def address(self, array: Any) -> int | None:
        return array.ctypes.data if isinstance(array, np.ndarray) else None

    def run(self, bound: Bound, backwards: bool) -> bool:
        """Returns whether any atomic operation ran."""
        shape, atomics = (ctypes.c_uint * 6)(*bound.grid, *bound.block), ctypes.c_bool()
        if fault := self.library.benchkit_launch(shape, bound.shared, bound.table, backwards, ctypes.byref(atomics)):
            raise KernelError(f"{self.name}: {fault.decode(errors='replace')}")
        return atomics.value

    def launch(self, bound: Bound) -> None:
        written = [
            (parameter, array, storage(array))
            for parameter, array in zip(self.parameters, bound.arguments, strict=True)
            if parameter.pointer and not parameter.const and array is not None and array.size
        ]
        before = [memory.copy() for _, _, memory in written]
        atomics = self.run(bound, backwards=True)
        results = [memory.copy() for _, _, memory in written]
        for (_, _, memory), saved in zip(written, before, strict=True):
            memory[:] = saved
        atomics |= self.run(bound, backwards=False)
        for (parameter, array, memory), result in zip(written, results, strict=True):
            if not np.array_equal(memory, result) and (at := differences(memory, result, array.dtype, atomics)).size:
                raise KernelError(
                    f"{self.name} has a race: {at.size} elements of `{parameter}`, from element {at[0]}, depend on the "
                    "order in which threads run. A barrier (__syncthreads or __syncwarp) is missing, or shared "
                    "memory is read before it is written, or two threads use one address with nothing to order them"
                )


class Emulator(CudaDevice, HostDevice):
    def __init__(self, info: benchkit.DeviceInfo) -> None:
        super().__init__(info)
        self.compiler = build.find_compiler()

    def build(self, source: Source) -> Function:
        return EmulatedFunction(source, build.load(self.compiler, source))

    def scratch(self, nbytes: int) -> Array:
        memory = self.alloc(nbytes)
        memory[:] = 0
        return memory

    def fetch(self, native: Any) -> Array:
        if not isinstance(native, np.ndarray | np.generic):
            raise TypeError(f"{type(native).__name__} is not a NumPy array")
        return np.asarray(native)

    def copies(self) -> list[benchkit.Kernel]:
        return copies.kernels()
