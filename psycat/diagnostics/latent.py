"""A bank and some answers as a mixture, for the checks that need no calibration."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import check_choice
from .._util.types import Answers
from ..models.bank import ItemBank, check_bank, check_parametric
from ..models.reduced_patterns import expand
from ..models.responses import SparseResponses, check_any_responses
from ..models.sample import Sample
from ..scoring.quadrature import Quadrature
from .mixture import Mixture, check_size

Latent: TypeAlias = Literal["attributes", "ability"]
_LEAST = 1e-12  # keeps every answer possible
_MOST_NODES = 2048


class Scored(NamedTuple):
    """Answers under a bank.

    Attributes
    ----------
    mixture : Mixture
        With a row for every examinee, and a column for each of the bank's `items`.
    items : ndarray
        The positions of the items that anyone answered.
    nodes : ndarray or None
        The abilities, evenly spaced; None where the classes are the bank's patterns.
    """

    mixture: Mixture
    examinees: pd.Index
    items: np.ndarray
    nodes: np.ndarray | None


def choose_latent(bank: ItemBank, latent: str | None) -> Latent:
    """Return the model that is asked for; by default the diagnostic one, if there is one."""
    default = "attributes" if check_bank(bank).has_diagnosis else "ability"
    chosen = check_choice(latent or default, ("attributes", "ability"), "latent")
    return "ability" if chosen == "ability" else "attributes"


def as_mixture(bank: ItemBank, responses: Answers, latent: str, what: str) -> Scored:
    """Return the answers to the items in use under one of the bank's models."""
    data = check_any_responses(responses, bank.items, bank.coding)
    if isinstance(data, SparseResponses):
        check_size(len(data.examinees) * len(bank) // 8, what)
    codes = data.matrix(slice(None))
    items = np.flatnonzero(codes.max(axis=0, initial=-1) >= 0)
    if not len(items):
        raise ValueError("the responses hold no answer to an item in use")
    n_categories, nodes = bank.n_categories[items], None
    possible = np.arange(n_categories.max()) < n_categories[:, None]
    if latent == "ability":
        nodes, ability = _nodes(bank), bank.ability
        check_size(possible.size * len(nodes), what)
        p = ability.take(items).probabilities(nodes)
        prior = np.exp(-0.5 * np.minimum(((nodes - ability.mean) / ability.sd) ** 2, 1200))
    else:
        check_parametric(bank, what)
        diagnosis, prior = bank.diagnosis.take(items), np.maximum(bank.prior.to_numpy(), 1e-300)
        check_size(possible.size * len(prior), what)
        p = np.zeros((*possible.shape, len(prior)))
        p[possible] = expand(*diagnosis.score_tables, diagnosis.patterns.codes)
    ones = np.ones(len(codes))
    sample = Sample(codes[:, items] if len(items) < len(bank) else codes, ones, ones)
    mixture = Mixture(sample, np.maximum(p, _LEAST * possible[:, :, None]), prior / prior.sum())
    return Scored(mixture, data.examinees, items, nodes)


def _nodes(bank: ItemBank) -> np.ndarray:
    """Return nodes three times as close as scoring needs, since here one stands for its cell."""
    coarse = Quadrature(bank).nodes
    n_nodes = 3 * np.ptp(coarse) / np.diff(coarse).min()
    if n_nodes > 3 * _MOST_NODES:
        raise ValueError(
            f"the prior of ability, with SD {bank.theta_sd:g}, is too wide beside the items' "
            "slopes: give the bank a narrower one with with_prior(theta_sd=...)"
        )
    return np.linspace(coarse[0], coarse[-1], int(min(n_nodes, _MOST_NODES)))
