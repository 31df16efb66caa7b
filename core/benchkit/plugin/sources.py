"""Where plugins come from, and what they offer, as plain descriptions that any process may hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from benchkit.errors import BadInput
from benchkit.plugin.homes import home_of
from benchkit.plugin.hooks import GROUP


@dataclass(frozen=True)
class Source:
    name: str
    module: str | None = None
    """An entry point's value."""
    path: Path | None = None
    package: str = ""
    version: str = ""
    function: str | None = None
    """For `FILE.py:FUNCTION`."""
    backend: "BackendEntry | None" = None
    """For a file that is one kernel, and no plugin: the backend that runs it."""
    folder: int = 0
    """Numbers the folders of `--plugin` files. Their helpers' names may clash, so each has processes of its own."""

    def __str__(self) -> str:
        return f"{self.name} ({self.package} {self.version})" if self.package else self.name


@dataclass(frozen=True)
class KernelEntry:
    """A kernel as it is named to a worker."""

    op: str
    backend: str
    name: str
    source: Source
    digest: str = ""
    tunables: Mapping[str, list[Any]] = field(default_factory=dict)
    device_defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    default: bool = True

    def defaults(self, kind: str) -> dict[str, Any]:
        return {name: values[0] for name, values in self.tunables.items()} | dict(self.device_defaults.get(kind, {}))


@dataclass(frozen=True)
class BackendEntry:
    name: str
    source: Source
    suffixes: tuple[str, ...] = ()
    runs_functions: bool = True


@dataclass(frozen=True)
class Offer:
    source: Source
    file: Path | None
    backends: tuple[BackendEntry, ...]
    kernels: tuple[KernelEntry, ...]
    ops: tuple[str, ...]
    files: tuple[Path, ...] = ()
    """All that it is made of, if it is a user's file."""


def installed() -> list[Source]:
    points = {point.value: point for point in entry_points(group=GROUP)}
    return [
        Source(point.name, point.value, None, *((point.dist.name, point.dist.version) if point.dist else ()))
        for point in points.values()
    ]


def from_file(written: str | Path, moved: Mapping[str, Path]) -> Source:
    path = moved.get(str(written), Path(written))
    if (path / "__init__.py").is_file():
        path /= "__init__.py"
    if not path.is_file():
        raise BadInput(f"{written}: no such file")
    return Source(str(written), path=path.resolve())


def from_files(files: Sequence[str | Path], moved: Mapping[str, Path]) -> list[Source]:
    found = [from_file(file, moved) for file in files]
    places = [home_of(source.path) for source in found if source.path]
    return [replace(source, folder=places.index(place)) for source, place in zip(found, places, strict=True)]
