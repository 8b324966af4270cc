"""Random item banks for simulation."""

import numbers
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import Seed, check_choice, check_count, check_number
from .._util.types import Matrix
from ..models.ability_models import ABILITY_MODELS, Nominal
from ..models.bank import ItemBank
from ..models.diagnosis import Diagnosis
from ..models.diagnostic_models import MODELS
from ..models.item_model import MAX_CATEGORIES, ItemModel, batches
from ..models.patterns import Hierarchy, Levels, Patterns, check_attribute_count, check_levels
from ..models.qmatrix import attribute_names, by_step, check_q, step_starts
from ..models.reduced_patterns import between_ends, groups, table_starts
from . import q_matrices
from .distributions import Distribution, draw
from .examinees import generate_responses

MAX_ITEMS = 1_000_000
CALIBRATION_SAMPLE = 3000
USUAL_CATEGORIES = 4
Models: TypeAlias = str | ItemModel | Sequence[str | ItemModel]
QSource: TypeAlias = str | float | Matrix | Callable[[int, int, np.random.Generator], Matrix]
# The option that each parameter is drawn from, in your own models too.
_DRAWN_FROM = {"a": "a", "b": "b", "c": "guess", "guess": "guess", "d": "slip", "slip": "slip"}
_OF_ATTRIBUTES = ("n_attributes", "q", "max_attributes", "levels", "hierarchy", "irt")


def random_bank(
    n_attributes: int = 5,
    n_items: int = 250,
    model: Models = "gdina",
    *,
    q: QSource = "balanced",
    max_attributes: int = 3,
    levels: Levels = None,
    hierarchy: Hierarchy = None,
    n_categories: int | Sequence[int] | None = None,
    guess: Distribution = (0.05, 0.25),
    slip: Distribution = (0.05, 0.25),
    a: Distribution | None = None,
    b: Distribution | None = None,
    item_parameters: Mapping[str, Distribution] | None = None,
    irt: str | None = None,
    rng: Seed = None,
) -> ItemBank:
    """Return a random bank, by default like those of Luo et al. (2020).

    A *distribution* is one number, the ``(low, high)`` of a uniform, a distribution of
    :mod:`scipy.stats`, or your function of ``(n, rng)``. An option that the model has no use for
    is refused.

    Parameters
    ----------
    n_attributes, n_items : int
        The size. Attributes are named A1, A2, ... and items I1, I2, ...
    model : str or ItemModel, or a list to deal among the items at random
        Of attributes: ``"gdina"``, ``"dina"``, ``"dino"``, ``"acdm"``, ``"llm"``, ``"rrum"``. Of
        ability: ``"rasch"``, ``"2pl"``, ``"3pl"``, ``"4pl"``, ``"grm"``, ``"gpcm"``, ``"pcm"``,
        ``"nominal"``.
    q : str, float, DataFrame, array_like or callable
        ``"balanced"`` runs through every q-vector as often as it fits, and then takes distinct
        ones. ``"random"`` draws the number of an item's attributes, and then which. A number is
        each entry's chance to be 1. All three begin with one item for each attribute alone. Or
        give the Q-matrix, by item or (item, step), or a function of ``(n_attributes, n_items,
        rng)`` that returns one.
    max_attributes : int
        The most attributes that an item of a drawn Q-matrix requires.
    levels : int or one for each attribute, optional
        The number of an attribute's levels, 0 included.
    hierarchy : list of (prerequisite, dependent), optional
        Pairs of attribute names.
    n_categories : int, or a list to deal among the items at random, optional
        The number of scores: by default 4 under a polytomous model of ability, and otherwise 2.
        A diagnostic item with more is sequential, and its attributes are dealt among its steps.
    guess, slip : distribution
        P(right | none of the attributes) and P(wrong | all), of each item or step. In between,
        probabilities never fall as attributes are added. In the 3PL and 4PL, c and 1 - d.
    a, b : distribution, optional
        Slopes and difficulties; by default log a is N(0.2, 0.3^2) and b is N(0, 1).
    item_parameters : mapping of distributions, optional
        For your own model, by the name of a parameter. Those named a, b, b1, b2, ..., c, d, guess
        and slip are drawn as above, and the rest keep their starting values.
    irt : str, optional
        Also fit this model of ability, to 3,000 examinees whose attributes correlate 0.5, so that
        the bank serves the dual-objective rules.
    rng : int or numpy.random.Generator, optional
        The source of randomness.

    Returns
    -------
    ItemBank

    See Also
    --------
    generate_responses, simulate, Study

    Notes
    -----
    In a G-DINA item, each middle probability is uniform between the largest below it and the top.
    In an additive one, the attributes share the rise at random. The thresholds of an item with
    :math:`m` scores have the mean b, and gaps that are uniform on :math:`(1.5/m, 4.5/m)`. The
    categories of a nominal item cross at such thresholds, and the slope rises by 0.5 a to 1.5 a
    from each to the next.

    Examples
    --------
    >>> import psycat
    >>> from scipy import stats
    >>> psycat.random_bank(q=[[1, 0], [0, 1], [1, 1]], model="dina", slip=0.1).q.shape
    (3, 2)
    >>> bank = psycat.random_bank(n_items=50, model="grm", a=(1, 2), b=stats.norm(0, 1.5), rng=0)
    >>> bank.b.shape
    (50, 3)
    """
    options = {name: value for name, value in locals().items() if name in DEFAULTS}
    for name, reason in idle_options(options):
        if not _is_default(name, options[name]):
            raise ValueError(f"{name} has no effect: {reason}")
    generator, models = np.random.default_rng(rng), check_models(model)
    check_count(n_items, "n_items", 1, MAX_ITEMS)
    if models[0].latent == "ability":
        items = _item_names(n_items)
        return _from_parameters(items, models, options, generator)
    table = _q_matrix(options, generator)
    if models[0] in MODELS.values():
        bank = _diagnostic_bank(table, models, options, generator)
    else:
        bank = _from_parameters(table.index, models, options, generator, table)
    return bank if irt is None else _with_fitted_irt(bank, irt, generator)


DEFAULTS: dict[str, Any] = {
    **dict(zip(("n_attributes", "n_items", "model"), random_bank.__defaults__ or (), strict=True)),
    **{name: value for name, value in (random_bank.__kwdefaults__ or {}).items() if name != "rng"},
}


def _is_default(name: str, value: Any) -> bool:
    value = tuple(value) if isinstance(value, list) else value
    return type(value) is type(DEFAULTS[name]) and bool(value == DEFAULTS[name])


def check_models(model: Any) -> list[ItemModel]:
    """Return the item models that `model` gives or names; ``"dina+rrum"`` names two."""
    built_in: dict[str, ItemModel] = {**MODELS, **ABILITY_MODELS}
    given = model.split("+") if isinstance(model, str) else np.atleast_1d(model).tolist()
    models = [
        one if isinstance(one, ItemModel) else built_in[check_choice(one, built_in, "model")]
        for one in given
    ]
    if len({one.latent for one in models}) != 1:
        raise ValueError("model must name models of attributes, or of ability, and not both")
    if models[0].latent != "ability" and len({one in MODELS.values() for one in models}) > 1:
        raise ValueError("to mix your own diagnostic model with others, use ItemBank.concat")
    return models


def idle_options(options: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield those options of :func:`random_bank` that have no effect beside the rest, and why."""
    models, q = check_models(options["model"]), options["q"]
    named = f"the model {'+'.join(model.name for model in models)}"
    if models[0].latent == "ability":
        one = options["n_attributes"] == 1  # as a positional argument, it must be something
        yield from ((name, f"{named} has no attributes") for name in _OF_ATTRIBUTES[one:])
        polytomous = any(getattr(model, "polytomous", True) for model in models)
        if not polytomous and not np.array_equal(options["n_categories"], 2):
            yield "n_categories", f"{named} is for right or wrong"
    elif not isinstance(q, str | numbers.Real):
        yield "max_attributes", "q decides the attributes"
        if not callable(q) and np.ndim(q) == 2:
            rows = q.index.get_level_values(0).nunique() if isinstance(q, pd.DataFrame) else len(q)
            for name, size in (("n_items", rows), ("n_attributes", np.shape(q)[1])):
                if options[name] != size:
                    yield name, f"q has {size:,}"
    own = options["item_parameters"] or {}
    used = {
        source
        for model in models
        for source in _sources(model, int(np.max(options["n_categories"] or 2)), own)
    }
    for name in ("a", "b", "guess", "slip", "item_parameters"):
        if name not in used:
            yield name, f"{named} has no parameter that is drawn from it"


def _sources(model: ItemModel, n_categories: int, own: Mapping[str, Any]) -> set[str]:
    """Return the options that a model's parameters are drawn from."""
    if model in MODELS.values() or isinstance(model, Nominal):
        return {"a", "b"} if model.latent == "ability" else {"guess", "slip"}
    names = model.start(n_categories, model.latent != "ability").keys()
    built_in = model in ABILITY_MODELS.values()
    found = {_source(name) for name in names if built_in or name not in own}
    return found if built_in else found | {"item_parameters"}


def _source(parameter: str) -> str:
    return _DRAWN_FROM.get(re.sub(r"^b\d+$", "b", parameter), "")


def _item_names(n_items: int) -> pd.Index:
    return pd.Index([f"I{j + 1}" for j in range(n_items)])


def _q_matrix(options: Mapping[str, Any], rng: np.random.Generator) -> pd.DataFrame:
    q, levels, n_items = options["q"], options["levels"], options["n_items"]
    check_attribute_count(n_attributes := check_count(options["n_attributes"], "n_attributes"))
    size = n_attributes, n_items, check_count(options["max_attributes"], "max_attributes")
    if isinstance(q, str | numbers.Real):
        if not isinstance(q, str):
            q = q_matrices.random_q(*size, check_number(q, "q", 0, 0.999, above=True), rng)
        elif check_choice(q, ("balanced", "random"), "q") == "random":
            q = q_matrices.random_q(*size, None, rng)
        else:
            q = q_matrices.balanced_q(*size, rng)
        if (n_levels := check_levels(levels, attribute_names(n_attributes))).max() > 2:
            q = q_matrices.with_levels(q, n_levels, rng)
    elif callable(q):
        q = q(n_attributes, n_items, rng)
    if isinstance(q, pd.DataFrame) and q.index.nlevels > 1:
        q = by_step(q, "q")
    table = check_q(q, levels=levels, may_be_wide=True)
    return table if isinstance(q, pd.DataFrame) else table.set_axis(_item_names(len(table)))


def _deal_categories(given: Any, usual: Any, n: int, rng: np.random.Generator) -> np.ndarray:
    if given is None:
        return np.broadcast_to(usual, n)
    choices = [check_count(m, "n_categories", 2, MAX_CATEGORIES) for m in np.atleast_1d(given)]
    return rng.choice(choices, n)


def _diagnostic_bank(
    q: pd.DataFrame, models: list[ItemModel], options: Mapping[str, Any], rng: np.random.Generator
) -> ItemBank:
    n_steps = _deal_categories(options["n_categories"], 2, len(q), rng) - 1
    if q.index.nlevels > 1 and options["n_categories"] is not None:
        raise ValueError("n_categories has no effect: q has a row for each step")
    if n_steps.max() > 1:
        q = q_matrices.in_steps(q, n_steps, rng)
    needs, spans = (q.to_numpy() > 0).astype(np.int8), (options["guess"], options["slip"])
    low = draw(spans[0], "guess", len(q), rng, 0, 1)
    high = 1 - draw(spans[1], "slip", len(q), rng, 0, 1)
    ranges = all(np.asarray(span).dtype.kind in "iuf" for span in spans)
    if sum(map(np.max, spans)) > 1 if ranges else (low > high).any():
        raise ValueError("guess + slip may exceed 1, so that mastery would lower the probability")
    weights = rng.exponential(size=q.shape)
    names = rng.choice([model.name for model in models], len(q))
    starts = table_starts(needs)
    tables, cell_models = np.empty(starts[-1]), np.repeat(names, np.diff(starts))
    for name in dict.fromkeys(model.name for model in models):
        drawn = (
            _monotone(needs, low, high, rng)
            if name == "gdina"
            else between_ends(needs, name, low, high, weights)
        )
        tables[cell_models == name] = drawn[cell_models == name]
    patterns = Patterns(q.columns, options["hierarchy"], options["levels"])
    items, first_step = step_starts(q.index)
    parts = patterns.to_binary_q(q.to_numpy()), tables.clip(0, 1), names.astype(object)
    return ItemBank(items, Diagnosis(*parts, patterns, None, first_step))


def _monotone(
    q: np.ndarray, low: np.ndarray, high: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return G-DINA tables in which each cell is uniform between those below it and the top."""
    tables = np.empty(table_starts(q)[-1])
    for items, attributes, cells, _ in groups(q):
        tables[cells[:, 0]], tables[cells[:, -1]] = low[items], high[items]
        for place in range(1, cells.shape[1] - 1):
            below = [place ^ 1 << bit for bit in range(attributes.shape[1]) if place >> bit & 1]
            floor = tables[cells[:, below]].max(axis=1)
            tables[cells[:, place]] = floor + (high[items] - floor) * rng.random(len(items))
    return tables


def _from_parameters(
    items: pd.Index,
    models: list[ItemModel],
    options: Mapping[str, Any],
    rng: np.random.Generator,
    q: pd.DataFrame | None = None,
) -> ItemBank:
    """Return a bank of ability, or with `q` one of the user's own diagnostic model."""
    n, own, idle = len(items), options["item_parameters"] or {}, dict(idle_options(options))
    usual = {"b": lambda n, rng: rng.normal(size=n), "a": lambda n, rng: rng.lognormal(0.2, 0.3, n)}
    drawn = {
        name: draw(usual[name] if options[name] is None else options[name], name, n, rng, *limits)
        for name, limits in (("b", ()), ("a", ()), ("guess", (0, 1)), ("slip", (0, 1)))
        if name not in idle
    }
    own = {name: draw(distribution, name, n, rng) for name, distribution in own.items()}
    dealt = rng.integers(len(models), size=n)
    polytomous = np.array([getattr(model, "polytomous", True) for model in models])[dealt]
    usual_sizes = np.where(
        [model in ABILITY_MODELS.values() for model in models], USUAL_CATEGORIES, 2
    )[dealt]
    sizes = np.where(polytomous, _deal_categories(options["n_categories"], usual_sizes, n, rng), 2)

    table: dict[str, np.ndarray] = {}
    names, required = (
        np.array([m.name for m in models])[dealt],
        0 if q is None else (q > 0).sum(axis=1),
    )
    for model, rows, size, k in batches(
        names, {m.name: m for m in models}, sizes, np.asarray(required)
    ):
        values = _named_draws(model, {name: x[rows] for name, x in drawn.items()}, size, rng)
        if model not in ABILITY_MODELS.values():
            values |= {name: x[rows] for name, x in own.items()}
        for name, start in model.start(size, k).items():
            table.setdefault(name, np.full(n, np.nan))[rows] = values.get(name, start)
    for name in own:
        check_choice(name, table, "entry of item_parameters:")
    others = {} if q is None else {name: options[name] for name in ("hierarchy", "levels")}
    chosen = np.array(models, object)[dealt]
    return ItemBank.from_parameters(chosen, table, q, n_categories=sizes, items=items, **others)


def _named_draws(
    model: ItemModel, drawn: dict[str, np.ndarray], n_categories: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return the values of every parameter that can be had from a, b, guess and slip."""
    values = {name: drawn[source] for name, source in _DRAWN_FROM.items() if source in drawn}
    if "d" in values:
        values["d"] = 1 - values["d"]
    if "b" in values:
        shape = n_categories - 1, len(values["b"])
        offsets = (rng.uniform(1.5, 4.5, shape) / n_categories).cumsum(axis=0)
        thresholds = values["b"] + offsets - offsets.mean(axis=0)
        values |= {f"b{x}": row for x, row in enumerate(thresholds, 1)}
        if isinstance(model, Nominal):
            rises = values["a"] * rng.uniform(0.5, 1.5, shape)
            for letter, steps in (("a", rises), ("c", -rises * thresholds)):
                values |= {f"{letter}{x}": row for x, row in enumerate(steps.cumsum(axis=0), 1)}
    return values


def _with_fitted_irt(bank: ItemBank, irt: str, rng: np.random.Generator) -> ItemBank:
    from ..calibration import calibrate  # slow to import, and seldom needed

    responses, _ = generate_responses(bank, CALIBRATION_SAMPLE, population="mv-0.5", rng=rng)
    return bank.with_irt(calibrate(responses, irt=irt, estimation="ml").bank)
