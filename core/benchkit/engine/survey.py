"""What each backend finds on this machine, for `list` and `doctor`."""

from dataclasses import dataclass

from benchkit.engine.contender import Seat
from benchkit.engine.fault import Fault
from benchkit.engine.lab import START_LIMIT, Lab
from benchkit.engine.lineup import choose_device
from benchkit.errors import Unavailable
from benchkit.plugin.types import DeviceInfo


@dataclass(frozen=True)
class Finding:
    backend: str
    info: DeviceInfo | None
    works: bool
    text: str


def devices_by_backend(lab: Lab) -> dict[str, list[DeviceInfo] | str]:
    """Each backend's devices, or why it has none."""
    found: dict[str, list[DeviceInfo] | str] = {}
    for name, backend in lab.catalog.backends.items():
        try:
            found[name] = lab.devices(backend) or "no device"
        except Unavailable as reason:
            found[name] = str(reason).removeprefix(f"backend {name}: ")
    return found


def examine(lab: Lab, word: str) -> list[Finding]:
    name, _, wanted = word.partition(":")
    backend, findings = lab.catalog.backend(name), []
    try:
        devices = [choose_device(name, wanted, lab.devices(backend))] if wanted else lab.devices(backend)
    except Unavailable as reason:
        return [Finding(name, None, False, str(reason).removeprefix(f"backend {name}: "))]
    for info in devices:
        child = lab.worker_for(Seat(backend, info))
        try:
            findings.append(Finding(name, info, True, child.call("diagnose", backend, info, timeout=START_LIMIT)))
        except Fault as fault:
            findings.append(Finding(name, info, False, fault.reason))
        child.close()
    return findings or [Finding(name, None, False, "no device")]
