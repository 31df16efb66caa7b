"""The table of `tune`."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchkit.report import numbers
from benchkit.report.page import Grid, Line, Page
from benchkit.report.run import device_lines, grouped, labeller, reasons
from benchkit.results.record import Record


def settings(config: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in config.items()) or "(no tunables)"


def placed(records: Sequence[Record], place: str) -> list[Record]:
    return [record for record in records if record.tuning and record.tuning.place == place]


def gain(winner: Record) -> str:
    if winner.speedup:
        return numbers.times(winner.speedup.value, winner.speedup.low, winner.speedup.high)
    return "is the default" if winner.tuning and winner.tuning.default else "default fails"


def tuning_page(records: Sequence[Record], left_out: str = "") -> Page:
    label = labeller(records)
    grid = Grid(["case, kernel, winner", ">time", ">gain over default", ">tried", ">failed"])
    for (case, name), own in grouped(records, lambda r: (r.case, label(r))).items():
        tried = f"{len(own)} of {max(len(own), own[0].tuning.space if own[0].tuning else 1):,}"
        grid.rows.append([Line(f"{case}, {name}", "bold"), "", "", tried, str(sum(r.failed for r in own) or "")])
        winners = placed(own, "winner")
        grid.rows += [[f"  {settings(r.config)}", numbers.duration(r.median), gain(r)] for r in winners]
        for record in placed(own, "tied"):
            differing = {name: value for name, value in record.config.items() if winners[0].config[name] != value}
            grid.rows.append([Line(f"  a tie with {settings(differing)}", "dim"), numbers.duration(record.median)])
        if not winners:
            grid.rows.append([Line("  no right candidate", "bold red")])
    named = [r.model_copy(update={"kernel": f"{r.kernel} {settings(r.config)}"}) if r.failed else r for r in records]
    found = numbers.counted(len(placed(records, "winner")), "winner")
    summary = Line(f"{found} stored, for `benchkit run --tuned`{left_out}", "bold")
    return [*device_lines(records), Line(), grid, Line(), *reasons(named), summary]
