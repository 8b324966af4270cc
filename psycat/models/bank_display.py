"""How a bank shows itself in a terminal and in a notebook."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .patterns import to_codes

if TYPE_CHECKING:
    from .bank import ItemBank


def overview(bank: ItemBank) -> pd.DataFrame:
    """Return one row an item: its model, attributes, main parameters and metadata."""
    columns = []
    if bank.has_diagnosis:
        names, q = bank.attributes.astype(str).to_numpy(), bank.diagnosis.q
        _, firsts, kinds = np.unique(to_codes(q), return_index=True, return_inverse=True)
        required = np.array([", ".join(names[row == 1]) for row in q[firsts]], object)
        attributes = pd.Series(required[kinds], bank.items, name="attributes")
        columns += [bank.models, attributes]
        columns += [] if bank.is_nonparametric else [bank.guess, bank.slip]
    if bank.has_irt:
        columns += [bank.a, bank.b, *([bank.c] if bank.c.any() else [])]
    return pd.concat([*columns, bank.metadata], axis=1)


def headline(bank: ItemBank) -> str:
    """Return one line on what the bank holds."""
    parts = [f"ItemBank of {len(bank):,} items"]
    if bank.has_diagnosis:
        counts = bank.models.value_counts()
        models = ", ".join(f"{n} {name}" if len(counts) > 1 else name for name, n in counts.items())
        prior = "uniform" if bank.diagnosis.prior is None else "given"
        basis = "nonparametric" if bank.is_nonparametric else f"{prior} prior"
        parts.append(
            f"{models} on {len(bank.attributes)} attributes "
            f"({len(bank.diagnosis.patterns):,} patterns, {basis})"
        )
    if bank.has_irt:
        kind = "3PL" if bank.c.any() else "Rasch" if (bank.a == 1).all() else "2PL"
        parts.append(f"{kind}, theta ~ N({bank.theta_mean:.3g}, {bank.theta_sd**2:.3g})")
    return "; ".join(parts)


def as_text(bank: ItemBank) -> str:
    """Return the headline above the first and last items."""
    table = overview(bank).to_string(max_rows=10, max_colwidth=40, float_format="{:.3f}".format)
    return f"{headline(bank)}\n{table}"


def as_html(bank: ItemBank) -> str:
    """Return the same as :func:`as_text`, as HTML in which labels stay text."""
    table = overview(bank).to_html(
        max_rows=10, float_format="{:.3f}".format, classes=["tex2jax_ignore", "mathjax_ignore"]
    )
    return f"<p><strong>{html.escape(headline(bank))}</strong></p>\n{table}"
