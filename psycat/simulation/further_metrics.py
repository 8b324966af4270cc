"""The `metrics` of comparisons and studies: breakdowns and users' functions, as named numbers.

An entry of a table is named like ``amr_by_attribute["A1"]``, with its label as JSON.
"""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import check_choice, plain
from .._util.settings import function_name
from ..models.bank import ItemBank
from .breakdowns import BREAKDOWNS, NotApplicable
from .metrics import METRICS, evaluate

if TYPE_CHECKING:
    import xarray as xr

#: A breakdown, such as ``"by_attribute"``, or a function of a run and its bank.
Measure: TypeAlias = str | Callable[..., Any]
Measures: TypeAlias = Measure | Sequence[Measure] | Mapping[str, Measure]
BUILT_IN = {f"by_{name}": name for name in BREAKDOWNS}
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_ENTRY = re.compile(r"(\w+)_by_(\w+)\[(.*)\]")
_TAKEN = {*METRICS, "seconds", "converged", "set_aside", "replications", "method", "rule"}


class Entry(NamedTuple):
    """The parts of the name of a table's entry."""

    metric: str
    by: str
    label: Any

    @classmethod
    def parse(cls, name: str) -> Entry | None:
        """Return the parts of `name`, or None if it is that of a single number."""
        found = _ENTRY.fullmatch(name)
        return None if found is None else cls(found[1], found[2], json.loads(found[3]))

    def __str__(self) -> str:
        label = plain(self.label)
        label = label if type(label) in (int, float) else str(label)
        return f"{self.metric}_by_{self.by}[{json.dumps(label, ensure_ascii=False)}]"


def check_metrics(metrics: Measures | None) -> dict[str, Measure]:
    """Return breakdowns and functions by the name that they have in results."""
    if isinstance(metrics, str) or callable(metrics):
        metrics = [metrics]
    if not isinstance(metrics, Mapping | list | tuple | None):
        raise ValueError(f"metrics must be a list of names and functions, not {metrics!r}")
    pairs: Any = (
        metrics.items() if isinstance(metrics, Mapping) else [(None, m) for m in metrics or ()]
    )
    checked: dict[str, Measure] = {}
    for name, measure in pairs:
        if callable(measure):
            name = _check_name(name or function_name(measure))
        else:
            name = measure = check_choice(measure, BUILT_IN, "entry of metrics")
        if name in checked:
            raise ValueError(f"two of the metrics are called {name!r}")
        checked[name] = measure
    return checked


def _check_name(name: Any) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(
            f"{name!r} cannot name a metric, which takes the letters A to Z, digits and _: "
            "pass metrics={'name': function}"
        )
    if name in _TAKEN or name in BUILT_IN or re.search("_(se|gain)$|_by_", name):
        raise ValueError(f"{name!r} is, or looks like, a name in the result: choose another")
    return name


def measure(
    metrics: Mapping[str, Measure],
    run: xr.Dataset,
    bank: ItemBank,
    truth: xr.Dataset | None = None,
    *,
    true_bank: ItemBank,
    strict: bool = True,
) -> dict[str, float]:
    """Return the figures of the checked `metrics`, and those standard errors that can be had.

    Unless `strict`, a breakdown that does not apply to the run is passed over.
    """
    figures: dict[str, float] = {}
    for name, source in metrics.items():
        try:
            found = dict(
                _own(name, _call(source, run, bank, true_bank), run.sizes["examinee"])
                if callable(source)
                else _entries(evaluate(run, truth, se=True, by=BUILT_IN[source]))
            )
        except NotApplicable:
            if strict:
                raise
            continue
        if twice := sorted(found.keys() & figures.keys()):
            raise ValueError(f"two of the metrics are called {twice[0]!r}")
        figures |= found
    return figures


def _call(own: Callable[..., Any], run: xr.Dataset, bank: ItemBank, true_bank: ItemBank) -> Any:
    asks = "true_bank" in inspect.signature(own).parameters
    return own(run, bank, true_bank=true_bank) if asks else own(run, bank)


def _entries(table: pd.DataFrame) -> Iterator[tuple[str, float]]:
    for column, values in table.items():
        metric = str(column).removesuffix("_se")
        for label, value in values.items():
            entry = Entry(metric, str(table.index.name), label)
            yield f"{entry}{str(column).removeprefix(metric)}", float(value)


def _own(name: str, value: Any, n: int) -> Iterator[tuple[str, float]]:
    """Yield the figures in what a user's function returned for `n` examinees."""
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _own(_check_name(key), part, n)
    elif isinstance(value, pd.Series) and value.index.name != "examinee":
        by = value.index.name
        if not _NAME.fullmatch(str(by or "")) or "by_" in str(by) or not value.index.is_unique:
            raise ValueError(
                f"the metric {name} returned a Series, whose index needs distinct labels and a "
                "name in letters, such as series.rename_axis('area')"
            )
        yield from _entries(value.to_frame(name))
    elif np.asarray(value).dtype.kind not in "biuf" or np.shape(value) not in ((), (n,)):
        raise ValueError(
            f"the metric {name} must return a number, one for each of the {n:,} examinees, a "
            f"Series or a mapping, not a {type(value).__name__} of shape {np.shape(value)}"
        )
    elif np.ndim(value):
        each = pd.Series(np.asarray(value, float))
        yield from ((name, float(each.mean())), (f"{name}_se", float(each.sem())))
    else:
        yield name, float(value)
