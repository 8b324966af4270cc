"""The item model: what turns an item's parameters into P(score | latent state)."""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from .._util.checks import check_choice
from .._util.storage import MissingArgument

MAX_CATEGORIES = 64


class ItemModel:
    """The probability of each score of an item, given ability or attributes.

    Subclass it to try a model of your own: :func:`calibrate` estimates it, and
    :meth:`ItemBank.from_parameters` makes a bank of it, which is scored, given in tests and saved
    like any other. The methods run on whole batches of items, once for a bank or for an EM cycle.

    Attributes
    ----------
    name : str
        How the model is shown, and found again by :meth:`ItemBank.load`. By default it is the
        class's name.
    latent : {"ability", "attributes"}
        What the answers depend on.

    See Also
    --------
    ItemBank.from_parameters, calibrate

    Examples
    --------
    The normal ogive:

    >>> import numpy as np, psycat
    >>> from scipy.special import ndtr
    >>> class NormalOgive(psycat.ItemModel):
    ...     def start(self, n_categories, n_attributes):
    ...         return {"a": 1.0, "b": 0.0}
    ...
    ...     def probabilities(self, parameters, states):
    ...         a, b = parameters.T[:, :, None]
    ...         return np.stack([ndtr(a * (b - states)), ndtr(a * (states - b))], axis=1)
    >>> bank = psycat.ItemBank.from_parameters(NormalOgive(), {"a": 1.2, "b": [-2.0, 0.1, 1.5]})
    >>> psycat.select(bank)
    1

    Call the methods to check a model before you calibrate it. At ``a = 1`` and ``theta = b``, the
    probability of a right answer falls with ``b`` by the normal density at 0:

    >>> model, point, theta = NormalOgive(), np.array([[1.0, 0.0]]), np.array([0.0])
    >>> model.start(2, 0), model.bounds(2, 0)
    ({'a': 1.0, 'b': 0.0}, {})
    >>> model.probabilities(point, theta)[0, :, 0].tolist()
    [0.5, 0.5]
    >>> model.jacobian(point, theta)[0, 1, :, 0].round(3).tolist()
    [0.399, -0.399]
    """

    latent: ClassVar[Literal["ability", "attributes"]] = "ability"
    name: str

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def start(self, n_categories: int, n_attributes: int) -> Mapping[str, float]:
        """Return an item's parameters by name, at values from which estimation may start.

        Parameters
        ----------
        n_categories : int
            The number of scores that the item has.
        n_attributes : int
            The number of attributes that it requires; 0 under a model of ability.
        """
        raise NotImplementedError

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return the probability of each score: items x categories x states.

        Parameters
        ----------
        parameters : numpy.ndarray
            Items x parameters, in the order of :meth:`start`. The items have the same numbers of
            categories and of attributes.
        states : numpy.ndarray
            Abilities; or reduced patterns, as rows of zeros and ones with a column for each
            attribute that the items require.
        """
        raise NotImplementedError

    def bounds(self, n_categories: int, n_attributes: int) -> Mapping[str, tuple[float, float]]:
        """Return the least and the greatest value of those parameters that have such; optional.

        Estimation keeps within them, and so can find a maximum that lies on one.
        """
        return {}

    def jacobian(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return the probabilities' derivatives: items x parameters x categories x states.

        By default they are central differences. An exact formula only makes calibration faster.
        """
        steps = 1e-6 * np.maximum(np.abs(parameters), 1)
        columns = []
        for step, unit in zip(steps.T[:, :, None], np.eye(parameters.shape[1]), strict=True):
            low, high = (self.probabilities(parameters + h * unit, states) for h in (-step, step))
            columns.append((np.asarray(high) - low) / (2 * step[:, None]))
        return np.stack(columns, axis=1)

    def __repr__(self) -> str:
        return self.name


class Batch(NamedTuple):
    """Items that one call of a model can take: their positions, and what they have in common."""

    model: ItemModel
    items: np.ndarray
    n_categories: int
    n_attributes: int

    @property
    def names(self) -> list[str]:
        """The names of the items' parameters."""
        return list(self.model.start(self.n_categories, self.n_attributes))

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return the model's probabilities, or say how a user's model breaks its contract."""
        found = np.asarray(self.model.probabilities(parameters, states), float)
        wanted = len(parameters), self.n_categories, len(states)
        if found.shape != wanted:
            raise ValueError(
                f"the item model {self.model} must return items x categories x states, {wanted}, "
                f"but returned shape {found.shape}"
            )
        return found


def batches(
    names: np.ndarray,
    known: Mapping[str, ItemModel],
    n_categories: np.ndarray,
    n_attributes: np.ndarray | int = 0,
) -> Iterator[Batch]:
    """Yield the items by model and size; those whose model is not `known` are passed over."""
    sizes = n_attributes * (MAX_CATEGORIES + 1) + np.asarray(n_categories, np.int64)
    for name in dict.fromkeys(names.tolist()):
        if name in known:
            of_model = names == name
            for size in np.unique(sizes[of_model]).tolist():
                k, m = divmod(size, MAX_CATEGORIES + 1)
                yield Batch(known[name], np.flatnonzero(of_model & (sizes == size)), m, k)


def name_models(
    given: Iterable[str | ItemModel], built_in: Mapping[str, ItemModel | None], latent: str
) -> tuple[np.ndarray, dict[str, ItemModel]]:
    """Return the name of each model that is `given`, and the user's own models by name."""
    given, names, own = list(given), {}, dict[str, ItemModel]()
    for key, model in {m if isinstance(m, str) else id(m): m for m in given}.items():
        if isinstance(model, type) and issubclass(model, ItemModel):
            raise ValueError(f"pass an instance of the item model, as in {model.__name__}()")
        if not isinstance(model, ItemModel):
            names[key] = check_choice(model, built_in, "item model")
            continue
        if model.latent != latent:
            raise ValueError(f"the item model {model} is one of {model.latent}, not of {latent}")
        names[key] = model.name
        if built_in.get(model.name) is not model:
            if model.name in built_in:
                raise ValueError(f"the name {model.name!r} belongs to a built-in item model")
            own = join_own([own, {model.name: model}])
    return np.array([names[m if isinstance(m, str) else id(m)] for m in given], object), own


def join_own(several: Iterable[Mapping[str, ItemModel]]) -> dict[str, ItemModel]:
    """Return the union of some users' models by name, refusing two that share one."""
    joined: dict[str, ItemModel] = {}
    for own in several:
        for name, model in own.items():
            first = joined.setdefault(name, model)
            if type(first) is not type(model) or repr(vars(first)) != repr(vars(model)):
                raise ValueError(f"two different item models have the name {name!r}")
    return joined


def find_own(names: Iterable[str], models: Iterable[ItemModel]) -> dict[str, ItemModel]:
    """Return the user's models that a stored bank names; no code is looked up."""
    given = {m.name: m for m in models if isinstance(m, ItemModel)}
    for name in names:
        if name not in given:
            raise MissingArgument(
                f"the bank uses your own item model {name!r}, whose code is never stored: pass an "
                "instance of it in models=[...]"
            )
    return {name: given[name] for name in names}


def stack_parameters(tables: Iterable[np.ndarray]) -> np.ndarray:
    """Return tables of parameters one below the other, the narrower ones padded with NaN."""
    tables = list(tables)
    width = max(table.shape[1] for table in tables)
    return np.vstack(
        [np.pad(t, [(0, 0), (0, width - t.shape[1])], constant_values=np.nan) for t in tables]
    )
