"""Lining up what users know of their examinees: weights, groups, clusters."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from .._util.alignment import unlabelled
from .._util.checks import name_some, plain
from .._util.labels import check_unique, locate, zeros_hint
from .._util.types import ByLabel, Label


def examinee_rows(labels: pd.Index, examinees: pd.Index, name: str) -> np.ndarray:
    """Return the place of each examinee in `labels`, which may list others too."""
    in_order = len(labels) == len(examinees) and unlabelled(labels, examinees)
    if in_order or labels.equals(examinees):
        return np.arange(len(labels))
    check_unique(examinees, "in the responses, this examinee")
    check_unique(labels, f"in {name}, this examinee")
    rows = locate(examinees, labels)
    if (rows < 0).any():
        lacking = name_some(examinees[rows < 0])
        raise ValueError(f"{name} lacks the examinee {lacking}{zeros_hint(labels, examinees)}")
    return rows


def by_examinee(values: ByLabel, examinees: pd.Index, name: str, kind: str) -> pd.Series:
    """Return one value for each examinee, from a sequence, or a Series or mapping by label."""
    if isinstance(values, Mapping):
        values = pd.Series(values)
    if isinstance(values, pd.Series):
        return values.iloc[examinee_rows(values.index, examinees, f"the {name} table")]
    if np.shape(values) != (len(examinees),):
        raise ValueError(
            f"{name} must hold one {kind} for each of the {len(examinees):,} examinees, but has "
            f"shape {np.shape(values)}"
        )
    return pd.Series(values)


def check_weights(weights: ByLabel, examinees: pd.Index) -> np.ndarray:
    """Return a number of 0 or more for each examinee."""
    given = by_examinee(weights, examinees, "weights", "number").to_numpy()
    numbers = np.array(pd.to_numeric(given, errors="coerce"), float)
    bad = ~(np.isfinite(numbers) & (numbers >= 0))
    if bad.any():
        raise ValueError(
            f"the weight of examinee {plain(examinees[bad.argmax()])!r} is "
            f"{plain(given[bad.argmax()])!r}; a weight is a number of 0 or more"
        )
    return numbers


def sampling_weights(weights: ByLabel | None, examinees: pd.Index) -> np.ndarray:
    """Return the weights scaled to a mean of 1; all 1 if there are none."""
    if weights is None:
        return np.ones(len(examinees))
    numbers = check_weights(weights, examinees)
    if not numbers.any():
        raise ValueError("every weight is zero")
    return numbers / numbers[numbers > 0].mean()


def check_groups(
    groups: ByLabel, examinees: pd.Index, what: str = "group", plural: str = ""
) -> tuple[np.ndarray, pd.Index]:
    """Return each examinee's position among the distinct labels, and those in sorted order."""
    codes, labels = pd.factorize(
        by_examinee(groups, examinees, plural or f"{what}s", "label"), sort=True
    )
    names = [name if isinstance(name, str | int | float) else str(name) for name in labels.tolist()]
    missing = np.array([*(not str(name).strip() for name in names), True])[codes]
    if missing.any():
        raise ValueError(
            f"examinee {name_some(examinees[missing])} has no {what}: give a label, such as "
            "'unknown', or leave the examinee out"
        )
    labels = pd.Index(names, name=what)
    check_unique(labels, f"this {what}")
    return codes, labels


def find_group(group: Label, groups: pd.Index) -> int:
    """Return the position of `group`."""
    (position,) = locate([group], groups)
    if position < 0:
        raise ValueError(f"unknown group {group!r}; the groups are {name_some(groups)}")
    return int(position)
