"""What is installed. Plugins are loaded one at a time in a child, so that a broken one costs only itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from benchkit.engine.fault import Fault
from benchkit.engine.options import Options
from benchkit.engine.process import Child
from benchkit.errors import BadInput, suggest
from benchkit.ops import BUILT_IN
from benchkit.ops.resolve import covers
from benchkit.plugin import sources
from benchkit.plugin.sources import BackendEntry, KernelEntry, Offer, Source
from benchkit.spec.faults import Faults

LOAD_LIMIT = 60.0
CORE = Source("benchkit")


@dataclass
class Catalog:
    offers: list[Offer] = field(default_factory=list)
    broken: dict[Source, str] = field(default_factory=dict)
    backends: dict[str, BackendEntry] = field(default_factory=dict)
    kernels: dict[tuple[str, str, str], KernelEntry] = field(default_factory=dict)
    ops: dict[str, Source] = field(default_factory=lambda: dict.fromkeys(BUILT_IN, CORE))

    def add(self, offer: Offer, faults: Faults) -> None:
        def claim(what: str, owner: Source | None) -> None:
            faults.require(owner is None, f"{what} is provided twice: by {owner} and by {offer.source}")

        if offer.file and any(offer.file == other.file for other in self.offers):
            return
        self.offers.append(offer)
        for backend in offer.backends:
            claim(f"backend {backend.name!r}", getattr(self.backends.get(backend.name), "source", None))
            self.backends[backend.name] = backend
        for kernel in offer.kernels:
            key = kernel.backend, kernel.op, kernel.name
            claim("kernel {2!r} for {1} on {0}".format(*key), getattr(self.kernels.get(key), "source", None))
            self.kernels[key] = kernel
        for op in offer.ops:
            claim(f"op {op!r}", self.ops.get(op))
            self.ops[op] = offer.source

    def strays(self) -> Iterator[str]:
        """Kernels in a user's file that could never run. An installed plugin may well serve absent backends."""
        for kernel in (kernel for kernel in self.kernels.values() if kernel.source.path):
            start = f"{kernel.source}: kernel {kernel.name!r} is for the unknown"
            if kernel.backend not in self.backends:
                yield f"{start} backend {kernel.backend!r}; {suggest(kernel.backend, self.backends)}"
            if not any(covers(op, kernel.op) or covers(kernel.op, op) for op in self.ops):
                yield f"{start} op {kernel.op!r}; {suggest(kernel.op, self.ops)}"

    def backend(self, name: str) -> BackendEntry:
        if name not in self.backends:
            raise BadInput(f"--backend: unknown backend {name!r}; {suggest(name, self.backends)}")
        return self.backends[name]


class Scouting:
    """Asks a scout, and replaces it when a plugin kills it."""

    def __init__(self, start: Callable[[], Child], limit: float | None) -> None:
        self.start, self.limit = start, max(limit or LOAD_LIMIT, 10)
        self.child = start()

    def ask(self, method: str, *arguments: Any) -> Any:
        if not self.child.alive:
            self.child = self.start()
        return self.child.call(method, *arguments, timeout=self.limit)


def discover(scout: Scouting, options: Options) -> Catalog:
    catalog, faults, folder = Catalog(), Faults(), 0
    for source in [*sources.installed(), *sources.from_files(options.plugins, options.moved)]:
        if source.folder != folder:
            folder = source.folder
            scout.child.close()
        try:
            catalog.add(scout.ask("describe", source), faults)
        except Fault as fault:
            if source.path:
                faults.errors.append(f"{source}: the plugin does not load: {fault}")
            catalog.broken[source] = fault.reason
    faults.settle()
    return catalog
