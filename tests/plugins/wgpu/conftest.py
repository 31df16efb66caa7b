import pytest

from benchkit_wgpu.backend import WgpuBackend


@pytest.fixture(scope="session")
def device():
    backend = WgpuBackend()
    return backend.open(backend.devices()[0])
