"""The bank that a replication's tests use: the true one, or an estimate on the true scale."""

import dataclasses
import inspect
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.settings import function_name
from ..models.ability import Ability
from ..models.ability_models import rescaled_parameter
from ..models.bank import ItemBank
from ..models.item_model import ItemModel
from ..models.populations import Prior
from ..scoring.score import score
from ..simulation.examinees import generate_responses
from ..simulation.groups import Groups
from .settings import Settings, uses_estimates

# Where patterns give the answers, a fit to this many other examinees defines the true ability.
REFERENCE_SAMPLE = 10_000
_LOGISTIC = ["rasch", "2pl", "3pl", "4pl"]


class Banks(NamedTuple):
    """The true bank, the one in use, and the figures of the calibration between them."""

    true: ItemBank
    used: ItemBank
    figures: dict[str, float]


def calibrated_banks(
    bank: ItemBank, population: Any, settings: Settings, seeds: Mapping[str, Any]
) -> Banks:
    """Return the banks of one replication; the true one gains IRT parameters if the other does."""
    estimated, prior = uses_estimates(settings), settings["prior"]
    used = bank.with_prior(None) if prior == "uniform" else bank
    if not estimated and prior != "estimated" and settings["irt"] is None:
        return Banks(bank, used, {})

    from ..calibration import CalibrationWarning

    # Odd items are part of what a study samples, and the result counts them. Study.run undoes this.
    warnings.filterwarnings("ignore", category=CalibrationWarning)
    responses, truth = generate_responses(
        bank,
        settings["n_calibration"],
        population=population,
        respond=settings["respond_calibration"],
        rng=seeds["calibration sample"],
    )
    groups = population.labels(len(responses)) if isinstance(population, Groups) else None
    fit = _fit(bank, responses, groups, settings, seeds["starts"])
    found = fit if isinstance(fit, ItemBank) else fit.bank
    if not found.items.equals(bank.items):
        if len(found) != len(bank):
            raise ValueError(
                f"the calibration returned {len(found):,} of {len(bank):,} items: to leave some "
                "out, keep them in the bank and retire them with with_standing"
            )
        found = found.subset(bank.items)
    fitted = not isinstance(fit, ItemBank)
    if found.has_irt and settings["true_theta"] == "calibrated":
        bank = bank.with_irt(found)
    elif found.has_irt:
        bank = bank if bank.has_irt else _with_reference(bank, population, seeds["reference"])
        if fitted:
            found = _linked(found, bank, population, responses, truth)
    used = _combined(used, found, estimated, prior)
    figures = {"set_aside": float(np.sum(bank.in_use & ~used.in_use))} if estimated else {}
    return Banks(bank, used, figures | ({"converged": float(fit.converged)} if fitted else {}))


def _fit(
    bank: ItemBank,
    responses: pd.DataFrame,
    groups: pd.Categorical | None,
    settings: Settings,
    seed: Any,
) -> Any:
    """Return the user's bank or fit, or the fit of the models that `settings` ask for."""
    from ..calibration import calibrate

    if own := settings["calibration"]:
        asked = {"groups": groups} if "groups" in inspect.signature(own).parameters else {}
        fit = own(responses, bank, np.random.default_rng(seed), **asked)
        if not isinstance(getattr(fit, "bank", fit), ItemBank):
            raise ValueError(
                f"the calibration {function_name(own)} must return an ItemBank or the result of "
                f"calibrate, not a {type(fit).__name__}"
            )
        return fit
    estimated, irt, model = uses_estimates(settings), settings["irt"], settings["fitted_model"]
    options = _fit_options(bank) | {"rng": seed, "estimation": settings["estimation"]}
    if not bank.has_diagnosis:
        irt = model or irt
    elif estimated or settings["prior"] == "estimated":
        options |= _diagnostic_options(bank, model)
    if bank.has_irt and estimated:
        irt = irt or _ability_models(bank)
    return calibrate(responses, irt=irt, groups=groups, **options)


def _fit_options(bank: ItemBank) -> dict[str, Any]:
    """Return what every fit takes. Declared scores stay, also if nobody in the sample had one."""
    plain = bank.n_categories.max() == 2 and not bank.coding.labels
    return {"n_jobs": 1, "progress": False, "categories": None if plain else bank.categories}


def _diagnostic_options(bank: ItemBank, model: Any) -> dict[str, Any]:
    part, q = bank.diagnosis, bank.q
    options: dict[str, Any] = {"hierarchy": bank.hierarchy or None}
    if isinstance(model, ItemModel) or (model is None and part.own):
        q = pd.DataFrame(part.required, bank.items, bank.attributes)
        names = part.models[part.first_step[:-1]]
        model = model or pd.Series([part.own.get(name, name) for name in names], bank.items)
    if not part.is_dichotomous:
        options["sequential"] = True
    if part.patterns.has_levels:
        options["levels"] = bank.levels
    return options | {"q": q, "model": bank.models if model is None else model}


def _ability_models(bank: ItemBank) -> Any:
    """Return the true models. Right-or-wrong items all get the widest that any of them has."""
    part = bank.ability
    widest = max(
        (name for name in part.models if name in _LOGISTIC), key=_LOGISTIC.index, default=""
    )
    models = [widest if name in _LOGISTIC else part.own.get(name, name) for name in part.models]
    return models[0] if len(set(models)) == 1 else pd.Series(models, bank.items)


def _with_reference(bank: ItemBank, population: Any, seed: Any) -> ItemBank:
    """Return a diagnostic bank with a model of ability that no setting of the calibration moves."""
    from ..calibration import calibrate

    responses, _ = generate_responses(bank, REFERENCE_SAMPLE, population=population, rng=seed)
    irt = "2pl" if bank.diagnosis.is_dichotomous else "gpcm"
    return bank.with_irt(calibrate(responses, irt=irt, estimation="ml", **_fit_options(bank)).bank)


def _combined(true: ItemBank, found: ItemBank, estimated: bool, prior: str) -> ItemBank:
    """Return the bank of the tests, from the `true` one with its prior and from the estimate."""
    if estimated:
        used = found.with_metadata(true.metadata) if true.metadata.shape[1] else found
        used = used.replace(standing={**used.contents.standing, **true.contents.standing})
    else:
        used = true.with_irt(found) if found.has_irt else true
    if not (used.has_diagnosis and true.has_diagnosis) or used.is_nonparametric:
        return used
    source = found if prior == "estimated" else true
    return used.with_prior(None if source.diagnosis.prior is None else source.prior)


def _linked(
    found: ItemBank, true: ItemBank, population: Any, responses: pd.DataFrame, truth: Any
) -> ItemBank:
    """Return the estimate on the true scale, by the mean and spread of the calibration's sample."""

    def abilities(bank: ItemBank) -> np.ndarray:
        alone = bank.replace(diagnosis=None, groups={})
        return np.asarray(score(alone, responses, n_jobs=1)["theta"])

    estimates = abilities(found)
    if isinstance(truth, pd.Series):  # the fitted prior estimates the distribution of these
        wanted, mean, sd = truth.to_numpy(), found.theta_mean, found.theta_sd
    else:
        wanted, mean, sd = abilities(true), estimates.mean(), estimates.std()
    known = isinstance(truth, pd.Series) and isinstance(population, Prior)
    goal = (true.theta_mean, true.theta_sd) if known else (wanted.mean(), wanted.std())
    if not sd > 0 or not goal[1] > 0:
        raise ValueError("the calibration's examinees all have one ability, which fixes no scale")
    scale = np.copysign(goal[1] / sd, np.cov(estimates, wanted)[0, 1])
    ability = rescaled(found.ability, scale, goal[0] - scale * mean)
    if not true.has_diagnosis:
        ability = ability.with_prior(true.theta_mean, true.theta_sd)
    if not known:  # the sample's own abilities set the scale, which leaves it no sampling error
        ability = dataclasses.replace(ability, scale_error=None)
    return found.replace(ability=ability, groups={})  # their priors were on the other scale


def rescaled(part: Ability, scale: float, shift: float) -> Ability:
    """Return the same items as functions of ``scale * theta + shift``."""
    models, own = part.models.copy(), {k: _Rescaled(m, scale, shift) for k, m in part.own.items()}
    table = np.pad(part.parameters, [(0, 0), (0, 1)], constant_values=np.nan)
    for batch in (batch for batch in part.batches if batch.model.name not in own):
        names, values = batch.names, part.parameters[batch.items, : len(batch.names)]
        if batch.model.name in ("rasch", "pcm") and scale != 1:  # the slope is no longer 1
            models[batch.items] = "2pl" if batch.model.name == "rasch" else "gpcm"
            names, values = ["a", *names], np.insert(values, 0, 1, axis=1)
        columns = dict(zip(names, values.T, strict=True))
        for place, name in enumerate(names):
            table[batch.items, place] = rescaled_parameter(name, columns, scale, shift)
    return dataclasses.replace(
        part,
        models=models,
        parameters=table[:, : np.isfinite(table).any(axis=0).sum()],
        mean=scale * part.mean + shift,
        sd=abs(scale) * part.sd,
        own=own,
        scale=None,
        tally=part.tally_or_held(scale, shift),
        scale_error=part.scale_error and part.scale_error.rescale(scale, shift),
    )


class _Rescaled(ItemModel):
    """A user's model, whose parameters' meaning is unknown, on another scale."""

    def __init__(self, model: ItemModel, scale: float, shift: float) -> None:
        self.name, self._model, self._scale, self._shift = model.name, model, scale, shift

    def start(self, n_categories: int, n_attributes: int) -> Mapping[str, float]:
        return self._model.start(n_categories, n_attributes)

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        return self._model.probabilities(parameters, (states - self._shift) / self._scale)
