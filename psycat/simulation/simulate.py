"""Giving adaptive tests to many examinees."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._util.checks import Seed, check_count
from .._util.types import Answers, ByLabel, Matrix
from ..cat.engine import Design, split_options
from ..cat.exposure import ConditionalSympsonHetter, SympsonHetter
from ..cat.rules import Method
from ..models.bank import ItemBank
from .attempt import Respond
from .examinees import Examinees, check_true_bank
from .metrics import exposure_rates
from .running import run_tests
from .true_values import Source

if TYPE_CHECKING:
    import xarray as xr

TUNING_EXAMINEES, TUNING_ROUNDS = 2000, 16


def simulate(
    bank: ItemBank,
    n: int | None = None,
    method: Method = None,
    *,
    responses: Answers | None = None,
    population: Source = None,
    alpha: Matrix | str | None = None,
    theta: ByLabel | None = None,
    true_bank: ItemBank | None = None,
    respond: Respond | None = None,
    steps: bool = False,
    posterior: bool | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> xr.Dataset:
    """Give an adaptive test to generated examinees, or replay real answers.

    Parameters
    ----------
    bank : ItemBank
        The items.
    n : int, optional
        The number of examinees to generate. They answer by the diagnostic model if there is one;
        their true ability is then the EAP from their answers to the whole bank.
    method, **settings
        The test, as in :func:`select`. Give `length`, `stop` or both.
    responses : DataFrame or array_like, optional
        Answers to replay, examinees x items. Only items that an examinee answered are offered.
    population : str, population, distribution or callable, optional
        Where the true values are drawn from; by default the bank's prior. For patterns:
        ``"uniform"``, ``"ho"`` or a :class:`HigherOrder`, ``"mv-0.8"`` or a
        :class:`MultivariateNormal`. For abilities: a distribution of :mod:`scipy.stats`. Or your
        function of ``(bank, n, rng)`` that returns either, or a mapping with both by name.
        :class:`Groups` joins several populations.
    alpha, theta : array_like, optional
        The true patterns (examinees x attributes, or strings) and abilities, instead of drawn
        ones; or one for everybody. With `responses`, they are only recorded.
    true_bank : ItemBank, optional
        The parameters that the answers come from, if they are not those that the test uses.
    respond : callable, optional
        Your function of an :class:`Attempt`, which may change each score as the item is given.
    steps : bool
        Whether to keep the estimates after each step, as ``step_alpha``, ``step_mastery``,
        ``step_level_probability``, ``step_theta`` and ``step_theta_se``. After a test's end they
        keep their last values.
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
        ``correct`` by ``step``, both -1 after a test's end; ``end_reason``; ``true_alpha`` and
        ``true_theta`` when known; and ``chosen_probability``, that of ``alpha`` under the
        generating model.

    See Also
    --------
    evaluate : Summarises the result.
    compare, Study : Several rules or conditions at once.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=40, rng=0)
    >>> psycat.simulate(bank, 100, length=8, rng=0)["administered"].shape
    (100, 8)
    """
    true_bank = check_true_bank(bank, true_bank, responses)
    examinees = Examinees(true_bank, n, responses, population, alpha, theta, rng, respond)
    design = design_for(bank, examinees, method, split_options(settings), n_jobs)
    design = design.without_idle_settings()
    return run_tests(design, examinees, steps, posterior, n_jobs, progress).labelled()


def design_for(
    bank: ItemBank,
    examinees: Examinees,
    method: Method,
    settings: dict[str, Any],
    n_jobs: int | None,
) -> Design:
    """Return the design of a simulation, tuning Sympson-Hetter's pass rates if there are none."""
    if settings.get("length") is None and settings.get("stop") is None:
        raise ValueError("a simulated test needs an end: pass length=..., stop=... or both")
    exposure = settings.get("exposure")
    if isinstance(exposure, SympsonHetter) and exposure.pass_rates is None:
        assumed = examinees.as_assumed(bank)  # a testing programme knows no other parameters
        tuned = _tune(bank, assumed, method, settings, TUNING_EXAMINEES, TUNING_ROUNDS, n_jobs)
        settings = settings | {"exposure": tuned}
    return Design(bank, method, **settings)


def tune_sympson_hetter(
    bank: ItemBank,
    max_rate: float = 0.2,
    method: Method = None,
    *,
    n: int = TUNING_EXAMINEES,
    population: Source = None,
    abilities: Sequence[float] | None = None,
    max_iter: int = TUNING_ROUNDS,
    rng: Seed = None,
    n_jobs: int | None = None,
    **settings: Any,
) -> SympsonHetter:
    r"""Find the pass rates that keep each item's exposure near `max_rate`, by simulation.

    Parameters
    ----------
    bank, method, population, rng, n_jobs
        As in :func:`simulate`.
    max_rate : float
        The exposure rate to aim for.
    abilities : sequence of float, optional
        Aim for that rate at each of these true abilities, with `n` examinees at each and in place
        of a `population`. The result is a :class:`ConditionalSympsonHetter`.
    n, max_iter : int
        The number of examinees in a round, and of rounds.
    **settings
        The rest of the test, as in :func:`select`: `length`, `stop`, `constraints` and so on.

    Returns
    -------
    SympsonHetter
        With its `pass_rates`, ready for a live test with the same settings.

    See Also
    --------
    SympsonHetter, RestrictiveThreshold

    Notes
    -----
    Each round estimates the rate :math:`s_j` at which item :math:`j` is selected, and sets its pass
    rate to :math:`\min(1, r / s_j)` for the aim :math:`r`. The last quarter of the rounds is
    averaged.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=40, rng=0)
    >>> control = psycat.tune_sympson_hetter(bank, 0.3, length=5, n=500, rng=0)
    >>> run = psycat.simulate(bank, 2000, length=5, exposure=control, rng=1)
    >>> print(psycat.evaluate(run)["max_exposure"] < 0.36)
    True
    """
    examinees = Examinees(bank, n, None, population, None, None, rng)
    rounds = check_count(max_iter, "max_iter")
    if "exposure" in settings:
        raise ValueError("exposure has no effect here: the method is Sympson-Hetter's")
    Design.of(bank, method, settings)  # refuses a setting without effect
    exposure = SympsonHetter(max_rate)
    if abilities is not None:
        if population is not None:
            raise ValueError("give a population or abilities, not both")
        exposure = ConditionalSympsonHetter(max_rate, abilities=abilities)
    settings = split_options(settings) | {"exposure": exposure}
    return _tune(bank, examinees, method, settings, n, rounds, n_jobs)


def _tune(
    bank: ItemBank,
    examinees: Examinees,
    method: Method,
    settings: dict[str, Any],
    n: int,
    rounds: int,
    n_jobs: int | None,
) -> SympsonHetter:
    """Return the exposure method of `settings`, with pass rates from `rounds` of `n` examinees."""
    exposure, items = settings["exposure"], bank.items.tolist()
    conditional = isinstance(exposure, ConditionalSympsonHetter)
    rates, history = (
        np.ones((len(items), len(exposure.abilities)) if conditional else len(items)),
        [],
    )

    def with_rates(values: np.ndarray) -> SympsonHetter:
        return dataclasses.replace(
            exposure, pass_rates=dict(zip(items, values.tolist(), strict=True))
        )

    for turn in range(rounds):
        design = design_for(
            bank, examinees, method, settings | {"exposure": with_rates(rates)}, n_jobs
        )
        if conditional:
            used = _highest_rates(design, n, [examinees.draws.seed, turn], n_jobs)
        else:
            results = run_tests(design, examinees.resample(n, turn), False, False, n_jobs, False)
            used = exposure_rates(results.labelled()).to_numpy()
        # An item is given when it is selected and passes, so it was selected at used / rates.
        rates = np.minimum(1, exposure.max_rate * rates / np.maximum(used, 1e-9))
        history.append(rates)
    return with_rates(np.mean(history[-max(rounds // 4, 1) :], axis=0))  # evens out the sampling


def _highest_rates(design: Design, n: int, seed: list[int], n_jobs: int | None) -> np.ndarray:
    """Return items x strata: the highest exposure at any true ability that a pass rate bears on.

    The lottery knows only the estimate, so an ability's examinees meet the pass rates of others
    too.
    """
    bank, exposure = design.bank, design.exposure
    theta, size = np.repeat(exposure.abilities, n), len(exposure.abilities)
    examinees = Examinees(bank, theta=theta, rng=np.random.default_rng(seed))
    run = run_tests(design, examinees, True, False, n_jobs, False).labelled()
    given, first = run["administered"].to_numpy(), design.start_theta
    before = np.insert(
        run["step_theta"].to_numpy()[:, :-1], 0, bank.theta_mean if first is None else first, axis=1
    )
    cells = (given * size + exposure.strata(before)) * size + exposure.strata(theta)[:, None]
    uses = np.bincount(cells[given >= 0], minlength=len(bank) * size**2).reshape(-1, size, size)
    totals = uses.sum(axis=1, keepdims=True)  # by item and true ability
    return np.asarray(
        np.where((uses > 0.05 * totals) | np.eye(size, dtype=bool), totals / n, 0).max(axis=2)
    )
