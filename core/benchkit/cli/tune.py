"""`tune`."""

from typing import Annotated, Any

from benchkit.cli.flags import Specs, flag, importing, judging, shaping, takes, timing


@takes(judging, shaping, importing, timing)
def tune(
    specs: Specs = None,
    budget: Annotated[int, flag("--budget", "N", "The most configs per kernel and case. Default: 48.")] = 48,
    **flags: Any,
) -> None:
    """Search each kernel's tunables, and store the fastest right config for `run --tuned`."""
    from benchkit.cli.driver import drive

    drive("tune", specs or [], budget=budget, **flags)
