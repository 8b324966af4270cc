"""Selection rules: an index by name with its options, or a user's own function."""

import functools
import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from .._util.checks import check_choice, plain
from .._util.settings import Setting, function_name
from ..models.bank import ItemBank, check_parametric
from ..models.diagnostic_models import IDEAL
from . import choice_kernels
from .block import Block
from .state import ABILITY, DIFFICULTIES, LENGTH, MODE, PATTERNS, Q_MATRIX, WEIGHTS, State, needs_of

Compute = TypeVar("Compute", bound=Callable[..., np.ndarray])
#: A name, a Rule, or a function of a State; None is the default for the bank.
Method: TypeAlias = "str | Rule | Callable[..., Any] | None"

LARGEST = 1e150  # users' infinities are held here, so that differences and squares stay finite


class Index(NamedTuple):
    """A built-in index: ``compute(block, **options)`` returns packed values, one row an item."""

    compute: Callable[..., np.ndarray]
    needs: frozenset[str]
    checks: Mapping[str, Callable[[Any], Any]]


_INDICES: dict[str, Index] = {}


def index(
    *names: str, needs: tuple[str, ...] = (), **checks: Callable[[Any], Any]
) -> Callable[[Compute], Compute]:
    """Register an index under `names`; `checks` gives the function that checks each option."""

    def register(compute: Compute) -> Compute:
        _INDICES.update(dict.fromkeys(names, Index(compute, frozenset(needs), checks)))
        return compute

    return register


@functools.cache
def indices() -> Mapping[str, Index]:
    """Return every built-in index by name."""
    importlib.import_module(f"{__package__}.indices")
    return _INDICES


def methods() -> list[str]:
    """Return the name of every built-in selection rule.

    ``help(psycat.rule(name))`` says which published index each is.

    See Also
    --------
    rule, select

    Examples
    --------
    >>> import psycat
    >>> "pwkl" in psycat.methods()
    True
    """
    return sorted(indices())


@dataclass(frozen=True, repr=False)
class Rule(Setting):
    """A selection rule with its options; make one with :func:`rule`.

    See Also
    --------
    rule, methods

    Examples
    --------
    >>> import psycat
    >>> psycat.rule("pwkl", ties="first").options
    {'ties': 'first'}
    """

    method: str | Callable[..., Any]
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if callable(self.method):
            return
        name = check_choice(self.method, indices(), "method")
        checks = indices()[name].checks
        if self.options and not checks:
            raise ValueError(f"method {name!r} has no options, but got {', '.join(self.options)}")
        what = f"option of method {name!r}:"
        named = {check_choice(key, checks, what): value for key, value in self.options.items()}
        self._set(__doc__=indices()[name].compute.__doc__)  # for help()
        self._set(method=name, options={key: checks[key](value) for key, value in named.items()})

    @functools.cached_property
    def needs(self) -> frozenset[str]:
        """What the rule cannot do without: PATTERNS, ABILITY, LENGTH and so on."""
        if callable(self.method):
            return needs_of(self.method)
        needs = indices()[self.method].needs
        if isinstance(self.options.get("weight"), float):
            needs -= {LENGTH}
        if self.options.get("ties") == "first":
            needs -= {MODE}
        parts = (part.needs for part in self.options.values() if isinstance(part, Rule))
        return needs.union(*parts)

    def check(self, bank: ItemBank, length: int | None) -> None:
        """Refuse a bank or a test that lacks what the rule needs.

        :meta private:
        """
        if ABILITY in self.needs and not bank.has_irt:
            raise ValueError(
                f"method '{self}' needs IRT parameters, and this bank has none: add them with "
                "bank.with_irt(a, b), or calibrate with irt='2pl'"
            )
        if DIFFICULTIES in self.needs:
            lacking = np.isnan(bank.ability.b + (bank.ability.a if LENGTH in self.needs else 0))
            if (lacking := lacking & bank.in_use).any():
                raise ValueError(
                    f"method '{self}' needs the parameters a and b, which the model of item "
                    f"{plain(bank.items[lacking.argmax()])!r} does not have"
                )
        if self.needs & {PATTERNS, Q_MATRIX} and not bank.has_diagnosis:
            raise ValueError(
                f"method '{self}' needs a diagnostic model, and this bank has IRT parameters only"
            )
        if PATTERNS in self.needs and bank.is_nonparametric:
            check_parametric(bank, f"method '{self}'")
        if WEIGHTS in self.needs and bank.derived(default_method) == "nps":
            raise ValueError(
                f"method '{self}' needs some earlier answers: pass them to "
                "psycat.nonparametric_bank(q, responses), or use 'nps'"
            )
        if self.method == "tsallis" and self.options.get("ability") and not bank.has_irt:
            raise ValueError("the option ability of 'tsallis' needs a bank with IRT parameters")
        if LENGTH in self.needs and length is None:
            hint = (
                ", or a constant weight" if "weight" in indices()[str(self.method)].checks else ""
            )
            raise ValueError(f"method '{self}' needs the test's length: pass length=...{hint}")

    def values(self, block: Block) -> np.ndarray:
        """Return the index of every item, packed.

        The caller may overwrite the array, and so may the next call of the same index.

        :meta private:
        """
        if isinstance(self.method, str):
            return indices()[self.method].compute(block, **self.options)
        values = self.method(state_of(block), **self.options)
        return pack_values(block, values, f"the index {self}", "user index")

    def __repr__(self) -> str:
        def show(value: Any) -> str:
            return function_name(value) if callable(value) else str(value)

        options = ", ".join(f"{key}={show(value)}" for key, value in self.options.items())
        return show(self.method) + (f"({options})" if options else "")


def state_of(block: Block) -> State:
    """Return what a user's function sees of `block`."""
    return State(block, as_rule)


def pack_values(block: Block, values: Any, source: str, name: str) -> np.ndarray:
    """Return a user's examinees x items `values`, checked and packed in the buffer `name`."""
    values = np.asarray(values, float)
    if values.shape not in ((block.n, block.n_items), (1, block.n_items), (block.n_items,)):
        by_score = values.ndim == 3 and values.shape[:2] == (block.n, block.n_items)
        hint = ". With polytomous items the last axis is the scores: sum over it" * by_score
        raise ValueError(
            f"{source} must return examinees x items, {(block.n, block.n_items)}, "
            f"but returned shape {values.shape}{hint}"
        )
    if (
        values.T.flags.c_contiguous
        and values.shape == (block.n, block.n_items)
        and block.packing.width > 1
    ):
        packed = block.values(name)  # as State.mean lays them out, which needs no transposing
        within = choice_kernels.pack_columns(values.T, LARGEST, packed)
    else:
        packed = block.packing.pack(name, np.broadcast_to(values, (block.n, block.n_items)))
        within = -LARGEST <= packed.min() <= packed.max() <= LARGEST
    if not within:
        faults = np.argwhere(np.isnan(values) & block.packing.unpack(block.available))
        if len(faults):
            raise ValueError(
                f"{source} returned NaN for item {plain(block.bank.items[faults[0, 1]])!r} of "
                f"examinee {block.name(faults[0, 0])}, after {block.step} answers"
            )
        np.clip(packed, -LARGEST, LARGEST, out=packed)
    return packed


def check_ties(ties: Any) -> str:
    """Return how an index takes the mode where patterns tie: at "random", or the "first"."""
    return check_choice(ties, ("random", "first"), "rule for tied modes")


def rule(method: Method, **options: Any) -> Rule:
    """Return a selection rule with options, to pass wherever a method's name goes.

    Parameters
    ----------
    method : str or callable
        A name from :func:`methods`, or your own function of a :class:`State`.
    **options
        The rule's options, or keyword arguments for your function.

    See Also
    --------
    methods, select, answers_only

    Examples
    --------
    >>> import psycat
    >>> psycat.rule("dual_gini", weight=0.5)
    dual_gini(weight=0.5)
    >>> psycat.rule("pwkl").__doc__.splitlines()[0]
    'The posterior-weighted Kullback-Leibler index (PWKL; Cheng 2009).'
    """
    return as_rule(method, options)


def as_rule(method: Method, options: Mapping[str, Any] | None = None) -> Rule:
    """Return `method` as a rule, with any further `options`."""
    if isinstance(method, Rule):
        return Rule(method.method, {**method.options, **options}) if options else method
    if isinstance(method, str) and not options:
        return _named_rule(method)
    return Rule(method, dict(options or {}))  # type: ignore[arg-type]


def default_method(bank: ItemBank) -> str:
    """Return the method to use when none is named."""
    if bank.is_nonparametric:
        return "nps" if (bank.diagnosis.models == IDEAL).all() else "gnps"
    return "gini" if bank.has_diagnosis else "fisher"


@functools.lru_cache(maxsize=256)
def _named_rule(name: str) -> Rule:
    return Rule(name)
