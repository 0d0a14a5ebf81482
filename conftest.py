"""Configuration shared by the tests and by the package's doctests."""

import os
from pathlib import Path

import pytest
lazy from matplotlib import pyplot as plt

lazy import penlogit

TESTS_DIRECTORY = Path(__file__).parent / "tests"

# pytest-xdist runs one worker per core, so BLAS threads would oversubscribe the machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["PENLOGIT_ARRHYTHMIA_URL"] = "off"
os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(scope="session")
def public_data():
    """Return a function that maps a public data file's name to its path, or skips the test."""

    def get_data_path(file_name):
        path = Path(os.environ.get("PENLOGIT_DATA", "data/raw"), file_name).resolve()
        if not path.is_file():
            pytest.skip(f"{file_name} is not in $PENLOGIT_DATA")
        return path

    return get_data_path


@pytest.fixture(autouse=True)
def isolated_doctest(request):
    """Run each doctest in a temporary directory, and close its figures afterwards."""
    if not isinstance(request.node, pytest.DoctestItem):
        yield
        return
    monkeypatch = request.getfixturevalue("monkeypatch")
    object_name = request.node.name.rpartition(".")[2]
    if object_name in penlogit.__all__:
        # Users copy these examples, so they must not depend on their module's imports.
        request.node.dtest.globs.clear()
    if object_name == "load_arrhythmia":
        data_path = request.getfixturevalue("public_data")("arrhythmia.data")
        monkeypatch.setenv("PENLOGIT_DATA", str(data_path.parent))
    monkeypatch.chdir(request.getfixturevalue("tmp_path"))
    yield
    plt.close("all")


def pytest_ignore_collect(collection_path):
    """Stop `--doctest-modules` from importing the helper modules and scripts under tests/."""
    is_python_file = collection_path.suffix == ".py"
    if is_python_file and collection_path.is_relative_to(TESTS_DIRECTORY):
        return None if collection_path.name.startswith("test_") else True
    return None


def pytest_configure(config):
    """Compile the kernels once, before pytest-xdist starts its workers."""
    if not hasattr(config, "workerinput"):
        from penlogit.solver import warm_up

        warm_up()
