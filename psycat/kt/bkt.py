"""Bayesian knowledge tracing."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from .._compiled.lanes import LANES, allocate
from .._util.checks import check_number
from .._util.progress import progress_bar
from .bkt_kernels import FORGET, GUESS, LEARN, LOGLIK, PRIOR, SLIP, count_events, trace_knowledge
from .cells import Cells
from .events import Events, State
from .incremental import IncrementalTracer

NAMES = ("prior", "learn", "forget", "guess", "slip")
_TYPICAL = np.array([0.5, 0.15, 0.05, 0.25, 0.1])
_EDGE = 1e-6  # keeps every answer possible
_TOL = 1e-3  # a skill is done when a cycle adds less to its log-likelihood, from any start
_CODED = 52  # answers, as many as a float holds bits
# The starts: a half fraction of the two-level design in the five parameters.
_HIGH = np.arange(LANES) >> np.arange(4)[:, None] & 1
_HIGH = np.vstack([_HIGH, _HIGH.sum(axis=0) % 2])
_LOW_AND_HIGH = np.array([[0.25, 0.75], [0.03, 0.3], [0.01, 0.15], [0.1, 0.5], [0.04, 0.3]])
_STARTS = np.take_along_axis(_LOW_AND_HIGH, _HIGH, axis=1)


@dataclasses.dataclass(kw_only=True, eq=False)
class BKT(IncrementalTracer):
    r"""Bayesian knowledge tracing, with forgetting.

    A student either knows a skill or does not. With :math:`L` the probability of knowing it, an
    answer is right with probability :math:`L (1 - s) + (1 - L) g`. The answer turns :math:`L` into
    :math:`L'` by Bayes' rule, and the next question meets :math:`L' (1 - f) + (1 - L') t`.

    Each skill has its own first :math:`L` (``prior``), :math:`t` (``learn``), :math:`f`
    (``forget``), :math:`g` (``guess``) and :math:`s` (``slip``). They are fitted by EM from 16
    fixed starts, with :math:`t + f \le 1`, so that a right answer never lowers a prediction.

    Parameters
    ----------
    forgetting : bool
        False fixes :math:`f = 0`, which is the model of [1]_.
    smoothing : float
        Each parameter leans on a typical value with the weight of so many answers, which keeps a
        rare skill's away from 0 and 1. With 0 the fit is by maximum likelihood.
    max_iter : int
        The most cycles of EM.

    See Also
    --------
    MultilevelKT : Also knows the item and the student's other skills, and gives intervals.

    References
    ----------
    .. [1] Corbett, A. T., and Anderson, J. R. (1995). Knowledge tracing: Modeling the acquisition
       of procedural knowledge. *User Modeling and User-Adapted Interaction*, 4, 253-278. The
       method was checked against pyBKT, not against this publication.

    Examples
    --------
    >>> from psycat import kt
    >>> model = kt.BKT().fit(kt.random_log(100, rng=0))
    >>> list(model.parameters.columns)
    ['prior', 'learn', 'forget', 'guess', 'slip']
    """

    forgetting: bool = True
    smoothing: float = 1.0
    max_iter: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self.smoothing, "smoothing", 0)
        if not isinstance(self.forgetting, bool | np.bool_):
            raise ValueError(f"forgetting must be True or False, not {self.forgetting!r}")

    @property
    def parameters(self) -> pd.DataFrame:
        """The five probabilities of each skill."""
        skills = self.vocabulary.questions()[1]
        return pd.DataFrame(self._fitted["parameters"][1:], skills, NAMES, copy=True)

    @property
    def _uses_items(self) -> bool:
        return False

    def _blank(self) -> dict[str, np.ndarray]:
        n_skills = len(self.vocabulary.skills) + 1
        typical = np.tile(_TYPICAL, (n_skills, 1))
        return {"parameters": typical, "counts": np.zeros((n_skills, len(NAMES), 2))}

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super()._restore(arrays)
        if (abs(self._fitted["parameters"] - 0.5) > 0.5).any():
            raise ValueError("its parameters are not probabilities")

    def _logits(self, events: Events, state: State | None = None) -> np.ndarray:
        parameters, state = self._fitted["parameters"], {} if state is None else state
        if "known" not in state:
            state["known"] = parameters[:, PRIOR].copy()
        p = np.empty(len(events))
        trace_knowledge(events.starts, events.skills, events.correct, parameters, state["known"], p)
        return logit(p)

    def _absorb(self, events: Events, progress: bool | None) -> None:
        past, sequences = self._fitted["counts"][..., None], _Sequences(events)
        lanes = np.repeat(self._fitted["parameters"][..., None], LANES, axis=2)
        if not events.new.all():
            # Incremental EM: take out what these students added before, and count them afresh.
            before = _Sequences(events.only(~events.new)).count(np.arange(len(past)), lanes)[0]
            past = np.maximum(past - before[..., :1], 0)
        starts = _STARTS.copy()
        starts[FORGET] *= self.forgetting
        lanes[~self._fitted["counts"].any(axis=(1, 2))] = starts
        prior = self.smoothing * np.c_[_TYPICAL, 1 - _TYPICAL][..., None]

        counts = self._fitted["counts"].copy()
        self._run_em(sequences, lanes, past, prior, counts, progress)

        if self.forgetting:  # the states are then interchangeable: call the better one "known"
            fitted = self._maximise(counts[..., None] + prior)[..., 0]
            swap = fitted[:, GUESS] + fitted[:, SLIP] > 1
            counts[swap] = counts[swap][:, [PRIOR, FORGET, LEARN, SLIP, GUESS]]
            counts[np.ix_(swap, [PRIOR, GUESS, SLIP])] = counts[swap][:, [PRIOR, GUESS, SLIP], ::-1]
        pooled = np.where(counts.any(axis=(1, 2), keepdims=True), counts, counts.sum(axis=0))
        parameters = self._maximise(pooled[..., None] + prior)[..., 0]
        self._fitted = {"parameters": np.ascontiguousarray(parameters), "counts": counts}

    def _run_em(
        self,
        sequences: "_Sequences",
        lanes: np.ndarray,
        past: np.ndarray,
        prior: np.ndarray,
        counts: np.ndarray,
        progress: bool | None,
    ) -> None:
        """Climb from the starts in `lanes`, and write each skill's best expected `counts`.

        Each cycle goes on a little in the direction of the last (Nesterov's momentum), and starts
        from rest again when that loses.
        """
        skills, best = np.unique(sequences.skill), np.full(len(counts), -np.inf)
        now = lanes[skills]
        before, value, run = logit(now.clip(_EDGE)), np.full_like(now[:, 0], -np.inf), 0 * now[:, 0]
        with progress_bar(progress, "BKT", "cycles", range(self.max_iter)) as cycles:
            for _ in cycles:
                found, loglik = sequences.count(skills, now)
                found += past[skills]
                logs = np.log(np.maximum(np.stack([now, 1 - now], axis=2), _EDGE))
                loglik += ((past[skills] + prior) * logs).sum(axis=(1, 2))
                top = loglik.max(axis=1)
                better = np.flatnonzero(top > best[skills])
                best[skills[better]] = top[better]
                counts[skills[better]] = found[better, :, :, loglik[better].argmax(axis=1)]

                gain = loglik - value
                run = (run + 1) * (gain > 0)
                after = logit(self._maximise(found + prior).clip(_EDGE))
                now = expit(after + ((run - 1).clip(0) / (run + 2))[:, None] * (after - before))
                now = now.clip(_EDGE, 1 - _EDGE)
                now[:, FORGET] = np.minimum(now[:, FORGET], 1 - now[:, LEARN]) * self.forgetting
                # A start that lags is followed only while it could catch up at its present pace.
                lag = best[skills, None] - loglik
                going = (abs(gain) > _TOL + lag / self.max_iter).any(axis=1)
                if not going.any():
                    break
                skills, now, before, value, run = (
                    x[going] for x in (skills, now, after, loglik, run)
                )

    def _maximise(self, counts: np.ndarray) -> np.ndarray:
        """Return (skill, parameter, lane) from counts by (skill, parameter, yes or no, lane)."""
        yes, no = counts[:, :, 0] + 1e-12 * _TYPICAL[:, None], counts[:, :, 1] + 1e-12
        p = np.clip(yes / (yes + no), _EDGE, 1 - _EDGE)
        p[:, FORGET] *= self.forgetting
        # On the boundary learn + forget = 1, the next state does not depend on this one.
        over = p[:, LEARN] + p[:, FORGET] > 1
        if over.any():
            to_known, to_unknown = yes[:, LEARN] + no[:, FORGET], no[:, LEARN] + yes[:, FORGET]
            learn = np.clip(to_known / (to_known + to_unknown), _EDGE, 1 - _EDGE)[over]
            p[:, LEARN][over], p[:, FORGET][over] = learn, 1 - learn
        return p


class _Sequences:
    """The distinct sequences of answers in each skill, and how many students gave each."""

    def __init__(self, events: Events) -> None:
        cells = Cells(events)
        code = cells.total(cells.correct * 2.0 ** np.minimum(cells.tries, _CODED))
        code = np.where(cells.sizes > _CODED, np.arange(len(cells)), code)
        keys = np.array([code, cells.sizes, cells.skill])
        order = np.lexsort(keys)
        firsts = np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))
        self.copies, kept = np.diff(firsts, append=len(cells)).astype(float), order[firsts]
        self.first, self.length, self.skill = (
            cells.starts[kept],
            cells.sizes[kept],
            cells.skill[kept],
        )
        self.correct = cells.correct
        self.work = allocate((self.length.max(initial=1), 3, LANES))

    def count(self, skills: np.ndarray, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the expected counts and log-likelihoods of some `skills`, which are sorted."""
        place = np.minimum(np.searchsorted(skills, self.skill), len(skills) - 1)
        used = np.flatnonzero(skills[place] == self.skill)
        counts = np.zeros((len(skills), LOGLIK + 1, LANES))
        sequences = self.first[used], self.length[used], place[used], self.copies[used]
        count_events(*sequences, self.correct, parameters, self.work, counts)
        return counts[:, :LOGLIK].reshape(-1, len(NAMES), 2, LANES), counts[:, LOGLIK]
