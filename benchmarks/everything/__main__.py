"""Time every public function and command at a small size, a usual one and ten times that.

Prints comma-separated rows: the CPU time at each size, the memory that the largest adds, and the
growth, which is 1 where time grows just as the job does. Exits with 1 if a case fails, or if its
time or memory grows more than twice as fast as its job.
"""

import argparse
import contextlib
import csv
import os
import sys
import tempfile
import time
import traceback
import warnings

import matplotlib

from . import adaptive, banks, calibration, courses, fairness, item_models, live, studies  # noqa: F401 (they register their cases)
from .measuring import CASES, measure
from .names import not_reached
from .startup import FIRST_CALLS, first_call


def milliseconds(seconds):
    return f"{float(f'{1000 * seconds:.2g}'):g}"


def time_cases(names, write):
    """Write a row for each case; return the faults found, and the code that was run."""
    faults, reached = [], set()
    write(["Case", "Sizes", "Small (ms)", "Usual (ms)", "Large (ms)", "MB", "Growth"])
    for name in names:
        case = CASES[name]
        try:
            result = measure(case, reached)
            if result.faults:  # a busy machine gives false alarms, but seldom twice
                result = measure(case, reached)
        except Exception:
            traceback.print_exc()
            faults.append(f"{name} failed")
            continue
        faults += [f"{name}: {fault} outgrows the job" for fault in result.faults]
        sizes = f"{' / '.join(map(str, case.sizes))} {case.unit}"
        growth = f"{result.growth:.1f}{' !' if result.faults else ''}"
        memory = f"{result.megabytes[-1]:.0f}"
        write([name, sizes, *map(milliseconds, result.seconds), memory, growth])
    return faults, reached


def time_first_calls(names, write):
    write(["Case", "Compiling (s)", "MB", "Compiled (s)", "MB"])
    for name in names:
        (cold, cold_memory), (warm, warm_memory) = first_call(name)
        write([name, f"{cold:.1f}", f"{cold_memory:.0f}", f"{warm:.1f}", f"{warm_memory:.0f}"])


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.everything", description=__doc__)
    parser.add_argument("words", nargs="*", help="run the cases whose names hold any of these")
    parser.add_argument("--list", action="store_true", help="print the cases' names and stop")
    arguments = parser.parse_args()
    cases, first_calls = (
        [name for name in names if any(word in name for word in arguments.words or [""])]
        for names in (CASES, FIRST_CALLS)
    )
    if not cases + first_calls:
        parser.error("no case has such a name; see --list")
    if arguments.list:
        print(*cases, *first_calls, sep="\n")
        return 0

    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # so that n_jobs=None means one thread
    matplotlib.use("agg")
    warnings.simplefilter("ignore")
    sys.stdout.reconfigure(line_buffering=True)
    write, faults = csv.writer(sys.stdout, lineterminator="\n").writerow, []
    if cases:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            faults, reached = time_cases(cases, write)
    if first_calls:
        time_first_calls(first_calls, write)
    if not arguments.words:
        print("\nNot covered:", ", ".join(not_reached(reached)) or "nothing")
    print("\nFaults:", "; ".join(faults) or "none")
    print(f"{time.process_time() + os.times().children_user:.0f} CPU seconds in all")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
