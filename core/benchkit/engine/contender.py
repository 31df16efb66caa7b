"""A kernel, with a config, on a device."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from benchkit.engine.revision import Revision
from benchkit.plugin.sources import BackendEntry, KernelEntry
from benchkit.plugin.types import DeviceInfo


@dataclass(frozen=True)
class Seat:
    """A device of a backend."""

    backend: BackendEntry
    info: DeviceInfo

    def __str__(self) -> str:
        return f"{self.backend.name}:{self.info.id}"


@dataclass(frozen=True)
class Contender:
    seat: Seat
    kernel: KernelEntry
    config: Mapping[str, Any] = field(default_factory=dict)
    choice: Literal["default", "set", "tuned"] = "default"
    baseline: "Contender | None" = None
    declined: str | None = None
    """Why it cannot even try."""
    notes: tuple[str, ...] = ()
    revision: Revision | None = None

    @property
    def name(self) -> str:
        return f"{self.seat.backend.name}/{self.kernel.name}" + (f"@{self.revision.name}" if self.revision else "")

    @property
    def private(self) -> str:
        """A plain function's file is imported only in a process that no other file has touched."""
        return str(self.kernel.source.path) if self.kernel.source.function else ""

    @property
    def worker(self) -> tuple[str, str, str, int]:
        """Contenders with the same key share a process."""
        return str(self.seat), self.revision.name if self.revision else "", self.private, self.kernel.source.folder
