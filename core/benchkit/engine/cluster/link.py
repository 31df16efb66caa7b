"""The connection to a scheduler, and to those of its workers that have this benchkit."""

import contextlib
import pkgutil
import secrets
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import benchkit
from benchkit.engine.cluster.outpost import Outpost
from benchkit.engine.cluster.parcel import Parcel
from benchkit.errors import BadInput, Unavailable

CONNECT_SECONDS, POLL_SECONDS = 5, 1.0


class Link:
    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        if not find_spec("distributed"):
            raise Unavailable(
                '--cluster needs Dask; install it with `pip install ".[cluster]"` from benchkit\'s checkout'
            )
        import dask.config
        from distributed import Client, Security

        self.address, self.say, self.run = address, say, secrets.token_hex(8)
        self.held = contextlib.ExitStack()
        self.held.enter_context(dask.config.set({"distributed.comm.timeouts.connect": f"{CONNECT_SECONDS}s"}))
        try:
            if address.startswith("tls://") and not Security().get_connection_args("client")["ssl_context"]:
                raise Unavailable("Dask's settings under distributed.comm.tls give no certificate")
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception as error:
            self.held.close()
            refusal = BadInput if isinstance(error, ValueError) else Unavailable
            raise refusal(f"--cluster {address}: cannot reach a scheduler: {error.__cause__ or error}") from None
        self.outposts: dict[str, Any] = {}

    def close(self) -> None:
        with contextlib.suppress(Exception), self.held:
            self.client.close(timeout=CONNECT_SECONDS)

    @contextlib.contextmanager
    def talking(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.client.status == "running" and not isinstance(error, OSError):
                raise
            raise Unavailable(f"--cluster {self.address}: the scheduler was lost") from None

    def workers(self) -> set[str]:
        with self.talking():
            return set(self.client.nthreads())

    def submit(self, function: Callable[..., Any], *arguments: Any, on: list[str]) -> Any:
        with self.talking():
            return self.client.submit(function, *arguments, workers=on, pure=False)

    def settle(self, parcel: Parcel) -> None:
        """The version is asked through the standard library, which a worker has whatever else it lacks."""
        with self.talking():
            versions = self.client.run(pkgutil.resolve_name, "benchkit:__version__", on_error="return")
        for worker, version in sorted(versions.items()):
            if version == benchkit.__version__:
                self.outposts[worker] = self.submit(Outpost, self.run, parcel, on=[worker])
            else:
                theirs = f"benchkit {version}" if isinstance(version, str) else "no benchkit"
                self.say(f"worker {worker} is left out: it has {theirs}, and this is {benchkit.__version__}")
        if not self.outposts:
            raise Unavailable(f"--cluster {self.address}: has no worker with benchkit {benchkit.__version__}")

    def ask(self, method: Callable[[Outpost], Any]) -> dict[str, Any]:
        """Of every outpost. A worker that fails is left out, unless all refuse the input."""
        answers = self.gather(
            {worker: self.submit(method, outpost, on=[worker]) for worker, outpost in self.outposts.items()}
        )
        failed = {worker: answer for worker, answer in answers.items() if isinstance(answer, Exception)}
        if failed and len(failed) == len(answers) and isinstance(first := next(iter(failed.values())), BadInput):
            raise first
        for worker, error in failed.items():
            self.say(f"worker {worker} is left out: {error}")
        return {worker: answer for worker, answer in answers.items() if worker not in failed}

    def gather(self, futures: Mapping[str, Any]) -> dict[str, Any]:
        """Each worker's answer, or its exception. Dask would wait for ever for a worker that has gone."""
        answers = {}
        for worker, future in futures.items():
            while worker not in answers:
                try:
                    answers[worker] = future.result(timeout=POLL_SECONDS)
                except TimeoutError:
                    if worker not in self.workers():
                        answers[worker] = Unavailable("it was lost")
                except Exception as error:
                    answers[worker] = error
        return answers
