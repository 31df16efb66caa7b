"""Keeps a stream busy while the host queues launches, so that the device then runs them back to back.

It spins for a set time and waits for nobody, so a launch that synchronises cannot deadlock on it.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

LIMIT = 0.1
"""The longest hold, in seconds."""


class Blocker:
    def __init__(self, api: Any, spin: Callable[[int], Any]) -> None:
        """`api` is `torch.cuda` or `torch.xpu`. `spin(units)` queues a kernel whose time is in proportion."""
        self.api, self.spin = api, spin

    def _seconds(self, units: int) -> float:
        start, end = (self.api.Event(enable_timing=True) for _ in range(2))
        start.record()
        self.spin(units)
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3

    @cached_property
    def rate(self) -> float:
        """Units in a second. The fastest reading counts: the first also loads the kernel, at idle clocks."""
        units = 1 << 14
        while (seconds := min(self._seconds(units) for _ in range(3))) < 1e-3 and units < 1 << 26:
            units *= 4
        return units / max(seconds, 1e-6)

    def units(self, seconds: float) -> int:
        return max(1, round(min(seconds, LIMIT) * self.rate))
