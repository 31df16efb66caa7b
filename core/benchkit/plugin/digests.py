"""Which files make up a kernel."""

import hashlib
import re
import sys
from pathlib import Path

SUFFIXES = {".py", ".wgsl", ".cu", ".cuh", ".h", ".hpp", ".cl", ".metal", ".glsl", ".toml"}
IMPORT = re.compile(r"^\s*(?:from\s+([\w.]+)\s+import|import\s+([\w., ]+))", re.MULTILINE)
QUOTED = re.compile(r"""["']([\w./ -]{1,200})["']""")


def imported_from_elsewhere(name: str) -> list[Path]:
    """A user's own module that this process has imported, from wherever their `sys.path` led."""
    file, top = getattr(sys.modules.get(name), "__file__", None), name.partition(".")[0]
    if not isinstance(file, str) or top.startswith("benchkit") or top in sys.stdlib_module_names:
        return []
    theirs = file.endswith(".py") and not {"site-packages", "dist-packages"} & set(Path(file).parts)
    return [Path(file).resolve()] * theirs


def source_files(file: Path) -> list[Path]:
    """A whole package; or one file, with the neighbours that it imports or names, and theirs in turn."""
    found: dict[Path, None] = {}
    waiting = [file]
    while waiting:
        path = waiting.pop()
        if path in found or not path.is_file():
            continue
        found[path] = None
        if path.name == "__init__.py":
            waiting += (p for p in path.parent.rglob("*") if p.suffix in SUFFIXES)
        text = path.read_text(errors="replace")
        for dotted in (word for pair in IMPORT.findall(text) for word in re.findall(r"\w[\w.]*", " ".join(pair))):
            base = file.parent / dotted.replace(".", "/")
            waiting += [Path(f"{base}.py"), base / "__init__.py", file.parent / dotted.split(".")[0] / "__init__.py"]
            waiting += imported_from_elsewhere(dotted)
        if file.name != "__init__.py":
            quoted = QUOTED.findall(text)
            folders = [path.parent, *(path.parent / name for name in quoted if name.isidentifier())]
            names = [name for name in quoted if Path(name).suffix in SUFFIXES]
            waiting += ((folder / name).resolve() for name in names for folder in folders)
        waiting.append(path.with_name(path.name + ".toml"))
    return sorted(found)


def imported_libraries(file: Path) -> set[str]:
    texts = (path.read_text(errors="replace") for path in source_files(file) if path.suffix == ".py")
    return {word for text in texts for pair in IMPORT.findall(text) for word in re.findall(r"\w+", " ".join(pair))}


def source_digest(file: Path) -> str:
    total = hashlib.sha256()
    for path in source_files(file):
        total.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return total.hexdigest()[:16]
