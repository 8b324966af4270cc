"""The item bank."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._util.alignment import by_item, item_order, item_rows
from .._util.checks import check_choice, name_some
from .._util.labels import check_unique, locate
from .._util.storage import FilePath, read_json, write_json
from .._util.types import ByLabel, Label, Labels
from . import bank_file, parameter_tables
from .ability import Ability, check_logistic
from .bank_properties import BankProperties
from .coding import Categories, check_categories
from .contents import IN_USE, STANDINGS, Contents, Standing
from .diagnostic_constructors import DiagnosticConstructors
from .item_model import ItemModel
from .patterns import Hierarchy, Patterns
from .score_scale import ScoreScale

Derived = TypeVar("Derived")


class ItemBank(BankProperties, DiagnosticConstructors):
    """Calibrated items, under a diagnostic model, a model of ability (IRT) or both.

    A bank is immutable: the ``with_`` methods return a new one. :func:`calibrate` makes one from
    answers. From known parameters, use :meth:`dina`, :meth:`dino`, :meth:`acdm`, :meth:`llm`,
    :meth:`rrum`, :meth:`gdina`, :meth:`from_probabilities` or :meth:`from_steps` for attributes;
    :meth:`irt`, :meth:`grm`, :meth:`gpcm` or :meth:`nominal` for ability; or
    :meth:`from_parameters` for any model. :meth:`concat` mixes models, dichotomous or polytomous.

    An item parameter is one value for all items, a sequence in the items' order, or a Series or
    mapping by item label.

    See Also
    --------
    calibrate, read_bank, random_bank, score

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [1, 1]], guess=0.2, slip=0.1)
    >>> bank.probabilities().loc[1].tolist()
    [0.2, 0.2, 0.2, 0.9]
    >>> bank.table(0).tolist()
    [0.2, 0.9]

    A bank never changes. Its methods return another, with other items or more facts about them:

    >>> bank.subset([1, 0]).items.tolist(), bank.drop(0).items.tolist()
    ([1, 0], [1])
    >>> psycat.ItemBank.concat([bank, bank]).items.tolist()
    [0, 1, 2, 3]
    >>> bank.with_metadata(area=["sums", "ratios"]).to_frame()["area"].tolist()
    ['sums', 'ratios']
    >>> bank.replace(notes=("Pilot of May",)).notes
    ('Pilot of May',)

    With a model of ability too, under which a right answer at ``b`` has probability one half:

    >>> bank.with_irt(a=1.0, b=[0.0, 1.0]).curves([0.0, 1.0]).loc[1, 1].round(2).tolist()
    [0.27, 0.5]

    With other priors:

    >>> bank.with_prior([0.4, 0.1, 0.1, 0.4]).prior.round(2).tolist()
    [0.4, 0.1, 0.1, 0.4]
    >>> bank.with_hierarchy([("A1", "A2")]).patterns.tolist()
    ['00', '10', '11']
    >>> grades = bank.with_groups({"sixth": {"prior": [0.1, 0.1, 0.1, 0.7]}})
    >>> grades.for_group("sixth").prior.round(2).tolist()
    [0.1, 0.1, 0.1, 0.7]

    A saved bank comes back as it was:

    >>> bank.save("bank.json")
    >>> psycat.ItemBank.load("bank.json").probabilities().equals(bank.probabilities())
    True
    """

    def __init__(self, items: pd.Index, *parts: Any, **named_parts: Any) -> None:
        super().__init__(Contents(items.rename("item"), *parts, **named_parts))
        self._derived: dict[Hashable, Any] = {}

    def replace(self, **parts: Any) -> ItemBank:
        """Return the bank with some fields of its :attr:`contents` replaced, unchecked."""
        return ItemBank(*self.contents._replace(**parts))

    @classmethod
    def concat(cls, banks: Iterable[ItemBank]) -> ItemBank:
        """Join banks on the same attributes, whatever their item models.

        Items keep their labels, unless all banks have the default 0, 1, 2, ... The priors, the
        hierarchy and the reporting scale are those of the first bank.
        """
        return cls(*Contents.concat([check_bank(bank).contents for bank in banks]))

    def subset(self, items: Labels) -> ItemBank:
        """Return the bank of these items, in this order."""
        rows = np.array([self.position(item) for item in items], np.int64)
        if not len(rows):
            raise ValueError("a bank needs at least one item")
        check_unique(self.items[rows], "in the subset, this item")
        return ItemBank(*self.contents.take(rows))

    def drop(self, items: Label | Labels) -> ItemBank:
        """Return the bank without this item, or these."""
        return self.subset(self.items.delete(self._rows(items)))

    def _rows(self, items: Any) -> list[int]:
        labels = items if pd.api.types.is_list_like(items) else [items]
        return [self.position(item) for item in labels]

    def with_irt(
        self,
        a: ByLabel | ItemBank = 1.0,
        b: ByLabel | None = None,
        c: ByLabel = 0.0,
        d: ByLabel = 1.0,
        *,
        theta_mean: float | None = None,
        theta_sd: float | None = None,
    ) -> ItemBank:
        """Return the bank with a model of ability on the same items.

        The arguments are those of :meth:`irt`; or `a` alone is a bank of these items under any
        models of ability. The prior and the reporting scale are that bank's; otherwise the prior is
        standard normal, and there is no scale.
        """
        if not isinstance(a, ItemBank):
            ability = check_logistic(self.items, a, b, c, d)
        elif b is not None or not (
            np.array_equal(np.asarray(c), 0) and np.array_equal(np.asarray(d), 1)
        ):
            raise ValueError("give a bank or the parameters a, b, c and d, not both")
        else:
            ability = a.ability.take(item_order(a.items, self.items, "the bank of ability"))
        ability = _with_moments(ability, theta_mean, theta_sd).check(self.items)
        # The groups' abilities were on the old model's scale.
        groups = {name: {"prior": group.prior} for name, group in self.contents.groups.items()}
        notes = self.contents.with_notes(a.notes if isinstance(a, ItemBank) else ()).notes
        return self.replace(ability=ability, notes=notes).with_groups(
            groups if self.has_diagnosis else {}
        )

    def with_prior(
        self,
        prior: ByLabel | None = None,
        *,
        theta_mean: float | None = None,
        theta_sd: float | None = None,
    ) -> ItemBank:
        """Return the bank with another prior over patterns, or over ability.

        Given nothing at all, the prior over patterns becomes uniform.
        """
        if theta_mean is None and theta_sd is None:
            return self.replace(diagnosis=self.diagnosis.with_prior(prior))
        bank = self.replace(ability=_with_moments(self.ability, theta_mean, theta_sd))
        return bank if prior is None else bank.with_prior(prior)

    def with_scale(self, scale: ScoreScale | None) -> ItemBank:
        """Return the bank with a scale on which its abilities are reported, or without one.

        Scores then have ``scale_score``, ``scale_se`` and any ``scale_level``, and reports show
        those. The scale stays in the bank's file, and passes to the banks that are cut from it,
        calibrated with it as ``fixed`` or linked to it.

        Examples
        --------
        >>> import psycat
        >>> scale = psycat.ScoreScale(100, 500, cuts={"pass": 520})
        >>> bank = psycat.ItemBank.irt(b=[-1, 0, 1]).with_scale(scale)
        >>> scores = psycat.score(bank, [[1, 1, 0]])
        >>> scores["scale_score"].item(), scores["scale_level"].item()
        (532.0, 'pass')
        """
        if not isinstance(scale, ScoreScale | None):
            raise ValueError(f"scale must be a ScoreScale, not a {type(scale).__name__}")
        return self.replace(ability=dataclasses.replace(self.ability, scale=scale))

    def with_hierarchy(self, hierarchy: Hierarchy) -> ItemBank:
        """Return the bank under these (prerequisite, dependent) pairs of attributes.

        The priors are scaled to the patterns that remain.
        """
        old = self.diagnosis

        def labelled(prior: np.ndarray | None) -> pd.Series | None:
            return None if prior is None else pd.Series(prior, self.patterns)

        patterns = Patterns(self.attributes, hierarchy, old.patterns.n_levels)
        diagnosis = dataclasses.replace(old, patterns=patterns).with_prior(labelled(old.prior))
        groups = {
            name: group._asdict() | {"prior": labelled(group.prior)}
            for name, group in self.contents.groups.items()
        }
        return self.replace(diagnosis=diagnosis).with_groups(groups)

    def with_standing(self, items: Label | Labels, standing: str, reason: str = "") -> ItemBank:
        """Return the bank with some items in use, on trial or retired.

        Only items in use are chosen by a selection rule, and only answers to them are scored. The
        others stay in the bank and its file, with the `reason`.

        Parameters
        ----------
        items : label or list of labels
        standing : {"in use", "on trial", "retired"}
            An item on trial has no trustworthy parameters yet; ``calibrate(fixed=bank)`` estimates
            it once there are answers.
        reason : str

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.irt(b=[0.0, 1.0]).with_standing(0, "retired", "leaked")
        >>> psycat.select(bank)
        1
        """
        new = check_choice(str(standing).replace("_", " "), STANDINGS, "standing")
        if new == IN_USE and reason:
            raise ValueError("a reason says why an item is not in use: leave it out")
        changed = dict.fromkeys(self._rows(items), Standing(new, str(reason)))
        merged = {**self.contents.standing, **changed}
        return self.replace(standing={j: s for j, s in merged.items() if s.standing != IN_USE})

    def with_categories(self, categories: Categories) -> ItemBank:
        """Return the bank with labels for its items' scores. Answers are then given in those.

        Parameters
        ----------
        categories : list, or a mapping of lists by item
            What stands for the scores 0, 1, ...: ``[1, 2, 3, 4, 5]`` for a scale that starts at 1,
            ``[5, 4, 3, 2, 1]`` for a reversed item, or a nominal item's options. None returns all
            items to scores from 0.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.grm(1.0, [[-1, 1], [-1, 1]])
        >>> bank = bank.with_categories({0: [1, 2, 3], 1: [3, 2, 1]})
        >>> psycat.score(bank, [[3, 1]])["theta"].values.round(1)
        array([1.])
        """
        old = {} if categories is None else self.contents.categories
        return self.replace(categories={**old, **check_categories(categories, self.items)})

    def with_groups(self, groups: Mapping[Any, Mapping[str, Any]]) -> ItemBank:
        """Return the bank with priors for groups of examinees, which :meth:`for_group` applies.

        Parameters
        ----------
        groups : mapping
            By group, a mapping with any of ``prior``, ``theta_mean`` and ``theta_sd``.
        """
        return ItemBank(*self.contents.with_groups(groups))

    def for_group(self, group: Label) -> ItemBank:
        """Return the bank that scores with one group's priors, in place of everybody's.

        The same answers then get different scores in different groups. That suits estimates of a
        group's distribution, and is unfair in decisions about individuals.
        """
        groups = self.contents.groups
        if (place := locate([group], groups)[0]) < 0:
            known = f"the groups are {name_some(groups)}" if groups else "this bank has none"
            raise ValueError(f"unknown group {group!r}: {known}")
        prior, mean, sd = list(groups.values())[place]
        if prior is None and mean is None:
            return self
        return self.with_prior(prior, theta_mean=mean, theta_sd=sd)

    def with_metadata(
        self, metadata: pd.DataFrame | Mapping[Any, ByLabel] | None = None, **columns: ByLabel
    ) -> ItemBank:
        """Return the bank with more facts about its items, such as a content area or the text.

        Parameters
        ----------
        metadata : DataFrame or mapping, optional
            One row an item, as from :func:`read_items`; rows of other items are passed over. Or
            a value for each item by column name.
        **columns
            More columns. One that exists is replaced.
        """
        table = self.metadata
        if isinstance(metadata, pd.DataFrame):
            metadata = item_rows(metadata, self.items, "the metadata")
        elif not isinstance(metadata, Mapping | None):
            raise ValueError(
                f"metadata must be a DataFrame or a mapping, not a {type(metadata).__name__}: "
                "read a file with psycat.read_items"
            )
        given = {} if metadata is None else dict(metadata.items())
        for name, values in (given | columns).items():
            if isinstance(values, Mapping):
                values = pd.Series(values)
            if isinstance(values, pd.Series):  # by_item would lose categories and time zones
                order = item_order(values.index, self.items, f"the metadata {name!r}")
                table[name] = values.array[order].copy()
            else:
                table[name] = by_item(values, self.items, f"the metadata {name!r}").tolist()
        return self.replace(metadata=table)

    def parameters(self, latent: Literal["attributes", "ability"] | None = None) -> pd.DataFrame:
        """Return each item's model, and that model's own parameters.

        Parameters
        ----------
        latent : {"attributes", "ability"}, optional
            Which of the bank's models; by default the diagnostic one, if there is one.

        Returns
        -------
        pandas.DataFrame
            A row for each item, or each step of sequential items, with NaN for the parameters of
            other models.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.rrum([[1, 1]], pi_star=0.9, r_star=[[0.5, 0.2]])
        >>> bank.parameters().round(6).loc[0].to_dict()
        {'model': 'rrum', 'pi_star': 0.9, 'r_star[A1]': 0.5, 'r_star[A2]': 0.2}
        """
        default = "attributes" if self.has_diagnosis else "ability"
        if check_choice(latent or default, ("attributes", "ability"), "latent") == "ability":
            return parameter_tables.ability_parameters(self.ability, self.items)
        check_parametric(self, "parameters()")
        return parameter_tables.diagnostic_parameters(self.diagnosis, self.items)

    def probabilities(self) -> pd.DataFrame:
        """Return the probability of a right answer, items x patterns.

        If any item is polytomous, it is the probability of each score, by (item, score).
        """
        return parameter_tables.pattern_probabilities(self.diagnosis, self.items)

    def table(self, item: Label) -> pd.Series | pd.DataFrame:
        """Return P(right) by pattern of an item's own attributes; if polytomous, P(score)."""
        row = self.position(item)
        return parameter_tables.item_table(self.diagnosis, row, self.items[row])

    def curves(self, theta: ArrayLike) -> pd.DataFrame:
        """Return the probability of each (item, score) at each of the abilities `theta`."""
        nodes = pd.Index(np.atleast_1d(np.asarray(theta, float)), name="theta")
        p = self.ability.probabilities(nodes.to_numpy())
        rows = parameter_tables.score_labels(self.items, self.n_categories)
        return pd.DataFrame(p[np.arange(p.shape[1]) < self.n_categories[:, None]], rows, nodes)

    def derived(self, build: Callable[[ItemBank], Derived]) -> Derived:
        """Return ``build(self)``, computed once: for tables that depend on the bank alone.

        :meta private:
        """
        if build not in self._derived:
            self._derived[build] = build(self)
        return self._derived[build]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that the bank's file would hold, but for its :attr:`notes`."""
        return bank_file.fingerprint(self.contents)

    def save(self, path: FilePath) -> None:
        """Write the bank to a JSON file, atomically and without loss."""
        write_json(path, bank_file.to_document(self.contents))

    @classmethod
    def load(cls, path: FilePath, *, models: Iterable[ItemModel] = ()) -> ItemBank:
        """Read a bank that :meth:`save` wrote; pass any item `models` of your own that it uses."""
        return cls(*bank_file.from_document(read_json(path), path, models))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ItemBank) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __reduce__(self) -> tuple[Any, ...]:
        return ItemBank, tuple(self.contents)  # workers of a cluster rebuild the derived tables


def _with_moments(ability: Ability, mean: float | None, sd: float | None) -> Ability:
    return ability.with_prior(
        ability.mean if mean is None else mean, ability.sd if sd is None else sd
    )


def check_bank(bank: Any) -> ItemBank:
    """Return `bank` if it is one."""
    if not isinstance(bank, ItemBank):
        hint = "pass its .bank" if hasattr(bank, "bank") else "make one or use ItemBank.load(path)"
        if isinstance(bank, pd.DataFrame):
            hint += "; with only a Q-matrix, use psycat.nonparametric_bank(q)"
        raise ValueError(f"bank must be an ItemBank, not a {type(bank).__name__}: {hint}")
    return bank


def check_parametric(bank: ItemBank, what: str) -> None:
    """Refuse a nonparametric bank for `what`, which needs probabilities."""
    if bank.is_nonparametric:
        raise ValueError(
            f"{what} needs item parameters, and a nonparametric bank has none. It goes with the "
            "methods 'nps' and 'gnps', stop=DistanceMargin(...), and responses=... to replay"
        )
