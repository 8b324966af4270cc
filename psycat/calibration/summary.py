"""A calibration in brief, as text for a terminal and as HTML for a notebook."""

import html
import textwrap
from dataclasses import dataclass

import pandas as pd

_MOST_ROWS = 60


@dataclass(frozen=True, repr=False)
class Summary:
    """A calibration in brief; print it, or show it in a notebook.

    Attributes
    ----------
    title : str
    sections : dict
        A table, or lines of text, under each heading.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
    >>> fit = psycat.calibrate(psycat.generate_responses(bank, 1000, rng=0)[0], bank.q)
    >>> list(fit.summary().sections)[2:4]
    ['Attributes', 'Items']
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


def describe_fit(figures: pd.Series) -> list[str]:
    """Put the figures of ``model_fit`` in words."""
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
    values = figures.to_dict()
    return [line.format(**values) for line in lines]
