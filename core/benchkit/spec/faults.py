"""Collects what is wrong with a file, so that all of it is reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from benchkit.errors import BadInput

MAX_SHOWN = 200


@dataclass
class Faults:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Notes a `BadInput` under this place, and carries on after the block."""
        try:
            yield
        except BadInput as error:
            self.errors += [f"{place}: {cause}" if place else cause for cause in error.args]

    def require(self, holds: object, message: str) -> bool:
        if not holds:
            self.errors.append(message)
        return bool(holds)

    def settle(self) -> None:
        """Raises every error at once, if there is one."""
        errors = list(dict.fromkeys(self.errors))
        if len(errors) > MAX_SHOWN:
            errors[MAX_SHOWN:] = [f"and {len(errors) - MAX_SHOWN} more"]
        if errors:
            raise BadInput(*errors)
