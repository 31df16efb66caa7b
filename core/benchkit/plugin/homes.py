"""A user's file can import its neighbours, as a script can, even if another file's neighbours have the same names."""

import sys
from functools import cache
from pathlib import Path
from types import ModuleType

put_aside: dict[Path, dict[str, ModuleType]] = {}
"""Each folder met so far, with its modules whose names another folder has taken. The last is the current one."""


def enter(file: Path | None) -> None:
    """From now on, imports find this file's neighbours before those of other users' files."""
    if file is None or (home := file.parents[file.name == "__init__.py"]) == next(reversed(put_aside), None):
        return
    own = put_aside.pop(home, {})
    for other, theirs in put_aside.items():
        for top in names_in(home) & names_in(other):
            family = {name: module for name, module in sys.modules.items() if name.partition(".")[0] == top}
            if any(comes_from(module, other / top) for module in family.values()):
                theirs |= {name: sys.modules.pop(name) for name in family}
    sys.modules.update(own)
    # After the libraries, so that a file called `queue.py` breaks none of them.
    places = [index for index, entry in enumerate(sys.path) if entry == str(home) or Path(entry) in put_aside]
    sys.path[:] = [entry for entry in sys.path if entry != str(home)]
    sys.path.insert(min(places, default=len(sys.path)), str(home))
    put_aside[home] = {}


@cache
def names_in(folder: Path) -> frozenset[str]:
    return frozenset(path.stem for path in folder.iterdir() if path.suffix == ".py" or path.is_dir())


def comes_from(module: ModuleType, base: Path) -> bool:
    file = getattr(module, "__file__", None)
    return isinstance(file, str) and Path(file).with_suffix("").is_relative_to(base)
