"""What the tests of one replication share: the bank, its calibration and the examinees."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..models.bank import ItemBank
from ..scoring.packing import block_size, split
from ..simulation.banks import random_bank
from ..simulation.examinees import Examinees, generate_responses
from .fingerprint import digest
from .settings import DEFAULTS, RANDOM_BANK, SOURCE

Settings = Mapping[str, Any]
_STAGES = ("bank", "population", "calibration sample", "starts", "examinees")


class Sample(NamedTuple):
    """The examinees of a replication.

    Attributes
    ----------
    real : Examinees
        They answer by the true parameters.
    assumed : Examinees
        The same people on the bank that the test uses, which may be an estimate.
    converged : bool or None
        Whether the calibration did; None if there was none.
    """

    real: Examinees
    assumed: Examinees
    converged: bool | None


def source_number(settings: Settings) -> int:
    """Return the number that, with the seed and the replication, decides a cell's draws.

    It follows the settings' values, and so neither their labels nor the other conditions.
    """
    values = {name: digest(settings[name]) for name in SOURCE}
    return int(digest({k: v for k, v in values.items() if v != digest(DEFAULTS[k])}), 16)


def true_bank(settings: Settings, rng: Any) -> ItemBank:
    """Return the bank that the answers come from."""
    if settings["bank"] is not None:
        return settings["bank"]  # type: ignore[no-any-return]
    options = {name: settings[name] for name in RANDOM_BANK}
    models = options.pop("model").split("+")
    return random_bank(model=models if len(models) > 1 else models[0], rng=rng, **options)


def draw_sample(settings: Settings, seed: int, replication: int) -> Sample:
    """Return the sample of one replication."""
    root = np.random.SeedSequence([source_number(settings), replication, seed])
    seeds = dict(zip(_STAGES, root.spawn(len(_STAGES)), strict=True))
    bank, population = true_bank(settings, seeds["bank"]), None
    if bank.has_diagnosis:
        generator = np.random.default_rng(seeds["population"])
        population = settings["population"].fixed(len(bank.attributes), generator)
    used, converged = _bank_to_use(bank, population, settings, seeds)
    if bank.has_diagnosis and used.has_irt:
        # Patterns give the answers, so ability exists only on the scale of the bank in use.
        a, b, c, mean, sd = used.ability
        bank = bank.with_irt(a, b, c, theta_mean=mean, theta_sd=sd)

    n = settings["n"]
    real = Examinees(bank, n, None, population, None, None, seeds["examinees"])
    parts = [real.truth(rows, real.answers(rows)) for rows in split(n, block_size(bank))]
    alpha, theta = [
        np.concatenate([part[name] for part in parts]) if name in parts[0] else None
        for name in ("true_alpha", "true_theta")
    ]
    # The same seed gives the same answers, and the true abilities are now worked out only once.
    same = (n, None, None, alpha, theta, seeds["examinees"])
    return Sample(Examinees(bank, *same), Examinees(used, *same), converged)


def _bank_to_use(
    bank: ItemBank, population: Any, settings: Settings, seeds: Mapping[str, Any]
) -> tuple[ItemBank, bool | None]:
    estimated, prior = settings["parameters"] == "estimated", settings["prior"]
    diagnose = bank.has_diagnosis and (estimated or prior == "estimated")
    irt = settings["irt"]
    if bank.has_irt:
        irt = (irt or _irt_model(bank)) if estimated else None
    used = bank.with_prior(None) if prior == "uniform" else bank
    if not diagnose and irt is None:
        return used, None

    from ..calibration import CalibrationWarning, calibrate

    # Odd items are part of what a study samples; a failure to converge goes into the result.
    warnings.filterwarnings("ignore", category=CalibrationWarning, module=__name__)
    responses, _ = generate_responses(
        bank, settings["n_calibration"], population=population, rng=seeds["calibration sample"]
    )
    options: dict[str, Any] = {"irt": irt, "rng": seeds["starts"], "n_jobs": 1, "progress": False}
    if diagnose:
        model = settings["fitted_model"] or bank.models
        options |= {"q": bank.q, "model": model, "hierarchy": bank.hierarchy or None}
    fit = calibrate(responses, **options)
    if diagnose:
        source = fit.bank if prior == "estimated" else used
        chosen = None if source.diagnosis.prior is None else source.prior
        used = fit.bank.with_metadata(bank.metadata) if estimated else used
        used = used.with_prior(chosen)
    if irt is not None:
        a, b, c, mean, sd = fit.bank.ability
        if not bank.has_diagnosis:  # link the estimates to the scale of the true abilities
            ratio = bank.theta_sd / sd
            a, b = a / ratio, (b - mean) * ratio + bank.theta_mean
            mean, sd = bank.theta_mean, bank.theta_sd
        used = used.with_irt(a, b, c, theta_mean=mean, theta_sd=sd)
    return used, bool(fit.converged)


def _irt_model(bank: ItemBank) -> str:
    return "3pl" if bank.ability.c.any() else "rasch" if (bank.ability.a == 1).all() else "2pl"
