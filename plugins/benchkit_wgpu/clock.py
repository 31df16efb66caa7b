"""Times one submit by the host's clock and the device's, and decides whether to believe the second."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import benchkit
from benchkit_wgpu import native
from benchkit_wgpu.launch import Dispatch

# What a busy host may add to a sample, in seconds, before a far shorter device time looks suspicious.
SUBMIT_SLACK = 20e-3
DISPATCH_SLACK = 20e-6


@dataclass(frozen=True)
class Reading:
    """Seconds by the host's clock, and the raw timestamps around the same work."""

    host: float
    begin: int = 0
    end: int = 0


def doubt(reading: Reading, period: float, tick: float, slack: float) -> str | None:
    """Why a reading's timestamps cannot be used, if they cannot."""
    seconds = (reading.end - reading.begin) * period
    if not reading.begin or not seconds:
        return "timestamps were zero"
    if seconds < 0:
        return "timestamps were reversed"
    if seconds > 1.05 * reading.host + 2 * tick:
        return "timestamps ran ahead of the host's clock"
    if seconds < (reading.host - slack) / 4:
        return "timestamps did not cover the work"
    return None


def resolution(readings: Sequence[Reading]) -> int:
    """The clock's step in timestamp units: what all stamps share or, if it stood still, the least that it moved."""
    stamps = sorted({stamp for reading in readings for stamp in (reading.begin, reading.end)})
    steps = [later - earlier for earlier, later in pairwise(stamps)]
    if steps and any(reading.begin == reading.end for reading in readings):
        return min(steps)
    return math.gcd(*steps)


class Clock:
    def __init__(self, gpu: Any) -> None:
        self.gpu = gpu
        self.tick = 0.0
        self.period = native.timestamp_period(gpu)
        self.fault: str | None = None
        """Why the device's clock is never used."""
        if "timestamp-query" in gpu.features:
            self.queries = gpu.create_query_set(type="timestamp", count=2)
            self.resolved = gpu.create_buffer(size=16, usage="QUERY_RESOLVE|COPY_SRC")
        else:
            self.fault = "the adapter has no timestamps"

    def calibrate(self, short: Sequence[Dispatch], long: Sequence[Dispatch]) -> None:
        """Measure the tick, and hold the clock against the host's on work that dwarfs the cost of a submit."""
        if self.fault:
            return
        self.tick = resolution([self.read(short, 1) for _ in range(6)]) * self.period
        n = 1
        while n < 1024 and min(self.read(long, n).host for _ in range(2)) < 2e-3:
            n *= 4
        for _ in range(5):  # the host may be interrupted, so one good reading is enough
            fault = doubt(self.read(long, n), self.period, self.tick, slack=0)
            if not fault:
                return
        self.fault, self.tick = fault, 0.0

    def sample(self, launch: Sequence[Dispatch], n: int) -> benchkit.Sample:
        reading = self.read(launch, n)
        slack = SUBMIT_SLACK + DISPATCH_SLACK * n * len(launch)
        if fault := self.fault or doubt(reading, self.period, self.tick, slack):
            return benchkit.Sample(reading.host, notes=(f"timed by the host: {fault}",))
        return benchkit.Sample(reading.host, (reading.end - reading.begin) * self.period)

    def read(self, launch: Sequence[Dispatch], n: int) -> Reading:
        commands = record(self.gpu, launch, n, None if self.fault else self.queries)
        finish(self.gpu)
        start = time.perf_counter()
        self.gpu.queue.submit([commands])
        native.wait(self.gpu)
        host = time.perf_counter() - start
        if self.fault:
            return Reading(host)
        encoder = self.gpu.create_command_encoder()
        encoder.resolve_query_set(self.queries, 0, 2, self.resolved, 0)
        self.gpu.queue.submit([encoder.finish()])
        return Reading(host, *self.gpu.queue.read_buffer(self.resolved).cast("Q"))


def record(gpu: Any, launch: Sequence[Dispatch], n: int, queries: Any = None) -> Any:
    """A command buffer of `n` launches in one pass. wgpu orders dispatches that share a written buffer."""
    encoder = gpu.create_command_encoder()
    stamps = queries and {"query_set": queries, "beginning_of_pass_write_index": 0, "end_of_pass_write_index": 1}
    compute = encoder.begin_compute_pass(timestamp_writes=stamps)
    bound = None
    for _ in range(n):
        for dispatch in launch:
            if dispatch is not bound:
                compute.set_pipeline(dispatch.pipeline)
                compute.set_bind_group(0, dispatch.bind_group)
                bound = dispatch
            compute.dispatch_workgroups(*dispatch.grid)
    compute.end()
    return encoder.finish()


def finish(gpu: Any) -> None:
    """Complete all earlier work. Writes wait in the queue until something is submitted."""
    gpu.queue.submit([])
    native.wait(gpu)
