"""The work on a worker. A cell is one condition in one replication."""

import contextlib
import time
import traceback
from typing import NamedTuple

from .. import __version__
from ..simulation.further_metrics import measure
from ..simulation.metrics import check_exposure_limits, examinee_outcomes, summarise
from ..simulation.simulate import design_for, run_tests
from .samples import Sample, draw_sample
from .settings import TEST, Settings

_WARM_UP_EXAMINEES = 4
_warm: set[tuple[str, ...]] = set()


class Task(NamedTuple):
    """Cells that share a sample: the conditions' positions in the study, and their settings."""

    seed: int
    replication: int
    positions: list[int]
    conditions: list[Settings]


class Failure(NamedTuple):
    """Why a cell has no result."""

    message: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """Return `error` as text, which any worker can send back."""
        text = " ".join(str(error).split())
        return cls(f"{type(error).__name__}: {text}", "".join(traceback.format_exception(error)))


Outcome = dict[str, float] | Failure


def run_task(task: Task) -> list[Outcome]:
    """Return the metrics of each cell of `task`, or why it failed."""
    try:
        sample = draw_sample(task.conditions[0], task.seed, task.replication)
    except Exception as error:
        return [Failure.of(error)] * len(task.conditions)
    outcomes: list[Outcome] = []
    for settings in task.conditions:
        try:
            outcomes.append(_run_cell(sample, settings))
        except Exception as error:
            outcomes.append(Failure.of(error))
    return outcomes


def run_sent_task(message: bytes, version: str) -> list[Outcome]:
    """Run a task that another process sent."""
    import cloudpickle

    if version != __version__:
        raise RuntimeError(f"a worker has psycat {__version__}, and the study needs {version}")
    return run_task(cloudpickle.loads(message))


def _run_cell(sample: Sample, settings: Settings) -> dict[str, float]:
    examinees, test = sample.examinees, {name: settings[name] for name in TEST}
    design = design_for(sample.bank, examinees, test.pop("method"), test, 1)
    kinds = (type(value).__name__ for value in test.values())
    if (kind := (str(design.method), *kinds)) not in _warm:
        # Loading the compiled code must not count as a rule's time. A fault shows again below.
        with contextlib.suppress(Exception):
            run_tests(design, examinees.resample(_WARM_UP_EXAMINEES, 0), False, False, 1, False)
        _warm.add(kind)
    start = time.thread_time()
    metrics = settings["metrics"] or {}
    posterior = None if any(map(callable, metrics.values())) else False
    results = run_tests(design, examinees, False, posterior, 1, False)
    figures = {"seconds": (time.thread_time() - start) / examinees.n, **sample.figures}
    if metrics:
        run = results.labelled()
        figures |= measure(metrics, run, sample.bank, true_bank=examinees.bank, strict=False)
    given, outcomes = results.arrays["administered"], examinee_outcomes(results.arrays, results.cut)
    limits = check_exposure_limits(settings["exposure_limits"])
    return summarise(given, outcomes, sample.bank.in_use, limits, se=True) | figures
