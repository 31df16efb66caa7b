"""Event timing as nvbench does it: hold the stream, queue the whole batch, let go."""

import ctypes
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import benchkit
from benchkit_cupy.function import Function

LIMIT = 0.5
"""Seconds after which the blocker gives up, as it must when a launch waits for the stream that it holds."""
SLACK = 30e-6
"""Seconds that waiting for an idle device may take."""
UNBLOCKED = "the launch synchronises or fills the launch queue, so its time includes the cost of launching"
FIRST = "a first launch is not held back, so its time includes the cost of launching"
OTHER_STREAMS = "work on another stream outlasted the timed one, so the time is the host's, until the device was idle"


class Blocker:
    """See kernels/block.cu."""

    def __init__(self, cupy: Any, kernel: Function) -> None:
        runtime = cupy.cuda.runtime
        self.memory = cupy.cuda.PinnedMemory(8, runtime.hostAllocMapped | runtime.hostAllocPortable)
        self.flags = (ctypes.c_int32 * 2).from_address(self.memory.ptr)
        # With unified addressing, mapped memory has one address on both sides.
        self.spin = kernel.bind(1, 1, [self.memory.ptr, int(LIMIT * 1e9)])

    def hold(self) -> None:
        self.flags[0] = self.flags[1] = 0
        self.spin()

    def release(self) -> None:
        self.flags[0] = 1

    @property
    def gave_up(self) -> bool:
        return bool(self.flags[1])


@dataclass
class Habits:
    """What earlier samples have shown of a launch."""

    unblocked: str | None = FIRST  # it may compile or load a module, which waits for the device
    late: bool = True


class Clock:
    def __init__(self, cupy: Any, blocker: Blocker) -> None:
        self.cuda, self.blocker = cupy.cuda, blocker
        self.start, self.stop = cupy.cuda.Event(), cupy.cuda.Event()
        self.habits: dict[int, Habits] = {}

    def habits_of(self, launch: Any) -> Habits:
        if id(launch) not in self.habits:
            try:
                weakref.finalize(launch, self.habits.pop, id(launch), None)
            except TypeError:  # nothing can be remembered of it
                return Habits(unblocked=None)
            self.habits[id(launch)] = Habits()
        return self.habits[id(launch)]

    def run(self, launch: Callable[[], Any], n: int) -> benchkit.Sample:
        habits, stream = self.habits_of(launch), self.cuda.get_current_stream()
        note = habits.unblocked
        self.cuda.runtime.deviceSynchronize()
        try:
            if not note:
                self.blocker.hold()
            self.start.record(stream)
            began = perf_counter()
            for _ in range(n - 1):
                launch()
            value = launch()
            self.stop.record(stream)
        finally:
            self.blocker.release()
        self.stop.synchronize()
        stopped = perf_counter()
        self.cuda.runtime.deviceSynchronize()
        idle = perf_counter()

        host, device = idle - began, self.cuda.get_elapsed_time(self.start, self.stop) / 1e3
        if note == FIRST:
            habits.unblocked = None
        elif not note and self.blocker.gave_up:
            note = habits.unblocked = UNBLOCKED
            host = max(host - LIMIT, device)
        notes = (note,) if note else ()
        # One slow wait among prompt ones is the host's scheduler; another stream's work is late every time.
        was_late, habits.late = habits.late, idle - stopped > SLACK
        if was_late and habits.late:
            return benchkit.Sample(host, None, value, (*notes, OTHER_STREAMS))
        return benchkit.Sample(host, device, value, notes)
