"""The child processes of one run: the judge, and the workers that are kept from case to case."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType

from benchkit.engine import judge
from benchkit.engine.catalog import Catalog, Scouting, discover
from benchkit.engine.contender import Contender, Seat
from benchkit.engine.fault import Fault
from benchkit.engine.options import Options
from benchkit.engine.process import Child, Nursery
from benchkit.engine.sheets import Sheets
from benchkit.engine.worker import Abilities
from benchkit.errors import Unavailable
from benchkit.plugin.sources import BackendEntry, Source
from benchkit.plugin.types import DeviceInfo

START_LIMIT = 120.0
MAX_PRIVATE = 10
"""Workers of plain functions that are kept alive. Each may hold a whole torch."""


@dataclass
class Bench:
    """A worker with its device open, and what it has been given so far."""

    child: Child
    abilities: Abilities
    staged: object = None
    read_files: bool = False
    prepared: set[int] = field(default_factory=set)


class Lab:
    def __init__(self, options: Options, say: Callable[[str], None]) -> None:
        self.options, self.say = options, say
        self.nursery = Nursery(options.verbose)
        self.sheets = Sheets(self.nursery.folders)
        self.benches: dict[tuple[str, str, str, int], Bench] = {}
        self.listers: dict[str, Child] = {}
        self.listed: dict[str, list[DeviceInfo]] = {}
        self.judging: Child | None = None
        self.judge_read_file, self.judge_folder = False, 0
        self.packages: list[Path] = []
        """Folders of the checkout that hold installed plugins, for workers at another revision."""
        try:
            self.scout = Scouting(lambda: Child(self.nursery, "benchkit.engine.scout:Scout"), options.timeout)
            self.catalog: Catalog = discover(self.scout, options)
            self.scout.child.close()
        except BaseException:
            self.close()
            raise
        for source, reason in self.catalog.broken.items():
            say(f"plugin {source} was left out: {reason}")
        for stray in self.catalog.strays() if not options.reference else ():
            say(stray)

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        for bench in self.benches.values() if self.options.profile else ():
            bench.child.leave()
        self.nursery.close()

    def judge_for(self, source: Source) -> Child:
        if source.path and source.folder != self.judge_folder:
            self.judge_folder = source.folder
            if self.judging:
                self.judging.close()
        if self.judging is None or not self.judging.alive:
            self.judging = Child(self.nursery, "benchkit.engine.judge:Judge", judge.ENVIRONMENT)
        return self.judging

    def start_worker(self, environment: Mapping[str, str] | None = None) -> Child:
        return Child(self.nursery, "benchkit.engine.worker:Worker", environment)

    def devices(self, backend: BackendEntry) -> list[DeviceInfo]:
        if backend.name not in self.listed:
            child = self.listers[backend.name] = self.start_worker()
            try:
                self.listed[backend.name] = child.call("devices", backend, timeout=START_LIMIT)
            except Fault as fault:
                self.listers.pop(backend.name).close()
                raise Unavailable(f"backend {backend.name}: {fault}") from None
        return self.listed[backend.name]

    def worker_for(self, seat: Seat) -> Child:
        """The process that listed the devices has the library imported, so it serves if its environment does."""
        lister = self.listers.pop(seat.backend.name, None)
        if lister and lister.alive and not seat.info.environment:
            return lister
        if lister:
            lister.close()
        return self.start_worker(seat.info.environment)

    def bench(self, contender: Contender) -> Bench:
        bench = self.benches.get(contender.worker)
        if bench is None or not bench.child.alive:
            self.make_room()
            seat = contender.seat
            child = self.start_worker(seat.info.environment) if contender.revision else self.worker_for(seat)
            if contender.revision:
                child.post("enter", contender.revision, self.packages)
            try:
                bench = Bench(child, child.call("open", seat.backend, seat.info, timeout=START_LIMIT))
            except Fault as fault:
                child.close()
                raise Fault(fault.status, f"{seat} does not open: {fault}", fault.detail) from None
            self.benches[contender.worker] = bench
        return bench

    def forget_files(self) -> None:
        """Ends the processes that have read a kernel's or a reference's file, which a script may now rewrite."""
        for key, bench in list(self.benches.items()):
            if bench.read_files:
                self.benches.pop(key).child.close()
        self.scout.child.close()
        if self.judging and self.judge_read_file:
            self.judging.close()
        self.judge_read_file = False

    def make_room(self) -> None:
        """The newest idle worker goes: files come round in the same order for each case, so the first ones stay."""
        private = [key for key, bench in self.benches.items() if key[2] and bench.child.alive]
        idle = [key for key in private if not self.benches[key].staged]
        if len(private) >= MAX_PRIVATE and idle:
            self.benches.pop(idle[-1]).child.close()

    def clear_benches(self) -> None:
        for bench in self.benches.values():
            if bench.staged and bench.child.alive:
                bench.staged = None
                bench.child.post("clear")

    def tidy(self) -> None:
        """Frees the last case's memory, so that it does not add to the next one's."""
        self.clear_benches()
        if self.judging and self.judging.alive:
            if self.judging.owed:  # no kernel got as far as needing it
                with contextlib.suppress(Fault):
                    self.judging.wait(START_LIMIT)
            self.judging.post("end")
