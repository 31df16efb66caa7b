"""The tuning file: each kernel's best config, by device and case."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import filelock
from pydantic import Field, ValidationError

from benchkit.errors import BadInput
from benchkit.results import atomic
from benchkit.results.record import Model, Record
from benchkit.spec.text import parse_json, read_text

FORMAT = 1

Key = tuple[str, str, str, str, str]


def pinning(fixed: Mapping[str, Any]) -> str:
    """A search with some tunables fixed has a winner of its own."""
    return json.dumps(fixed, sort_keys=True)


class Winner(Model):
    device: str
    backend: str
    kernel: str
    case_digest: str
    case: str
    source_digest: str
    config: dict[str, Any]
    fixed: dict[str, Any] = Field(default_factory=dict)
    gain: float | None = None

    @property
    def key(self) -> Key:
        return self.device, self.backend, self.kernel, self.case_digest, pinning(self.fixed)


def path_in(storage: Path) -> Path:
    """Two folders down, where pytest-benchmark does not take it for a run."""
    return storage / "benchkit" / "tuning" / "winners.json"


def load(storage: Path) -> dict[Key, Winner]:
    path = path_in(storage)
    if not path.exists():
        return {}
    document = parse_json(read_text(path), str(path))
    try:
        if document["format"] != FORMAT:
            raise BadInput(
                f"{path}: has format {document['format']!r:.20}, and this benchkit reads {FORMAT}; upgrade it"
            )
        return {winner.key: winner for winner in map(Winner.model_validate, document["winners"])}
    except (KeyError, TypeError, ValidationError):
        raise BadInput(f"{path}: a damaged tuning file; mend it, or delete it and run `benchkit tune` again") from None


def store(storage: Path, records: Iterable[Record]) -> None:
    new = [
        Winner(
            device=r.device.name,
            fixed=r.tuning.fixed,
            gain=r.speedup and r.speedup.value,
            **r.model_dump(include=set(Winner.model_fields) - {"device"}),
        )
        for r in records
        if r.tuning and r.tuning.place == "winner"
    ]
    if not new:
        return
    path = path_in(storage)
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_suffix(".lock")):
        winners = load(storage) | {winner.key: winner for winner in new}
        document = {"format": FORMAT, "winners": [winner.model_dump() for winner in winners.values()]}
        atomic.write_text(path, json.dumps(document, indent=1) + "\n")
