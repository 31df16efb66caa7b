"""Facts about this machine that backends must agree on."""

import contextlib
import os
import platform
import re
import subprocess
import sys
from pathlib import Path


def cpu_name() -> str:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "darwin":
            return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1].strip()
    return platform.processor() or platform.machine()


def cache_bytes() -> int:
    """The size of the last-level cache where Linux tells it, and a generous guess elsewhere."""
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((int(path.read_text().strip().rstrip("K")) << 10 for path in sizes), default=64 << 20)


def cuda_lock(name: str, index: int, ordinal: int) -> str:
    """`ordinal` counts the visible cards of this name. Where some are hidden, the card's own number serves."""
    visible = [word.strip() for word in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if word.strip()]
    return f"gpu:{name.lower()}:{visible[index] if index < len(visible) else ordinal}"
