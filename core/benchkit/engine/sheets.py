"""Tensors in memory that processes share. A sheet holds each tensor's whole buffer, guard zones included."""

import contextlib
import itertools
import mmap
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchkit.engine.fault import Fault
from benchkit.spec.layout import Array, Layout

GUARD = 4096
# NaN in every float type, so that reading past an input spoils the result.
INPUT_GUARD = np.array([0x7FF9], "<u2").view(np.uint8)
# Finite, so that a kernel which runs on through its input's guard cannot reproduce it.
OUTPUT_GUARD = np.array([0xA5, 0xC3], np.uint8)
POISON = 0xFF

mapped: dict[str, tuple[Path, Array]] = {}


def buffer_bytes(layout: Layout) -> int:
    return GUARD + -(-layout.nbytes // 256) * 256 + GUARD


def guarded(layout: Layout) -> Layout:
    return replace(layout, offset=GUARD)


def lay_guards(image: Array, layout: Layout, pattern: Array) -> None:
    end = GUARD + layout.nbytes
    image[:GUARD].view("<u2")[:] = image[end + end % 2 :].view("<u2")[:] = pattern.view("<u2")
    image[end] = pattern[end % 2]


@dataclass(frozen=True)
class Sheet:
    role: str
    path: Path
    layouts: Mapping[str, Layout]

    def images(self, writable: bool = False) -> dict[str, Array]:
        if self.role not in mapped or mapped[self.role][0] != self.path:
            with self.path.open("r+b" if writable else "rb") as file:
                memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ)
            mapped[self.role] = self.path, np.frombuffer(memory, np.uint8)
        edges = itertools.pairwise([0, *itertools.accumulate(map(buffer_bytes, self.layouts.values()))])
        return {name: mapped[self.role][1][start:end] for name, (start, end) in zip(self.layouts, edges, strict=True)}

    def arrays(self, writable: bool = False) -> dict[str, Array]:
        return {name: guarded(self.layouts[name]).array(image) for name, image in self.images(writable).items()}


class Sheets:
    """The parent's stock of shared files. They are reused from case to case, since fresh pages are slow."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders, self.count = folders, itertools.count()
        self.files: dict[str, tuple[Path, int]] = {}

    def sheet(self, role: str, layouts: Mapping[str, Layout]) -> Sheet:
        needed = max(1 << 20, sum(map(buffer_bytes, layouts.values())))
        if role not in self.files or self.files[role][1] < needed:
            if role in self.files:
                with contextlib.suppress(OSError):  # on Windows the janitor gets it later
                    self.files.pop(role)[0].unlink()
            # Writing past a full tmpfs is a SIGBUS, and containers have a small one. Three sheets must fit.
            free = {folder: shutil.disk_usage(folder).free for folder in self.folders}
            folder = next((folder for folder in free if free[folder] > 3 * needed), self.folders[-1])
            if free[folder] < needed:
                raise Fault("unsupported", f"needs {needed:,} bytes in {folder.parent}, which has {free[folder]:,}")
            path = folder / f"{role}-{next(self.count)}"
            with path.open("wb") as file:
                file.truncate(needed)
            self.files[role] = path, needed
        return Sheet(role, self.files[role][0], layouts)
