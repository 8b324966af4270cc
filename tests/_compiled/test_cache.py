import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import psycat._compiled

pytestmark = pytest.mark.compiled

KERNEL = """
from ._compiled.jit import kernel
from .middle import FACTOR

@kernel
def scaled(x):
    return FACTOR * x
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n"


@pytest.fixture
def package(tmp_path):
    root = tmp_path / "sample"
    source = Path(psycat._compiled.__file__).parent
    shutil.copytree(source, root / "_compiled", ignore=shutil.ignore_patterns("__pycache__"))
    (root / "__init__.py").touch()
    (root / "constants.py").write_text("FACTOR = 2\n")
    (root / "middle.py").write_text("from . import constants\nFACTOR = constants.FACTOR\n")
    (root / "kernels.py").write_text(KERNEL)
    return root


def run(package, before=""):
    """Return the kernel's value at 10, and whether it came from the cache."""
    script = (
        f"from sample.kernels import scaled\n{before}"
        "print(scaled(10), sum(scaled.stats.cache_hits.values()))"
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-B", "-c", script]
    printed = subprocess.check_output(command, cwd=package.parent, env=env)
    return tuple(map(int, printed.split()))


def test_a_changed_constant_renews_the_cache(package):
    assert [run(package), run(package)] == [(20, 0), (20, 1)]
    (package / "constants.py").write_text("FACTOR = 3\n")
    assert run(package) == (30, 0)


def test_an_empty_cache_file_is_replaced(package):
    run(package)
    for suffix in ("nbi", "nbc"):
        (file,) = package.glob(f"__pycache__/*.{suffix}")
        file.write_bytes(b"")
        assert [run(package), run(package)] == [(20, 0), (20, 1)]


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on the size of files")
def test_a_full_disk_only_leaves_nothing_cached(package):
    assert run(package, FULL_DISK) == (20, 0)
    assert not list(package.glob("__pycache__/*.nbi"))
