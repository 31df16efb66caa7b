import os

import hypothesis
import pytest

import benchkit

pytest.register_assert_rewrite("kit")

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Tests neither wait for a real run's locks nor leave journals behind."""
    os.environ["BENCHKIT_LOCK_DIR"] = str(tmp_path_factory.mktemp("locks"))
    os.environ["BENCHKIT_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def session():
    """Workers that a module's tests share: `session.check(spec(...), backends=["wgpu"], tunables={...})`."""
    with benchkit.Session() as opened:
        yield opened


@pytest.fixture(scope="module")
def zoo():
    from kit import ZOO

    with benchkit.Session(backends=["numpy"], plugins=[ZOO], max_time=0.05) as opened:
        yield opened


@pytest.fixture(scope="module")
def scripted():
    from kit import SCRIPTED

    with benchkit.Session(backends=["scripted"], plugins=[SCRIPTED], max_time=0.01) as opened:
        yield opened


@pytest.fixture
def cli(tmp_path):
    from kit import Cli

    return Cli(tmp_path)
