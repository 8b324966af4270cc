"""What every benchmark shares."""

import importlib.util
import sys
import time
from pathlib import Path

import pandas as pd

SHARED = Path(__file__).resolve().parents[2] / "shared"


def best_times(*jobs, repeats=5, clock=time.process_time):
    """Return the least time of each job. They take turns, so that drift hits all alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeats):
        for position, job in enumerate(jobs):
            start = clock()
            job()
            best[position] = min(best[position], clock() - start)
    return best


def show(rows, *columns):
    print(pd.DataFrame(rows, columns=columns).round(2).to_string(index=False), end="\n\n")


def load_baseline(name):
    spec = importlib.util.spec_from_file_location(name, SHARED / "baseline" / f"{name}.py")
    baseline = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(baseline)
    return baseline


def run_parts(*parts):
    """Run the parts that the command line names, or all; skip one whose peer or data is absent."""
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print(part.__doc__)
            try:
                part()
            except (FileNotFoundError, ModuleNotFoundError) as error:
                print(f"skipped: {error}\n")
