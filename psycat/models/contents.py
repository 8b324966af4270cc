"""All that a bank holds, as plain arrays, and how two banks are cut and joined."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._util.checks import check_choice, plain
from .._util.labels import check_unique
from .._util.types import Label
from .ability import Ability
from .diagnosis import Diagnosis

IN_USE, ON_TRIAL, RETIRED = STANDINGS = ("in use", "on trial", "retired")


class Standing(NamedTuple):
    """Why an item is not in use: it is ON_TRIAL or RETIRED."""

    standing: str
    reason: str = ""


class GroupPrior(NamedTuple):
    """The priors of one group of examinees; None where the bank's own applies."""

    prior: np.ndarray | None = None
    theta_mean: float | None = None
    theta_sd: float | None = None


class Contents(NamedTuple):
    """A bank's labels, its measurement models, and its facts about items and groups.

    `standing` and `categories` are by position, and list only the items that are not in use, or
    whose scores are not written 0, 1, ... `notes` are doubts about the parameters as a whole.
    """

    items: pd.Index
    diagnosis: Diagnosis | None = None
    ability: Ability | None = None
    metadata: pd.DataFrame | None = None
    standing: Mapping[int, Standing] = {}
    categories: Mapping[int, tuple[Label, ...]] = {}
    groups: Mapping[Label, GroupPrior] = {}
    notes: tuple[str, ...] = ()

    def with_notes(self, notes: Iterable[str]) -> Self:
        """Return the contents with these notes after their own, each of which stands once."""
        return self._replace(notes=tuple(dict.fromkeys([*self.notes, *notes])))

    def metadata_table(self) -> pd.DataFrame:
        """Return a copy of the metadata, which may have no columns."""
        return pd.DataFrame(index=self.items) if self.metadata is None else self.metadata.copy()

    def n_categories(self) -> np.ndarray:
        """Return the number of each item's scores, on which all that knows it must agree."""
        counts = [part.n_categories for part in (self.diagnosis, self.ability) if part]
        if (differs := counts[0] != counts[-1]).any():
            item = differs.argmax()
            raise ValueError(
                f"item {plain(self.items[item])!r} has {counts[0][item]} scores under the "
                f"diagnostic model, and {counts[-1][item]} under the model of ability"
            )
        for item, labels in self.categories.items():
            if len(labels) != counts[0][item]:
                raise ValueError(
                    f"item {plain(self.items[item])!r} has {counts[0][item]} scores, but "
                    f"{len(labels)} categories are named: {list(labels)}"
                )
        return counts[0]

    def with_groups(self, groups: Mapping[Any, Mapping[str, Any]]) -> Self:
        """Return the contents with these groups, each a mapping of some fields of GroupPrior."""
        check_unique(pd.Index(list(groups), dtype=object), "this group")
        checked = {}
        for name, fields in groups.items():
            given = {
                check_choice(field, GroupPrior._fields, f"prior of group {name!r}:"): value
                for field, value in fields.items()
                if value is not None
            }
            group = GroupPrior()
            if self.diagnosis and "prior" in given:
                group = GroupPrior(self.diagnosis.patterns.check_prior(given.pop("prior")))
            if (ability := self.ability) and given.keys() - {"prior"}:
                moments = given.pop("theta_mean", ability.mean), given.pop("theta_sd", ability.sd)
                ability = ability.with_prior(*moments)
                group = group._replace(theta_mean=ability.mean, theta_sd=ability.sd)
            if given:
                raise ValueError(
                    f"group {name!r} has a {min(given)}, but the bank has no such model"
                )
            checked[plain(name)] = group
        return self._replace(groups=checked)

    def take(self, rows: np.ndarray) -> Self:
        """Return the items at these positions."""

        def moved(by_position: Mapping[int, Any]) -> dict[int, Any]:
            kept = np.flatnonzero(np.isin(rows, list(by_position)))
            return {new: by_position[rows[new]] for new in kept.tolist()}

        return self._replace(
            items=self.items[rows],
            diagnosis=self.diagnosis and self.diagnosis.take(rows),
            ability=self.ability and self.ability.take(rows),
            metadata=None if self.metadata is None else self.metadata.iloc[rows],
            standing=moved(self.standing),
            categories=moved(self.categories),
        )

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Return the items of all `parts`, with the priors and the hierarchy of the first."""
        if len({(part.diagnosis is None, part.ability is None) for part in parts}) != 1:
            raise ValueError("concat needs banks that hold the same kinds: diagnostic, IRT or both")
        items = parts[0].items.append([part.items for part in parts[1:]])
        if all(part.items.equals(pd.RangeIndex(len(part.items))) for part in parts):
            items = pd.RangeIndex(len(items))
        check_unique(items, "in the joined banks, this item")
        diagnoses = [part.diagnosis for part in parts if part.diagnosis]
        abilities = [part.ability for part in parts if part.ability]
        if not all(
            d.patterns.attributes.equals(diagnoses[0].patterns.attributes) for d in diagnoses
        ):
            raise ValueError(
                "concat needs banks with the same attributes and levels, in the same order"
            )
        firsts = np.cumsum([0, *(len(part.items) for part in parts)]).tolist()
        placed = list(zip(firsts, parts, strict=False))
        return cls(
            items,
            Diagnosis.concat(diagnoses) if diagnoses else None,
            Ability.concat(abilities) if abilities else None,
            pd.concat([part.metadata_table() for part in parts]).set_axis(items.rename("item")),
            {first + j: value for first, part in placed for j, value in part.standing.items()},
            {first + j: value for first, part in placed for j, value in part.categories.items()},
            parts[0].groups,
        ).with_notes(note for part in parts for note in part.notes)
