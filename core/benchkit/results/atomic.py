"""Files appear whole or not at all."""

import os
import secrets
from pathlib import Path

from benchkit.errors import BadInput


def write_text(path: Path, text: str) -> None:
    data = text.encode(errors="backslashreplace")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            path.write_bytes(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{secrets.token_hex(6)}.part")
        try:
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"{path}: cannot be written: {error.strerror}") from None


def require_writable(flag: str, path: Path, *, folder: bool = False) -> None:
    """Before the work, so that none is lost to a mistyped path."""
    nearest = next(place for place in (path.absolute(), *path.absolute().parents) if os.path.exists(place))  # noqa: PTH110
    if nearest.is_dir() != (folder or nearest != path.absolute()):
        raise BadInput(f"{flag} {path}: {nearest.name} is {'a' if nearest.is_dir() else 'not a'} folder")
    if not os.access(nearest, os.W_OK):
        raise BadInput(f"{flag} {path}: no permission to write there")
