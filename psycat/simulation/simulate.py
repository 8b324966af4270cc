"""Giving adaptive tests to many examinees."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._compiled.lanes import LANES
from .._util.checks import Seed, check_count
from .._util.progress import progress_bar
from .._util.threads import count_workers, thread_map
from ..cat.engine import SETTINGS, Design
from ..cat.exposure import Counts, SympsonHetter
from ..cat.rules import Method
from ..models.bank import ItemBank
from ..scoring.likelihood import Evidence
from ..scoring.packing import block_size, split
from ..scoring.results import VARIABLES, Collector, to_dataset, wants_posterior
from .examinees import Examinees
from .metrics import exposure_rates

if TYPE_CHECKING:
    import xarray as xr

# Under a restrictive method this many examinees sit the test together, one group after another.
SITTING = 512
TUNING_EXAMINEES, TUNING_ROUNDS = 2000, 16


def simulate(
    bank: ItemBank,
    n: int | None = None,
    method: Method = None,
    *,
    responses: Any = None,
    population: Any = None,
    alpha: Any = None,
    theta: Any = None,
    length: int | None = None,
    min_length: int = 1,
    stop: Any = None,
    random_start: int = 0,
    exposure: Any = None,
    constraints: Any = None,
    steps: bool = False,
    posterior: bool | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> xr.Dataset:
    """Give an adaptive test to generated examinees, or replay real answers.

    Parameters
    ----------
    bank : ItemBank
        The items.
    n : int, optional
        The number of examinees to generate. They answer by the diagnostic model if there is one;
        their true ability is then the EAP from their answers to the whole bank.
    method, length, min_length, stop, random_start, exposure, constraints, **options
        The test, as in :func:`select`. Give `length`, `stop` or both.
    responses : DataFrame or array_like, optional
        Answers to replay, examinees x items. Only items that an examinee answered are offered.
    population : str or population, optional
        Where patterns are drawn from: the bank's ``"prior"`` (the default), ``"uniform"``,
        ``"ho"`` or a :class:`HigherOrder`, ``"mv-0.8"`` or a :class:`MultivariateNormal`.
        Without a diagnostic model, abilities are drawn from the bank's normal prior.
    alpha, theta : array_like, optional
        The true patterns (examinees x attributes, or strings) and abilities, instead of drawn
        ones. With `responses`, they are only recorded.
    steps : bool
        Whether to keep the estimates after each step, as ``step_alpha``, ``step_mastery``,
        ``step_theta`` and ``step_theta_se``. After a test's end they keep their last values.
    posterior : bool, optional
        As in :func:`score`.
    rng : int or numpy.random.Generator, optional
        The source of all randomness. The result does not depend on `n_jobs`.
    n_jobs : int, optional
        The number of threads; all cores by default.
    progress : bool, optional
        Whether to show a bar; by default a terminal or notebook gets one after two seconds.

    Returns
    -------
    xarray.Dataset
        The variables of :func:`score`; ``administered`` (positions in ``bank.items``) and
        ``correct`` by ``step``, both -1 after a test's end; ``end_reason``; and ``true_alpha``
        and ``true_theta`` when known.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=40, rng=0)
    >>> psycat.simulate(bank, 100, length=8, rng=0)["administered"].shape
    (100, 8)
    """
    examinees = Examinees(bank, n, responses, population, alpha, theta, rng)
    settings = {
        "length": length,
        "min_length": min_length,
        "stop": stop,
        "random_start": random_start,
        "exposure": exposure,
        "constraints": constraints,
        "options": options,
    }
    design = design_for(examinees, method, settings, n_jobs)
    return run_tests(design, examinees, steps, posterior, n_jobs, progress)


def design_for(
    examinees: Examinees, method: Method, settings: dict[str, Any], n_jobs: int | None
) -> Design:
    """Return the design of a simulation, tuning Sympson-Hetter's pass rates if there are none."""
    if settings.get("length") is None and settings.get("stop") is None:
        raise ValueError("a simulated test needs an end: pass length=..., stop=... or both")
    exposure = settings.get("exposure")
    if isinstance(exposure, SympsonHetter) and exposure.pass_rates is None:
        tuned = _tune(examinees, method, settings, TUNING_EXAMINEES, TUNING_ROUNDS, n_jobs)
        settings = settings | {"exposure": tuned}
    return Design(examinees.bank, method, **settings)


def run_tests(
    design: Design,
    examinees: Examinees,
    steps: bool = False,
    posterior: bool | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Give the test of `design` to `examinees`; the rest is as in :func:`simulate`."""
    bank, result = design.bank, Collector(examinees.n)
    keep = wants_posterior(bank, examinees.n, posterior)

    # Without a length, the number of steps is known only when every block has ended.
    ragged: list[tuple[slice, str, np.ndarray]] = []

    def finish(rows: slice, answers: np.ndarray, tests: dict[str, np.ndarray]) -> None:
        scores = _score(bank, tests["administered"], tests["correct"], steps, keep)
        for name, values in (tests | examinees.truth(rows, answers) | scores).items():
            if design.length is None and "step" in VARIABLES[name].dims:
                ragged.append((rows, name, values))
            else:
                result.put(rows, {name: values})

    _give_tests(design, examinees, finish, n_jobs, progress)
    longest = max((values.shape[1] for _, _, values in ragged), default=0)
    for rows, name, values in ragged:
        widened = values[:, np.minimum(np.arange(longest), values.shape[1] - 1)]
        if not name.startswith("step_"):
            widened[:, values.shape[1] :] = -1
        result.put(rows, {name: widened})
    return to_dataset(bank, result.arrays, examinees.labels).assign_attrs(method=str(design.method))


def _give_tests(
    design: Design,
    examinees: Examinees,
    finish: Callable[[slice, np.ndarray, dict[str, np.ndarray]], None],
    n_jobs: int | None,
    progress: bool | None,
) -> None:
    size = block_size(design.bank)
    counts = Counts(np.zeros(len(design.bank), np.int64), examinees.n)
    if design.exposure and design.exposure.reads_counts:
        count_workers(n_jobs)  # a bad value is refused, though one thread does the work
        size, n_jobs = min(size, SITTING), 1
    elif examinees.n > size:  # the same number of blocks for each thread, lest one finish alone
        workers = count_workers(n_jobs)
        size = math.ceil(examinees.n / (workers * math.ceil(examinees.n / (workers * size))))
        size = min(LANES * math.ceil(size / LANES), block_size(design.bank))

    def give(rows: slice) -> int:
        answers = examinees.answers(rows)
        finish(
            rows,
            answers,
            design.run(rows.start, answers, examinees.draws, counts, examinees.labels),
        )
        return len(answers)

    with progress_bar(progress, str(design.method), "examinees", total=examinees.n) as bar:
        for done in thread_map(give, split(examinees.n, size), n_jobs):
            bar.update(done)


def _score(
    bank: ItemBank, given: np.ndarray, correct: np.ndarray, steps: bool, posterior: bool
) -> dict[str, np.ndarray]:
    evidence, found = Evidence(bank, len(given)), {"n_answered": (given >= 0).sum(axis=1)}
    if not steps:
        return found | evidence.add(given, correct).estimates(posterior)
    history = [
        evidence.add(given[:, [step]], correct[:, [step]]).estimates()
        for step in range(given.shape[1])
    ]
    for name in history[0].keys() & {"alpha", "mastery", "theta", "theta_se"}:
        found[f"step_{name}"] = np.stack([estimates[name] for estimates in history], axis=1)
    return found | evidence.estimates(posterior)


def tune_sympson_hetter(
    bank: ItemBank,
    max_rate: float = 0.2,
    method: Method = None,
    *,
    n: int = TUNING_EXAMINEES,
    population: Any = None,
    max_iter: int = TUNING_ROUNDS,
    rng: Seed = None,
    n_jobs: int | None = None,
    **settings: Any,
) -> SympsonHetter:
    """Find the pass rates that keep each item's exposure near `max_rate`, by repeated simulation.

    Parameters
    ----------
    bank, method, population, rng, n_jobs
        As in :func:`simulate`.
    max_rate : float
        The exposure rate to aim for.
    n, max_iter : int
        The number of examinees in a round, and of rounds.
    **settings
        The rest of the test, as in :func:`select`: `length`, `stop`, `constraints` and so on.

    Returns
    -------
    SympsonHetter
        With its `pass_rates`, ready for a live test with the same settings.
    """
    examinees = Examinees(bank, n, None, population, None, None, rng)
    rounds = check_count(max_iter, "max_iter")
    settings = split_options(settings) | {"exposure": SympsonHetter(max_rate)}
    return _tune(examinees, method, settings, n, rounds, n_jobs)


def split_options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Return `keywords` as arguments of a Design, the method's own gathered in ``options``."""
    options = {name: value for name, value in keywords.items() if name not in SETTINGS[1:]}
    return {name: keywords[name] for name in keywords.keys() - options} | {"options": options}


def _tune(
    examinees: Examinees,
    method: Method,
    settings: dict[str, Any],
    n: int,
    rounds: int,
    n_jobs: int | None,
) -> SympsonHetter:
    """Return the exposure method of `settings`, with pass rates from `rounds` of `n` examinees."""
    exposure, items = settings["exposure"], examinees.bank.items.tolist()
    rates, history = np.ones(len(items)), []

    def with_rates(values: np.ndarray) -> SympsonHetter:
        return dataclasses.replace(
            exposure, pass_rates=dict(zip(items, values.tolist(), strict=True))
        )

    for turn in range(rounds):
        design = design_for(examinees, method, settings | {"exposure": with_rates(rates)}, n_jobs)
        run = run_tests(design, examinees.resample(n, turn), False, False, n_jobs, False)
        used = exposure_rates(run).to_numpy()
        # An item is given when it is selected and passes, so it was selected at used / rates.
        rates = np.minimum(1, exposure.max_rate * rates / np.maximum(used, 1e-9))
        history.append(rates)
    return with_rates(np.mean(history[-max(rounds // 4, 1) :], axis=0))  # evens out the sampling
