"""Putting one bank on the ability scale of another, through the items that they share."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from .._util.checks import check_choice, name_some, plain
from .._util.types import Labels
from ..models.ability_models import ABILITY_MODELS, AbilityModel, rescaled_parameter
from ..models.bank import ItemBank, check_bank
from ..models.item_model import ItemModel, stack_parameters

METHODS = ("stocking_lord", "haebara")
_NODES = np.linspace(-5, 5, 101)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


@dataclass(frozen=True, repr=False)
class Linking:
    """The result of :func:`psycat.link`: ``target theta = slope * theta + intercept``.

    Attributes
    ----------
    slope, intercept : float
    bank : ItemBank
        The bank on the target's scale, with its priors, so that each of its scores moves by that
        same line.
    items : pandas.DataFrame
        For each common item, the mean `difference` of its expected score from that in the target,
        and their root mean square gap `rmsd`, both as shares of its highest score. An item that
        stands out has drifted, and is better left out of `anchors`.

    Examples
    --------
    >>> import psycat
    >>> linking = psycat.link(psycat.ItemBank.irt(b=[0.0, 1.0]), psycat.ItemBank.irt(b=[0.5, 1.5]))
    >>> linking.slope, round(linking.intercept, 3)
    (1.0, 0.5)
    """

    slope: float
    intercept: float
    bank: ItemBank
    items: pd.DataFrame

    def __repr__(self) -> str:
        return (
            f"Linking on {len(self.items):,} items: slope {self.slope:.4f}, intercept "
            f"{self.intercept:.4f}; the largest RMSD is {self.items['rmsd'].max():.3f}, of item "
            f"{plain(self.items['rmsd'].idxmax())!r}"
        )


def link(
    bank: ItemBank,
    target: ItemBank,
    *,
    method: str = "stocking_lord",
    anchors: Labels | None = None,
) -> Linking:
    r"""Put `bank` on the ability scale of `target`, through their common items.

    The line :math:`\theta^* = A\theta + B` minimises the mean over the target's population of

    .. math:: \Big(\sum_j \sum_x x \, d_{jx}\Big)^2 \quad\text{(Stocking-Lord)}
        \qquad\text{or}\qquad \sum_j \sum_x d_{jx}^2 \quad\text{(Haebara)},

    where :math:`d_{jx}` is the gap between the two banks' probabilities of score :math:`x` on
    item :math:`j`.

    Parameters
    ----------
    bank, target : ItemBank
        Under any models of ability. If the common items have a fixed slope in both, as under the
        Rasch model, :math:`A` is 1.
    method : {"stocking_lord", "haebara"}
        Nominal items have no order of scores, so they need Haebara's.
    anchors : list of items, optional
        By default, the items that are in use in both.

    Returns
    -------
    Linking

    See Also
    --------
    calibrate : With the answers at hand, ``groups=`` calibrates linked booklets at once, and
        ``fixed=`` puts new items on a bank's scale.

    References
    ----------
    Stocking, M. L. and Lord, F. M. (1983). Developing a common metric in item response theory.
    *Applied Psychological Measurement*, 7, 201-210.

    Haebara, T. (1980). Equating logistic ability scales by a weighted least squares method.
    *Japanese Psychological Research*, 22, 144-149.

    Examples
    --------
    >>> import psycat
    >>> old = psycat.ItemBank.irt(a={"A": 1.0, "B": 1.5}, b={"A": 0.0, "B": 1.0})
    >>> new = psycat.ItemBank.irt(a={"A": 2.0, "B": 3.0, "C": 1.0}, b=[-0.5, 0.0, 1.0])
    >>> linking = psycat.link(new, old)
    >>> round(linking.slope, 3), round(linking.intercept, 3), float(linking.bank.b["C"].round(3))
    (2.0, 1.0, 3.0)
    """
    method = check_choice(method, METHODS, "linking method")
    here, there = _common_items(check_bank(bank), check_bank(target), anchors)
    moving, fixed = bank.ability.take(here), target.ability.take(there)
    batches = [*moving.batches, *fixed.batches]
    if method == "stocking_lord":
        for batch in moving.batches:
            if not is_ordered(batch.model) and batch.n_categories > 2:
                raise ValueError(
                    f"item {name_some(bank.items[here[batch.items]], 3)} is nominal, so it adds "
                    "nothing to a total score: use method='haebara'"
                )
    theta = fixed.mean + fixed.sd * _NODES
    wanted, scores = fixed.probabilities(theta), np.arange(fixed.n_categories.max())
    same_unit = all(_has_fixed_slope(batch.model) for batch in batches)

    def line(point: np.ndarray) -> tuple[float, float]:
        """Return slope and intercept; the origin makes the two populations coincide."""
        slope = 1.0 if same_unit else float(np.exp(point[1]) * fixed.sd / moving.sd)
        return slope, float(fixed.mean + fixed.sd * point[0] - slope * moving.mean)

    def gaps(point: np.ndarray) -> np.ndarray:
        slope, intercept = line(point)
        return moving.probabilities((theta - intercept) / slope) - wanted

    def residuals(point: np.ndarray) -> np.ndarray:
        found = gaps(point) if method == "haebara" else scores @ gaps(point).sum(axis=0)
        return (found * np.sqrt(_WEIGHTS)).ravel()

    starts = [np.array([shift, 0.0])[: 2 - same_unit] for shift in np.arange(-6, 6.1, 0.5)]
    start = min(starts, key=lambda point: np.square(residuals(point)).sum())
    best = scipy.optimize.least_squares(residuals, start, bounds=(-20, 20), gtol=1e-12).x
    slope, intercept = line(best)
    apart = scores @ gaps(best) / (fixed.n_categories[:, None] - 1)
    table = {"difference": apart @ _WEIGHTS, "rmsd": np.sqrt(apart**2 @ _WEIGHTS)}
    moved = rescale(bank, slope, intercept)
    moved = moved.with_scale(target.scale or moved.scale)
    return Linking(slope, intercept, moved, pd.DataFrame(table, bank.items[here]))


def is_ordered(model: ItemModel) -> bool:
    """Return whether a model's higher scores are better ones."""
    return getattr(model, "ordered", model is not ABILITY_MODELS["nominal"])


def _has_fixed_slope(model: ItemModel) -> bool:
    return "a" in getattr(model, "held", {})


def _common_items(
    bank: ItemBank, target: ItemBank, anchors: Labels | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the anchors in each bank."""
    if not (bank.has_irt and target.has_irt):
        raise ValueError("linking needs IRT parameters in both banks; attributes have no scale")
    places = target.locate(bank.items)
    common = (places >= 0) & bank.in_use & target.in_use[places]
    here = np.flatnonzero(common)
    if anchors is not None:
        given = [anchors] if isinstance(anchors, str) else anchors
        here = np.unique([bank.position(item) for item in given]).astype(int)
        if not common[here].all():
            lacking = name_some(bank.items[here[~common[here]]])
            raise ValueError(f"the anchor {lacking} is not in use in both banks")
    if not len(here):
        raise ValueError("nothing links the banks: no item is in use in both")
    for item in here.tolist():
        ours, theirs = bank.coding.categories(item), target.coding.categories(places[item])
        if ours != theirs:
            raise ValueError(
                f"item {plain(bank.items[item])!r} has the scores {list(ours)} in one bank and "
                f"{list(theirs)} in the other: leave it out of anchors"
            )
    return here, places[here]


def rescale(bank: ItemBank, slope: float, intercept: float) -> ItemBank:
    """Return the same items and populations on the scale ``slope * theta + intercept``."""
    old, parts, order = bank.ability, [], []
    models, theta = old.models.copy(), old.mean + old.sd * _NODES[::4]
    for batch in old.batches:
        model, given = batch.model, old.parameters[batch.items, : len(batch.names)]
        if isinstance(model, AbilityModel):
            values = dict(zip(batch.names, given.T, strict=True))
            if _has_fixed_slope(model) and slope != 1:
                model = ABILITY_MODELS["gpcm" if model.polytomous else "2pl"]
                values, models[batch.items] = {"a": np.ones(len(given))} | values, model.name
            moved = [rescaled_parameter(name, values, slope, intercept) for name in values]
            parts.append(np.column_stack(moved))
        else:
            pairs = zip(given, batch.probabilities(given, theta), strict=True)
            found = [reproduce(model, p, slope * theta + intercept, start) for start, p in pairs]
            if any(each is None for each in found):
                raise ValueError(f"the item model {model} cannot give its curves on the new scale")
            parts.append(np.array(found))
        order.append(batch.items)
    parameters = stack_parameters(parts)[np.argsort(np.concatenate(order))]
    error = old.scale_error and old.scale_error.rescale(slope, intercept)
    scale = old.scale and old.scale.rescale(slope, intercept)
    tally = old.tally_or_held(slope, intercept)
    ability = dataclasses.replace(
        old, models=models, parameters=parameters, scale_error=error, scale=scale, tally=tally
    )
    groups = {
        name: group
        if group.theta_mean is None or group.theta_sd is None
        else group._replace(
            theta_mean=slope * group.theta_mean + intercept, theta_sd=slope * group.theta_sd
        )
        for name, group in bank.contents.groups.items()
    }
    ability = ability.with_prior(slope * old.mean + intercept, slope * old.sd)
    return bank.replace(ability=ability, groups=groups)


def reproduce(
    model: ItemModel, p: np.ndarray, states: np.ndarray, start: np.ndarray
) -> np.ndarray | None:
    """Return parameters under which `model` gives `p`, categories x states, if there are any."""

    def gaps(parameters: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.nan_to_num(
                model.probabilities(parameters[None], states)[0] - p, nan=1
            ).ravel()

    found = scipy.optimize.least_squares(gaps, start, gtol=1e-14, xtol=1e-12, ftol=1e-12)
    return found.x if np.abs(found.fun).max() < 1e-5 else None
