"""Comparing models by cross-validation over students."""

import dataclasses
import importlib.util
import time
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from .._util.checks import Seed, check_choice
from .._util.progress import progress_bar
from . import splits
from .base import MODELS, WITHOUT_TORCH, Tracer, model_class

Choice = str | Tracer | type[Tracer]
_SHORT = {"logistic": "LogisticKT", "multilevel": "MultilevelKT"}


def compare(
    log: pd.DataFrame,
    models: Choice | Iterable[Choice] | Mapping[str, Choice] | None = None,
    *,
    folds: int = 5,
    rng: Seed = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Cross-validate models on the same folds of students.

    Each model stops early on students of its own training folds, so nothing is chosen on the
    students who score it.

    Parameters
    ----------
    log : pandas.DataFrame
        A log, as from :func:`read_log`.
    models : list or mapping, optional
        Models, which are left untouched, or names such as ``"dkt"``; a mapping gives the rows'
        labels. By default the baselines ItemMean and ShareRight, BKT, MultilevelKT, LogisticKT
        and, if torch is installed, DKT, DKVMN and DKVMN-F.
    folds : int
        The number of folds.
    rng : int or numpy.random.Generator, optional
        The seed of the folds, and of the models that have none of their own.
    progress : bool, optional
        Whether to show a bar. By default, on long runs.

    Returns
    -------
    pandas.DataFrame
        For each model, the mean over the folds of the figures of :func:`evaluate`; ``auc_sd``,
        the standard deviation of the AUC; and the CPU ``seconds`` of one training.

    See Also
    --------
    evaluate : The figures.
    split : One split in place of several.

    Examples
    --------
    >>> from psycat import kt
    >>> log = kt.random_log(40, rng=0)
    >>> kt.compare(log, ["item-mean", "bkt", "multilevel"], folds=2, rng=0)["auc"].idxmax()
    'MultilevelKT'
    """
    named = name_models(models)
    rng = np.random.default_rng(rng)
    rows = []
    parts = splits.folds(log, folds, rng)
    with progress_bar(progress, "comparing", "folds", parts, total=folds) as bar:
        for train, test in bar:
            seed = int(rng.integers(2**63))
            for name, model in named.items():
                start = time.process_time()
                fresh = dataclasses.replace(model, rng=seed if model.rng is None else model.rng)
                fresh.fit(train, progress=progress)
                seconds = time.process_time() - start
                rows.append({"model": name, **fresh.evaluate(test), "seconds": seconds})
    by_model = pd.DataFrame(rows).groupby("model", sort=False)
    table = by_model.mean()
    table.insert(1, "auc_sd", by_model["auc"].std())
    return table


def _make_model(choice: Choice) -> Tracer:
    """Return the model that a name or a class stands for, or a model as it is."""
    if isinstance(choice, Tracer):
        return choice
    if isinstance(choice, type) and issubclass(choice, Tracer):
        return choice()
    name = _SHORT.get(str(choice).lower(), choice)
    return model_class(check_choice(name, MODELS, "model"))()


def name_models(
    models: Choice | Iterable[Choice] | Mapping[str, Choice] | None,
) -> dict[str, Tracer]:
    """Return the models that `compare` was given, each under its own name."""
    if models is None:
        models = MODELS[:-1] if importlib.util.find_spec("torch") else WITHOUT_TORCH
    if isinstance(models, Mapping):
        named = {name: _make_model(choice) for name, choice in models.items()}
    else:
        named = {}
        listed = [models] if isinstance(models, str | Tracer | type) else models
        for place, model in enumerate(map(_make_model, listed), 1):
            name = type(model).__name__
            named[f"{name} ({place})" if name in named else name] = model
    if not named:
        raise ValueError("there is no model to compare")
    return named
