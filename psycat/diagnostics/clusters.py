"""Samples drawn in clusters, such as classes or schools, within strata."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from .._util.checks import name_some
from .._util.types import ByLabel
from ..models.sample import Sample
from .by_examinee import check_groups
from .information import Scores
from .mixture import Derivatives, Examinees, Mixture, at_places, check_size, count_parameters


class Clusters(NamedTuple):
    """The design of a sample.

    Attributes
    ----------
    samples : list of Sample
        Each group's examinees, one to a row.
    members : list of ndarray
        The cluster of each of those rows.
    strata : ndarray
        The stratum of each cluster.
    """

    samples: list[Sample]
    members: list[np.ndarray]
    strata: np.ndarray

    @property
    def df(self) -> int:
        """The degrees of freedom of a variance between the clusters."""
        return len(self.strata) - int(self.strata.max()) - 1

    def variance(
        self,
        mixtures: Sequence[Mixture],
        derivatives: Sequence[Derivatives],
        places: Sequence[np.ndarray],
    ) -> np.ndarray:
        """Return the covariance of the total gradient, with each group's parameters at `places`."""
        size = count_parameters(places)
        check_size(len(self.strata) * size, "clustered standard errors")
        totals = np.zeros((len(self.strata), size))
        for group, (sample, members) in enumerate(zip(self.samples, self.members, strict=True)):
            scores, start = Scores(mixtures[group], derivatives[group]), 0
            own = np.zeros((len(self.strata), scores.size))
            for block in dataclasses.replace(mixtures[group], sample=sample).blocks(scores.size):
                rows = np.arange(len(block.posterior))
                cells = block.sample.weights, (members[start + rows], rows)
                adding = scipy.sparse.csr_array(cells, (len(own), len(rows)))
                own += adding @ scores.of_rows(block)
                start += len(rows)
            # A group's gradient in a shared item need not vanish, and is no sampling error.
            shares = np.bincount(members, sample.weights, len(own)) / sample.size
            totals += at_places(own - np.outer(shares, own.sum(axis=0)), places[group], size)
        counts = np.bincount(self.strata)
        means = np.zeros((len(counts), size))
        np.add.at(means, self.strata, totals / counts[self.strata, None])
        totals = (totals - means[self.strata]) * np.sqrt(counts / (counts - 1))[self.strata, None]
        return totals.T @ totals


def check_clusters(
    clusters: ByLabel | None,
    strata: ByLabel | None,
    examinees: Examinees,
    used: np.ndarray,
    mixtures: Sequence[Mixture],
) -> Clusters | None:
    """Return the design, given the items that were `used`; None for a simple random sample."""
    if clusters is None and strata is None:
        return None
    labels, answers = examinees.labels, examinees.matrix()[:, used]
    weights = np.ones(len(labels)) if examinees.weights is None else examinees.weights
    if clusters is None and not examinees.sampling and (weights > 1).any():
        raise ValueError("with frequency weights a row is not one examinee: strata need clusters")
    kept = (weights > 0) & (answers.max(axis=1) >= 0)
    stratum, names = np.zeros(len(labels), int), None
    if strata is not None:
        stratum, names = check_groups(strata, labels, "stratum", "strata")
    cluster = np.arange(len(labels))
    if clusters is not None:
        cluster = check_groups(clusters, labels, "cluster")[0]
    # The same label in two strata is two clusters, as when schools are numbered by region.
    keys, cluster[kept] = np.unique((stratum * len(labels) + cluster)[kept], return_inverse=True)
    present, own, counts = np.unique(keys // len(labels), return_inverse=True, return_counts=True)
    if counts.min() < 2:
        where = (
            "the sample" if names is None else f"stratum {name_some(names[present[counts < 2]])}"
        )
        raise ValueError(f"{where} has one cluster, and a variance between clusters needs two")
    group = np.zeros(len(labels), int) if examinees.group is None else examinees.group
    samples, members = [], []
    for position, mixture in enumerate(mixtures):
        rows = np.flatnonzero(kept & (group == position))
        scaled = weights[rows] * mixture.sample.size / weights[rows].sum()
        samples.append(Sample(mixture.to_columns(answers[rows]), scaled, scaled**2))
        members.append(cluster[rows])
        if len(mixtures) > 1 and len(np.unique(members[-1])) < 2:
            assert examinees.groups is not None
            raise ValueError(
                f"group {name_some(examinees.groups[[position]])} lies in one cluster, and a "
                "variance between clusters needs two"
            )
    return Clusters(samples, members, own)
