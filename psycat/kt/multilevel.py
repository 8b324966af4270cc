"""The model behind mastery: each student's level in each skill, in a multilevel logistic model."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from .._util.progress import progress_bar
from .cells import Cells
from .events import Events, State
from .incremental import IncrementalTracer
from .multilevel_fit import (
    GAIN,
    LIMITS,
    MEAN,
    N_COMMON,
    PRACTICE,
    PRECISION,
    PRIOR_MEAN,
    VALUE,
    VARIANCE,
    Likelihood,
    distributions,
    estimate,
    unwarranted_variance,
)
from .multilevel_kernels import ABILITIES, LEVELS, N_ABILITIES, N_LEVELS, SPACING, filter_levels


@dataclasses.dataclass(kw_only=True, eq=False)
class MultilevelKT(IncrementalTracer):
    r"""A multilevel logistic model of mastery, for logs of any size from one student up.

    After :math:`n` earlier tries at skill :math:`k`, student :math:`s` answers item :math:`i`
    rightly with the logit

    .. math:: z_{skn} + \beta_k + e_i + \gamma \ln(1 + n / 4).

    The level :math:`z_{sk0}` lies near the student's general ability, and takes a random step
    after each answer, so that recent answers count most. How far abilities, levels, skills and
    items spread, and how large the steps are, is estimated from the log.

    Under a fitted model, a right answer in place of a wrong one never lowers any of the student's
    figures, and the student's other skills outweigh at most 2.5 answers in a skill. Times only
    put the answers in order. See :ref:`tracing-methods` for the priors.

    Parameters
    ----------
    max_iter : int
        The most steps of L-BFGS.

    See Also
    --------
    mastery_table : Every student's mastery from this model, with intervals.
    LogisticKT : Predicts the next answer better in a large log, but is no measure of one skill.

    Examples
    --------
    >>> from psycat import kt
    >>> model = kt.MultilevelKT().fit(kt.random_log(25, rng=0))
    >>> student = model.start()
    >>> for _ in range(8):
    ...     p = student.update(skill="S1", correct=1), student.update(skill="S2", correct=0)
    >>> (student.mastery()[["S1", "S2"]] > 0.5).tolist()
    [True, False]
    """

    _has_intervals = True

    @property
    def parameters(self) -> pd.Series:
        """The ``gain`` from practice, and the standard deviation of each part, in logits."""
        ability, level, steps = self._tables
        gaps = (level * (LEVELS - ABILITIES[:, None]) ** 2).sum(axis=1)
        precision = self._table()[[N_COMMON, -1], PRECISION]
        variances = {
            "ability_sd": ability @ ABILITIES**2,
            "level_sd": ability @ gaps,
            "step_sd": 2 * steps @ (SPACING * np.arange(len(steps))) ** 2,
            "skill_sd": 1 / precision[0],
            "item_sd": 1 / precision[1] if self._uses_items else np.nan,
        }
        return pd.Series(
            {"gain": self._fitted["common"][GAIN, VALUE], **np.sqrt(pd.Series(variances))}
        )

    @property
    def _uses_items(self) -> bool:
        return bool(self.vocabulary.items) and not self.vocabulary.items_are_skills

    def _blank(self) -> dict[str, np.ndarray]:
        """Return the table of estimates in three parts, and sums over each skill's answers."""
        n_skills, n_items = len(self.vocabulary.skills) + 1, len(self.vocabulary.items) + 1
        return {
            "common": np.c_[PRIOR_MEAN, np.zeros((N_COMMON, VARIANCE))],
            "skill": np.zeros((n_skills, VARIANCE + 1)),
            "item": np.zeros((n_items, VARIANCE + 1)),
            "usual": np.zeros((n_skills, 3)),  # of the item effects, the practice, and 1
        }

    def _table(self) -> np.ndarray:
        return np.vstack([self._fitted[part] for part in ("common", "skill", "item")])

    def _likelihood(self, events: Events, cells: Cells) -> Likelihood:
        if not self._uses_items:
            events = dataclasses.replace(events, item=np.zeros_like(events.item))
        n_skills = len(self._fitted["skill"])
        return Likelihood(events, cells, n_skills, N_COMMON + n_skills + len(self._fitted["item"]))

    def _absorb(self, events: Events, progress: bool | None) -> None:
        whole, seen = self._likelihood(events, Cells(events)), None
        if not events.new.all():
            earlier = events.only(~events.new)
            seen = self._likelihood(earlier, Cells(earlier))
        with progress_bar(progress, "MultilevelKT", "passes") as bar:
            table = estimate(whole, seen, self._table(), self.max_iter, bar.update)
        usual = self._fitted["usual"].copy()
        new = events.new[whole.cells.row]
        effects = table[whole.items, VALUE][whole.item]
        for column, values in enumerate([effects * new, whole.practice * new, new]):
            usual[:, column] += np.bincount(whole.skill, values, len(usual))
        parts = {
            "common": table[:N_COMMON],
            "skill": table[whole.skills],
            "item": table[whole.items],
        }
        self._restore(parts | {"usual": usual})

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super()._restore(arrays)
        common, (effects, _, answers) = self._fitted["common"][:, VALUE], self._fitted["usual"].T
        if (abs(common[:MEAN] - common[:MEAN].clip(*LIMITS)) > 1e-6).any():
            raise ValueError("its spreads are out of range")
        self._tables = distributions(common)[0]
        self._skill = common[MEAN] + self._fitted["skill"][:, VALUE]
        self._usual = effects / np.maximum(answers, 1)  # the effect of each skill's average item
        self._gains = common[GAIN] * PRACTICE

    def _logits(self, events: Events, state: State | None = None) -> np.ndarray:
        state = {} if state is None else state
        if not state:
            state.update(ability=self._tables[0].copy(), skills=np.arange(0))
            state.update(tables=np.zeros((1, N_ABILITIES, N_LEVELS)), tries=np.zeros(1, np.intp))
        slots = self._slots(events, state)
        is_known = ((events.item > 0) & self._uses_items)[:, None]
        item = np.where(is_known, self._fitted["item"][events.item, :1], self._usual[events.skills])
        offset, p = self._skill[events.skills] + item, np.empty(len(events))
        own = state["ability"], state["tables"], state["tries"]
        filter_levels(
            events.starts, slots, offset, events.correct, self._gains, *self._tables, *own, p
        )
        return logit(p)

    def _slots(self, events: Events, state: State) -> np.ndarray:
        """Give each skill that a student practises a table of `state`. Others share the slot 0."""
        size, owners = len(self._skill), events.owners()[:, None]
        keys, real = owners * size + events.skills, events.skills >= 0
        cells = np.union1d(state["skills"], keys[real & (events.correct >= 0)[:, None]])
        if len(cells) > len(state["skills"]):
            kept = np.append(0, 1 + np.searchsorted(cells, state["skills"]))
            for name in ("tables", "tries"):
                wider = (1 + np.bincount(cells // size).max(), *state[name].shape[1:])
                before, state[name] = state[name], np.zeros(wider, state[name].dtype)
                state[name][kept] = before
            state["skills"] = cells
        place = np.searchsorted(cells, keys)
        slots = place + 1 - np.searchsorted(cells, owners * size)
        return np.where(real, slots * (np.append(cells, -1)[place] == keys), -1)

    def _standing(self, events: Events, cells: Cells, level: float) -> dict[str, np.ndarray]:
        log = self._likelihood(events, cells)
        log.items = slice(log.items.start, log.size + len(self._usual))
        # An unknown item is its skill's average one, whose effect follows those of the known ones.
        log.item = np.where(log.item > 0, log.item, len(self._fitted["item"]) + log.skill)
        tries = np.minimum(cells.sizes, len(PRACTICE) - 1)
        offset = (self._skill + self._usual)[cells.skill] + self._gains[tries]
        summaries, done = [np.empty((5, 0))], 0
        for posterior in log.smooth(np.append(self._table()[:, VALUE], self._usual), keep=True):
            p = expit(LEVELS + offset[done : done + len(posterior), None])
            summaries.append(np.array([(posterior * p).sum(axis=1), *_describe(posterior, level)]))
            done += len(posterior)
        mastery, mean, variance, *bounds = np.hstack(summaries)
        widening = np.sqrt(np.maximum(1 + self._common_error(log, tries) / variance, 0.5))
        lower, upper = (expit(offset + mean + (bound - mean) * widening) for bound in bounds)
        return {
            "mastery": mastery,
            "lower": np.minimum(lower, mastery),
            "upper": np.maximum(upper, mastery),
        }

    def _common_error(self, log: Likelihood, tries: np.ndarray) -> np.ndarray:
        """Return the variance that each cell's logit owes to the errors of the class's parameters.

        This is the delta method: each parameter's variance, times the square of its influence.
        What the floor under the levels' variance adds is no error, and is taken off.
        """
        cells, (information, weight) = log.cells, log.cell_information()
        common, skill = (self._fitted[part][:, VARIANCE] for part in ("common", "skill"))
        answered = cells.total(log.by_entry[1] * log.practice) / information
        _, practice, answers = self._fitted["usual"].sum(axis=0)
        safeguard = unwarranted_variance(self._fitted["common"][:, VALUE])
        ahead = PRACTICE[tries] - (1 - weight) * answered - weight * practice / answers
        return weight**2 * (skill[cells.skill] + common[MEAN] - safeguard) + ahead**2 * common[GAIN]


def _describe(posterior: np.ndarray, level: float) -> list[np.ndarray]:
    """Return the mean, variance and central interval of each (cell, level) posterior."""
    mean, below = posterior @ LEVELS, posterior.cumsum(axis=1)
    figures = [mean, posterior @ LEVELS**2 - mean**2 + SPACING**2 / 12]
    for share in ((1 - level) / 2, (1 + level) / 2):
        node = np.minimum((below < share).sum(axis=1), N_LEVELS - 1)
        at = np.arange(len(node)), node
        figures.append(LEVELS[node] + SPACING * (0.5 - (below[at] - share) / posterior[at]))
    return figures
