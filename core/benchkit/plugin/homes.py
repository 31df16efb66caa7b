"""A user's file can import its neighbours, as a script can, even if another file's neighbours have the same names."""

import sys
from functools import cache
from pathlib import Path
from types import ModuleType

GIVEN = frozenset(sys.path)
put_aside: dict[Path, dict[str, ModuleType]] = {}
"""Each folder met so far, with its modules whose names another folder has taken. The last is the current one."""


def home_of(file: Path) -> Path:
    return file.parents[file.name == "__init__.py"]


def enter(file: Path) -> None:
    """From now on, imports find this file's neighbours before those of other users' files."""
    if (home := home_of(file)) == next(reversed(put_aside), None):
        return
    own = put_aside.pop(home, {})
    for other, theirs in put_aside.items():
        for top in names_in(home) & names_in(other):
            family = {name: module for name, module in sys.modules.items() if name.partition(".")[0] == top}
            if any(comes_from(module, other / top) for module in family.values()):
                theirs |= {name: sys.modules.pop(name) for name in family}
    sys.modules.update(own)
    put_aside[home] = {}
    # After the libraries, so that a file called `queue.py` breaks none of them.
    ours = [entry for folder in reversed(put_aside) if (entry := str(folder)) not in GIVEN]
    sys.path[:] = [*(entry for entry in sys.path if entry not in ours), *ours]


@cache
def names_in(folder: Path) -> frozenset[str]:
    return frozenset(path.stem for path in folder.iterdir() if path.suffix == ".py" or path.is_dir())


def comes_from(module: ModuleType, base: Path) -> bool:
    file = getattr(module, "__file__", None)
    return isinstance(file, str) and Path(file).with_suffix("").is_relative_to(base)
