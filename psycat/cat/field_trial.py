"""Choosing which new item to try on an examinee.

Each item on trial has a rough running estimate, with its variance, kept in the exposure record. The
examinee gets the item whose variance their answer is expected to cut most: a sequential A-optimal
design. The estimates only steer the choice; the items are calibrated afterwards from the answers.

The working models serve any item model. For attributes, an item has a mean share of its full score
in each latent group. For ability, that share is logistic(a z + d) in the standardised ability z.
Both are updated as in an extended Kalman filter: the variance when the item is given, so that
examinees who sit together get different items, and the estimate when it is answered.
"""

from typing import Any

import numpy as np

from .._util.checks import check_count
from ..models.ability_models import logistic, logit
from ..models.bank import ItemBank
from ..models.contents import ON_TRIAL
from ..models.patterns import reduce_codes
from .block import Block
from .ledger import Ledger
from .lineage import item_keys

GROUP_VARIANCE, SLOPE_VARIANCE, INTERCEPT_VARIANCE = 0.04, 0.25, 1.5
# Gauss-Hermite quadrature over the examinee's posterior.
_NODES, _WEIGHTS = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6


class _ByGroups:
    """The working model for attributes. An item's knowledge is its groups' means and variances."""

    def __init__(self, bank: ItemBank, positions: np.ndarray) -> None:
        diagnosis, self.start, groups = bank.diagnosis, [], []
        guess, slip = diagnosis.guess_and_slip()
        for item in positions:
            places = reduce_codes(diagnosis.patterns.codes, diagnosis.item_q[item])
            model = diagnosis.models[diagnosis.first_step[item]]
            if diagnosis.n_categories[item] == 2 and model in ("dina", "dino"):
                places = places == places.max() if model == "dina" else places > 0
            kinds, group = np.unique(places, return_inverse=True)
            held = np.bitwise_count(kinds.astype(np.int64))
            mean = guess[item] + (1 - slip[item] - guess[item]) * held / max(held.max(), 1)
            groups.append(group.astype(np.int32))
            self.start.append(np.append(mean, np.full(len(kinds), GROUP_VARIANCE)))
        self._groups = groups

    def _step(self, row: int, known: np.ndarray, posterior: np.ndarray) -> tuple[Any, ...]:
        """Return the chance of success, and the covariance of each group's mean with the answer."""
        mean, variance = known.reshape(2, -1)
        weights = np.bincount(self._groups[row], posterior, len(mean))
        p = min(max(weights @ mean, 0.1), 0.9)
        return p, variance * weights, p * (1 - p) + variance @ weights**2

    @staticmethod
    def examinee(block: Block) -> np.ndarray:
        return np.asarray(block.packing.unpack(block.patterns.posterior())[0])

    def gain(self, row: int, known: np.ndarray, posterior: np.ndarray) -> tuple[float, float]:
        """Return the variance that an answer would remove, and the variance that there is."""
        _, cross, spread = self._step(row, known, posterior)
        return cross @ cross / spread, known[len(cross) :].sum()

    def give(self, row: int, known: np.ndarray, posterior: np.ndarray) -> None:
        _, cross, spread = self._step(row, known, posterior)
        known[len(cross) :] -= cross**2 / spread

    def answer(self, row: int, known: np.ndarray, posterior: np.ndarray, share: float) -> None:
        p, cross, _ = self._step(row, known, posterior)
        mean = known[: len(cross)]
        mean[:] = np.clip(mean + cross * (share - p) / (p * (1 - p)), 0.02, 0.98)


class _ByAbility:
    """The working model for ability. An item's knowledge is a, d and their 2 x 2 covariance."""

    def __init__(self, bank: ItemBank, positions: np.ndarray) -> None:
        self._mean, self._sd = bank.theta_mean, bank.theta_sd
        p = bank.ability.take(positions).probabilities(self._mean + self._sd * np.r_[-1.0, 1.0])
        share = np.arange(p.shape[1]) @ p / (bank.n_categories[positions, None] - 1)
        low, high = logit(np.clip(share, 0.02, 0.98)).T
        self.start = [
            np.array([max(a, 0.5), d, SLOPE_VARIANCE, 0, 0, INTERCEPT_VARIANCE])
            for a, d in zip((high - low) / 2, (high + low) / 2, strict=True)
        ]

    def examinee(self, block: Block) -> np.ndarray:
        theta, se = block.packing.flat(block.ability.theta())[0], block.ability.se()[0]
        nodes = (theta + min(se, self._sd) * _NODES - self._mean) / self._sd
        return np.array([nodes, np.ones(len(nodes))])

    def _step(self, known: np.ndarray, nodes: np.ndarray) -> tuple[Any, ...]:
        """Return the chance of success, and the covariance of a and d with the answer."""
        curve = logistic(known[:2] @ nodes)
        p = min(max(curve @ _WEIGHTS, 0.01), 0.99)
        gradient = nodes @ (_WEIGHTS * curve * (1 - curve))
        cross = known[2:].reshape(2, 2) @ gradient
        return p, cross, p * (1 - p) + gradient @ cross

    def gain(self, row: int, known: np.ndarray, nodes: np.ndarray) -> tuple[float, float]:
        """Return the variance of a and b that an answer would remove, and that there is."""
        _, cross, spread = self._step(known, nodes)
        a = max(known[0], 0.7)  # a flat item's b is not worth all the examinees
        to_b = np.array([min(max(known[1] / a, -3), 3), -1]) / a
        total = known[2] + to_b @ known[2:].reshape(2, 2) @ to_b
        return (cross[0] ** 2 + (to_b @ cross) ** 2) / spread, total

    def give(self, row: int, known: np.ndarray, nodes: np.ndarray) -> None:
        _, cross, spread = self._step(known, nodes)
        known[2:] -= np.outer(cross, cross).ravel() / spread

    def answer(self, row: int, known: np.ndarray, nodes: np.ndarray, share: float) -> None:
        p, cross, _ = self._step(known, nodes)
        known[:2] = np.clip(known[:2] + cross * (share - p) / (p * (1 - p)), [0.2, -6], [4, 6])


class FieldTrial:
    """A bank's items on trial. Call the methods within a transaction of the `ledger`."""

    def __init__(self, bank: ItemBank) -> None:
        standing = bank.contents.standing
        self.positions = sorted(j for j in standing if standing[j].standing == ON_TRIAL)
        self._rows = {position: row for row, position in enumerate(self.positions)}
        self._keys = bank.derived(item_keys)
        self._models: list[Any] = []
        if self.positions and bank.has_diagnosis and not bank.is_nonparametric:
            self._models.append(_ByGroups(bank, np.array(self.positions)))
        if self.positions and bank.has_irt:
            self._models.append(_ByAbility(bank, np.array(self.positions)))

    def _recall(self, ledger: Ledger, position: int) -> list[np.ndarray]:
        """Return each working model's knowledge of an item; afresh if its q-vector has changed."""
        parts = [model.start[self._rows[position]].copy() for model in self._models]
        stored = ledger.trials.get(self._keys[position], [])
        if len(stored) == sum(map(len, parts)):
            for part in parts:
                part[:], stored = stored[: len(part)], stored[len(part) :]
        return parts

    def gains(self, ledger: Ledger, block: Block, items: list[int]) -> np.ndarray:
        """Return the share of these items' variance that the examinee would remove from each."""
        if not self._models:  # without probabilities, every examinee teaches as much
            return 1 / (1 + ledger.uses[ledger.locate(self._keys[item] for item in items)])
        known, shares = [self._recall(ledger, item) for item in items], np.zeros(len(items))
        for place, model in enumerate(self._models):
            examinee, pairs = model.examinee(block), zip(items, known, strict=True)
            found = np.array([model.gain(self._rows[j], own[place], examinee) for j, own in pairs])
            shares += found[:, 0] / found[:, 1].sum()
        return shares

    def learn(self, ledger: Ledger, block: Block, item: int, share: float | None = None) -> None:
        """Note that `item` was given, or else that its answer got this `share` of the score."""
        if self._models and item in self._rows:
            parts, row = self._recall(ledger, item), self._rows[item]
            for model, part in zip(self._models, parts, strict=True):
                if share is None:
                    model.give(row, part, model.examinee(block))
                else:
                    model.answer(row, part, model.examinee(block), share)
            ledger.note_trial(self._keys[item], np.concatenate(parts).tolist())


def check_places(places: Any, length: int | None) -> tuple[int, ...]:
    """Return the places of the items on trial in a test of `length` scored items."""
    if np.ndim(places) != 1 and not isinstance(places, set | frozenset):
        raise ValueError(f"trial must list the places of new items, as in [5, 12], not {places!r}")
    last = length + len(places) if length else np.inf
    checked = sorted(check_count(place, "a place in trial", 1, last) for place in places)
    if len(set(checked)) < len(checked):
        raise ValueError(f"trial names a place twice: {checked}")
    return tuple(checked)
