"""Knowledge tracing by logistic regression on counts of earlier answers.

The logit of a row is the sum of an effect for its item, and of its features times weights that
are shared by all skills; for a few of the features, each skill adds weights of its own. This is
the model of Gervet, Koedinger, Schneider and Mitchell (2020), with windows that fade smoothly, so
that a student's state has a fixed size.
"""

import dataclasses
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import optimize, sparse

from .._util.progress import progress_bar
from .base import Tracer, held_out_figures
from .events import Events, State, padded

# A trace keeps this share of its sums at each answer, and fades at this rate a second.
STEP_TRACES = ((1.0, 0.0), (0.2, 0.0), (0.7, 0.0), (0.92, 0.0))
TIME_TRACES = tuple((1.0, 1 / seconds) for seconds in (120, 3600, 86_400, 7 * 86_400, 30 * 86_400))
_GAPS = np.log(np.array([2, 10, 60, 3600, 86_400], np.float32))  # knots of the gap's effect
_N_OWN = 5  # the first features, for which each skill has weights of its own
_PENALTIES = (48.0, 12.0, 3.0, 0.75)  # times half the sum of squares of the skills' own weights
_ITEM_PENALTY = 2.0
_INFORMATION = 0.2  # p (1 - p) of a usual answer
_PRIOR_ANSWERS = 5  # with which an item's share right leans on its skill's


@dataclasses.dataclass(kw_only=True, eq=False)
class LogisticKT(Tracer):
    """Logistic regression on the item, the skill and the student's earlier successes and tries.

    It needs no torch, and is often as good as the deep models. The held-out students choose the
    penalty: it is relaxed for as long as they are predicted better, and then all students are
    fitted. It is made to predict the next answer in a large log: its figure for a skill can fall
    after a right answer, so use :class:`MultilevelKT` to report mastery.

    Parameters
    ----------
    max_iter : int
        The most steps of L-BFGS for each penalty.
    validation_size, rng
        See :class:`Tracer`.

    See Also
    --------
    MultilevelKT : The model for mastery.
    Blend : This model together with deep ones.

    References
    ----------
    .. [1] Gervet, T., Koedinger, K., Schneider, J., and Mitchell, T. (2020). When is deep learning
       the best approach to knowledge tracing? *Journal of Educational Data Mining*, 12(3), 31-54.

    Examples
    --------
    >>> from psycat import kt
    >>> train, test = kt.split(kt.random_log(40, 20, rng=0), rng=0)
    >>> model = kt.LogisticKT(rng=0).fit(train)
    >>> len(model.predict(test)) == len(test)
    True
    """

    if TYPE_CHECKING:  # set by a fit
        _own: np.ndarray = dataclasses.field(init=False)
        _item: np.ndarray = dataclasses.field(init=False)
        _ease: np.ndarray = dataclasses.field(init=False)
        _item_ease: np.ndarray = dataclasses.field(init=False)
        _evidence: dict[str, np.ndarray] = dataclasses.field(init=False)

    @property
    def _uses_time(self) -> bool:
        return self.vocabulary.timed

    def _learn(
        self, train: Events, validation: Events, rng: np.random.Generator, progress: bool | None
    ) -> pd.DataFrame:
        problem = _Problem(self, train)
        history: list[dict[str, float]] = []
        for penalty in progress_bar(progress, "LogisticKT", "penalties", _PENALTIES):
            start = time.process_time()
            train_loss = problem.solve(penalty)
            figures = held_out_figures(validation, self._all_logits(validation))
            seconds = time.process_time() - start
            history.append(
                {"penalty": penalty, "train_loss": train_loss, **figures, "seconds": seconds}
            )
            if len(history) > 1 and figures["loss"] >= history[-2]["loss"]:
                break
        return pd.DataFrame(history, index=pd.RangeIndex(1, len(history) + 1, name="round"))

    def _finish(self, train: Events, validation: Events) -> None:
        penalty = self.history["penalty"][self.history["loss"].idxmin()]
        _Problem(self, train.joined(validation), warm=True).solve(penalty)

    def _update(self, events: Events, rng: np.random.Generator, progress: bool | None) -> None:
        if not self._evidence:
            raise ValueError(
                "this model was saved by psycat 0.1, which did not record how many answers each "
                "weight rests on: fit it once more, and it can be updated from then on"
            )
        n_items, n_skills = len(self.vocabulary.items) + 1, len(self.vocabulary.skills) + 1
        self._own = padded(self._own, np.zeros((n_skills, _N_OWN)))
        self._ease = padded(self._ease, np.full(n_skills, self._ease[1:].mean()))
        self._item = padded(self._item, np.zeros(n_items))
        usual = self._skill_ease(self.vocabulary.questions("item")[0])
        self._item_ease = padded(self._item_ease, np.append(0, usual))
        past = {
            name: padded(self._evidence[name], new) for name, new in self._no_evidence().items()
        }
        problem = _Problem(self, events.students(events.with_news()), warm=True, past=past)
        problem.solve(past["penalty"][0])

    def _no_evidence(self) -> dict[str, np.ndarray]:
        """Return the sums, over no rows, that tell an update how firm each weight is."""
        n_items, n_skills = len(self.vocabulary.items) + 1, len(self.vocabulary.skills) + 1
        shapes: dict[str, Any] = {
            "gram": (self._count_features(),) * 2,
            "own_squares": (n_skills, _N_OWN),
            "skill_tries": n_skills,
            "item_tries": n_items,
            "penalty": 1,
        }
        return {name: np.zeros(shape) for name, shape in shapes.items()}

    def _features(self, events: Events, ease: np.ndarray, state: State | None) -> np.ndarray:
        """Return (row, feature). `ease` is the share of students who get each row's item right."""
        traces = STEP_TRACES + TIME_TRACES * self.vocabulary.timed
        tallies = self.vocabulary.tally(events, state, traces, ease)
        tallies = np.ascontiguousarray(tallies.transpose(1, 2, 0))  # scope, tally, row
        gap, tries, wins, expected = tallies[:, 0], *(tallies[:, k::3] for k in (1, 2, 3))
        won, lost = np.log1p(wins), np.log1p(np.maximum(tries - wins, 0))
        surprise = (wins - expected) / (tries + 2)
        new = np.isinf(gap)
        log_gap = np.log1p(np.where(new, 0, gap))
        lately = np.minimum(log_gap[:, None], _GAPS[:, None])
        own = [np.ones_like(gap[0]), won[2, 0], lost[2, 0], surprise[2, 2], surprise[0, 3]]
        parts = [np.array(own), won, lost, surprise, new, log_gap, lately]
        return np.concatenate([part.reshape(-1, len(events)) for part in parts]).T

    def _logits(self, events: Events, state: State | None = None) -> np.ndarray:
        features = self._features(events, self._row_ease(events), state)
        own = np.einsum("rk,rkf->rf", events.shares(), self._own[events.skills])
        by_skill = np.einsum("rf,rf->r", own, features[:, :_N_OWN])
        return features @ self._shared + by_skill + self._item[events.item]

    def _count_features(self) -> int:
        row = self.vocabulary.questions()[0].take(np.array([0]), np.array([0, 1]))
        return self._features(row, np.zeros(1), None).shape[1]

    def _row_ease(self, events: Events) -> np.ndarray:
        return np.where(events.item > 0, self._item_ease[events.item], self._skill_ease(events))

    def _skill_ease(self, events: Events) -> np.ndarray:
        return (self._ease[events.skills] * events.shares()).sum(axis=1)

    def _arrays(self) -> dict[str, np.ndarray]:
        names = ("shared", "own", "item", "ease", "item_ease")
        return {name: getattr(self, f"_{name}") for name in names} | self._evidence

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        n_items, n_skills = len(self.vocabulary.items) + 1, len(self.vocabulary.skills) + 1
        self._shared = arrays["shared"].reshape(self._count_features())
        self._own = arrays["own"].reshape(n_skills, _N_OWN)
        self._ease = arrays["ease"].reshape(n_skills)
        self._item, self._item_ease = (arrays[k].reshape(n_items) for k in ("item", "item_ease"))
        blank = self._no_evidence() if "gram" in arrays else {}  # version 1 has none
        self._evidence = {name: arrays[name].reshape(each.shape) for name, each in blank.items()}


class _Problem:
    """The penalised likelihood of a log, in coordinates in which L-BFGS needs few steps.

    In an update, the `past` answers count as a normal likelihood about the present weights.
    """

    def __init__(
        self,
        model: LogisticKT,
        log: Events,
        warm: bool = False,
        past: dict[str, np.ndarray] | None = None,
    ) -> None:
        new, events = log.new, log if log.seen is None else log.only(log.new)
        self.model, self.item, self.correct = model, events.item, events.correct.astype(np.float32)
        self.past, self.updating = past or model._no_evidence(), past is not None
        n_items, n_skills = len(model.vocabulary.items) + 1, len(model.vocabulary.skills) + 1
        shares, (rows, places) = events.shares(), np.nonzero(events.skills >= 0)
        skills = sparse.csr_array(
            (shares[rows, places], (rows, events.skills[rows, places])), (len(events), n_skills)
        )
        skill_tries = self.past["skill_tries"] + skills.sum(axis=0)
        item_tries = self.past["item_tries"] + np.bincount(self.item, minlength=n_items)
        ease = self._learn_ease(events, skills, skill_tries, item_tries)
        if log.seen is not None:
            ease, of_new = model._row_ease(log), ease
            ease[new] = of_new
        gram = self.past["gram"].copy()
        self.features, done = np.empty((len(gram), len(events)), np.float32), 0
        for block, start in log.blocks():
            features = model._features(block, ease[start : start + len(block)], None).T
            features = features if log.seen is None else features[:, block.new]
            span = slice(done, done := done + features.shape[1])
            self.features[:, span] = features
            exact = self.features[:, span].astype(float)
            gram += exact @ exact.T
        own = [skills * column[:, None] for column in self.features[:_N_OWN]]
        self.own = sparse.hstack(own, "csr", dtype=np.float32)
        self.own_transposed = self.own.T.tocsr()
        squares = self.own.power(2).sum(axis=0)
        if self.updating:
            squares = squares + self.past["own_squares"].T.ravel()
        self.own_curvature = _INFORMATION * squares
        self.item_curvature = _INFORMATION * item_tries + _ITEM_PENALTY
        values, vectors = np.linalg.eigh(gram)
        self.whiten = vectors / np.sqrt(_INFORMATION * np.maximum(values, 0) + 1)
        model._evidence = {
            "gram": gram,
            "own_squares": squares.reshape(_N_OWN, -1).T,
            "skill_tries": skill_tries,
            "item_tries": item_tries,
        }
        if not warm:
            model._shared, model._item = np.zeros(len(gram)), np.zeros(n_items)
            model._own = np.zeros((n_skills, _N_OWN))

    def _learn_ease(
        self, events: Events, skills: sparse.csr_array, skill_tries: np.ndarray, tries: np.ndarray
    ) -> np.ndarray:
        """Give the model each item's share right; return each row's, without the row itself."""
        model, correct = self.model, self.correct.astype(float)
        items = model.vocabulary.questions("item")[0]
        right, excess = _PRIOR_ANSWERS * correct.mean(), np.zeros(len(tries))
        if self.updating:
            right = model._ease * (self.past["skill_tries"] + _PRIOR_ANSWERS)
            excess = model._item_ease - np.append(0, model._skill_ease(items))
            excess *= self.past["item_tries"] + _PRIOR_ANSWERS
        model._ease = (correct @ skills + right) / (skill_tries + _PRIOR_ANSWERS)
        by_skill = model._skill_ease(events)
        excess += np.bincount(self.item, correct - by_skill, len(tries))
        model._item_ease = np.append(0, model._skill_ease(items)) + excess / (
            tries + _PRIOR_ANSWERS
        )
        others = (excess[self.item] - correct + by_skill) / (tries[self.item] - 1 + _PRIOR_ANSWERS)
        return by_skill + others * (self.item > 0)

    def solve(self, penalty: float) -> float:
        """Move the model's weights to the optimum, and return the mean loss there."""
        model, n_rows = self.model, len(self.item)
        own_scale = 1 / np.sqrt(self.own_curvature + penalty)
        item_scale = 1 / np.sqrt(self.item_curvature)
        item_scale[0] = 0  # an unknown item has no effect
        start = model._shared, model._own.T.ravel(), model._item
        cuts = np.cumsum([len(part) for part in start])
        centres = start if self.updating else (0, 0, 0)
        gram = _INFORMATION * self.past["gram"]
        own_hold = penalty + _INFORMATION * self.past["own_squares"].T.ravel()
        item_hold = _ITEM_PENALTY + _INFORMATION * self.past["item_tries"]

        def weights(point: np.ndarray) -> tuple[np.ndarray, ...]:
            shared, own, item = np.split(point, cuts[:2])
            steps = self.whiten @ shared, own_scale * own, item_scale * item
            return tuple(origin + step for origin, step in zip(start, steps, strict=True))

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            shared, own, item = weights(point)
            logits = shared.astype(np.float32) @ self.features + self.own @ own.astype(np.float32)
            logits += item.astype(np.float32)[self.item]
            softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
            self.loss = float((softplus - self.correct * logits).sum(dtype=float))
            error = np.exp(logits - softplus) - self.correct
            shared, own, item = shared - centres[0], own - centres[1], item - centres[2]
            pulls = shared + gram @ shared, own_hold * own, item_hold * item
            gradient = [
                self.whiten.T @ (self.features @ error + pulls[0]),
                own_scale * (self.own_transposed @ error + pulls[1]),
                item_scale * (np.bincount(self.item, error, len(item)) + pulls[2]),
            ]
            squares = pulls[0] @ shared + pulls[1] @ own + pulls[2] @ item
            return self.loss + squares / 2, np.concatenate(gradient)

        options = {"maxiter": model.max_iter, "ftol": 3e-6}
        found = optimize.minimize(
            objective, np.zeros(cuts[-1]), jac=True, method="L-BFGS-B", options=options
        )
        model._shared, own, model._item = weights(found.x)
        model._own = own.reshape(_N_OWN, -1).T
        model._evidence["penalty"] = np.array([penalty])
        return self.loss / n_rows
