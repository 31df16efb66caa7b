"""The timing code against a stand-in for `torch.cuda`, which keeps simulated time."""

import inspect
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch

import benchkit
from benchkit_torch import blocker, clock
from benchkit_torch.device import TorchDevice

KERNEL, QUEUEING, CYCLE = 5e-6, 40e-6, 1e-9


class Card:
    """`now` is the host's time, and `busy` is when each stream will have finished."""

    def __init__(self):
        self.now, self.busy, self.log = 0.0, {"main": 0.0, "side": 0.0}, []
        self.nvtx = SimpleNamespace(range=self.range)
        card = self

        class Event:
            def __init__(self, enable_timing=False):
                self.timed = enable_timing

            def record(self, stream=None):
                card.log.append("record")
                self.at = max(card.now, card.busy[stream or "main"])

            def query(self):
                return self.at <= card.now

            def synchronize(self):
                card.log.append("wait for event")
                card.now = max(card.now, self.at)

            def elapsed_time(self, end_event):
                assert self.timed and end_event.timed and self.query() and end_event.query()
                return 1e3 * (end_event.at - self.at)

        self.Event = Event

    def queue(self, name, seconds, stream="main"):
        self.log.append(name)
        self.busy[stream] = max(self.now, self.busy[stream]) + seconds

    def launch(self, stream="main", seconds=KERNEL):
        self.now += QUEUEING
        self.queue("launch", seconds, stream)
        return "result"

    def _sleep(self, cycles):
        assert type(cycles) is int
        self.queue("block", cycles * CYCLE)

    def synchronize(self, device=None):
        self.log.append("wait for device")
        self.now = max(self.now, *self.busy.values()) + 3e-6

    def current_stream(self, device=None):
        return "main"

    def set_device(self, device):
        self.device = device

    @contextmanager
    def range(self, msg, *args, **kwargs):
        self.log.append(f"push {msg.format(*args, **kwargs)}")
        yield
        self.log.append("pop")


@pytest.fixture
def card(monkeypatch):
    card = Card()
    monkeypatch.setattr(clock, "perf_counter", lambda: card.now)
    return card


def open_on(card, monkeypatch, where):
    with monkeypatch.context() as patch:
        patch.setattr(torch, where.partition(":")[0], card)
        return TorchDevice(benchkit.DeviceInfo(where, "stand-in", "gpu"), where)


@pytest.fixture
def gpu(card, monkeypatch):
    return open_on(card, monkeypatch, "cuda:1")


def settled(gpu, launch, n=1):
    """A sample from after the audits, and after any fallback."""
    return [gpu.run(launch, n) for _ in range(clock.AUDITS + clock.MISSES + 1)][-1]


def parameters(function):
    return [(p.name, p.default) for p in inspect.signature(function).parameters.values() if p.name != "self"]


@pytest.mark.parametrize("api", [torch.cuda, torch.xpu], ids=["cuda", "xpu"])
def test_the_stand_in_has_the_installed_torchs_signatures(card, api):
    for name in ("synchronize", "current_stream", "set_device"):
        assert parameters(getattr(card, name)) == parameters(getattr(api, name))
    for name in ("record", "query", "synchronize", "elapsed_time"):
        assert parameters(getattr(card.Event, name)) == parameters(getattr(api.Event, name))
    assert parameters(card.Event)[0] in parameters(api.Event.__new__)
    assert "milliseconds" in api.Event.elapsed_time.__doc__
    assert parameters(card._sleep) == parameters(torch.cuda._sleep)
    assert parameters(card.range) == parameters(torch.cuda.nvtx.range)


def test_a_cold_sample_is_flush_wait_block_start_launch_end_wait(card, gpu):
    launch = card.launch
    settled(gpu, launch)
    gpu._flush = lambda: card.queue("flush", 1e-3)
    card.log.clear()
    gpu.flush()
    sample = gpu.run(launch, 1)
    assert card.log == [
        *("flush", "wait for device", "record", "block"),
        *("record", "launch", "record", "wait for event", "wait for device"),
    ]
    assert (sample.device, sample.value, sample.notes) == (pytest.approx(KERNEL), "result", ())
    assert card.device == torch.device("cuda:1")


def test_neither_clock_counts_the_cost_of_launching_or_the_blocker(card, gpu):
    sample = settled(gpu, card.launch, gpu.max_batch)
    assert sample.device == pytest.approx(gpu.max_batch * KERNEL)
    assert sample.device <= sample.host < sample.device + 1e-5


def test_a_launch_that_synchronises_falls_back_with_a_label(card, gpu):
    def launch():
        card.synchronize()
        card.launch()

    sample = settled(gpu, launch)
    assert sample.notes == (clock.UNBLOCKED,)
    assert QUEUEING < sample.device <= sample.host
    assert card.log[-7:].count("block") == 0
    assert settled(gpu, card.launch).notes == ()


def test_the_blocker_is_bounded(gpu):
    assert gpu.clock.blocker.units(1e6) * CYCLE == pytest.approx(blocker.LIMIT)


def test_work_on_another_stream_is_noticed_though_a_blocker_would_hide_it(card, gpu):
    sample = settled(gpu, lambda: card.launch("side", clock.LEAST_HOLD / 2))
    assert (sample.device, sample.notes) == (None, (clock.OTHER_STREAM,))
    assert sample.host > clock.LEAST_HOLD / 2


def test_a_launch_that_moves_to_another_stream_later_is_noticed(card, gpu):
    streams = ["main"]

    def launch():
        card.launch(streams[-1], 1e-3)

    assert settled(gpu, launch).device
    streams.append("side")
    assert gpu.run(launch, 1).device is None
    assert gpu.run(launch, 1).notes == (clock.OTHER_STREAM,)


def test_one_hiccup_of_the_host_costs_one_reading_and_no_label(card, gpu):
    delays = []

    def launch():
        card.now += delays.pop() if delays else 0
        card.launch()

    settled(gpu, launch)
    delays.append(0.01)
    late, next_one = gpu.run(launch, 1), gpu.run(launch, 1)
    assert (late.device, late.notes) == (None, ())
    assert next_one.device == pytest.approx(KERNEL)


def test_a_launch_that_cannot_be_hashed_is_still_blocked(card, gpu):
    launch = type("Launch", (), {"__hash__": None, "__call__": lambda self: card.launch()})()
    assert settled(gpu, launch).device == pytest.approx(KERNEL)


def test_a_profile_is_one_launch_in_two_ranges_and_nothing_else(card, gpu):
    card.log.clear()
    gpu.profile(card.launch, "case {0}×")
    assert card.log == ["wait for device", "push benchkit", "push case {0}?", "launch", "wait for device", "pop", "pop"]


def test_mps_waits_before_and_after(card, monkeypatch):
    mps = open_on(card, monkeypatch, "mps")
    card.queue("write", 1.0)
    sample = mps.run(lambda: card.launch(seconds=0.1), 2)
    assert card.log == ["write", "wait for device", "launch", "launch", "wait for device"]
    assert (sample.host, sample.device) == (pytest.approx(0.2, abs=1e-3), None)
