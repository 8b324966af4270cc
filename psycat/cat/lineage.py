"""Telling a revised bank from a different one, without keeping the old bank.

Stored tests and records know items by label, and carry a few *landmarks*: the outlines of some of
the bank's items. Labels alone would not do, since every other bank has an item "I1".
"""

import zlib
from typing import Any

import numpy as np

from .._util.labels import label_key
from ..models.bank import ItemBank

N_LANDMARKS = 20
NEAR = 30  # thousandths of an item's full score
LEAST_CORRELATION, LEAST_T = 0.6, 3.5


def item_keys(bank: ItemBank) -> list[str]:
    """Return the text by which each item is known."""
    return [label_key(item) for item in bank.items.tolist()]


def _checksum(*arrays: np.ndarray) -> int:
    return zlib.crc32(b"".join((np.round(a, 6) + 0.0).astype("<f8").tobytes() for a in arrays))


class Calibrations(dict[int, int]):
    """A checksum of each item's parameters, by position, worked out when first needed."""

    def __init__(self, bank: ItemBank) -> None:
        self._diagnosis = bank.diagnosis if bank.has_diagnosis else None
        self._ability = bank.ability if bank.has_irt else None

    def __missing__(self, position: int) -> int:
        parts = []
        if (diagnosis := self._diagnosis) is not None:
            first, end = diagnosis.first_step[position : position + 2]
            table = diagnosis.tables[diagnosis.starts[first] : diagnosis.starts[end]]
            parts += [np.flatnonzero(diagnosis.q[first:end]), table]
        if self._ability is not None:
            own = self._ability.parameters[position]
            parts.append(own[~np.isnan(own)])
        return self.setdefault(position, _checksum(*parts))


def _outlines(bank: ItemBank, rows: np.ndarray) -> list[list[Any]]:
    """Return each item's q-vector, and the share of its full score that the weak and strong get.

    The shares are in thousandths: two by attributes, two by ability, and None without that model.
    """
    q, shares = [""] * len(rows), np.full((len(rows), 4), None)
    if bank.has_diagnosis:
        part = bank.diagnosis.take(rows)
        q = ["".join(map(str, row)) for row in part.required.tolist()]
        guess, slip = part.guess_and_slip()
        shares[:, :2] = np.rint(1000 * np.column_stack([guess, 1 - slip])).astype(int)
    if bank.has_irt:
        p = bank.ability.take(rows).probabilities(bank.theta_mean + bank.theta_sd * np.r_[-1, 1])
        mean = np.arange(p.shape[1]) @ p / (bank.n_categories[rows, None] - 1)
        shares[:, 2:] = np.rint(1000 * mean).astype(int)
    return [[row, *rest] for row, rest in zip(q, shares.tolist(), strict=True)]


def landmarks(bank: ItemBank) -> dict[str, list[Any]]:
    """Return the outlines of a few items in use, by label, whatever the items' order."""
    keys = bank.derived(item_keys)
    hashes = np.array([zlib.crc32(key.encode(errors="replace")) for key in keys])
    rows = np.lexsort((hashes, ~bank.in_use))[: min(N_LANDMARKS, max(bank.in_use.sum(), 1))]
    return dict(zip([keys[row] for row in rows], _outlines(bank, rows), strict=True))


def difference(marks: dict[str, list[Any]], bank: ItemBank, recalibrated: bool = False) -> str:
    """Return why `bank` is no revision of the bank with these landmarks, or "" if it is one."""
    kept = [key for key in marks if key in bank]
    if not kept or 4 * len(kept) < len(marks):
        return "this one lacks most of its items"
    if recalibrated:
        return ""
    then = np.array([marks[key] for key in kept], object)
    now = np.array(_outlines(bank, np.array([bank.position(key) for key in kept])), object)
    if then[0, 0] and now[0, 0] and (then[:, 0] != now[:, 0]).mean() > 0.5:
        fault = "require other attributes"
    elif not _alike(then[:, 1:].astype(float), now[:, 1:].astype(float)):
        fault = "have unrelated parameters"
    else:
        return ""
    return f"the items with its labels {fault}. If they are the same items, pass recalibrated=True"


def _alike(then: np.ndarray, now: np.ndarray) -> bool:
    """Return whether most items are unchanged, all have barely moved, or their order is kept."""
    shared = ~np.isnan(then + now).any(axis=0)
    if not shared.any():
        return False
    then, now = then[:, shared], now[:, shared]
    gaps = np.abs(then - now).max(axis=1)
    if (gaps <= 1).mean() >= 0.5 or gaps.max() <= NEAR:
        return True
    then, now = then - then.mean(axis=0), now - now.mean(axis=0)
    r = (then * now).sum() / max(np.sqrt((then**2).sum() * (now**2).sum()), 1e-9)
    return bool(r >= LEAST_CORRELATION and r**2 * (len(then) - 2) > LEAST_T**2 * (1 - r**2))


def is_version_1_bank(fingerprint: object, bank: ItemBank) -> bool:
    """Return whether a version-1 file, which knew items by position alone, was for `bank`."""
    # Such a bank's placeholder items now load as on trial.
    return fingerprint == bank.fingerprint or fingerprint == bank.replace(standing={}).fingerprint


VERSION_1_ADVICE = (
    "a version-1 file knows items by position, so open it once with the bank that it was made "
    "with, and save it again"
)
