"""How a bank shows itself in a terminal and in a notebook."""

import html

import numpy as np
import pandas as pd

from .contents import IN_USE, Contents
from .diagnostic_models import IDEAL, WEIGHTED_IDEAL
from .patterns import to_codes

_IRT_NAMES = {"rasch": "Rasch", "grm": "graded response", "nominal": "nominal"}


def overview(contents: Contents) -> pd.DataFrame:
    """Return one row an item: its model, attributes, main parameters, standing and metadata."""
    columns: dict[str, np.ndarray] = {}
    if diagnosis := contents.diagnosis:
        names, q = diagnosis.patterns.attributes.astype(str).to_numpy(), diagnosis.item_q
        _, firsts, kinds = np.unique(to_codes(q), return_index=True, return_inverse=True)
        required = np.array([", ".join(names[row == 1]) for row in q[firsts]], object)
        columns = {"model": diagnosis.models, "attributes": required[kinds]}
        if not diagnosis.is_dichotomous:
            by_item = np.split(diagnosis.models, diagnosis.first_step[1:-1])
            columns["model"] = np.array([", ".join(dict.fromkeys(own)) for own in by_item], object)
        if not {IDEAL, WEIGHTED_IDEAL} & set(diagnosis.models):
            columns["guess"], columns["slip"] = diagnosis.guess_and_slip()
    if (counts := contents.n_categories()).max() > 2:
        columns["max_score"] = counts - 1
    if (ability := contents.ability) and ability.is_logistic:
        columns |= {name: getattr(ability, name) for name in ("abc" if ability.c.any() else "ab")}
    elif ability:
        columns |= {"irt" if diagnosis else "model": ability.models, **ability.columns}
    if contents.categories:
        labels = (contents.categories.get(position, ()) for position in range(len(counts)))
        columns["categories"] = np.array(["; ".join(map(str, own)) for own in labels], object)
    if contents.standing:
        columns["standing"] = np.full(len(counts), IN_USE, object)
        columns["standing"][list(contents.standing)] = [s for s, _ in contents.standing.values()]
        columns["reason"] = np.full(len(counts), "", object)
        columns["reason"][list(contents.standing)] = [why for _, why in contents.standing.values()]
    return pd.concat([pd.DataFrame(columns, contents.items), contents.metadata_table()], axis=1)


def _tally(names: np.ndarray) -> str:
    counts = pd.Series(names).value_counts()
    return ", ".join(f"{n} {name}" if len(counts) > 1 else str(name) for name, n in counts.items())


def headline(contents: Contents) -> str:
    """Return one line on what the bank holds."""
    idle = f", {len(contents.standing):,} not in use" if contents.standing else ""
    parts = [f"ItemBank of {len(contents.items):,} items{idle}"]
    if diagnosis := contents.diagnosis:
        patterns, models = diagnosis.patterns, _tally(diagnosis.models)
        prior = "uniform prior" if diagnosis.prior is None else "given prior"
        basis = "nonparametric" if {IDEAL, WEIGHTED_IDEAL} & set(diagnosis.models) else prior
        models += "" if diagnosis.is_dichotomous else " steps"
        parts.append(
            f"{models} on {len(patterns.names)} attributes ({len(patterns):,} patterns, {basis})"
        )
    if ability := contents.ability:
        if ability.is_logistic:
            kind = "3PL" if ability.c.any() else "Rasch" if (ability.a == 1).all() else "2PL"
        else:
            shown = {name: _IRT_NAMES.get(name, name.upper()) for name in set(ability.models)}
            shown |= {name: name for name in ability.own}
            kind = _tally(np.array([shown[name] for name in ability.models]))
        parts.append(f"{kind}, theta ~ N({ability.mean:.3g}, {ability.sd**2:.3g})")
        if scale := ability.scale:
            parts.append(f"reported as {scale.slope:.4g} theta {scale.intercept:+.4g}")
    return "; ".join(parts)


def as_text(contents: Contents) -> str:
    """Return the headline above the first and last items."""
    table = overview(contents).to_string(max_rows=10, max_colwidth=40, float_format="{:.3f}".format)
    return "\n".join([headline(contents), *(f"Note: {note}" for note in contents.notes), table])


def as_html(contents: Contents) -> str:
    """Return the same as :func:`as_text`, as HTML in which labels stay text."""
    table = overview(contents).to_html(
        max_rows=10, float_format="{:.3f}".format, classes=["tex2jax_ignore", "mathjax_ignore"]
    )
    notes = "".join(
        f'<p class="tex2jax_ignore mathjax_ignore">Note: {html.escape(note)}</p>\n'
        for note in contents.notes
    )
    return f"<p><strong>{html.escape(headline(contents))}</strong></p>\n{notes}{table}"
