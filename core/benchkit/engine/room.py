"""Declines a case that is too big for a device or the machine, before anything is allocated."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import psutil

from benchkit.engine.contender import Contender
from benchkit.engine.sheets import buffer_bytes
from benchkit.plugin.types import DeviceInfo
from benchkit.spec.case import Case

SMALL, MAX_AT_ONCE = 32 << 20, 8
CGROUP = Path("/sys/fs/cgroup")


def size(nbytes: float) -> str:
    power = min(5, max(0, (int(nbytes).bit_length() - 1) // 10))
    return f"{nbytes / 1024**power:,.1f} {' KMGTP'[power]}iB" if power else f"{nbytes:.0f} B"


def free_memory() -> int:
    free = int(psutil.virtual_memory().available)
    with contextlib.suppress(OSError, ValueError):  # a container's limit
        usage = dict(line.split() for line in (CGROUP / "memory.stat").read_text().splitlines())
        held = sum(int(usage.get(kind, 0)) for kind in ("anon", "shmem"))  # the page cache gives way
        free = min(free, max(0, int((CGROUP / "memory.max").read_text()) - held))
    return free


def device_need(case: Case, timed: bool) -> float:
    return sum(map(buffer_bytes, case.layouts.values())) + case.moved * timed


def too_big_for_device(case: Case, info: DeviceInfo, timed: bool) -> str | None:
    for name, layout in case.layouts.items():
        if info.max_buffer and buffer_bytes(layout) > info.max_buffer:
            return (
                f"{name} needs {size(buffer_bytes(layout))}, and the device's largest buffer is {size(info.max_buffer)}"
            )
    if info.memory and device_need(case, timed) > info.memory:
        return f"the case needs {size(device_need(case, timed))}, and the device has {size(info.memory)}"
    return None


def too_big_for_machine(case: Case, contenders: Sequence[Contender], timed: bool, references: int) -> str | None:
    """`references` is how many are held whole."""
    inputs, outputs = (sum(map(buffer_bytes, part.values())) for part in (case.inputs, case.judged))
    held = references * sum(t.size * (8 if t.dtype == "float16" else 16) for t in case.judged.values())
    repeated = sum(t.size * t.itemsize for t in case.inputs.values() if not t.dense)
    if case.definition or case.arguments:  # an empirical bound needs everything whole, and in float64
        held += sum(t.size * 24 for t in case.layouts.values())
    on_host = min(MAX_AT_ONCE, len({c.worker for c in contenders if c.seat.info.kind != "gpu"}))
    need = 2 * inputs + 2 * outputs + held + repeated + on_host * device_need(case, timed)
    if need > SMALL and need > (free := free_memory()):
        return f"the case needs about {size(need)} of memory, and the machine has {size(free)} free"
    return None
