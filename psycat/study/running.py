"""Running a study's waiting cells, storing them and reporting those that fail."""

from __future__ import annotations

import contextlib
import itertools
import warnings
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from .._util.checks import name_some
from .._util.progress import progress_bar
from ..simulation.further_metrics import Entry
from .cells import Failure
from .plan import Plan
from .results import Cells
from .store import Store
from .workers import run_tasks

if TYPE_CHECKING:
    import xarray as xr

_MOST_NAMED = 10


class StudyError(RuntimeError):
    """Some cells of a study failed. The others were finished, and stored if there is a folder.

    Attributes
    ----------
    result : xarray.Dataset
        The result of the finished cells. Its variable ``replications`` counts them.
    failures : dict
        For each condition with a failed cell, by name: which replications failed, and why.

    See Also
    --------
    Study.run

    Examples
    --------
    >>> import psycat
    >>> methods = {"gini": "gini", "broken": lambda state: 1 / 0}
    >>> try:
    ...     psycat.Study({"method": methods}, n=10, length=2, replications=1).run()
    ... except psycat.StudyError as error:
    ...     print(error.failures)
    {'method=broken': 'replication 0: ZeroDivisionError: division by zero'}
    """

    result: xr.Dataset
    failures: dict[str, str]


def run_cells(
    plan: Plan,
    cells: Cells,
    store: Store | None,
    n_jobs: int | None,
    client: Any,
    progress: bool | None,
) -> dict[int, Failure]:
    """Fill in the waiting `cells`; return one failure of each condition that had any."""
    failures: dict[int, Failure] = {}
    counts = {"total": cells.done.size, "initial": int(cells.done.sum())}
    with (
        warnings.catch_warnings(),  # the cells silence those of calibrations
        progress_bar(progress, "study", "cells", None, **counts) as bar,
        contextlib.closing(run_tasks(plan, ~cells.done, n_jobs, client)) as finished,
    ):
        for task, outcomes in finished:
            sound = {}
            for position, outcome in zip(task.positions, outcomes, strict=True):
                if not isinstance(outcome, Failure) and (name := _clash(outcome, plan.factors)):
                    text = f"ValueError: {name!r} names both a factor and one of the metrics"
                    outcome = Failure(text, text)
                if isinstance(outcome, Failure):
                    failures.setdefault(position, outcome)
                else:
                    sound[position] = outcome
                    cells.put(position, task.replication, outcome)
            if store and sound:
                store.add(task.replication, sound)
            bar.update(len(outcomes))
    return failures


def _clash(figures: Mapping[str, float], factors: Collection[str]) -> str | None:
    """Return a name that a cell's `figures` would take in the result, and a factor has."""
    names = (entry.by if (entry := Entry.parse(name)) else name for name in figures)
    return next((name for name in names if name in factors), None)


def failure_report(
    plan: Plan, cells: Cells, failures: Mapping[int, Failure], result: xr.Dataset
) -> StudyError:
    """Return the error that names the failed cells."""
    reasons = {
        plan.names[position] or "the only condition": (
            f"replication {name_some((~cells.done[position]).nonzero()[0])}: {failure.message}"
        )
        for position, failure in sorted(failures.items())
    }
    lines = [f"{(~cells.done).sum():,} of {cells.done.size:,} cells failed:"]
    lines += [f"  {name}, {why}" for name, why in itertools.islice(reasons.items(), _MOST_NAMED)]
    if len(reasons) > _MOST_NAMED:
        lines.append(f"  and cells of {len(reasons) - _MOST_NAMED:,} more conditions")
    error = StudyError("\n".join(lines))
    error.result, error.failures = result, reasons
    error.add_note(f"The first failure:\n{failures[min(failures)].traceback}")
    return error
