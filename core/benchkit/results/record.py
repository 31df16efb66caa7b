"""What became of one kernel on one case."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

FAILED = ("wrong", "error", "crashed", "timeout")

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Model(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class Hardware(Model):
    name: str
    kind: str
    driver: str = ""
    id: str = ""


class Speedup(Model):
    """The baseline's time over this one, with its 95% interval."""

    baseline: str
    value: Positive
    low: Positive
    high: Positive
    clock: str = "host"


class Roof(Model):
    """The best copy of the op's own byte count. `ratio` is this kernel's time over the copy's, paired."""

    kernel: str
    time: Positive
    ratio: Positive
    low: Positive
    high: Positive

    @property
    def version(self) -> str:
        """Of the device's set of copies. Which of the set is best may differ from run to run."""
        return self.kernel.rpartition("-")[2]


class Tuning(Model):
    place: str
    """`winner`, `tied` with it, a `finalist` that was slower, or only `screened`."""
    default: bool
    space: int
    fixed: dict[str, Any] = {}


class Record(Model):
    """docs/results.md describes each key."""

    case: str
    op: str
    backend: str
    kernel: str
    config: dict[str, Any] = {}
    choice: Literal["default", "set", "tuned"] = "default"
    device: Hardware
    status: Literal["ok", "wrong", "unsupported", "error", "crashed", "timeout"]
    reason: str | None = None
    detail: str | None = None
    phase: str | None = None
    bad_case: bool = False
    lost: bool = False
    notes: list[str] = []

    median: Positive | None = None
    interval: tuple[Positive, Positive] | None = None
    metrics: dict[str, float] = {}
    clock: str | None = None
    cache: str | None = None
    baseline: str | None = None
    speedup: Speedup | None = None
    roof: Roof | None = None
    roof_fraction: float | None = None
    tuning: Tuning | None = None
    reproducer: dict[str, Any] | None = None

    case_digest: str = ""
    source_digest: str = ""
    revision: str | None = None
    machine: str = ""
    trial: str = ""
    probe_seed: int | None = None
    bound: str | None = None
    tolerance: dict[str, float] | None = None
    worst_error: float | None = None
    guards: bool | None = None
    primary: bool = False
    moved_bytes: float = 0.0
    calls: dict[str, int] = {}

    samples: list[float] = Field([], exclude=True, repr=False)
    """Seconds per launch. A file keeps them, and `iterations`, beside the record in `stats`."""
    iterations: int = Field(1, exclude=True)
    grain: float = Field(0.0, exclude=True, repr=False)
    """The part of the interval's half-width that is due to the clock's tick. No file keeps it."""
    stats: dict[str, Any] = Field({}, exclude=True, repr=False)
    """pytest-benchmark's statistics, if the record was read from a file."""

    @property
    def failed(self) -> bool:
        return self.status in FAILED

    @property
    def contender(self) -> str:
        return f"{self.backend}/{self.kernel}" + (f"@{self.revision}" if self.revision else "")

    @property
    def variant(self) -> str:
        """How the config was chosen. Values that were set by hand are part of it; tuned ones may change."""
        return json.dumps(self.config, sort_keys=True) if self.choice == "set" else self.choice

    @property
    def identity(self) -> tuple[str, ...]:
        """Equal for the same kernel on the same work and device. Times compare if clock and cache agree too."""
        return self.case_digest, self.contender, self.variant, self.device.name
