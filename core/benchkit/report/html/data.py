"""What the page shows, as plain rows."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from benchkit.report import numbers
from benchkit.report.history import commit_of
from benchkit.report.tuning import gain, settings
from benchkit.results.files import Results
from benchkit.results.history import Track, tracks
from benchkit.results.record import Record
from benchkit.results.winners import Winner


def hardware(name: str) -> str:
    """One card is one device here, whichever graphics API reaches it."""
    return re.sub(r" \((Vulkan|Metal|D3D12|DX12|DirectX 12|OpenGL)\)$", "", name)


def names(record: Record) -> dict[str, Any]:
    device = hardware(record.device.name)
    variant = "" if record.choice == "default" else f" {record.variant}"
    return {
        "case": record.case,
        "op": record.op,
        "device": device,
        "kernel": record.contender + variant + record.device.name.removeprefix(device),
    }


def result_row(record: Record) -> dict[str, Any]:
    low, high = record.interval or (None, None)
    return names(record) | {
        "kind": record.device.kind,
        "status": record.status,
        "reason": record.reason,
        "detail": record.detail and record.detail[-4000:],
        "time": record.median,
        "low": low,
        "high": high,
        "shown": f"{numbers.duration(record.median)} {numbers.spread(record)}",
        "mode": f"{record.clock} clock, {record.cache} cache",
        "bytes": record.moved_bytes,
        # By the op's own byte count, as the roof is: a spec's metric may count otherwise.
        "rate": record.median and record.moved_bytes / record.median / 1e9,
        "roof": record.roof and record.roof_fraction and record.moved_bytes / record.roof.time / 1e9,
        "share": numbers.share(record.roof_fraction),
        "notes": "; ".join(record.notes),
    }


def history_row(track: Track, index: dict[int, int]) -> dict[str, Any]:
    steps = {id(point): ratio for point, ratio in track.steps()}
    points = [
        [
            index[id(p.run)],
            *(float(f"{t:.4g}") for t in (p.record.median, *(p.record.interval or ()))),
            steps.get(id(p)),
        ]
        for p in track.timed
        if p.record.interval
    ]
    return names(track.points[-1].record) | {"points": points, "stepped": bool(steps)}


def tuning_row(record: Record, default: Mapping[str, Any]) -> dict[str, Any]:
    assert record.tuning
    change = {name: value for name, value in record.config.items() if value != default.get(name)}
    return result_row(record) | {
        "kernel": record.contender,
        "config": settings(record.config),
        "change": settings(change) if change else "default",
        "place": record.tuning.place if record.status == "ok" else record.status,
        "gain": gain(record) if record.tuning.place == "winner" else "",
    }


def page_data(runs: Sequence[Results], winners: Sequence[Winner]) -> dict[str, Any]:
    tuned = {(r.case, r.identity): r for run in runs for r in run.records if r.tuning}
    plain = [Results([r for r in run.records if not r.tuning], run.name, run.when, run.commit) for run in runs]
    latest = {(r.case, r.identity, r.cache if r.median else None): r for run in plain for r in run.records}
    # A failure that a later run has mended is over, and a time that a later failure has overtaken is too.
    last = {(r.case, r.identity): r for run in plain for r in run.records}
    current = [r for r in latest.values() if (newest := last[r.case, r.identity]) is r or (r.median and newest.median)]
    defaults = {(r.case, r.contender, r.device.name): r.config for r in tuned.values() if r.tuning and r.tuning.default}
    index = {id(run): number for number, run in enumerate(plain)}
    ops = {record.case_digest: record.op for record in current}
    shown = {(r.case_digest, r.contender, r.device.name) for r in tuned.values()}
    stored = [
        {
            "case": w.case,
            "op": ops.get(w.case_digest),
            "device": hardware(w.device),
            "kernel": f"{w.backend}/{w.kernel}",
        }
        | {"config": settings(w.config), "place": "winner", "gain": w.gain and f"{numbers.figure(w.gain)}×"}
        for w in winners
        if (w.case_digest, f"{w.backend}/{w.kernel}", w.device) not in shown
    ]
    return {
        "runs": [{"name": run.name, "commit": commit_of(run), "when": run.when[:16].replace("T", " ")} for run in runs],
        "results": [result_row(record) for record in current],
        "history": [history_row(track, index) for track in tracks(plain) if len(track.timed) > 1],
        "tuning": [
            *(tuning_row(r, defaults.get((r.case, r.contender, r.device.name), {})) for r in tuned.values()),
            *stored,
        ],
    }
