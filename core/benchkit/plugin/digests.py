"""Which files make up a kernel."""

import hashlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = {".py", ".wgsl", ".cu", ".cuh", ".h", ".hpp", ".cl", ".metal", ".glsl", ".toml"}
# Not `ast`, which would add half a second to every command, and cannot read a file with a syntax error.
IMPORT = re.compile(r"[\n;:][ \t]*(?:from\s+([\w.]+)\s*)?\bimport\b\s*(\([^)]*\)|[\w., \t]+|\*)")
CONTINUATION_OR_COMMENT = re.compile(r"\\\r?\n|#.*")
QUOTED = re.compile(r"""["']([\w./ -]{1,200})["']""")


def text_of(path: Path) -> str:
    raw = path.read_bytes()
    return raw.decode("utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", errors="replace")


def imports_in(text: str) -> Iterator[str]:
    """Every dotted name that may be a module. What `from` takes out of a package may be one too."""
    for package, names in IMPORT.findall("\n" + CONTINUATION_OR_COMMENT.sub(" ", text)):
        if package := package.strip("."):
            yield package
        yield from (f"{package}.{name}".lstrip(".") for name in re.findall(r"\w[\w.]*", names))


def imported_from_elsewhere(name: str) -> list[Path]:
    """A user's own module that this process has imported, from wherever their `sys.path` led."""
    file, top = getattr(sys.modules.get(name), "__file__", None), name.partition(".")[0]
    if not isinstance(file, str) or top == "benchkit" or top in sys.stdlib_module_names:
        return []
    theirs = file.endswith(".py") and not {"site-packages", "dist-packages"} & set(Path(file).parts)
    return [Path(file).resolve()] * theirs


def places_of(dotted: str, folder: Path) -> list[Path]:
    """The files in a folder that an import may run."""
    top, base = folder / dotted.partition(".")[0], dotted.replace(".", "/")
    if not top.exists() and not top.with_suffix(".py").exists():  # most names are a library's
        return []
    return [folder / f"{base}.py", folder / base / "__init__.py", top / "__init__.py"]


def source_files(file: Path) -> list[Path]:
    """A whole package; or one file, with the neighbours that it imports or names, and theirs in turn."""
    found: dict[Path, None] = {}
    waiting, home = [file], file.parent
    followed: dict[Path, set[str]] = defaultdict(set)  # by folder: a package's files import much the same names
    while waiting:
        path = waiting.pop()
        if path in found or not path.is_file():
            continue
        found[path] = None
        if path.name == "__init__.py":
            waiting += (p for p in path.parent.rglob("*") if p.suffix in SUFFIXES)
        text = text_of(path)
        imports = set(imports_in(text)) if path.suffix == ".py" else set()
        for dotted in imports - followed[home]:
            waiting += imported_from_elsewhere(dotted)
            if file.name == "__init__.py" and dotted.startswith("benchkit_"):  # code that plugins share
                waiting.append(home.parent / dotted.split(".")[0] / "__init__.py")
        for folder in {home, path.parent}:
            waiting += (place for dotted in imports - followed[folder] for place in places_of(dotted, folder))
            followed[folder] |= imports
        if file.name != "__init__.py":
            quoted = QUOTED.findall(text)
            folders = [path.parent, *(path.parent / name for name in quoted if name.isidentifier())]
            names = [name for name in quoted if Path(name).suffix in SUFFIXES]
            waiting += ((folder / name).resolve() for name in names for folder in folders)
        waiting.append(path.with_name(path.name + ".toml"))
    return sorted(found)


def imported_libraries(file: Path) -> set[str]:
    texts = (text_of(path) for path in source_files(file) if path.suffix == ".py")
    return {dotted.partition(".")[0] for text in texts for dotted in imports_in(text)}


def source_digest(file: Path) -> str:
    total = hashlib.sha256()
    for path in source_files(file):
        total.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return total.hexdigest()[:16]
