import os
import signal
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


def pytest_sessionstart():
    # A shell starts background jobs with Ctrl-C ignored, and tests of it would then wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference output, which is not distributed."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "reference").is_dir():
        pytest.skip("the real data and reference output are not beside this checkout")
    return folder


def pytest_runtest_setup(item):
    if os.environ.get("NUMBA_DISABLE_JIT") == "1" and item.get_closest_marker("compiled"):
        pytest.skip("needs the JIT")
