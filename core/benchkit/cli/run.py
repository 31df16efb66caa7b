"""`run` and `check`."""

from pathlib import Path
from typing import Annotated, Any

from benchkit.cli.flags import Specs, flag, judging, takes, timing


@takes(judging, timing)
def run(
    specs: Specs = None,
    baseline: Annotated[str | None, flag("--baseline", "BACKEND[/KERNEL]", "Give speedups over this.")] = None,
    tuned: Annotated[bool, flag("--tuned", None, "Use the configs that `tune` stored.")] = False,
    profile: Annotated[bool, flag("--profile", None, "One warmed launch in an NVTX range, untimed.")] = False,
    **flags: Any,
) -> None:
    """Check each kernel, then time it."""
    from benchkit.cli.driver import drive

    drive("run", specs or [], baseline=baseline, tuned=tuned, profile=profile, **flags)


@takes(judging)
def check(
    specs: Specs = None,
    dump: Annotated[Path | None, flag("--dump", "DIR", "Write DIR/<case>/<tensor>.npy for the first kernel.")] = None,
    **flags: Any,
) -> None:
    """Check each kernel against the float64 reference, without timing it."""
    from benchkit.cli.driver import drive

    drive("check", specs or [], dump=dump, **flags)
