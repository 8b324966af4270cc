"""The technical report of a calibration, as one HTML page."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from .. import __version__
from .._util.storage import FilePath, atomic_path
from .._util.types import ByLabel, Label
from ..calibration import Calibration, findings
from ..calibration.findings import Findings, ModelFindings
from ..calibration.summary import describe_fit
from ..models.score_scale import ScoreScale
from . import report_figures
from .calibration import dif
from .items import item_probabilities

MOST_ITEM_FIGURES = 100
_MOST_PAIRS = 30
_HEADINGS = {
    "s_x2": "S-X2", "rmsd": "RMSD", "sd": "SD", "se": "SE", "item_rest": "item-rest r",
    "option_rest": "option-rest r", "expected_r": "expected r", "p_r": "adjusted p",
    "p_adjusted": "adjusted p", "alpha_without": "alpha without it", "ets_class": "ETS class",
    "smd": "SMD", "delta": "MH D-DIF", "delta_se": "its SE", "theta_mean": "mean ability",
    "theta_sd": "SD of ability", "fitted_pvaf": "its PVAF", "suggested_pvaf": "its PVAF",
    "harder_for": "harder for", "odds_ratio": "odds ratio", "false_pass": "false passes",
    "false_fail": "false fails", "n_focal": "n",
}  # fmt: skip


class _Table(NamedTuple):
    """A table as text. Each row has its labels, its cells, and whether it is marked."""

    labels: list[str]
    headings: list[str]
    numeric: list[bool]
    rows: list[tuple[list[str], list[str], bool]]


def technical_report(
    fit: Calibration,
    path: FilePath,
    *,
    title: str = "Technical report",
    choices: pd.DataFrame | None = None,
    scale: ScoreScale | None = None,
    clusters: ByLabel | None = None,
    strata: ByLabel | None = None,
) -> Path:
    """Write every check of a calibration to one HTML page, with the flagged items first.

    The page holds its own figures, runs no script and names no examinee. It has the classical
    item analysis, the parameters with their errors, the fit of the model, of the items and of the
    persons, the reliability or the accuracy of classification, and with groups the tests of DIF.
    A check that cannot be made is named in the notes, with the reason.

    Parameters
    ----------
    fit : Calibration
        The result of :func:`calibrate`.
    path : path
        The file to write.
    title : str
    choices : DataFrame, optional
        The raw choices that were scored, examinees x items, for the analysis of distractors.
        Polytomous items may be left out.
    scale : ScoreScale, optional
        The reporting scale, and its cut scores; by default that of ``fit.bank``.
    clusters, strata : Series or array_like, optional
        As in :meth:`psycat.calibration.Calibration.standard_errors`.

    Returns
    -------
    pathlib.Path

    See Also
    --------
    write_reports : Pages for examinees and their teacher.

    Examples
    --------
    >>> import psycat, tempfile
    >>> answers, _ = psycat.generate_responses(psycat.ItemBank.irt(b=[-1, 0, 0, 1]), 300, rng=0)
    >>> fit = psycat.calibrate(answers, irt="rasch")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     psycat.technical_report(fit, f"{folder}/report.html").name
    'report.html'
    """
    if not isinstance(fit, Calibration):
        raise ValueError(f"the report needs the result of calibrate, not a {type(fit).__name__}")
    scale = fit.bank.scale if scale is None else scale
    with atomic_path(path) as temporary:
        found = findings.examine(fit, choices, scale, clusters, strata)
        loader = jinja2.PackageLoader("psycat.plot")
        pages = jinja2.Environment(
            loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
        )
        page = pages.get_template("technical_report.html").render(
            _context(found, scale),
            title=title,
            version=__version__,
            clustered=clusters is not None,
            limits=findings,
        )
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def _text(value: Any, column: str) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" * bool(value)
    if column == "n":
        return f"{value:,.0f}"
    if not isinstance(value, float | np.floating):
        return "" if value is None else str(value)
    if np.isnan(value):
        return ""
    if column == "n_focal" or (column in ("df", "score") and value.is_integer()):
        return f"{value:,.0f}"
    if column in ("p", "p_r", "p_adjusted") and value < 0.001:
        return "<0.001"
    return f"{value:.1f}" if column in ("statistic", "s_x2", "df") else f"{value:z.3f}"


def _table(table: pd.DataFrame | None, columns: str = "", flagged: Any = ()) -> _Table | None:
    """Return some columns of a table as text, with the rows of the `flagged` items first."""
    if table is None or table.empty:
        return None
    if columns:
        table = table[[name for name in columns.split() if name in table]].dropna(axis=1, how="all")
    ranks = {item: rank for rank, item in enumerate(flagged)}
    items = table.index.get_level_values("item" if ranks else 0)
    order = np.argsort([ranks.get(item, len(ranks)) for item in items], kind="stable")
    labels = table.index.to_frame().astype(str).to_numpy().tolist()
    cells = [[_text(value, str(name)) for value in column] for name, column in table.items()]
    rows = [(labels[row], [own[row] for own in cells], items[row] in ranks) for row in order]
    headings = [_HEADINGS.get(name, str(name)) if columns else str(name) for name in table.columns]
    numeric = [kind.kind in "fiu" for kind in table.dtypes] if columns else [True] * len(headings)
    return _Table([name or "" for name in table.index.names], headings, numeric, rows)


def _estimates(table: pd.DataFrame | None) -> pd.DataFrame | None:
    """Return a row an item, in which each parameter has its standard error in brackets."""
    if table is None or table.empty:
        return None
    errors = ["?" if np.isnan(se) else f"{se:.2f}" for se in table["se"]]
    cells = pd.Series(
        [f"{x:z.2f} ({se})" for x, se in zip(table["estimate"], errors, strict=True)], table.index
    )
    rows, names = table.index.droplevel("parameter").unique(), table.index.unique("parameter")
    if len(names) > 8:  # too many for a column each
        named = table.index.get_level_values("parameter") + " = " + cells
        return named.groupby(rows.names, sort=False).agg(", ".join).to_frame("estimates")
    return pd.DataFrame({name: cells.xs(name, level="parameter") for name in names}, rows)


def _context(found: Findings, scale: ScoreScale | None) -> dict[str, Any]:
    fit, analysis, cuts = found.fit, found.analysis, found.cuts
    by_item = functools.partial(_table, flagged=found.flags)
    groups = None if fit._groups is None else fit.groups
    mantel = found.mantel_haenszel
    return {
        "fit": fit,
        "flags": [
            (str(item), fit.bank.position(item), texts) for item, texts in found.flags.items()
        ],
        "notes": [note[0].upper() + note[1:] for note in found.notes],
        "test": analysis and analysis.test,
        "classical": by_item(
            analysis and analysis.items, "n mean sd difficulty item_rest alpha_without"
        ),
        "models": [_model_context(own, found, scale) for own in found.models],
        "groups": None if groups is None else _table(groups.rename(columns=_HEADINGS)),
        "reference": None if groups is None else str(groups.index[0]),
        "mantel": by_item(
            None if mantel is None else mantel.swaplevel(),
            "n_focal statistic p odds_ratio delta delta_se smd ets_class",
        ),
        "scale": scale,
        "cuts": cuts,
        "by_cut": _table(cuts and cuts.by_cut, "pass accuracy consistency false_pass false_fail"),
        "confusion": _table(cuts and cuts.confusion.rename_axis("true level")),
        "cards": _cards(found),
    }


def _model_context(own: ModelFindings, found: Findings, scale: ScoreScale | None) -> dict[str, Any]:
    fit, bank = own.fit, own.fit.bank
    by_item, part = (
        functools.partial(_table, flagged=found.flags),
        bank.ability if own.latent == "ability" else bank.diagnosis,
    )
    population = own.population
    if population is not None:
        population = population[
            ~population.index.get_level_values("parameter").str.startswith("class ")
        ]
    context = {
        "latent": own.latent,
        "fit": fit,
        "names": ", ".join(dict.fromkeys(part.models)),
        "lines": [] if own.model_fit is None else describe_fit(own.model_fit),
        "reliability": own.reliability,
        "parameters": by_item(_estimates(own.parameters)),
        "population": _table(population, "estimate se lower upper"),
        "item_fit": by_item(own.item_fit, "n observed expected rmsd s_x2 df p"),
        "pairs": None
        if own.pairs is None
        else _table(own.pairs[:_MOST_PAIRS], "n r expected_r residual p_r"),
        "n_pairs": None if own.pairs is None else len(own.pairs),
        "q_changes": _table(own.q_changes, "fitted fitted_pvaf suggested suggested_pvaf"),
        "persons": None if own.persons is None else own.persons["p"].dropna(),
        "dif": by_item(own.dif, "statistic df p_adjusted effect flagged anchor harder_for"),
    } | dict.fromkeys(["dif_figure", "precision", "accuracy", "attributes"])
    if (tests := own.dif) is not None:
        size = 6.8, 1.3 + 0.2 * min(len(tests), 40)
        context["dif_figure"] = report_figures.image(lambda ax: dif(tests, ax=ax), size)
    if own.latent == "attributes":
        if accuracy := found.attempt("The accuracy is", fit.accuracy):
            context |= {
                "accuracy": accuracy.pattern,
                "attributes": _table(accuracy.attributes.to_frame()),
            }
    elif bank.in_use.any():
        draw = functools.partial(report_figures.precision, bank=bank, scale=scale)
        context["precision"] = report_figures.image(draw, (6.8, 3))
    return context


def _cards(found: Findings) -> list[dict[str, Any]]:
    """Return each item's figures and options, the flagged first; of a long test, only those."""
    bank, cards = found.fit.bank, []
    items: list[Label] = [*found.flags, *bank.items.drop(list(found.flags))]
    items = items if len(items) <= MOST_ITEM_FIGURES else [*found.flags][:MOST_ITEM_FIGURES]
    last = found.models[-1].fit
    curves = (
        found.attempt("The observed curves are", lambda: findings.observed_curves(last))
        if bank.has_irt
        else None
    )
    for item in items:
        position, figures = bank.position(item), []
        if bank.has_diagnosis:
            figures.append(
                report_figures.image(functools.partial(_probabilities, bank, item), (4.2, 2.3))
            )
        if bank.has_irt:
            row = last._used[:position].sum()
            observed = (curves[0][row], curves[1][row]) if curves and last._used[position] else None
            draw = functools.partial(
                report_figures.item_curve, bank=bank, item=position, observed=observed
            )
            figures.append(report_figures.image(draw, (4.2, 2.3), fixed=True))
        options = None if found.analysis is None else found.analysis.options
        if options is not None:
            options = options[options.index.get_level_values("item") == item].droplevel("item")
        card = {"label": str(item), "position": position, "flags": found.flags.get(item, [])}
        cards.append(
            card | {"figures": figures, "options": _table(options, "score n share option_rest")}
        )
    return cards


def _probabilities(bank: Any, item: Label, ax: Any) -> None:
    item_probabilities(bank, item, ax=ax).set(title="", ylabel="Probability")
