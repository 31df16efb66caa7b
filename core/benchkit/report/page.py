"""A report as lines and tables, and how a terminal shows it. Users' text is never read as markup."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

from rich.console import Console
from rich.table import Table
from rich.text import Text

WIDTH = 100
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Control characters as escapes, so that a name cannot move the cursor or forge a line."""
    return CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


@dataclass(frozen=True)
class Line:
    text: str = ""
    style: str = ""


@dataclass
class Grid:
    headers: Sequence[str]
    """One that begins with `>` heads a column of numbers."""
    rows: list[Sequence[str | Line]] = field(default_factory=list)

    def cells(self) -> tuple[list[str], list[list[Line]]]:
        """The headers and rows, without the columns that are empty."""
        padded = [[*row, *[""] * (len(self.headers) - len(row))] for row in self.rows]
        rows = [[cell if isinstance(cell, Line) else Line(cell) for cell in row] for row in padded]
        used = [index for index in range(len(self.headers)) if any(row[index].text for row in rows)]
        return [self.headers[index] for index in used], [[row[index] for index in used] for row in rows]


Page = list[Line | Grid]


def console(stderr: bool = False) -> Console:
    in_pipe = not (sys.stderr if stderr else sys.stdout).isatty() and not os.environ.get("COLUMNS")
    return Console(stderr=stderr, width=WIDTH if in_pipe else None, highlight=False, markup=False, emoji=False)


def show(page: Page) -> None:
    out = console()
    for part in page:
        if isinstance(part, Line):
            text = Text(visible(part.text).lstrip(" "), part.style)
            indent = len(part.text) - len(part.text.lstrip(" "))
            for line in text.wrap(out, out.width - indent):
                line.rstrip()
                out.print(Text(" " * indent) + line)
            continue
        headers, rows = part.cells()
        table = Table(box=None, pad_edge=False, padding=(0, 1), header_style="bold")
        for header in headers:
            numeric = header.startswith(">")
            short = numeric or header in ("status", "verdict")
            title = Text(visible(header.lstrip(">")))
            table.add_column(title, justify="right" if numeric else "left", no_wrap=short, overflow="fold")
        for row in rows:
            table.add_row(*(Text(visible(cell.text), cell.style) for cell in row))
        out.print(table)
