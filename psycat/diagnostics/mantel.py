"""The Mantel-Haenszel test of differential item functioning, with the ETS classes."""

import numpy as np
import pandas as pd
import scipy

from .._util.checks import check_choice, name_some
from .._util.labels import locate
from .._util.types import Answers, ByLabel, Label, Labels
from ..models.coding import Categories
from ..models.responses import unknown_items
from .by_examinee import check_groups, find_group, sampling_weights
from .classical import check_scores

FEWEST_IN_GROUP = 10
_MOST_ROUNDS = 10
_COLUMNS = ("n_reference", "n_focal", "statistic", "p", "odds_ratio", "delta", "delta_se", "smd")


def mantel_haenszel(
    responses: Answers,
    groups: ByLabel,
    *,
    reference: Label | None = None,
    anchors: str | Labels = "auto",
    max_score: ByLabel | None = None,
    categories: Categories = None,
    weights: ByLabel | None = None,
) -> pd.DataFrame:
    r"""Test each item for DIF among examinees with the same total score. No model is needed.

    With :math:`R` and :math:`W` the right and wrong answers of the reference and focal groups at
    total score :math:`t`, which :math:`n_t` examinees have, the common odds ratio is

    .. math:: \alpha = \frac{\sum_t R_{rt} W_{ft} / n_t}{\sum_t W_{rt} R_{ft} / n_t},
        \qquad \Delta = -2.35 \ln \alpha .

    A negative :math:`\Delta` means that the item is harder for the focal group.

    Parameters
    ----------
    responses : DataFrame or array_like
        Examinees x items: scores from 0, and NaN where none was given.
    groups : Series or array_like
        A label for each examinee. Each group is set against the reference.
    reference : label, optional
        By default the first group in sorted order.
    anchors : {"auto", "all"} or list of items
        The items of the total score, to which the item under study is always added. ``"auto"``
        starts from all, and leaves out those in class B or C (at most half) until that settles.
    max_score : int or one for each item, optional
        The highest score; 1 by default, and for an item that a mapping leaves out.
    categories : list, or a list for each of some items, optional
        In place of `max_score`: how the scores are written, from the lowest to the highest, as in
        ``bank.categories``. That serves ratings from 1, and reversed items.
    weights : Series or array_like, optional
        Sampling weights. Each group counts as its effective sample size (Kish).

    Returns
    -------
    pandas.DataFrame
        By focal group and item: the examinees who could be matched, `n_reference` and `n_focal`;
        the `statistic` on one degree of freedom and its `p`; the `odds_ratio`, `delta` and
        `delta_se`; `smd`, the focal group's standardised difference in mean score, in units of
        the item's SD; the `ets_class`; and whether the item is an `anchor`. An item that a group
        never met has NaN, and an empty class.

    See Also
    --------
    psycat.calibration.Calibration.dif : Tests under a model.

    Notes
    -----
    A dichotomous item is in class A (negligible) unless :math:`p < 0.05` and
    :math:`|\Delta| \ge 1`. It is in class C (large) if also :math:`|\Delta| \ge 1.5` and that is
    significantly above 1, and otherwise in class B. A polytomous item has Mantel's statistic, the
    cumulative odds ratio of Liu and Agresti, and no `delta_se`; if :math:`p < 0.05` it is in class
    B where ``abs(smd) > 0.17`` and in C above 0.25.

    Where answers are missing, the total is prorated: the examinee is taken to lie as far from the
    mean on the other items as on those answered.

    References
    ----------
    Holland, P. W. and Thayer, D. T. (1988). Differential item performance and the Mantel-Haenszel
    procedure. In H. Wainer and H. I. Braun (Eds.), *Test validity*, 129-145.

    Zwick, R. (2012). *A review of ETS differential item functioning assessment procedures*.
    ETS Research Report 12-08.

    Examples
    --------
    >>> import numpy as np, psycat
    >>> rng = np.random.default_rng(0)
    >>> groups = np.repeat(["girls", "boys"], 1000)
    >>> logits = rng.normal(size=(2000, 1)) - np.linspace(-1, 1, 8)
    >>> logits[groups == "girls", 3] -= 1.2
    >>> table = psycat.mantel_haenszel(rng.logistic(logits) > 0, groups)
    >>> "".join(table.loc["girls", "ets_class"])
    'AAACAAAA'
    """
    data, highest = check_scores(responses, max_score, categories)
    group, labels = check_groups(groups, data.examinees)
    first = 0 if reference is None else find_group(reference, labels)
    case_weights = sampling_weights(weights, data.examinees) * (data.codes.max(axis=1) >= 0)
    return compare_groups(
        data.codes, data.items, highest, group, labels, first, case_weights, anchors
    )


def check_anchors(anchors: Labels, items: pd.Index) -> np.ndarray:
    """Return whether each item is among the `anchors`."""
    given = pd.Index(list(anchors), dtype=object)
    places = locate(given, items)
    if (places < 0).any():
        raise unknown_items(given[places < 0], items)
    return np.isin(np.arange(len(items)), places)


def check_group_sizes(sizes: np.ndarray, labels: pd.Index, fewest: int = FEWEST_IN_GROUP) -> None:
    """Refuse a single group, and one that is too small to compare."""
    if len(labels) < 2:
        raise ValueError(f"DIF needs two groups or more, and there is only {name_some(labels)}")
    if (sizes < fewest).any():
        raise ValueError(
            f"group {name_some(labels[sizes < fewest])} has fewer than {fewest} examinees with "
            "answers, too few to test for DIF: join it to another, or leave it out"
        )


def compare_groups(
    codes: np.ndarray,
    items: pd.Index,
    highest: np.ndarray,
    group: np.ndarray,
    labels: pd.Index,
    reference: int,
    weights: np.ndarray,
    anchors: str | Labels = "auto",
    sampling: bool = True,
) -> pd.DataFrame:
    """Return the table of :func:`mantel_haenszel`; unless `sampling`, weights are frequencies."""
    check_group_sizes(np.bincount(group, weights > 0 if sampling else weights, len(labels)), labels)
    named = isinstance(anchors, str)
    purify = named and check_choice(anchors, ("auto", "all"), "anchors") == "auto"
    start = np.ones(len(items), bool) if named else check_anchors(anchors, items)
    if not start.any():
        raise ValueError("anchors must list at least one item")
    if sampling:
        weights = weights * (np.bincount(group, weights) / np.bincount(group, weights**2))[group]
    tables = {}
    for focal in np.delete(np.arange(len(labels)), reference):
        rows = np.flatnonzero(((group == reference) | (group == focal)) & (weights > 0))
        answers, matching = np.ascontiguousarray(codes[rows].T), start
        for _ in range(_MOST_ROUNDS):
            table = _test_items(answers, highest, group[rows] == focal, weights[rows], matching)
            sizes = np.where(table["ets_class"].isin(["B", "C"]), table["smd"].abs(), 0)
            kept = sizes <= np.sort(sizes)[(len(items) - 1) // 2]
            if not purify or np.array_equal(kept, matching):
                break
            matching = kept
        tables[labels[focal]] = table.set_axis(items)
    return pd.concat(tables, names=["group", "item"])


def _test_items(
    answers: np.ndarray,
    highest: np.ndarray,
    focal: np.ndarray,
    weights: np.ndarray,
    matching: np.ndarray,
) -> pd.DataFrame:
    """Test each row of `answers`, items x examinees, on the total of the `matching` items."""
    means = np.array([weights @ x.clip(0) / (weights @ (x >= 0) + 1e-300) for x in answers])
    surplus, possible = np.zeros((2, len(weights)))
    for item in np.flatnonzero(matching).tolist():
        surplus += np.where(answers[item] >= 0, answers[item] - means[item], 0)
        possible += (answers[item] >= 0) * highest[item]
    rows = []
    for item, top in enumerate(highest):
        who = np.flatnonzero(answers[item] >= 0)
        scores, added = answers[item, who], 1 - matching[item]
        most = highest @ matching + added * top
        totals = (
            (surplus[who] + added * (scores - means[item])) * most / (possible[who] + added * top)
        )
        totals = np.rint(totals + means @ matching + added * means[item]).clip(0, most).astype(int)
        cells = (2 * totals + focal[who]) * (top + 1) + scores
        counts = np.bincount(cells, weights[who], (most + 1) * 2 * (top + 1))
        rows.append(_test(counts.reshape(-1, 2, top + 1)))
    table = pd.DataFrame(rows, columns=_COLUMNS)
    size, effect = table["delta"].abs(), table["smd"].abs()
    clearly = ((size >= 1.5) & (size - 1 > 1.645 * table["delta_se"])) | np.isinf(size)
    moderate = (table["p"] < 0.05) & np.where(highest == 1, size >= 1, effect > 0.17)
    large = moderate & np.where(highest == 1, clearly, effect > 0.25)
    classes = np.select([table["p"].isna(), large, moderate], ["", "C", "B"], "A")
    return table.assign(ets_class=classes, anchor=matching)


def _test(counts: np.ndarray) -> tuple[float, ...]:
    """Return a row of the result from totals x (reference, focal) x scores."""
    counts = counts[(counts.sum(axis=2).min(axis=1) > 0) & (counts.sum(axis=(1, 2)) > 1)]
    scores, sizes, both = np.arange(counts.shape[2]), counts.sum(axis=2), counts.sum(axis=1)
    n, sums = sizes.sum(axis=1), counts @ scores
    spread = both @ scores**2 - (both @ scores) ** 2 / n
    variance = (sizes.prod(axis=1) * spread / (n * (n - 1))).sum()
    if variance < 1e-9:
        return *sizes.sum(axis=0), *[np.nan] * 6
    gap = abs((sums[:, 1] - sizes[:, 1] * sums.sum(axis=1) / n).sum())
    dichotomous = len(scores) == 2
    statistic = (
        gap - 0.5 * (dichotomous and gap >= 0.5)
    ) ** 2 / variance  # Yates's, as R applies it

    below = counts.cumsum(axis=2)[:, :, :-1]
    above = sizes[:, :, None] - below
    favour, oppose = (above[:, g] * below[:, 1 - g] / n[:, None] for g in range(2))
    with np.errstate(divide="ignore", invalid="ignore"):
        odds_ratio = favour.sum() / oppose.sum()
        # Robins, Breslow and Greenland's variance of the logarithm.
        agreeing = (above[:, 0] + below[:, 1]) / n[:, None]
        terms = (agreeing / favour.sum() + (1 - agreeing) / oppose.sum()) / 2
        se = np.sqrt((terms * (favour / favour.sum() + oppose / oppose.sum())).sum())
        delta = -2.35 * np.log(odds_ratio)
        difference = np.average(sums[:, 1] / sizes[:, 1] - sums[:, 0] / sizes[:, 0], 0, sizes[:, 1])
        within = (counts.sum(axis=0) @ scores**2 - sums.sum(axis=0) ** 2 / sizes.sum(axis=0)).sum()
        smd = difference / np.sqrt(within / n.sum())
    p, delta_se = scipy.special.chdtrc(1, statistic), 2.35 * se if dichotomous else np.nan
    return *sizes.sum(axis=0), statistic, p, odds_ratio, delta, delta_se, smd
