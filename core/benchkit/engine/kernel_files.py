"""`--kernel` words that name files: bare shaders, and `FILE.py:FUNCTION`."""

import glob
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchkit.engine.fault import Fault
from benchkit.engine.lab import Lab
from benchkit.errors import BadInput
from benchkit.plugin.digests import imported_libraries
from benchkit.plugin.sources import BackendEntry, KernelEntry, Source

FUNCTION = re.compile(r"(.+\.py):([^:/\\]*)")


def is_file(word: str, lab: Lab) -> bool:
    suffixes = (".py", *(suffix for backend in lab.catalog.backends.values() for suffix in backend.suffixes))
    return word in lab.options.moved or bool(FUNCTION.fullmatch(word)) or word.endswith(suffixes)


def expand(flag: str, word: str, lab: Lab) -> Iterator[Source]:
    found = FUNCTION.fullmatch(word)
    pattern, function = found.groups() if found else (word, None)
    if pattern.endswith(".py") and not (function or "").isidentifier():
        raise BadInput(f"{flag} {word}: name the function too, as in {pattern}:FUNCTION")
    if word in lab.options.moved:
        yield Source(word, path=lab.options.moved[word], function=function)
        return
    names = [pattern] if Path(pattern).is_file() else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
    if not names:
        raise BadInput(f"{flag} {word}: no such file")
    for path in map(Path, names):
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        yield Source(shown.as_posix() + (f":{function}" if function else ""), path=path.resolve(), function=function)


def home_of(source: Source, backends: Sequence[BackendEntry]) -> BackendEntry | None:
    """A shader goes by its suffix. A function goes to the backend of the library that its file imports."""
    assert source.path
    if not source.function:
        return next((backend for backend in backends if source.path.suffix in backend.suffixes), None)
    libraries, able = imported_libraries(source.path), {b.name: b for b in backends if b.runs_functions}
    liked = [name for name in ("triton", "cupy", "torch") if name in libraries] + ["numpy"]
    return next((able[name] for name in (*liked, *able) if name in able), None)


def entries(words: Sequence[str], chosen: Sequence[BackendEntry], lab: Lab) -> list[KernelEntry]:
    """With no backend chosen, each file picks its own."""
    found = {}
    for source, alone in (
        (s, len(own) == 1) for word in words if (own := [*expand("--kernel", word, lab)]) for s in own
    ):
        assert source.path
        home = home_of(source, chosen or list(lab.catalog.backends.values()))
        if home is None:
            fitting = home_of(source, list(lab.catalog.backends.values()))
            hint = f"; try --backend {fitting.name}" if fitting else ""
            raise BadInput(f"--kernel {source.name}: no chosen backend runs such a file{hint}")
        hosted = Source(source.name, path=source.path, function=source.function, backend=home)
        found[source.path, source.function] = describe(hosted, lab, alone)
    return list(found.values())


def describe(source: Source, lab: Lab, alone: bool) -> KernelEntry:
    assert source.path and source.backend
    try:
        return lab.scout.ask("describe", source).kernels[0]  # type: ignore[no-any-return]
    except Fault as fault:
        if alone and fault.status == "bad":
            raise BadInput(*fault.reason.splitlines()) from None
        # One of many fails again in its worker, and so gets a record of its own.
        return KernelEntry("*", source.backend.name, source.name, source)
