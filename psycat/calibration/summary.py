"""A calibration in brief, as text for a terminal and as HTML for a notebook."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from ..diagnostics.mixture import TooLargeError
from .views import DiagnosticView

if TYPE_CHECKING:
    from .result import Calibration

_MOST_ROWS = 60
_QUICK_MOMENTS = 2000  # M2 takes under a second


@dataclass(frozen=True, repr=False)
class Summary:
    """A calibration in brief; print it, or show it in a notebook.

    Attributes
    ----------
    title : str
    sections : dict
        A table, or lines of text, under each heading.
    """

    title: str
    sections: dict[str, pd.DataFrame | list[str]]

    def __repr__(self) -> str:
        parts = [self.title]
        for heading, body in self.sections.items():
            if isinstance(body, pd.DataFrame):
                text = body.to_string(
                    max_rows=_MOST_ROWS, max_colwidth=40, float_format=_number, index_names=False
                )
            else:
                text = "\n".join(textwrap.fill(line, 88, subsequent_indent="  ") for line in body)
            parts.append(f"{heading}\n{'-' * len(heading)}\n{text}")
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        parts = [f"<p><strong>{html.escape(self.title)}</strong></p>"]
        for heading, body in self.sections.items():
            parts.append(f"<h4>{html.escape(heading)}</h4>")
            if isinstance(body, pd.DataFrame):
                parts.append(body.to_html(max_rows=_MOST_ROWS, float_format=_number))
            else:
                parts.append(
                    f"<ul>{''.join(f'<li>{html.escape(line)}</li>' for line in body)}</ul>"
                )
        # These classes keep MathJax from reading dollar signs in labels.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _number(value: float) -> str:
    return f"{value:.3f}"


def summarise(fit: Calibration) -> Summary:
    """Return the summary of `fit`, and of its model of ability if it has both kinds."""
    sections: dict[str, pd.DataFrame | list[str]] = {}
    notes = list(fit.notes)
    for part in [fit] if len(fit._views) == 1 else [fit, fit.irt]:
        try:
            _add_part(part, sections, notes)
        except TooLargeError as error:
            notes.append(f"some figures are left out: {error}")
    sections["Items"] = fit.bank.to_frame()
    if notes:
        sections["Notes"] = list(dict.fromkeys(notes))
    state = "converged" if fit.converged else "NOT CONVERGED"
    return Summary(f"{len(fit.bank):,} items, {fit.n:,.0f} examinees; {state}", sections)


def _add_part(
    fit: Calibration, sections: dict[str, pd.DataFrame | list[str]], notes: list[str]
) -> None:
    view = fit._view
    lines = [
        f"log-likelihood {fit.loglik:.2f} with {fit.n_parameters:,} parameters; "
        f"AIC {fit.aic:.1f}, BIC {fit.bic:.1f}"
    ]
    if fit.n_parameters > fit.n:
        notes.append(
            "there are more parameters than examinees, so the estimates follow the noise: try a "
            "simpler item model, a hierarchy or a higher-order distribution"
        )
    if isinstance(view, DiagnosticView):
        population = view.model.population.name.replace("_", "-")
        sections[f"Diagnostic model, {population} distribution"] = lines
        notes += fit.completeness().notes
        accuracy = fit.accuracy()
        lines.append(f"{accuracy.pattern:.1%} of the patterns are expected to be classified right")
        sections["Attributes"] = pd.concat([view.attributes(), accuracy.attributes], axis=1)
    else:
        estimate = view.estimate
        sections["Rasch model" if estimate.model == "rasch" else estimate.model.upper()] = lines
        lines.append(
            f"ability has mean {estimate.mean:.2f} and SD {estimate.sd:.2f}; "
            f"reliability {view.reliability():.2f}"
        )
    figures, reason = fit._model_fit(_QUICK_MOMENTS)
    lines += _fit_lines(figures)
    notes += [reason] if reason else []


def _fit_lines(figures: pd.Series) -> list[str]:
    lines = []
    if pd.notna(figures["m2"]):
        lines.append(
            "M2 {m2:.1f} on {df:,.0f} df, p = {p:.3g}; RMSEA2 {rmsea2:.4f} "
            "(90% interval {rmsea2_lower:.4f} to {rmsea2_upper:.4f})"
        )
    if pd.notna(figures["srmsr"]):
        skipped = ", skipping {skipped_pairs:,.0f} seldom seen together"
        lines.append(
            "SRMSR {srmsr:.4f} over {pairs:,.0f} pairs" + skipped * bool(figures["skipped_pairs"])
        )
    return [line.format(**figures) for line in lines]
