"""Groups of exercises in an influence graph."""

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial import distance

from .._util.checks import check_count
from .._util.labels import align

_MOST_CLUSTERS = 50  # that are tried when no number is given


def excess_influence(influence: pd.DataFrame) -> pd.DataFrame:
    """Return how far each influence is above the usual one, in standard deviations.

    An answer to an exercise that tells much about everything, and a prediction that every answer
    moves, would hide the structure: the mean of each row and column is taken out.

    Parameters
    ----------
    influence : pandas.DataFrame
        From :meth:`DKT.influence`.

    Returns
    -------
    pandas.DataFrame
        Of the same shape, with a diagonal of 0.

    See Also
    --------
    clusters : Groups exercises by it.

    Examples
    --------
    >>> from psycat import kt
    >>> import numpy as np
    >>> import pandas as pd
    >>> influence = pd.DataFrame(1 + np.kron(np.eye(2), np.ones((3, 3))))
    >>> (kt.excess_influence(influence).loc[0] > 0).tolist()
    [False, True, True, False, False, False]
    """
    if not isinstance(influence, pd.DataFrame) or len(influence) < 2:
        raise ValueError("the influence must be a square DataFrame of at least two exercises")
    influence = influence.iloc[:, align(influence.columns, influence.index, "exercise", "its top")]
    values = influence.to_numpy(float, copy=True)
    if not np.isfinite(values).all():
        raise ValueError("the influence has a value that is missing or infinite")
    np.fill_diagonal(values, np.nan)
    values -= np.nanmean(values, axis=0)
    values /= np.maximum(np.nanstd(values, axis=0), 1e-12)
    values -= np.nanmean(values, axis=1, keepdims=True)
    values /= max(np.nanstd(values), 1e-12)
    return pd.DataFrame(np.nan_to_num(values), influence.index, influence.columns)


def clusters(influence: pd.DataFrame, n: int | None = None) -> pd.Series:
    """Group the exercises that influence each other.

    Groups are merged by the mean of :func:`excess_influence` between them, in both directions.

    Parameters
    ----------
    influence : pandas.DataFrame
        From :meth:`DKT.influence`.
    n : int, optional
        The number of groups. By default, that with the best mean silhouette.

    Returns
    -------
    pandas.Series
        The group of each exercise, from 0.

    See Also
    --------
    psycat.plot.influence_graph : Draws the groups.

    Examples
    --------
    >>> from psycat import kt
    >>> import numpy as np
    >>> import pandas as pd
    >>> influence = pd.DataFrame(1 + np.kron(np.eye(2), np.ones((3, 3))))
    >>> kt.clusters(influence).tolist()
    [0, 0, 0, 1, 1, 1]
    """
    excess = excess_influence(influence).to_numpy()
    mutual = excess + excess.T
    apart = mutual.max() - mutual
    np.fill_diagonal(apart, 0)
    tree = hierarchy.linkage(distance.squareform(apart), "average")
    counts = range(2, max(min(len(apart) // 2, _MOST_CLUSTERS), 2) + 1)
    if n is not None:
        counts = range(check_count(n, "n", high=len(apart)), n + 1)
    cuts = [hierarchy.fcluster(tree, count, "maxclust") - 1 for count in counts]
    best = max(cuts, key=lambda groups: _silhouette(apart, groups))
    return pd.Series(pd.factorize(best)[0], influence.index, name="cluster")


def _silhouette(apart: np.ndarray, groups: np.ndarray) -> float:
    """Return the mean silhouette of Rousseeuw (1987); a group of one counts 0."""
    members = np.eye(groups.max() + 1)[groups]
    sizes, totals, own = members.sum(axis=0), apart @ members, members == 1
    if len(sizes) == 1:
        return 0.0
    within = totals[own] / np.maximum(sizes[groups] - 1, 1)
    nearest = np.where(own, np.inf, totals / sizes).min(axis=1)
    widths = (nearest - within) / np.maximum(np.maximum(nearest, within), 1e-12)
    return float(np.mean(widths * (sizes[groups] > 1)))
