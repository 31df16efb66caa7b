"""Records are written down as each case finishes, so that a run which is killed can be resumed."""

import contextlib
import json
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import platformdirs

from benchkit.results.record import Record

KEEP_SECONDS = 30 * 86400


class Journal:
    """One line for each case. Runs of the same command in the same folder share a `key`."""

    def __init__(self, key: str) -> None:
        folder = Path(os.environ.get("BENCHKIT_CACHE_DIR") or platformdirs.user_cache_dir("benchkit")) / "journal"
        self.earlier: list[Path] = []
        self.path = folder / f"{key}-{time.time_ns()}-{secrets.token_hex(4)}.jsonl"
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            self.earlier = sorted(folder.glob(f"{key}-*.jsonl"))
            for old in folder.glob("*.jsonl"):
                if old.stat().st_mtime < time.time() - KEEP_SECONDS:
                    old.unlink()

    def finished(self) -> Iterator[list[Record]]:
        """Each case that earlier runs finished, oldest first."""
        for path in self.earlier:
            with contextlib.suppress(OSError), path.open("rb") as lines:
                for line in lines:
                    with contextlib.suppress(ValueError, TypeError):  # the last line may have been cut short
                        yield [Record.model_validate(item) for item in json.loads(line)]

    def add(self, records: Sequence[Record]) -> None:
        items = [r.model_dump(mode="json") | {"samples": r.samples, "iterations": r.iterations} for r in records]
        with self.path.open("a") as file:
            file.write(json.dumps(items) + "\n")

    def discard(self) -> None:
        for path in (*self.earlier, self.path):
            with contextlib.suppress(OSError):
                path.unlink()
