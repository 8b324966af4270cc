"""Classical item analysis, which needs no model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._util.alignment import item_order, numbers_by_item
from .._util.checks import name_some, plain
from .._util.labels import check_unique, locate
from .._util.types import Answers, ByLabel
from ..models.coding import Categories, Coding, category_key, check_categories
from ..models.item_model import MAX_CATEGORIES
from ..models.responses import Responses, as_table, check_responses, is_long
from .by_examinee import sampling_weights
from .mixture import check_size

LOW_DISCRIMINATION = 0.1
EXTREME_DIFFICULTY = 0.02


@dataclass(frozen=True, repr=False)
class ItemAnalysis:
    """The result of :func:`psycat.item_analysis`.

    Attributes
    ----------
    test : pandas.Series
        The number of `examinees` with any answer and of `items`; the `mean` and `sd` of the total
        score; `alpha`; and `sem`, the standard error of measurement that it implies.
    items : pandas.DataFrame
        `n` answers, the `mean` score and its `sd`, the `difficulty` (the mean as a share of the
        highest score), the correlation `item_rest`, `alpha_without` the item, and a `flag` in
        words, which is empty if nothing needs a look.
    options : pandas.DataFrame
        By item and option (a choice, or else a score): the `score` that it earns, the `n` who took
        it, their `share`, and the correlation `option_rest` of taking it with the rest score.

    Examples
    --------
    >>> import psycat
    >>> psycat.item_analysis([[1, 1], [1, 0], [0, 0], [1, 1]]).items["mean"].tolist()
    [0.75, 0.5]
    """

    test: pd.Series
    items: pd.DataFrame
    options: pd.DataFrame

    def __repr__(self) -> str:
        head = "{items:,.0f} items, {examinees:,.0f} examinees; alpha {alpha:.3f}"
        table = self.items.to_string(max_rows=60, float_format="{:.3f}".format)
        return f"{head.format(**self.test)}\n{table}"


def item_analysis(
    responses: Answers,
    *,
    key: ByLabel | None = None,
    max_score: ByLabel | None = None,
    categories: Categories = None,
    weights: ByLabel | None = None,
) -> ItemAnalysis:
    r"""Describe each item's difficulty, discrimination and options, and the test's reliability.

    An item's discrimination is its correlation with the *rest score*, the total of the other
    items. With :math:`k` items of mean variance :math:`\bar v` and mean covariance :math:`\bar c`,
    Cronbach's alpha is :math:`k \bar c / (\bar v + (k - 1) \bar c)`.

    Parameters
    ----------
    responses : DataFrame or array_like
        Examinees x items: scores from 0, or raw choices if there is a `key`. NaN is no answer, and
        counts for nothing. Where an omission should count as wrong, give it a choice of its own.
    key : Series, mapping or sequence, optional
        The right choice of each item, or a list of them.
    max_score : int or one for each item, optional
        The highest score; 1 by default, and for an item that a mapping leaves out.
    categories : list, or a list for each of some items, optional
        In place of `max_score`: how the scores are written, from the lowest to the highest, as in
        ``bank.categories``. That serves ratings from 1, and reversed items.
    weights : Series or array_like, optional
        One for each examinee.

    Returns
    -------
    ItemAnalysis

    See Also
    --------
    mantel_haenszel, calibrate

    Notes
    -----
    Where answers are missing, the rest score is the mean distance of an examinee's other answers
    from those items' means, each covariance comes from those who answered both items, and
    :math:`k` is the mean number of answers. That suits booklets, but not adaptive tests.

    References
    ----------
    Cronbach, L. J. (1951). Coefficient alpha and the internal structure of tests.
    *Psychometrika*, 16, 297-334.

    Examples
    --------
    >>> import psycat
    >>> choices = [list("ABC"), list("ABC"), list("ABD"), list("ACD"), list("BCA")]
    >>> analysis = psycat.item_analysis(choices, key=["A", "B", "C"])
    >>> analysis.items["difficulty"].tolist(), round(float(analysis.test["alpha"]), 2)
    ([0.8, 0.6, 0.4], 0.79)
    >>> analysis.options.loc[2, "share"].to_dict()
    {'A': 0.2, 'C': 0.4, 'D': 0.4}
    """
    if key is None:
        data, highest = check_scores(responses, max_score, categories)
        return analyse(data, highest, sampling_weights(weights, data.examinees))
    if max_score is not None or categories is not None:
        name = "categories" if max_score is None else "max_score"
        raise ValueError(f"with a key each item is right or wrong: leave {name} out")
    choices = responses.unstack() if is_long(responses) else as_table(responses)  # type: ignore[union-attr]
    data = _apply_key(choices, key)
    highest = np.ones(len(data.items), int)
    return analyse(data, highest, sampling_weights(weights, data.examinees), choices)


def check_scores(
    responses: Answers, max_score: ByLabel | None, categories: Categories
) -> tuple[Responses, np.ndarray]:
    """Return the checked scores, and each item's highest."""
    long = isinstance(responses, pd.Series) and is_long(responses)
    items = pd.Series(responses).index.unique(1) if long else as_table(responses).columns
    if max_score is not None and categories is not None:
        raise ValueError("give max_score or categories, not both")
    if isinstance(max_score, Mapping):  # as read_responses takes it
        named = locate(max_score, items)
        if (named >= 0).all():
            max_score = {**dict.fromkeys(items.delete(named), 1), **max_score}
    given = 1 if max_score is None else max_score
    highest = numbers_by_item(given, items, "max_score", 1, MAX_CATEGORIES - 1).astype(int)
    labels = check_categories(categories, items)
    highest[list(labels)] = [len(own) - 1 for own in labels.values()]
    data = check_responses(responses, items, Coding(highest + 1, labels))
    if len(items) < 2 or data.codes.max(initial=-1) < 0:
        raise ValueError("there must be answers to at least two items")
    return data, highest


def _apply_key(choices: pd.DataFrame, key: ByLabel) -> Responses:
    check_unique(choices.columns, "in the responses, this item")
    right = pd.Series(key, dtype=object)
    right = right.iloc[item_order(right.index, choices.columns, "the key")]
    codes = np.empty(choices.shape, np.int8)
    for place, ((item, column), own) in enumerate(zip(choices.items(), right, strict=True)):
        if np.any(pd.isna(own)):
            raise ValueError(f"the key has no choice for item {plain(item)!r}")
        keys = set(map(category_key, own if pd.api.types.is_list_like(own) else [own]))
        taken, options = _options(column)
        codes[:, place] = np.array([*(category_key(o) in keys for o in options), -1])[taken]
    if codes.max(initial=0) < 1:
        raise ValueError(f"no choice matches the key, which has {name_some(right, 3)}")
    return Responses(codes, choices.index.rename("examinee"), choices.columns.rename("item"))


def _options(column: pd.Series) -> tuple[np.ndarray, list[object]]:
    """Return the position of each answer among the item's options, or -1, and those options."""
    taken, distinct = pd.factorize(column)
    if len(distinct) > MAX_CATEGORIES:
        raise ValueError(
            f"item {plain(column.name)!r} has {len(distinct):,} different choices, and the limit "
            f"is {MAX_CATEGORIES}"
        )
    keys = list(map(category_key, distinct))
    shown = dict(zip(keys[::-1], map(plain, distinct[::-1]), strict=True))
    order = sorted(shown.keys() - {""}, key=lambda text: (len(text), text))
    places = [order.index(text) if text else -1 for text in keys]
    whole = [
        int(o) if isinstance(o, float) and o.is_integer() else o for o in map(shown.get, order)
    ]
    return np.array([*places, -1])[taken], whole  # type: ignore[return-value]


def analyse(
    data: Responses, highest: np.ndarray, weights: np.ndarray, choices: pd.DataFrame | None = None
) -> ItemAnalysis:
    """Return the analysis of checked scores, and of the raw `choices` in the same layout."""
    codes, n_items = data.codes, len(data.items)
    check_size(2 * n_items**2, "alpha")
    lengths = (codes >= 0).sum(axis=1)
    weights = weights * (lengths > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        means, covariance = _covariance(codes, weights)
        surplus = np.zeros(len(codes))
        for item in range(n_items):
            surplus += np.where(codes[:, item] >= 0, codes[:, item] - means[item], 0)
        rows, options = [], []
        for item, label in enumerate(data.items):
            who = np.flatnonzero((codes[:, item] >= 0) & (weights > 0))
            scores = codes[who, item]
            rest = (surplus[who] - scores + means[item]) / (lengths[who] - 1)
            if choices is None:
                taken, names = scores, list[object](range(highest[item] + 1))
            else:
                taken, names = _options(choices.iloc[who, item])
                if (taken < 0).any():  # a score without a choice
                    taken, names = np.where(taken < 0, len(names), taken), [*names, "omitted"]
            r, table = _by_option(taken, len(names), scores, rest, weights[who])
            options += [(label, name, *row) for name, row in zip(names, table, strict=True)]
            flag = _flag(
                means[item] / highest[item], r, table if choices is not None else None, names
            )
            rows.append((len(who), r, flag))
        length = np.average(lengths, weights=weights)
        alpha, without = _alphas(covariance, length)
        totals = np.maximum(codes, 0).sum(axis=1)
        mean = np.average(totals, weights=weights)
        sd = np.sqrt(np.cov(totals, aweights=weights)) if np.count_nonzero(weights) > 1 else np.nan
    n, correlations, flags = zip(*rows, strict=True)
    items = {
        "n": n, "mean": means, "sd": np.sqrt(np.diag(covariance)), "difficulty": means / highest,
        "item_rest": correlations, "alpha_without": without, "flag": flags,
    }  # fmt: skip
    test = {"examinees": np.count_nonzero(weights), "items": n_items, "mean": mean, "sd": sd}
    test |= {"alpha": alpha, "sem": sd * np.sqrt(max(1 - alpha, 0))}
    columns = ["item", "option", "score", "n", "share", "option_rest"]
    return ItemAnalysis(
        pd.Series(test, dtype=float, name="test"),
        pd.DataFrame(items, data.items),
        pd.DataFrame(options, columns=columns).astype({"n": int}).set_index(columns[:2]),
    )


def _covariance(codes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the items' means, and each pair's covariance among those who answered both."""
    together, sums, products = np.zeros((3, codes.shape[1], codes.shape[1]))
    step = max(1, 2_000_000 // codes.shape[1])
    for start in range(0, len(codes), step):
        root = np.sqrt(weights[start : start + step, None])
        seen, x = (
            (codes[start : start + step] >= 0) * root,
            codes[start : start + step].clip(0) * root,
        )
        together += seen.T @ seen
        sums += x.T @ seen
        products += x.T @ x
    means = sums / together
    return np.diag(means), np.where(
        np.isfinite(means), products / together - means * means.T, np.nan
    )


def _alphas(covariance: np.ndarray, length: float) -> tuple[float, np.ndarray]:
    """Return alpha for a test of `length` items, and for it less each item."""

    def means(values: np.ndarray, shared: int) -> np.ndarray:
        sums, counts = np.nansum(values, axis=1), np.isfinite(values).sum(axis=1)
        return (sums.sum() - shared * np.append(0, sums)) / (
            counts.sum() - shared * np.append(0, counts)
        )

    variance = means(np.diag(covariance)[:, None], 1)
    between = means(np.where(np.eye(len(covariance)), np.nan, covariance), 2)
    answered = np.isfinite(np.diag(covariance))
    k = length * (1 - np.append(0, answered) / answered.sum())
    alphas = k * between / (variance + (k - 1) * between)
    return float(alphas[0]), alphas[1:]


def _by_option(
    taken: np.ndarray, n_options: int, scores: np.ndarray, rest: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the item-rest correlation, and each option's score, count, share and correlation."""
    counts, sizes = (np.bincount(taken, each, n_options) for each in (None, weights))
    earned = np.bincount(taken, scores, n_options) / counts
    earned = np.where(counts > 0, earned, np.arange(n_options))
    known = np.isfinite(rest)
    taken, rest, weights = taken[known], rest[known], weights[known] / weights[known].sum()
    rest = rest - weights @ rest
    variance = weights @ rest**2
    shares = np.bincount(taken, weights, n_options)
    lifts = np.bincount(taken, weights * rest, n_options) / np.sqrt(variance)

    def correlation(lift: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return np.where(np.minimum(spread, variance) > 1e-12, lift / np.sqrt(spread), np.nan)

    r = correlation(earned @ lifts, shares @ earned**2 - (shares @ earned) ** 2)
    by_option = correlation(lifts, shares * (1 - shares))
    return float(r), np.column_stack([earned, counts, sizes / sizes.sum(), by_option])


def _flag(difficulty: float, r: float, options: np.ndarray | None, names: list[object]) -> str:
    """Say what needs a look."""
    if np.isnan(difficulty):
        return "nobody answered"
    faults = {
        "nearly all get full marks": difficulty > 1 - EXTREME_DIFFICULTY,
        "nearly all score 0": difficulty < EXTREME_DIFFICULTY,
        "weaker examinees do better": r < 0,
        "low discrimination": 0 <= r < LOW_DISCRIMINATION,
    }
    if options is not None:
        earned, counts, _, correlations = options.T
        # Two standard errors above zero, so that a small sample's noise is not taken for a fault.
        least = np.fmax(r, 2 / np.sqrt(counts.sum()))
        for option in np.flatnonzero((earned == 0) & (correlations > least)):
            faults[f"stronger examinees prefer option {names[option]}: check the key"] = True
    return "; ".join(fault for fault, holds in faults.items() if holds)
