"""The options of a run, with every file that they and the cases name, ready to travel."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from benchkit.engine import kernel_files
from benchkit.engine.lab import Lab
from benchkit.engine.options import Options
from benchkit.plugin.digests import source_files
from benchkit.plugin.sources import from_file
from benchkit.results import winners
from benchkit.spec.case import Case, Given


def portable(path: Path) -> str:
    """The whole path below its drive, so that files keep their places relative to each other."""
    return "/".join(path.resolve().parts[1:])


@dataclass(frozen=True)
class Parcel:
    options: Options
    files: Mapping[str, bytes]
    named: Mapping[str, str]
    """From the user's word for a file to its place in `files`."""

    @classmethod
    def pack(cls, lab: Lab, options: Options, cases: Iterable[Case]) -> "Parcel":
        names = [word for word in options.kernels if not kernel_files.is_file(word, lab)]
        kernels = [
            s for word in options.kernels if word not in names for s in kernel_files.expand("--kernel", word, lab)
        ]
        references = list(kernel_files.expand("--reference", options.reference, lab)) if options.reference else []
        sources = [*(from_file(file, {}) for file in options.plugins), *kernels, *references]
        paths = {file for source in sources if source.path for file in source_files(source.path)}
        paths |= {file for offer in lab.catalog.offers for file in offer.files}
        files = {portable(path): path.read_bytes() for path in paths}
        # Values go by their digest, which a case holds on any system.
        arrays = {given.identity: given.file for case in cases for given in case.stored if given.file}
        files |= {f"{identity}.npy": path.read_bytes() for identity, path in arrays.items()}
        if options.tuned and winners.path_in(options.storage).exists():
            files[winners.path_in(Path()).as_posix()] = winners.path_in(options.storage).read_bytes()
        travelling = replace(
            options,
            plugins=list(map(str, options.plugins)),
            kernels=[*names, *(source.name for source in kernels)],
            reference=references[0].name if references else None,
            cluster=None,
        )
        return cls(travelling, files, {source.name: portable(source.path) for source in sources if source.path})

    def unpack(self, folder: Path) -> Options:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return replace(self.options, storage=folder, moved={word: folder / name for word, name in self.named.items()})


def arrived(case: Case, folder: Path) -> Case:
    """The case with its `.npy` files where `unpack` put them."""
    moved = {given: replace(given, file=folder / f"{given.identity}.npy") for given in case.stored}
    if not moved:
        return case
    values = {
        name: moved.get(source, source) if isinstance(source, Given) else source for name, source in case.values.items()
    }
    asked = {name: replace(a, given=a.given and moved.get(a.given, a.given)) for name, a in case.asked.items()}
    return replace(case, values=values, asked=asked)
