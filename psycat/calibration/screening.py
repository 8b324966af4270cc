"""What the answers cannot support: items without estimates, miskeyed items, and missing links."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import name_some
from ..models.coding import Coding
from ..models.sample import ANSWERED, BaseSample
from .em import LatentModel, Run

_FEW_ANSWERS = 10
# An item that measures nothing is called miskeyed at most once in a hundred, and a sound one
# hardly ever.
MISKEY_Z = -2.33
MISKEYED = "is answered better by weaker examinees: check its key"
# A booklet has this many examinees, and differs from the others by this many standard errors and
# this share of a standard deviation.
_BOOKLET_SIZE, _BOOKLET_Z, _BOOKLET_GAP = 30, 4.0, 0.15


def find_unestimable(
    counts: np.ndarray, sizes: np.ndarray, n: float, pooled: bool = False
) -> dict[str, np.ndarray]:
    """Return by reason the items that cannot be estimated from `counts`, items x categories.

    An item should have had about `n` answers. If they are `pooled`, it is no fault that a few
    answers are all alike.
    """
    seen = counts.sum(axis=1)
    alike, binary = seen - counts.max(axis=1) <= 1e-12 * seen, sizes == 2
    if seen.min() >= _FEW_ANSWERS and not alike.any():
        return {}
    alike &= (seen >= _FEW_ANSWERS) | (not pooled)
    reasons = {
        "nobody answered": seen == 0,
        f"fewer than {_FEW_ANSWERS} answered": seen < min(_FEW_ANSWERS, n / 2),
        "everyone got right": alike & binary & (counts[:, 1] > counts[:, 0]),
        "everyone got wrong": alike & binary,
        "everyone answered alike": alike,
    }
    found, named = {}, np.zeros(len(counts), bool)
    for reason, faulty in reasons.items():
        found[reason], named = faulty & ~named, named | faulty
    return found


def note_empty_categories(
    counts: np.ndarray, coding: Coding, estimated: np.ndarray, items: pd.Index
) -> list[str]:
    """Name the categories of `estimated` items that nobody chose."""
    exists = np.arange(counts.shape[1]) < coding.n_categories[:, None]
    empty = exists & estimated[:, None] & (counts <= 1e-12 * counts.sum(axis=1, keepdims=True))
    if not empty.any():
        return []
    pairs = [(items[item], coding.categories(item)[score]) for item, score in np.argwhere(empty)]
    return [
        f"nobody gave the (item, answer) {name_some(pairs)}, so its chance is estimated to be "
        "near zero"
    ]


def find_miskeyed(model: LatentModel[Any], run: Run) -> np.ndarray:
    """Return the estimated items on which weaker examinees do significantly better.

    This is a score test of no relation between an item and the latent state. The state is judged
    from the other items, and the variance is an upper bound.
    """
    suspects = model.free & (model.trends(run)[0] < 0)
    if not suspects.any():
        return suspects
    products, variances = model.trends(run, suspects)
    design_effect = sum(sample.variances.sum() for sample in model.samples) / model.size
    return np.asarray(suspects & (products < MISKEY_Z * np.sqrt(design_effect * variances + 1e-9)))


def check_groups_linked(
    answered: np.ndarray, shared: np.ndarray, held: np.ndarray, groups: pd.Index
) -> None:
    """Refuse groups that no chain of `shared` items joins to the `held` ones, or to the first."""
    met = (answered > 0) & shared
    reached = met[:, held].any(axis=1) if held.any() else np.arange(len(groups)) == 0
    while ((wider := reached | met[:, met[reached].any(axis=0)].any(axis=1)) != reached).any():
        reached = wider
    if not reached.all():
        raise ValueError(
            f"nothing links group {name_some(groups[~reached])} to "
            f"{'the fixed items' if held.any() else 'group ' + name_some(groups[:1])}: without a "
            "shared item in common, a difference between groups cannot be told from one between "
            "their items"
        )


def note_booklets(
    samples: Sequence[BaseSample], held: np.ndarray, items: pd.Index, grouped: bool
) -> list[str]:
    """Say if items hang together only by the assumption of one population, or if that is false."""
    if any(sample.complete for sample in samples):
        return []
    reached = held.copy() if held.any() else np.arange(len(items)) == samples[0].counts[1].argmax()
    n_reached = 0
    while n_reached < (n_reached := reached.sum()) < len(items):
        for sample in samples:
            reached |= sample.sum_by_item(sample.sum_by_row(1.0 * reached, ANSWERED), ANSWERED) > 0
    if not reached.all():
        return [
            f"nothing links item {name_some(items[~reached], 4)} to item "
            f"{name_some(items[reached], 4)}: nobody answered both kinds. Their difficulties "
            "compare only if the forms were handed out at random; if not, they need common items"
        ]
    if not grouped and _booklets_differ(samples[0]):
        return [
            "examinees who took different sets of items differ in ability. If the sets are "
            "booklets given to unequal groups, the estimates are biased: pass groups= with each "
            "examinee's booklet. If examinees were routed by their earlier answers, the estimates "
            "are right as they are, and groups= would bias them"
        ]
    return []


def _booklets_differ(sample: BaseSample) -> bool:
    """Return whether the takers of some set of items stand out on those that others took too."""
    tokens = np.random.default_rng(0).integers(1 << 32, size=sample.n_items).astype(float)
    booklet = pd.factorize(sample.sum_by_row(tokens, ANSWERED))[0]
    sizes = np.bincount(booklet, sample.weights)
    large = np.flatnonzero(sizes >= max(_BOOKLET_SIZE, sample.size / 50))
    if len(large) < 2 or sizes[large].sum() < sample.size / 2:
        return False
    (right, seen), weights = sample.counts, sample.weights
    for place in large:
        own = booklet == place
        taken = sample.sum_by_item(weights * own, ANSWERED)
        common = (taken > 0) & (seen - taken >= _BOOKLET_SIZE)
        others = (right - sample.sum_by_item(weights * own, 1))[common] / (seen - taken)[common]
        gaps = sample.sum_by_row(1.0 * common, 1)[own] - others.sum()
        mean = weights[own] @ gaps / sizes[place]
        spread = weights[own] @ (gaps - mean) ** 2 / sizes[place] + 1e-9
        share = sample.variances[own].sum() / sizes[place] ** 2
        error = spread * share * (1 + sizes[place] / (seen - taken)[common].min(initial=np.inf))
        if mean**2 > max(_BOOKLET_Z**2 * error, _BOOKLET_GAP**2 * spread):
            return True
    return False
