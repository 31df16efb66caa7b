"""Several specs as one file."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchkit.ops import BUILT_IN
from benchkit.ops.resolve import op_name
from benchkit.spec.faults import Faults
from benchkit.spec.load import cases_of


def merged(specs: Iterable[tuple[Any, str, Path]], folder: Path, op: str | None, faults: Faults) -> dict[str, Any]:
    """Each case gets its op written in, since the file that it came from may have been all that said so."""
    head: dict[str, Any] = {}
    cases: dict[str, Any] = {}
    for content, source, home in specs:
        before = len(faults.errors)
        loaded = cases_of(content, source, home, faults)
        if len(faults.errors) > before:
            continue
        by_name = {case.name: case for case in loaded}
        for written in content["cases"]:
            case = by_name.get(written["name"]) or next(c for c in loaded if c.name.startswith(f"{written['name']}["))
            with faults.at(case.place):
                entry = {"name": written["name"], "op": op_name(case, op, BUILT_IN)}
                entry |= {key: value for key, value in written.items() if key != "op"}
                faults.require(cases.setdefault(entry["name"], entry) == entry, f"{case.place}: name: used twice")
            if home.resolve() != folder.resolve() and case.stored:
                faults.warnings.append(f"{case.place}: copy its .npy files to {folder}")
        for key, value in content.items():
            if key not in ("op", "cases") and head.setdefault(key, value) != value:
                faults.warnings.append(f"{source}: its {key} was dropped, since an earlier file has one")
    return head | {"cases": list(cases.values())}


def spec_text(spec: dict[str, Any]) -> str:
    """A case on each line, which suits diffs and grep."""
    head = "".join(f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in spec.items() if key != "cases")
    cases = ",\n".join(f"  {json.dumps(case)}" for case in spec["cases"])
    return f'{{\n{head} "cases": [\n{cases}\n ]\n}}\n'
