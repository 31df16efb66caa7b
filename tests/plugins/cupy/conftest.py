import importlib.util

import pytest

from benchkit_cupy.backend import EMULATOR, CupyBackend


@pytest.fixture(scope="session")
def emulator():
    return CupyBackend().open(EMULATOR)


@pytest.fixture(scope="session")
def gpu():
    best = CupyBackend().devices()[0]
    if best.kind != "gpu":
        pytest.skip("needs an NVIDIA GPU")
    return CupyBackend().open(best)


@pytest.fixture(scope="session", params=["emulator", "gpu"])
def device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def cupy():
    if not importlib.util.find_spec("cupy"):
        pytest.skip("needs CuPy")
    return importlib.import_module("cupy")
