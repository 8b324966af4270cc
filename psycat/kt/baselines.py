"""Plain shares of right answers, which a model has to beat."""

import dataclasses

import numpy as np
from scipy.special import logit

from .events import Events, State
from .incremental import IncrementalTracer

_PRIOR_ANSWERS = 2


@dataclasses.dataclass(kw_only=True, eq=False)
class _Shares(IncrementalTracer):
    """Counts the wrong and the right answers to each item and skill."""

    def _blank(self) -> dict[str, np.ndarray]:
        known = self.vocabulary
        sizes = {"item": len(known.items) + 1, "skill": len(known.skills) + 1}
        return {name: np.zeros((size, 2)) for name, size in sizes.items()}

    def _absorb(self, events: Events, progress: bool | None) -> None:
        events = events.only(events.new)
        np.add.at(self._fitted["item"], (events.item, events.correct), events.item > 0)
        np.add.at(self._fitted["skill"], (events.skills, events.correct[:, None]), events.shares())

    def _skill_means(self, events: Events) -> np.ndarray:
        """Return the share right in each row's skills."""
        counts = self._fitted["skill"]
        overall = _leaning(counts[:, 1].sum(), counts.sum(), 0.5)
        met = counts[events.skills]
        return (_leaning(met[..., 1], met.sum(axis=2), overall) * events.shares()).sum(axis=1)


@dataclasses.dataclass(kw_only=True, eq=False)
class ItemMean(_Shares):
    """A baseline that knows nothing of the student: the item's share right in training.

    With ``s`` of ``n`` answers right, it predicts ``(s + 2 m) / (n + 2)``, where ``m`` is the
    share right in the item's skill.

    See Also
    --------
    ShareRight : The baseline that knows the student and not the item.
    compare : Cross-validates models beside both.

    Examples
    --------
    >>> from psycat import kt
    >>> train, test = kt.split(kt.random_log(100, rng=0), rng=0)
    >>> bool(kt.ItemMean().fit(train).evaluate(test)["auc"] > 0.5)
    True
    """

    def _logits(self, events: Events, state: State | None = None) -> np.ndarray:
        counts = self._fitted["item"][events.item]
        return logit(_leaning(counts[:, 1], counts.sum(axis=1), self._skill_means(events)))


@dataclasses.dataclass(kw_only=True, eq=False)
class ShareRight(_Shares):
    """A baseline that knows nothing of the item: the student's share right in the skill so far.

    With ``s`` of ``n`` earlier answers right, it predicts ``(s + 2 m) / (n + 2)``, where ``m`` is
    the skill's share right in training.

    See Also
    --------
    ItemMean : The baseline that knows the item and not the student.
    compare : Cross-validates models beside both.

    Examples
    --------
    >>> from psycat import kt
    >>> student = kt.ShareRight().fit(kt.random_log(100, rng=0)).start()
    >>> student.update(skill="S1", correct=1) < student.predict(skill="S1")
    True
    """

    @property
    def _uses_items(self) -> bool:
        return False

    def _logits(self, events: Events, state: State | None = None) -> np.ndarray:
        _, tries, wins, _ = self.vocabulary.tally(events, state)[:, 2].T
        return logit(_leaning(wins, tries, self._skill_means(events)))


def _leaning(wins: np.ndarray, tries: np.ndarray, mean: np.ndarray | float) -> np.ndarray:
    """Return a share that leans on `mean`, and so is never 0 or 1."""
    return (wins + _PRIOR_ANSWERS * mean) / (tries + _PRIOR_ANSWERS)
