"""A run's presence on one Dask worker. Kernels still run in child processes, as they do on one machine."""

import platform
import queue
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchkit.engine import kernel_files
from benchkit.engine.cluster.parcel import Parcel, arrived
from benchkit.engine.jobs import Job, Local
from benchkit.engine.lab import Lab
from benchkit.engine.lineup import choose_device
from benchkit.engine.process import Nursery
from benchkit.engine.survey import devices_by_backend
from benchkit.errors import Unavailable
from benchkit.plugin.types import DeviceInfo
from benchkit.results.record import Record
from benchkit.spec.case import Case

Kind = tuple[tuple[str, str], ...]
"""Each backend with its device's name. Stations of one kind share the cases out."""

OUTPOSTS: "weakref.WeakValueDictionary[tuple[str, str], Outpost]" = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Report:
    kinds: list[Kind]
    """One for each station: a set of devices that times one case at a time."""
    covered: list[str]
    warnings: list[str]


class Outpost:
    """Dask holds it as a task's result, and drops it when the client goes. Its processes and files go with it."""

    def __init__(self, run: str, parcel: Parcel) -> None:
        self.warnings: list[str] = []
        self.labs: list[Lab] = []
        self.stations: dict[Kind, queue.SimpleQueue[Local]] = {}
        self.sample: dict[Kind, Local] = {}
        nursery = Nursery()  # whose janitor deletes the files even if this worker is killed
        weakref.finalize(self, close, self.labs, nursery)
        self.folder = nursery.folder.resolve()
        self.options = parcel.unpack(self.folder)
        self.lab = self.open_lab()
        OUTPOSTS[run, address()] = self

    def open_lab(self) -> Lab:
        self.labs.append(Lab(self.options, self.warnings.append))
        return self.labs[-1]

    def wanted(self) -> list[str]:
        files = [word for word in self.options.kernels if kernel_files.is_file(word, self.lab)]
        homes = [] if self.options.backends else [k.backend for k in kernel_files.entries(files, [], self.lab)]
        words = list(dict.fromkeys([*self.options.backends, *homes])) or ["wgpu"]
        baseline = (self.options.baseline or "").partition("/")[0]
        # A bare baseline is matched to each station's own card too.
        return words + [baseline] * (
            bool(baseline) and ":" not in baseline and baseline not in (w.partition(":")[0] for w in words)
        )

    def choices(self, word: str) -> list[DeviceInfo]:
        """The device that is named, or else every separate one that is as good as the best."""
        name, _, wanted = word.partition(":")
        if name not in self.lab.catalog.backends:
            raise Unavailable(f"backend {name} is not installed")
        devices = self.lab.devices(self.lab.catalog.backends[name])
        best = choose_device(name, wanted, devices)
        peers = {info.lock: info for info in reversed(devices) if info.kind == best.kind}
        return [best] if wanted else [info for info in devices if info in peers.values()]

    def open(self) -> Report:
        found = {}
        for word in self.wanted():
            try:
                found[word] = self.choices(word)
            except Unavailable as reason:
                self.warnings.append(str(reason))
        kinds, covered = [], set()
        leads = max(list(found.values()) or [[]], key=len)
        for number, lead in enumerate(leads):
            # The same silicon through each backend, so that their kernels are compared on it.
            chosen = {word: next((i for i in infos if i.lock == lead.lock), infos[0]) for word, infos in found.items()}
            words = [f"{word.partition(':')[0]}:{info.id}" for word, info in chosen.items()]
            station = Local(self.open_lab() if number else self.lab, replace(self.options, backends=words))
            kind = tuple((seat.backend.name, seat.info.name) for seat in station.lineup.seats)
            self.stations.setdefault(kind, queue.SimpleQueue()).put(station)
            self.sample[kind] = station
            kinds.append(kind)
            covered.update(station.covered)
        return Report(kinds, sorted(covered), list(dict.fromkeys(self.warnings)))

    def devices(self) -> tuple[str, dict[str, list[DeviceInfo] | str]]:
        return platform.node(), devices_by_backend(self.lab)


def close(labs: Sequence[Lab], nursery: Nursery) -> None:
    for lab in labs:
        lab.close()
    nursery.close()


def address() -> str:
    from distributed import get_worker

    return str(get_worker().address)


def blanks(run: str, kind: Kind, samples: Sequence[Case]) -> dict[str, list[Record]]:
    """For each op, the records that a case of it gets."""
    station = OUTPOSTS[run, address()].sample[kind]
    return {case.op: list(station.blanks(case)) for case in samples}


def require_use(run: str, kind: Kind, ops: set[str]) -> None:
    OUTPOSTS[run, address()].sample[kind].lineup.require_use(ops)


def perform(run: str, kind: Kind, job: Job, case: Case) -> list[Record]:
    outpost = OUTPOSTS[run, address()]
    station = outpost.stations[kind].get()
    try:
        return station.perform(job, arrived(case, outpost.folder))
    finally:
        outpost.stations[kind].put(station)
