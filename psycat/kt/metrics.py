"""How well predicted probabilities match right and wrong answers."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._util.checks import check_count, plain

_EDGE = 1e-15  # keeps the log loss of a sure and wrong prediction finite


def auc(correct: ArrayLike, predicted: ArrayLike) -> float:
    """Return the area under the ROC curve.

    Parameters
    ----------
    correct : array_like
        The answers, 0 or 1.
    predicted : array_like
        A probability, or any score, for each answer. Two Series are matched by their index.

    Returns
    -------
    float
        The chance that a right answer scores above a wrong one, a tie counting half. It is NaN
        if the answers are all right or all wrong.

    See Also
    --------
    evaluate : This and other measures.

    Examples
    --------
    >>> from psycat import kt
    >>> kt.auc([0, 1, 0, 1], [0.1, 0.4, 0.5, 0.9])
    0.75
    """
    right, scores = _paired(correct, predicted, probabilities=False)
    if right.all() or not right.any():
        return float("nan")
    wrong, hits = np.sort(scores[~right]), np.sort(scores[right])
    twice_below = sum(int(wrong.searchsorted(hits, side).sum()) for side in ("left", "right"))  # type: ignore[call-overload]
    return twice_below / (2 * len(hits) * len(wrong))


def log_loss(correct: ArrayLike, predicted: ArrayLike) -> float:
    """Return the mean negative log-likelihood of the answers, in nats."""
    right, p = _paired(correct, predicted)
    return float(-np.log(np.maximum(np.where(right, p, 1 - p), _EDGE)).mean())


def calibration(correct: ArrayLike, predicted: ArrayLike, bins: int = 10) -> pd.DataFrame:
    """Compare the predicted and the observed share of right answers.

    Parameters
    ----------
    correct, predicted : array_like
        The answers, and the probability that each is right.
    bins : int
        The number of equally wide bins of probability.

    Returns
    -------
    pandas.DataFrame
        For each bin that is not empty, indexed by its lower edge: the mean ``predicted``
        probability, the ``observed`` share right, and the number ``n`` of answers.

    See Also
    --------
    psycat.plot.reliability_diagram : Draws the table.

    Examples
    --------
    >>> from psycat import kt
    >>> kt.calibration([0, 1, 1, 1], [0.2, 0.4, 0.8, 0.9], bins=2)["observed"].tolist()
    [0.5, 1.0]
    """
    bins = check_count(bins, "bins", high=10_000)
    right, p = _paired(correct, predicted)
    which = np.minimum((p * bins).astype(np.intp), bins - 1)
    n = np.bincount(which)
    used = np.flatnonzero(n)
    return pd.DataFrame(
        {
            "predicted": np.bincount(which, p)[used] / n[used],
            "observed": np.bincount(which, right)[used] / n[used],
            "n": n[used],
        },
        index=pd.Index(used / bins, name="bin"),
    )


def evaluate(correct: ArrayLike, predicted: ArrayLike) -> pd.Series:
    """Return the usual measures of a set of predictions.

    Parameters
    ----------
    correct, predicted : array_like
        The answers, and the probability that each is right.

    Returns
    -------
    pandas.Series
        ``auc``; ``accuracy`` at a cut of 0.5; ``log_loss``; ``rmse``; and ``calibration_error``,
        the mean over the answers of the gap between predicted and observed in ten bins.

    See Also
    --------
    auc, calibration

    Examples
    --------
    >>> from psycat import kt
    >>> float(kt.evaluate([0, 1, 0, 1], [0.1, 0.4, 0.3, 0.9])["accuracy"])
    0.75
    """
    right, p = _paired(correct, predicted)
    table = calibration(right, p)
    return pd.Series(
        {
            "auc": auc(right, p),
            "accuracy": np.mean((p >= 0.5) == right),
            "log_loss": log_loss(right, p),
            "rmse": np.sqrt(np.mean((p - right) ** 2)),
            "calibration_error": np.average(
                (table["predicted"] - table["observed"]).abs(), weights=table["n"]
            ),
        }
    )


def _paired(
    correct: ArrayLike, predicted: ArrayLike, probabilities: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return the answers as booleans and the predictions as floats, checked and matched."""
    if (
        isinstance(correct, pd.Series)
        and isinstance(predicted, pd.Series)
        and not correct.index.equals(predicted.index)
    ):
        if not predicted.index.is_unique or not correct.index.isin(predicted.index).all():
            raise ValueError("the index of the predictions does not match that of the answers")
        predicted = predicted.loc[correct.index]
    answers, scores = np.asarray(correct, float), np.asarray(predicted, float)
    if answers.shape != scores.shape or not answers.size:
        raise ValueError(
            f"each answer needs one prediction, and there must be some: the answers have the "
            f"shape {answers.shape} and the predictions {scores.shape}"
        )
    answers, scores = answers.ravel(), scores.ravel()
    valid = (scores >= 0) & (scores <= 1) if probabilities else ~np.isnan(scores)
    for values, good, what, kind in (
        (answers, (answers == 0) | (answers == 1), "answer", "0 or 1"),
        (scores, valid, "prediction", "a probability"),
    ):
        if not good.all():
            place = good.argmin()
            raise ValueError(
                f"the {what} at position {place} is {plain(values[place])}, not {kind}"
            )
    return answers == 1, scores
