"""Outside formats to specs. A file's format is found from its content, and nothing in it is ever run."""

import contextlib
import re
from pathlib import Path
from typing import Any

from benchkit.errors import BadInput
from benchkit.importers import onnx_model, pasted, trace, trace_rows, weights
from benchkit.importers.harvest import Harvest
from benchkit.spec.text import decode, parse_json, read_bytes

FORMATS = "a spec, an operator trace, a table of weights (index,name,shape) or an ONNX model"


def read(path: Path, harvest: Harvest) -> Any:
    """A spec's content if the file is one. Otherwise None, and its calls are added to the harvest."""
    with contextlib.suppress(MemoryError):
        return read_content(read_bytes(path), path, harvest)
    raise BadInput(f"{path}: too large to parse in the memory that there is")


def read_content(raw: bytes, path: Path, harvest: Harvest) -> Any:
    source = str(path)
    if raw.startswith(b"PAR1"):
        return trace.add_rows(trace_rows.from_parquet(raw, source), source, harvest)
    if raw.startswith(b"\x08"):  # a model begins with field 1, its version; no text does
        return onnx_model.add_model(raw, path, harvest)
    text = decode(raw, source)
    if '"cases"' not in text:  # what pages and terminals add to a table, on the same lines
        text = re.sub(r"\x1b\[[0-9;]*m|^```\w*$", "", text, flags=re.MULTILINE)
    has_rows = re.search(r'"op(erator)?([ _]name)?"\s*:', text[:20_000], re.IGNORECASE) and '"args"' in text.lower()
    if re.match(r"\s*(\[\s*)?\{", text) and has_rows and '"cases"' not in text:
        return trace.add_rows(trace_rows.from_json(text, source), source, harvest)
    if re.match(r'\s*(\{|\[\s*[\[{"0-9\]])', text):
        return parse_json(text, source)
    if '"cases"' in text:
        return pasted.spec_in(text, source, harvest)
    if re.search(r"^[ \t]*(Operator:|cnt: *[0-9])", text, re.MULTILINE):
        return trace.add_rows(trace_rows.from_log(text, path), source, harvest)
    if "aten." in text:
        return trace.add_rows(trace_rows.from_table(text, source, harvest), source, harvest)
    if weights.add_table(text, path, harvest):
        return None
    if path.suffix.lower() == ".json":
        return parse_json(text, source) or {}
    raise BadInput(f"{source}: {'not ' + FORMATS if text.strip() else 'is empty'}")
