"""Failures by name: from a result file or a `name | error` table, and grouped by cause."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchkit.errors import BadInput
from benchkit.results import files
from benchkit.results.record import Record
from benchkit.spec.text import parse_json, read_text

RULE = re.compile(r"\s*\|?(\s*:?-+:?\s*\|)+\s*:?-*:?\s*")
CELL = re.compile(r"((?:\\.|[^|])*+)\|")
VARYING = [
    (r" \([^()]{1,200}, line \d+\)", ""),
    (r"\[[^\[\]]{0,200}\]", "[…]"),
    (r"""(?<!\w)('[^']{0,200}'|"[^"]{0,200}"|`[^`]{0,200}`)""", "…"),
    (r"^\w+\(\):", "…():"),
    (r"\b[A-Za-z_]\w{0,99}((\.|::|/)[A-Za-z_]\w{0,99})+", "…"),
    (r"\b(elements of|input:|output|input) [A-Za-z_]\w*(?= are| changed|,|$)", r"\1 …"),
    (r"(?<![\w.])[-+]?(0x[0-9a-fA-F]+|nan\b|inf\b|\d+(,\d{3})*(\.\d+)?(e[-+]?\d+)?)", "N"),
    (r"\b(?=\w*[_\d])\w+\b(?!\()", "…"),
]


@dataclass(frozen=True)
class Failure:
    name: str
    error: str


def name_of(record: Record) -> str:
    return f"{record.case} [{record.contender}]"


def of_records(records: Iterable[Record]) -> list[Failure]:
    return [Failure(name_of(r), f"{r.status}: {r.reason}") for r in records if r.failed and not r.revision]


def unescaped(cell: str) -> str:
    return html.unescape(re.sub(r"\\([^\w\s]|_)", r"\1", cell)).replace("\u200b", "").strip()


def of_table(text: str, source: str) -> tuple[list[Failure], int]:
    """The rows, and how many other lines there were. The table starts below its first rule of dashes, if it has one."""
    lines, found = text.split("\n"), []
    rules = [number for number, line in enumerate(lines, 1) if RULE.fullmatch(line[:500])]
    start, headed = (rules[0], True) if rules else (0, False)
    ignored = sum(bool(line.strip()) for line in lines[: max(0, start - 2)])
    # Page text may hold a bar too. Where the rows begin with one, the table ends with the last such line.
    barred = [number for number, line in enumerate(lines, 1) if number > start and line.lstrip().startswith("|")]
    end = barred[-1] if start + 1 in barred[:1] else len(lines)
    for number, line in enumerate(lines[start:], start + 1):
        cells = CELL.findall(line.strip().removeprefix("|") + "|") if "|" in line else line.strip().split("\t")
        cells = cells or [""]
        name, error = unescaped(cells[0]), unescaped("|".join(cells[1:]).rstrip("| "))
        if (name.lower(), error.lower()) == ("name", "error") or RULE.fullmatch(line[:500]):
            headed = True
        elif name and len(cells) > 1 and number <= end:
            found.append(Failure(name, error or "(no message)"))
        elif error and not name:
            raise BadInput(f"{source}: line {number}: the row has no name")
        else:
            ignored += bool(line.strip("| \t"))
    if not (found or headed):
        raise BadInput(f"{source}: neither a result file nor a table of `name | error` rows")
    return found, ignored


def read(path: Path) -> tuple[list[Failure], int]:
    text = read_text(path)
    if text.lstrip().startswith("{"):
        return of_records(files.from_document(parse_json(text, str(path)), path).records), 0
    return of_table(text, str(path))


def cause_of(error: str) -> str:
    """The message with its names and numbers blanked, but for the exception's own."""
    kind = re.match(r"(\w+: )?([\w.]{0,200}(Error|Exception): )?", error)
    head = kind[0] if kind else ""
    rest = error[len(head) :][:1000]
    for pattern, blank in VARYING:
        rest = re.sub(pattern, blank, rest)
    return head + rest


def by_cause(failures: Sequence[Failure]) -> list[tuple[str, list[Failure]]]:
    """The largest group first. One whose messages are all the same keeps that message."""
    groups = defaultdict(list)
    for failure in failures:
        groups[cause_of(failure.error)].append(failure)
    named = [(own[0].error if len({f.error for f in own}) == 1 else cause, own) for cause, own in groups.items()]
    return sorted(named, key=lambda group: -len(group[1]))
