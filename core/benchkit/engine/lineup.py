"""From the user's words for backends, devices and kernels to each case's contenders."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from benchkit.engine import kernel_files
from benchkit.engine.contender import Contender, Seat
from benchkit.engine.lab import Lab
from benchkit.engine.options import Options
from benchkit.engine.past import Past
from benchkit.errors import Unavailable, suggest
from benchkit.ops import BUILT_IN
from benchkit.ops.resolve import covers
from benchkit.plugin.sources import KernelEntry
from benchkit.plugin.types import DeviceInfo
from benchkit.results import winners
from benchkit.spec.case import Case
from benchkit.spec.faults import Faults


def choose_device(backend: str, word: str, devices: Sequence[DeviceInfo]) -> DeviceInfo:
    if not word:
        for info in devices:
            if info.kind != "emulator":
                return info
        hints = [f"; --backend {backend}:{info.id} checks kernels on the CPU, without timing them" for info in devices]
        why = next(
            (info.details["why_no_gpu"] for info in devices if "why_no_gpu" in info.details), "see `benchkit doctor`"
        )
        raise Unavailable(f"backend {backend} found no GPU ({why}){''.join(hints)}")
    by_id = [info for info in devices if word.lower() in (info.id.lower(), info.id.lower().partition(":")[0])]
    by_index = [info for index, info in enumerate(devices) if word == str(index) and info.kind != "emulator"]
    for info in (
        by_id or by_index or [info for info in devices if word.lower() in info.name.lower() and not word.isdigit()]
    ):
        return info
    listed = ", ".join(f"{backend}:{info.id} ({info.name})" for info in devices) or "none"
    raise Unavailable(f"backend {backend} has no device {word!r}; it has: {listed}. `benchkit doctor` may say why")


class Lineup:
    def __init__(self, lab: Lab, options: Options, also: Sequence[str] = ()) -> None:
        """Kernels that are named may be those of the backends in `also`, which get a lineup of their own."""
        self.options, catalog = options, lab.catalog
        self.winners = winners.load(options.storage) if options.tuned else {}
        words = [word.partition(":") for word in options.backends]
        chosen = [catalog.backend(word.partition(":")[0]) for word in (*options.backends, *also)]
        named = [word for word in options.kernels if not kernel_files.is_file(word, lab)]
        files = kernel_files.entries([word for word in options.kernels if word not in named], chosen, lab)
        self.names = [*named, *(kernel.name for kernel in files)]
        words = words or [(name, "", "") for name in dict.fromkeys(k.backend for k in files) or ["wgpu"]]
        baseline_word, _, kernel = (options.baseline or "").partition("/")
        self.baseline_kernel, baseline = kernel.removeprefix("./"), baseline_word.partition(":")
        if baseline_word and (baseline[2] or baseline[0] not in (name for name, _, _ in words)):
            words.append(baseline)
        backends = {name: catalog.backend(name) for name, _, _ in words}
        homes = {*backends, *(backend.name for backend in chosen)}
        self.kernels = [*(kernel for kernel in catalog.kernels.values() if kernel.backend in homes), *files]
        self.require_known_names(list(catalog.kernels.values()), baseline[0])
        self.absent: dict[str, str] = {}
        self.past = Past(options.against, lab) if options.against else None

        def seat(name: str, word: str) -> Seat:
            try:
                return Seat(backends[name], choose_device(name, word, lab.devices(backends[name])))
            except Unavailable as reason:
                if options.backends or name == baseline[0] or len(words) == 1:
                    raise
                # Only some file asked for this backend, and the other files can still be judged.
                self.absent[name] = str(reason)
                return Seat(backends[name], DeviceInfo("none", "no device", "cpu"))

        seats = [seat(name, word) for name, _, word in words]
        self.seats = list({str(seat): seat for seat in seats}.values())
        matching = [seat for seat in seats if seat.backend.name == baseline[0]]
        self.baseline_seat = matching[-1 if baseline[2] else 0] if matching else None

    def require_known_names(self, everywhere: Sequence[KernelEntry], baseline_backend: str) -> None:
        faults, names = Faults(), {kernel.name for kernel in self.kernels}
        for name in set(self.names) - names:
            homes = sorted({kernel.backend for kernel in everywhere if kernel.name == name})
            hint = f"it is one of --backend {' and '.join(homes)}" if homes else suggest(name, sorted(names))
            faults.errors.append(f"--kernel: no kernel {name!r} on this backend; {hint}")
        if self.baseline_kernel:
            known = sorted({kernel.name for kernel in self.kernels if kernel.backend == baseline_backend})
            hint = suggest(self.baseline_kernel, known)
            faults.require(self.baseline_kernel in known, f"--baseline: no kernel {self.baseline_kernel!r}; {hint}")
        faults.settle()

    def require_use(self, ops: Collection[str]) -> None:
        """A kernel or tunable that was named must bear on one of these ops."""
        kernels = [k for op in ops for seat in self.seats for k in self.kernels_for(op, seat)]
        faults = Faults()
        for name in dict.fromkeys(self.names):
            served = sorted({kernel.op for kernel in self.kernels if kernel.name == name})
            used = any(covers(family, op) for family in served for op in ops)
            faults.require(used, f"--kernel {name}: is for {', '.join(served)}, and no chosen case is")
        for name, value in self.options.tunables.items():
            usual = [v for kernel in kernels for v in kernel.tunables.get(name, ())]
            known = sorted({name for kernel in kernels for name in kernel.tunables})
            if faults.require(usual, f"--set: no chosen kernel has a tunable {name!r}; {suggest(name, known)}"):
                faults.require(is_like(value, usual), f"--set {name}: {value!r} is not like {usual[0]!r}")
        faults.settle()

    def kernels_for(self, op: str, seat: Seat) -> list[KernelEntry]:
        """The named kernels, or on a backend that has none of them, the default ones."""
        own = [kernel for kernel in self.kernels if kernel.backend == seat.backend.name]
        named = [kernel for name in dict.fromkeys(self.names) for kernel in own if kernel.name == name]
        usual = [kernel for kernel in own if kernel.default and not kernel.source.backend]
        chosen = named or usual
        if seat == self.baseline_seat and self.baseline_kernel:
            chosen += [kernel for kernel in own if kernel.name == self.baseline_kernel and kernel not in chosen]
        elif seat == self.baseline_seat:  # a bare backend stands for its first default kernel
            first = [kernel for kernel in usual if covers(kernel.op, op)][:1]
            chosen = first + [kernel for kernel in chosen if kernel not in first]
        return [kernel for kernel in chosen if covers(kernel.op, op)]

    @property
    def covered(self) -> set[str]:
        """The ops that some chosen kernel is for."""
        return {k.op for op in BUILT_IN for seat in self.seats for k in self.kernels_for(op, seat)}

    def contenders(self, case: Case) -> list[Contender]:
        contenders = []
        for seat in self.seats:
            kernels = self.kernels_for(case.op, seat)
            contenders += [self.configured(case, seat, kernel) for kernel in kernels]
            if not kernels:
                absent = KernelEntry(case.op, seat.backend.name, "none", seat.backend.source)
                contenders.append(Contender(seat, absent, declined=f"no chosen kernel for {case.op} on this backend"))
        if self.past:
            return [side for c in contenders for side in self.past.paired(c, dict(self.options.tunables))]
        return self.with_baseline(contenders)

    def configured(self, case: Case, seat: Seat, kernel: KernelEntry) -> Contender:
        contender = Contender(seat, kernel, kernel.defaults(seat.info.kind), declined=self.absent.get(kernel.backend))
        given = {name: value for name, value in self.options.tunables.items() if name in kernel.tunables}
        if self.options.tuned and kernel.tunables:
            key = seat.info.name, kernel.backend, kernel.name, case.digest
            winner = self.winners.get((*key, winners.pinning(given))) or self.winners.get((*key, winners.pinning({})))
            if winner and winner.source_digest == kernel.digest:
                contender = replace(contender, config={**contender.config, **winner.config}, choice="tuned")
            else:
                why = "the winner is stale, since the kernel's source changed" if winner else "it has no winner here"
                contender = replace(contender, notes=(f"not tuned: {why}; `benchkit tune` finds one",))
        return replace(contender, config={**contender.config, **given}, choice="set") if given else contender

    def with_baseline(self, contenders: list[Contender]) -> list[Contender]:
        for baseline in contenders:
            if baseline.seat == self.baseline_seat and self.baseline_kernel in ("", baseline.kernel.name):
                return [c if c is baseline else replace(c, baseline=baseline) for c in contenders]
        return contenders


def is_like(value: Any, usual: Sequence[Any]) -> bool:
    return any(type(value) is type(other) or (type(value), type(other)) == (int, float) for other in usual)
