"""Users' files as text and as JSON, however they were saved."""

import codecs
import json
import re
from pathlib import Path
from typing import Any

from benchkit.errors import BadInput

MAX_FILE_BYTES = 256 << 20
MAX_NESTING = 64


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise BadInput(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
            return file.read()
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def decode(raw: bytes, source: str) -> str:
    """Text with plain newlines, from UTF-8, or UTF-16 or UTF-32 with or without a byte order mark."""
    encoding = json.detect_encoding(raw.removeprefix(codecs.BOM_UTF8))
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{source}: line {line}: not {encoding.upper()} text; save the file as UTF-8") from None
    return re.sub(r"\r+\n?", "\n", text.lstrip("\ufeff"))


def read_text(path: Path) -> str:
    return decode(read_bytes(path), str(path))


def parse_json(text: str, source: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            seen = dict.fromkeys(result, 0)
            for key, _ in pairs:
                seen[key] += 1
            twice = max(seen, key=lambda key: seen[key])
            raise BadInput(f"{source}: the key {twice!r} is given twice in one object, beside {list(result)[:6]}")
        return result

    try:
        value = json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise BadInput(f"{source}: line {error.lineno}, column {error.colno}: not JSON: {error.msg}") from None
    except RecursionError:
        raise BadInput(f"{source}: nested more than {MAX_NESTING} deep") from None
    except ValueError:
        raise BadInput(f"{source}: holds a number with thousands of digits") from None
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
    if level:
        raise BadInput(f"{source}: nested more than {MAX_NESTING} deep")
    return value
