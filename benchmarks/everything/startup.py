"""First calls, each in a new process: with no compiled code on disk, and then with it."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

BANK = "bank = psycat.random_bank(rng=0); "
FIRST_CALLS = {
    "first import": "psycat.ItemBank",
    "first select": BANK + "psycat.select(bank, {'I1': 1})",
    "first simulate": BANK + "psycat.simulate(bank, 100, length=10)",
    "first compare": "bank = psycat.random_bank(irt='2pl', rng=0); "
    "psycat.compare(bank, ['gini', 'pwkl', 'dual_gini'], n=1000, length=20)",
    "first demo": "import os; from psycat.cli import main; "
    "main(['demo', '--out', os.path.join(os.environ['NUMBA_CACHE_DIR'], 'demo.png')])",
    "first constrained test": BANK
    + "psycat.simulate(bank, 1, length=20, constraints=psycat.Constraints({'attribute': 2}))",
    "first constrained simulation": BANK
    + "psycat.simulate(bank, 1000, length=20, constraints=psycat.Constraints({'attribute': 2}))",
    "first calibrate": BANK + "psycat.calibrate(psycat.generate_responses(bank, 500)[0], bank.q)",
    "first peer.grade": "psycat.peer.grade(psycat.peer.simulate_class(30, rng=0)[0])",
    "first kt.LogisticKT": "psycat.kt.LogisticKT().fit(psycat.kt.random_log(50, rng=0))",
}
SCRIPT = """
import time, psycat
from benchmarks.everything.measuring import peak_megabytes
{}
print(time.process_time(), peak_megabytes())
"""


def first_call(name):
    """Return the CPU seconds and peak megabytes of a process that compiles, and of the next."""
    with tempfile.TemporaryDirectory() as folder:
        runs = [
            subprocess.run(
                [sys.executable, "-c", SCRIPT.format(FIRST_CALLS[name])],
                cwd=Path(__file__).resolve().parents[2],
                env=os.environ | {"NUMBA_CACHE_DIR": folder},
                capture_output=True,
                check=True,
            )
            for _ in range(2)
        ]
    return [tuple(map(float, run.stdout.split()[-2:])) for run in runs]
