"""Delimited text as people save it: any common delimiter, and page text above the header."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

HEADER_WITHIN = 200

Columns = Mapping[str, str]
"""For each column, the pattern of its heading. A name that ends in `?` is optional."""


def plain(heading: str) -> str:
    return re.sub(r"[\s_]+", " ", heading).strip().lower()


def positions(headings: list[str], columns: Columns) -> dict[str, int] | None:
    found = {}
    for name, pattern in columns.items():
        matching = [index for index, heading in enumerate(headings) if re.fullmatch(pattern, plain(heading))]
        if matching:
            found[name.rstrip("?")] = matching[0]
        elif not name.endswith("?"):
            return None
    return found


def split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [line]


@dataclass(frozen=True)
class Table:
    header: int
    """The header's line."""
    rows: Iterator[tuple[int, dict[str, str]]]
    """Each with its line."""
    unused: list[str]


def delimited(lines: list[str], columns: Columns, delimiters: str) -> Table | None:
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for delimiter in delimiters:
            if found := positions(headings := split(line, delimiter), columns):
                unused = [text.strip() for at, text in enumerate(headings) if at not in found.values() and text.strip()]
                return Table(number, rows(lines, number, delimiter, found, len(headings)), unused)
    return None


def rows(
    lines: list[str], header: int, delimiter: str, found: Mapping[str, int], width: int
) -> Iterator[tuple[int, dict[str, str]]]:
    for number, line in enumerate(lines[header:], header + 1):
        cells = split(line, delimiter)
        if not "".join(cells).strip() or line == lines[header - 1]:
            continue
        # The last column holds commas, and is often left unquoted.
        cells[width - 1 :] = [delimiter.join(cells[width - 1 :]).rstrip(delimiter)]
        yield number, {name: cells[index].strip() if index < len(cells) else "" for name, index in found.items()}
