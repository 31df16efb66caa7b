"""Times a batch of launches: by events where the device has them, and by the host's clock elsewhere."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any
from weakref import WeakKeyDictionary

import benchkit
from benchkit_torch.blocker import Blocker

Launch = Callable[[], Any]

AUDITS = 3
"""A launch's first runs, which are its checks and warm-up, have no blocker: work on another stream would hide
behind it. They also tell how long the launch takes to queue."""
MISSES = 3
"""Blockers in a row that may run out, each twice as long as the last, before a launch goes without."""
LEAST_HOLD = 2e-4
OTHER_STREAM = "work went on after the timed stream had finished, as on another stream, so the host's clock was used"
UNBLOCKED = "the launch synchronises or outlasts the stream blocker, so its time includes the cost of launching"


def repeat(launch: Launch, n: int) -> Any:
    for _ in range(n - 1):
        launch()
    return launch()


class HostClock:
    def __init__(self, wait: Callable[[], Any]) -> None:
        self.wait = wait

    def sample(self, launch: Launch, n: int) -> benchkit.Sample:
        self.wait()
        began = perf_counter()
        value = repeat(launch, n)
        self.wait()
        return benchkit.Sample(perf_counter() - began, value=value)


@dataclass
class Habits:
    """What earlier runs have shown of one launch."""

    audits: int = AUDITS
    """Runs without a blocker that it has still to pass."""
    misses: int = 0
    queueing: float = 0.0
    """The host's seconds for one launch."""

    @property
    def blocked(self) -> bool:
        return not self.audits and self.misses < MISSES

    def hold(self, n: int) -> float:
        return (LEAST_HOLD + 2 * n * self.queueing) * (1 << self.misses)


class EventClock:
    TICK = 5e-7
    MAX_BATCH = 48
    """The driver queues about a thousand kernels and then makes the host wait. One launch may be twenty of them."""

    def __init__(self, api: Any, blocker: Blocker) -> None:
        """`api` is `torch.cuda` or `torch.xpu`."""
        self.api, self.blocker = api, blocker
        self.events = [api.Event(enable_timing=True) for _ in range(3)]
        for event in self.events:
            event.record()  # torch creates an event when it is first recorded
        self.slack = 2 * statistics.median(self._wait() for _ in range(9)) + 2e-5
        self.habits: WeakKeyDictionary[Launch, Habits] = WeakKeyDictionary()
        self.pinned: dict[int, tuple[Launch, Habits]] = {}

    def _wait(self) -> float:
        """Waits for every stream, and says how long that took."""
        began = perf_counter()
        self.api.synchronize()
        return perf_counter() - began

    def _habits(self, launch: Launch) -> Habits:
        try:
            return self.habits.setdefault(launch, Habits())
        except TypeError:  # it cannot be hashed or weakly held, so it is kept alive: its id must not be reused
            return self.pinned.setdefault(id(launch), (launch, Habits()))[1]

    def sample(self, launch: Launch, n: int) -> benchkit.Sample:
        habits, (held, start, end) = self._habits(launch), self.events
        blocked, stream = habits.blocked, self.api.current_stream()
        units = self.blocker.units(habits.hold(n)) if blocked else 0

        self.api.synchronize()
        began = perf_counter()
        if blocked:
            held.record(stream)
            self.blocker.spin(units)
        start.record(stream)
        first = perf_counter()
        value = repeat(launch, n)
        end.record(stream)
        queueing = (perf_counter() - first) / n
        missed = blocked and start.query()
        end.synchronize()
        strayed = self._wait() > self.slack
        host = perf_counter() - began

        if blocked:
            host -= held.elapsed_time(start) / 1e3
            habits.misses = habits.misses + 1 if missed else 0
        if not missed:
            habits.queueing = queueing
        habits.audits = min(habits.audits + 1, AUDITS) if strayed else max(habits.audits - 1, 0)
        notes = [UNBLOCKED] if habits.misses >= MISSES else []
        # One long wait may be the host's own hiccup. It costs its sample, and the audit that follows decides.
        notes += [OTHER_STREAM] if strayed and not blocked else []
        device = None if strayed or missed else start.elapsed_time(end) / 1e3
        return benchkit.Sample(host, device, value, tuple(notes))
