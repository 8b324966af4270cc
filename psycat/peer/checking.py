"""The teacher's part: which submissions to check, and how far the scores are from the teacher's."""

import numpy as np
import pandas as pd
import xarray as xr

from .._util.checks import Seed, check_count, name_some
from .course import ByStudent, as_series
from .reading import id_keys
from .results import check_result, submission_table
from .rubric import split_teacher


def suggest(result: xr.Dataset, n: int = 5, *, rng: Seed = None) -> pd.DataFrame:
    """Draw the submissions that the teacher should grade: at random, from low scores to high.

    This is a systematic sample of the unchecked submissions in the order of their scores. Each has
    the same chance, so the teacher's grades estimate the class's shift without bias, whatever the
    peers got wrong. Work that nobody graded comes first. Several assignments share the checks by
    their sizes and by how many they have had.

    Parameters
    ----------
    result : xarray.Dataset
        From :func:`grade`.
    n : int
        The number to choose; fewer are returned if fewer are left.
    rng : int or numpy.random.Generator, optional
        The source of randomness.

    Returns
    -------
    pandas.DataFrame
        Their score, interval and number of reviews, in random order. With a rubric, each row is a
        whole submission, with its total for a score.

    See Also
    --------
    grade

    Examples
    --------
    >>> from psycat import peer
    >>> result = peer.grade(peer.simulate_class(20, rng=0)[0], rng=0)
    >>> peer.suggest(result, 4, rng=0).shape
    (4, 4)
    """
    check_count(n, "n", low=0)
    table, generator = submission_table(result), np.random.default_rng(rng)
    if "criterion" in result.dims:
        work = table.groupby(level=table.index.names[:-1], sort=False)
        table = work.agg({"total": "first", "n_reviews": "max", "teacher": "count"})
        done = table["teacher"].where(table["teacher"] == result.sizes["criterion"])
        table = table.assign(score=table["total"], teacher=done, lower=np.nan, upper=np.nan)
    score, checked = table["score"].to_numpy(), table["teacher"].notna().to_numpy()
    group = np.zeros(len(table), dtype=int)
    if table.index.nlevels > 1:
        group = pd.factorize(table.index.get_level_values(1))[0]

    chosen = list(np.flatnonzero(np.isnan(score))[:n])
    left = generator.permutation(np.flatnonzero(~checked & ~np.isnan(score)))
    left = left[np.lexsort((score[left], group[left]))]
    size = np.bincount(group[left], minlength=group.max() + 1)
    # An assignment's k-th check lowers the sum of its squared errors by about size / (k (k + 1)).
    first = (size.cumsum() - size)[group[left]]
    k = np.arange(len(left)) - first + 1 + np.bincount(group, checked)[group[left]]
    best = np.argsort(k * (k + 1) / size[group[left]], kind="stable")[: n - len(chosen)]
    sample: list[int] = []
    for a, count in zip(*np.unique(group[left[best]], return_counts=True), strict=True):
        ranks = (np.arange(count) * size[a] + generator.integers(size[a])) // count
        sample.extend(left[size[:a].sum() + ranks])
    chosen.extend(generator.permutation(np.array(sample, dtype=int)))
    return table.iloc[chosen][["score", "lower", "upper", "n_reviews"]]


def pair_with_teacher(result: xr.Dataset, teacher: ByStudent) -> pd.DataFrame:
    """Return the scored submissions that `teacher` grades and the model did not see graded."""
    if "criterion" in check_result(result).dims:
        labels = list(result.indexes["criterion"])
        pairs = zip(labels, split_teacher(teacher, labels), strict=True)
        parts = [(result.sel(criterion=c), m) for c, m in pairs if m is not None and len(m)]
        return pd.concat([pair_with_teacher(*part) for part in parts])
    table, marks = submission_table(result), as_series(teacher, "gradee")
    if marks.index.nlevels > table.index.nlevels:
        if "assignment" in result.coords:
            here = id_keys(pd.Index([result["assignment"].item()]))[0]
            marks = marks[id_keys(marks.index.get_level_values(1)) == here]
        marks = marks.droplevel(1)
    if marks.index.nlevels < table.index.nlevels or marks.index.has_duplicates:
        raise ValueError(
            "either both the result and the teacher's grades name assignments, or neither"
        )

    def keys(index: pd.Index) -> pd.MultiIndex:
        levels = [id_keys(index.get_level_values(level)) for level in range(index.nlevels)]
        return pd.MultiIndex.from_arrays(levels)

    truth = marks.set_axis(keys(marks.index)).reindex(keys(table.index)).to_numpy()
    paired = table.assign(teacher=truth)[table["teacher"].isna()].dropna(
        subset=["score", "teacher"]
    )
    if paired.empty:
        raise ValueError(
            f"nothing to compare: the teacher graded {name_some(marks.index, 3) or 'nobody'}, and "
            "the result estimates none of them (grades that the model was given do not count)"
        )
    return paired


def evaluate(result: xr.Dataset, teacher: ByStudent) -> pd.Series:
    """Measure the scores against a teacher's grades, other than those that the model was given.

    Parameters
    ----------
    result : xarray.Dataset
        From :func:`grade`.
    teacher : Series, DataArray, mapping, DataFrame or path
        The teacher's grades, as :func:`grade` takes them, or a simulated class's true scores.

    Returns
    -------
    pandas.Series
        ``rmse``, ``max_error``, ``mean_error`` (above 0 if the scores are too high), the share of
        the teacher's grades that the intervals hold (``coverage``), and their number ``n``.
        The coverage is NaN for a result without intervals. A rubric's criteria are pooled.

    See Also
    --------
    grade, simulate_class

    Examples
    --------
    >>> from psycat import peer
    >>> reviews, truth = peer.simulate_class(20, rng=0)
    >>> int(peer.evaluate(peer.grade(reviews, {0: 7.5}, rng=0), truth["score"])["n"])
    19
    """
    paired = pair_with_teacher(result, teacher)
    error = paired["score"] - paired["teacher"]
    bounded = paired.dropna(subset="lower")
    figures = {
        "rmse": np.sqrt((error**2).mean()),
        "max_error": error.abs().max(),
        "mean_error": error.mean(),
        "coverage": bounded["teacher"].between(bounded["lower"], bounded["upper"]).mean(),
        "n": len(paired),
    }
    return pd.Series(figures, name=result.attrs.get("model"))
