"""Two runs on one machine never time on the same silicon at once."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import filelock

from benchkit.errors import Note, Unavailable
from benchkit.plugin.types import DeviceInfo
from benchkit.spec.case import digest


def lock_folder() -> Path:
    # Not TMPDIR, which may differ between the users and jobs of one machine.
    shared = (
        Path("/tmp") if os.access("/tmp", os.W_OK) else Path(os.environ.get("PROGRAMDATA") or tempfile.gettempdir())
    )
    folder = Path(os.environ.get("BENCHKIT_LOCK_DIR") or shared / "benchkit.locks")
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o777)
    return folder


@contextlib.contextmanager
def exclusive(devices: Iterable[DeviceInfo], say: Callable[[str], None]) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        # Always in one order, so that two runs cannot wait for each other.
        for key, name in sorted({info.lock: info.name for info in devices}.items()):
            try:
                lock = filelock.FileLock(lock_folder() / f"{digest(key)}.lock", mode=0o666)
                try:
                    held.enter_context(lock.acquire(timeout=0))
                except filelock.Timeout:
                    say(Note(f"waiting for another run that is timing on {name}"))
                    held.enter_context(lock.acquire(poll_interval=0.02))
            except OSError as error:
                raise Unavailable(f"cannot lock {name}: {error}; set BENCHKIT_LOCK_DIR to a shared folder") from None
        yield
