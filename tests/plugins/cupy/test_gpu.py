"""The GPU's host code, against a stand-in that is held to the installed CuPy's signatures."""

import ctypes
import inspect
import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import benchkit
from benchkit_cupy import backend, clock, nvrtc
from benchkit_cupy.gpu import GpuDevice

DETAILS = {"arch": 80, "block_shared": 100 << 10, "l2_bytes": 4096}


def signature(real):
    """Cython's functions have theirs on the first line of the docstring."""
    try:
        return inspect.signature(real)
    except ValueError:
        listed = re.match(r"[\w.]+\((.*?)\)", real.__doc__)[1]
        names = [re.sub(r".*[ *]", "", part.partition("=")[0]) + "=0" * ("=" in part) for part in listed.split(",")]
        return inspect.signature(eval(f"lambda {', '.join(names)}: None"))


class StandIn:
    """Has only the names that the real thing has, takes only the calls that it takes, and notes them."""

    def __init__(self, real, card, name="", bound=False):
        self.real, self.card, self.name, self.bound = real, card, name, bound

    def __getattr__(self, name):
        # An empty PinnedMemory needs no driver, and has the attributes that its class does not show.
        real = getattr(self.real(0) if getattr(self.real, "__name__", "") == "PinnedMemory" else self.real, name)
        if name == "ptr":
            return ctypes.addressof(self.card.memory)
        return real if isinstance(real, int) else StandIn(real, self.card, name, inspect.isclass(self.real))

    def __call__(self, *arguments):
        if self.name != "Module":  # which takes nothing, and says nothing of it
            signature(self.real).bind(*[self] * self.bound, *arguments)
        if inspect.isclass(self.real):
            return StandIn(self.real, self.card)
        return self.card.answer(self.name, arguments)


class Card:
    def __init__(self):
        self.memory = (ctypes.c_int32 * 2)()
        self.calls, self.now, self.busy, self.launched = [], 0.0, 0.0, None

    def answer(self, name, arguments):
        if name == "launchKernel":
            self.launched = arguments
        if name == "deviceSynchronize":
            self.now, self.busy = self.now + self.busy, 0.0
        if name in ("record", "synchronize"):
            name += " released" if self.memory[0] else " held"
        self.calls.append(f"push {arguments[0]}" if name == "RangePush" else name)
        handle = SimpleNamespace(ptr=7)
        answers = {"get_elapsed_time": 2.0, "funcGetAttribute": 1024}
        return (answers | {"get_function": handle, "get_current_stream": handle}).get(name)

    def launch(self):
        self.calls.append("launch")
        return "value"

    def since(self):
        calls, self.calls = self.calls, []
        return [name for name in calls if name != "get_current_stream"]


@pytest.fixture
def card(cupy, monkeypatch):
    card = Card()
    monkeypatch.setattr(clock, "perf_counter", lambda: card.now)
    card.device = GpuDevice(benchkit.DeviceInfo("0", "card", "gpu", details=DETAILS), StandIn(cupy, card))
    card.step = lambda: card.launch()
    assert card.device.clock
    card.since()
    return card


def test_the_stand_in_refuses_what_cupy_would(card):
    with pytest.raises(TypeError):
        card.device.runtime.memsetAsync(0, 0, 0)
    with pytest.raises(AttributeError):
        card.device.runtime.synchronizeDevice()


def test_a_cold_sample_is_flush_wait_hold_record_launch_record_release_wait(card):
    card.device.run(card.step, 1)
    assert "launchKernel" not in card.since()  # a first launch may compile, and is not held
    card.device.flush()
    sample = card.device.run(card.step, 2)
    assert card.since() == [
        *("memsetAsync", "deviceSynchronize", "launchKernel", "record held", "launch", "launch", "record held"),
        *("synchronize released", "deviceSynchronize", "get_elapsed_time"),
    ]
    assert (sample.device, sample.value, sample.notes) == (0.002, "value", ())


def test_a_launch_that_synchronises_is_labelled_and_not_held_again(card):
    def launch():
        card.memory[1] = 1

    _, held, later = (card.device.run(launch, 1) for _ in range(3))
    assert held.notes == later.notes == (clock.UNBLOCKED,)
    assert card.since().count("launchKernel") == 1


def test_a_launch_that_raises_lets_the_stream_go(card):
    card.device.run(card.step, 1)
    card.launch = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        card.device.run(card.step, 1)
    assert card.memory[0] == 1


def test_work_on_another_stream_is_in_the_time_but_one_slow_wait_is_not(card):
    samples = []
    for busy in (0, 0.01, 0, 0.01, 0.01):
        card.launch = lambda busy=busy: setattr(card, "busy", busy)
        samples.append(card.device.run(card.step, 1))
    assert [sample.device for sample in samples] == [0.002] * 4 + [None]
    assert (samples[-1].host, samples[-1].notes) == (pytest.approx(0.01), (clock.OTHER_STREAMS,))


def test_a_profiled_launch_is_alone_in_its_ranges(card):
    card.device.profile(card.step, "case cupy/fused")
    assert card.since() == [
        *("deviceSynchronize", "push benchkit", "push case cupy/fused"),
        *("launch", "deviceSynchronize", "RangePop", "RangePop"),
    ]


def test_a_launch_passes_its_geometry_and_packed_arguments(card):
    launch = card.device.compile("__global__ void k(int n, float e) {}", "k").bind((2, 3), 64, [5, 0.5], 64 << 10)
    card.since()
    launch()
    assert card.since() == ["funcSetAttribute", "launchKernel"]
    assert card.launched[:9] == (7, 2, 3, 1, 64, 1, 1, 64 << 10, 7)
    n, e = (ctypes.c_void_p * 2).from_address(card.launched[9])
    assert (ctypes.c_int.from_address(n).value, ctypes.c_float.from_address(e).value) == (5, 0.5)


def test_memory_is_moved_with_calls_that_cupy_has(card):
    buffer = card.device.alloc(256)
    card.device.write(buffer, 0, np.zeros(256, np.uint8))
    card.device.read(buffer, 0, 256)
    card.device.scratch(16)
    assert card.since() == ["memcpy", "memcpy", "memset"]


def test_cards_of_one_name_get_their_own_locks(cupy, monkeypatch):
    numbers = ["major", "minor", "multiProcessorCount", "l2CacheSize", "sharedMemPerBlockOptin", "totalGlobalMem"]
    monkeypatch.setattr(cupy.cuda.runtime, "driverGetVersion", lambda: 13000)
    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", lambda: 2)
    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceProperties", lambda _: dict.fromkeys(numbers, 8) | {"name": b"L4"})
    found = [(info.id, info.lock) for info in backend.CupyBackend().devices()]
    assert found == [("0", "gpu:l4:0"), ("1", "gpu:l4:1"), ("emulator", "cpu")]


def diagnosis():
    return backend.CupyBackend().diagnose(backend.EMULATOR)


def test_without_cupy_the_emulator_works_and_doctor_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert [info.id for info in backend.CupyBackend().devices()] == ["emulator"]
    assert re.search(r"runs a float16 kernel.*CuPy is not installed.*\[cuda13\]", diagnosis())


def test_doctor_names_each_other_missing_piece(cupy, monkeypatch):
    def fail():
        raise RuntimeError("no libnvrtc")

    monkeypatch.setattr(cupy.cuda.runtime, "driverGetVersion", lambda: 0)
    assert "no NVIDIA driver" in diagnosis()
    monkeypatch.setattr("cuda.pathfinder.find_nvidia_header_directory", lambda _: None)
    assert "headers (cuda_fp16.h) are missing" in diagnosis()
    monkeypatch.setattr(nvrtc.load_nvrtc(), "getVersion", fail)
    assert "NVRTC does not load" in diagnosis()
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(benchkit.Unavailable, match=r"needs a C\+\+ compiler"):
        diagnosis()


def test_a_real_card_is_timed_by_events_and_survives_a_launch_that_waits(gpu):
    empty = gpu.compile("__global__ void k() {}", "k").bind(1, 1, [])

    def waiting():
        empty()
        gpu.runtime.deviceSynchronize()

    assert any(sample.device and not sample.notes for sample in [gpu.run(empty, gpu.max_batch) for _ in range(5)])
    assert clock.UNBLOCKED in [gpu.run(waiting, 1) for _ in range(3)][-1].notes
