"""For `--against`: each contender's twin at an earlier revision."""

from dataclasses import replace
from pathlib import Path

from benchkit.engine.catalog import Scouting
from benchkit.engine.contender import Contender, Seat
from benchkit.engine.fault import Fault
from benchkit.engine.lab import Lab
from benchkit.engine.process import Child
from benchkit.engine.revision import check_out
from benchkit.plugin.sources import Offer, Source
from benchkit.results.compare import NEW_SINCE


class Past:
    def __init__(self, ref: str, lab: Lab) -> None:
        self.lab, self.revision = lab, check_out(ref, lab.nursery.folder)
        self.files = {offer.source: offer.file for offer in lab.catalog.offers if offer.file}
        self.offers: dict[Source, Offer | str] = {}
        # An editable install may be found by an import hook, and not through sys.path.
        homes = (import_root(source, file) for source, file in self.files.items() if source.module)
        lab.packages = [home for home in homes if self.revision.relocate(home)]
        self.scout = Scouting(self.start_scout, lab.options.timeout)

    def start_scout(self) -> Child:
        child = Child(self.lab.nursery, "benchkit.engine.scout:Scout")
        child.post("enter", self.revision, self.lab.packages)
        return child

    def offer(self, source: Source) -> Offer | str:
        """What a plugin offered then, or why that is not known."""
        if source not in self.offers:
            file = source.path or self.files.get(source)
            then = self.revision.relocate(file) if file else None
            if then and not then.exists():
                self.offers[source] = f"{source.name} {NEW_SINCE} {self.revision.name}"
            else:
                try:
                    self.offers[source] = self.scout.ask(
                        "describe", replace(source, path=source.path and (then or file))
                    )
                except Fault as fault:
                    self.offers[source] = f"{source.name} does not load at {self.revision.name}: {fault}"
        return self.offers[source]

    def paired(self, contender: Contender, given: dict[str, object]) -> list[Contender]:
        """The twin, then the contender with the twin as its baseline. Or the contender alone, saying why."""
        kernel, seat, name = contender.kernel, contender.seat, self.revision.name
        if contender.declined:
            return [contender]
        offer = self.offer(kernel.source)
        kernels = () if isinstance(offer, str) else offer.kernels
        old = next((k for k in kernels if (k.op, k.backend, k.name) == (kernel.op, kernel.backend, kernel.name)), None)
        if old is None:
            why = offer if isinstance(offer, str) else f"kernel {kernel.name} {NEW_SINCE} {name}"
            return [replace(contender, notes=(*contender.notes, f"nothing to compare with: {why}"))]
        host = self.offer(seat.backend.source)
        backends = () if isinstance(host, str) else host.backends
        backend = next((entry for entry in backends if entry.name == seat.backend.name), seat.backend)
        chosen = contender.config if contender.choice == "tuned" else given
        config = old.defaults(seat.info.kind) | {key: value for key, value in chosen.items() if key in old.tunables}
        twin = Contender(Seat(backend, seat.info), old, config, contender.choice, revision=self.revision)
        same = (f"both sides are the same source: the kernel is unchanged since {name}",) * (
            old.digest == kernel.digest
        )
        return [twin, replace(contender, baseline=twin, notes=(*contender.notes, *same))]


def import_root(source: Source, file: Path) -> Path:
    depth = str(source.module).partition(":")[0].count(".") + (file.name == "__init__.py")
    return file.parents[min(depth, len(file.parents) - 1)]
