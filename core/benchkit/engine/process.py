"""The parent's side of its child processes."""

import contextlib
import itertools
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchkit.engine import janitor
from benchkit.engine.fault import Fault

GONE = object()
SHARED_MEMORY = Path("/dev/shm")
# Out of the terminal's process group: Ctrl-C reaches the parent alone, which then tidies up.
DETACHED: dict[str, Any] = {"creationflags": 0x200} if sys.platform == "win32" else {"start_new_session": True}
WINDOWS_CRASHES = {0xC0000005: "an access violation", 0xC00000FD: "a stack overflow", 0xC0000409: "an abort"}


class Nursery:
    """Starts children, and sees that neither they nor their files outlive this process."""

    def __init__(self, verbose: bool = False) -> None:
        self.verbose, self.count = verbose, itertools.count()
        self.folder = Path(tempfile.mkdtemp(prefix="benchkit-"))
        self.folders = [self.folder]
        if os.access(SHARED_MEMORY, os.W_OK):
            self.folders.insert(0, Path(tempfile.mkdtemp(prefix="benchkit-", dir=SHARED_MEMORY)))
        command = [sys.executable, "-I", "-S", janitor.__file__, *map(str, self.folders)]
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.janitor = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, **quiet, **DETACHED)
        self.children: set[Child] = set()

    def tell_janitor(self, line: str) -> None:
        assert self.janitor.stdin
        with contextlib.suppress(OSError, ValueError):
            self.janitor.stdin.write(f"{line}\n".encode())

    def close(self) -> None:
        for child in list(self.children):
            child.close()
        assert self.janitor.stdin
        self.janitor.stdin.close()
        self.janitor.wait()


class Child:
    """An object in another process. Any failure of a call, a crash or a hang included, is a `Fault`."""

    def __init__(self, nursery: Nursery, role: str, environment: Mapping[str, str] | None = None) -> None:
        self.nursery, self.owed, self.alive = nursery, 0, True
        self.log, self.log_start = nursery.folder / f"{next(nursery.count)}.log", 0
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "benchkit.engine.serve", role],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if nursery.verbose else log,
                env={**os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace", **(environment or {})},
                **DETACHED,
            )
        nursery.children.add(self)
        nursery.tell_janitor(f"+{self.process.pid}")
        self.replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout, contextlib.suppress(Exception):
            while True:
                self.replies.put(pickle.load(self.process.stdout))
        self.replies.put(GONE)

    def post(self, method: str, *arguments: Any) -> None:
        """Starts a call and does not wait. If it fails, the next `call` raises."""
        assert self.process.stdin
        self.owed += 1
        with contextlib.suppress(OSError, ValueError):  # if it is dead, the listener will say so
            self.process.stdin.write(pickle.dumps((method, arguments)))
            self.process.stdin.flush()

    def call(self, method: str, *arguments: Any, timeout: float | None) -> Any:
        self.wait(timeout)
        self.log_start = self.log.stat().st_size
        self.post(method, *arguments)
        return self.wait(timeout)

    def wait(self, timeout: float | None) -> Any:
        reply, deadline = None, time.monotonic() + (1e9 if timeout is None else timeout)
        while self.owed:
            try:
                # In slices: Windows delivers no Ctrl-C during a wait, and a grandchild may hold the pipe open.
                reply = self.replies.get(timeout=min(0.5, max(0, deadline - time.monotonic())))
            except queue.Empty:
                if self.process.poll() is not None and self.replies.empty():
                    raise self.ended("crashed", self.cause_of_death()) from None
                if time.monotonic() >= deadline:
                    raise self.ended("timeout", "did not finish within the time limit") from None
                continue
            self.owed -= 1
            if reply is GONE:
                raise self.ended("crashed", self.cause_of_death())
            if isinstance(reply, Fault):
                raise Fault(reply.status, reply.reason, self.output() + reply.detail, reply.taints)
        return reply

    def cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        code = self.process.returncode
        if code is None:
            return "the process closed its pipe"
        if code in WINDOWS_CRASHES:
            return f"the process ended with {WINDOWS_CRASHES[code]}"
        if code >= 0:
            return f"the process exited with status {code}"
        name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
        return f"the process was killed by {name}" + (" (out of memory?)" if name == "SIGKILL" else "")

    def ended(self, status: str, reason: str) -> Fault:
        fault = Fault(status, reason, self.output())
        self.close()
        return fault

    def output(self) -> str:
        """What it has printed since the call began."""
        with self.log.open("rb") as log:
            log.seek(max(self.log_start, self.log.stat().st_size - (1 << 16)))
            return log.read().decode(errors="replace")

    def close(self) -> None:
        if not self.alive:
            return
        self.alive, self.owed = False, 0
        janitor.kill_tree(self.process.pid)
        with contextlib.suppress(subprocess.TimeoutExpired):  # a process inside a hung driver may never die
            self.process.wait(10)
        assert self.process.stdin
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        self.nursery.tell_janitor(f"-{self.process.pid}")
        self.nursery.children.discard(self)

    def leave(self) -> None:
        """Lets it exit by itself, as a profiler needs in order to write its report."""
        assert self.process.stdin
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self.process.stdin.close()
            self.process.wait(60)
        self.close()
