"""Hands cases to Dask: every kind of device runs every case, and devices of one kind share them."""

import contextlib
import queue
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchkit.engine.cluster import outpost
from benchkit.engine.cluster.link import POLL_SECONDS, Link
from benchkit.engine.cluster.outpost import Kind, Outpost
from benchkit.engine.cluster.parcel import Parcel
from benchkit.engine.jobs import Finished, Job
from benchkit.engine.lab import Lab
from benchkit.engine.options import Options
from benchkit.errors import BadInput, Unavailable
from benchkit.plugin.types import DeviceInfo
from benchkit.results.record import Record
from benchkit.spec.case import Case

AHEAD = 2
"""Tasks in Dask's hands for each station: enough to keep it busy, and few enough that none is stuck in a queue."""


@dataclass(eq=False)
class Pool:
    """The stations of one kind."""

    kind: Kind
    workers: list[str] = field(default_factory=list)
    """A worker is named once for each of its stations."""
    blanks: dict[str, list[Record]] = field(default_factory=dict)
    waiting: deque[Case] = field(default_factory=deque)
    running: dict[Any, Case] = field(default_factory=dict)

    def records(self, case: Case, **changes: Any) -> Iterator[Record]:
        own = {"case": case.name, "case_digest": case.digest, "primary": case.primary, "calls": dict(case.calls)}
        yield from (
            blank.model_copy(update=own | {"moved_bytes": case.moved} | changes) for blank in self.blanks[case.op]
        )

    def lost(self, case: Case, why: str) -> list[Record]:
        return list(self.records(case, status="crashed", lost=True, phase="load", machine="", reason=f"lost: {why}"))


class Fleet:
    def __init__(self, lab: Lab, options: Options, cases: Sequence[Case]) -> None:
        parcel = Parcel.pack(lab, options, cases)
        self.link = Link(str(options.cluster), lab.say)
        try:
            self.link.settle(parcel)
            reports = self.link.ask(Outpost.open)
            pools: dict[Kind, Pool] = {}
            for worker, report in reports.items():
                for warning in report.warnings:
                    lab.say(f"worker {worker}: {warning}")
                for kind in report.kinds:
                    pools.setdefault(kind, Pool(kind)).workers.append(worker)
            if not pools:
                for word in options.backends:
                    lab.catalog.backend(word.partition(":")[0])
                raise Unavailable(f"--cluster {options.cluster}: no worker has a device for the chosen backends")
        except BaseException:
            self.close()
            raise
        self.pools, self.kinds = list(pools.values()), len(pools)
        self.covered = sorted({op for report in reports.values() for op in report.covered})

    def close(self) -> None:
        self.link.close()

    def ask(self, pool: Pool, function: Any, argument: Any) -> Any:
        for worker in pool.workers:
            future = self.link.submit(function, self.link.run, pool.kind, argument, on=[worker])
            if not isinstance(answer := self.link.gather({worker: future})[worker], Unavailable):
                return answer
        raise Unavailable(f"--cluster {self.link.address}: every worker with {pool.kind[0][1]} was lost")

    def each(self, job: Job, cases: Sequence[Case], finished: Iterable[list[Record]] = ()) -> Iterator[list[Record]]:
        samples, earlier = {case.op: case for case in cases}, Finished(finished)
        if all(objections := [self.ask(pool, outpost.require_use, set(samples)) for pool in self.pools]):
            raise objections[0]
        for pool in self.pools:
            pool.blanks = self.ask(pool, outpost.blanks, list(samples.values()))
            for case in cases:
                if kept := earlier.instead_of(pool.records(case)):
                    yield kept
                else:
                    pool.waiting.append(case)

        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        looked = time.monotonic()
        while any(pool.waiting or pool.running for pool in self.pools):
            for pool in self.pools:
                while pool.waiting and len(pool.running) < AHEAD * len(pool.workers):
                    case = pool.waiting.popleft()
                    future = self.link.submit(outpost.perform, self.link.run, pool.kind, job, case, on=pool.workers)
                    pool.running[future] = case
                    future.add_done_callback(done.put)
            with contextlib.suppress(queue.Empty):
                yield from self.collect(done.get(timeout=POLL_SECONDS))
            if time.monotonic() - looked > POLL_SECONDS:
                yield from self.count_losses()
                looked = time.monotonic()

    def collect(self, future: Any) -> Iterator[list[Record]]:
        for pool in (pool for pool in self.pools if future in pool.running):
            while future in pool.running:
                try:
                    # Its result may have gone with its worker, and then Dask runs it again elsewhere.
                    records = future.result(timeout=POLL_SECONDS)
                except TimeoutError:
                    yield from self.count_losses()
                    continue
                except BadInput:
                    raise
                except BaseException as error:
                    if isinstance(error, KeyboardInterrupt):
                        raise
                    self.link.workers()  # which raises if it is the scheduler that has gone
                    records = pool.lost(pool.running[future], f"{type(error).__name__}: {error}")
                del pool.running[future]
                yield records

    def count_losses(self) -> Iterator[list[Record]]:
        """Dask moves a lost worker's tasks to its peers. With no peer left it would wait for ever."""
        alive = self.link.workers()
        for pool in self.pools:
            for worker in set(pool.workers) - alive:
                self.link.say(f"worker {worker} was lost")
            pool.workers = [worker for worker in pool.workers if worker in alive]
            if not pool.workers:
                cases, pool.running, pool.waiting = [*pool.running.values(), *pool.waiting], {}, deque()
                yield from (pool.lost(case, "no worker with this device is left") for case in cases)


def devices_by_worker(lab: Lab) -> dict[str, dict[str, list[DeviceInfo] | str]]:
    with contextlib.closing(Link(str(lab.options.cluster), lab.say)) as link:
        link.settle(Parcel.pack(lab, lab.options, []))
        return {f"{host} ({worker})": found for worker, (host, found) in link.ask(Outpost.devices).items()}
