"""The three ways in which benchkit says no, and the words for it. None of them is shown with a traceback."""

import difflib
from collections.abc import Iterable


class BadInput(Exception):
    """A spec, file or option is wrong. Each argument is one fault, with its place and cause."""

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


class Unavailable(Exception):
    """A package, driver or device is missing. The message says how to get it."""


class Unsupported(Exception):
    """A kernel, op or device declines a case that is valid in itself."""


class Note(str):
    """A message that informs. Any other is a warning."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    names = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower()[:200], names, n=1)
    if nearest:
        return f"did you mean {names[nearest[0]]!r}?"
    listed = list(names.values())
    return "known: " + (", ".join(listed[:20]) + (", ..." if len(listed) > 20 else "") or "none")
