"""From estimates to a bank that remembers what was found out about its items."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..models.ability import Ability
from ..models.bank import ItemBank
from ..models.contents import RETIRED, Contents, GroupPrior, Standing
from .blank_parts import fill_in
from .em import LatentModel, Run

FREED = Standing(RETIRED, "its parameters differ between the groups")


class Assembly(NamedTuple):
    """All that the banks of a calibration are made from.

    Attributes
    ----------
    blank : Contents
        The bank before estimation, but with its items' final standing.
    used : ndarray
        Whether each item entered the likelihood.
    estimates : sequence of (LatentModel, Run)
        The diagnostic one, if any, and then that of ability.
    groups : pandas.Index or None
    keep_priors : bool
        Whether the priors are those of a fixed bank, so that old answers keep their scores.
    """

    blank: Contents
    used: np.ndarray
    estimates: Sequence[tuple[LatentModel[Any], Run]]
    groups: pd.Index | None
    keep_priors: bool

    def _contents(self, group: int | None) -> Contents:
        contents = self.blank
        for model, run in self.estimates:
            field = "ability" if isinstance(model.part, Ability) else "diagnosis"
            keep = self.keep_priors and group is None
            part = fill_in(getattr(contents, field), self.used, model.to_part(run, group), keep)
            contents = contents._replace(**{field: part})
        return contents

    def bank(self) -> ItemBank:
        """Return the bank for everybody, in which an item that was freed is retired."""
        contents = self._contents(None)
        if self.groups is None:
            return ItemBank(*contents)
        groups = dict(contents.groups)
        for group, label in enumerate(self.groups.tolist()):
            own = self._contents(group)
            moments = (own.ability.mean, own.ability.sd) if own.ability else (None, None)
            prior = own.diagnosis.prior if own.diagnosis else None
            groups.setdefault(label, GroupPrior(prior, *moments))
        freed = np.flatnonzero(self.used)[self.estimates[0][0].freed].tolist()
        standing = dict.fromkeys(freed, FREED) | dict(contents.standing)
        return ItemBank(*contents._replace(standing=standing, groups=groups))

    def group_bank(self, group: int) -> ItemBank:
        """Return the bank with one group's own item parameters and priors."""
        return ItemBank(*self._contents(group)._replace(groups={}))
