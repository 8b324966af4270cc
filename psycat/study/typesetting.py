"""A table of printed cells as text, LaTeX and HTML."""

import html
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from .._util.storage import FilePath, atomic_path
from .names import split_formulas

# Signs in the printed names that pdflatex does not know.
_SIGNS = {
    "χ²": r"$\chi^2$",
    "θ": r"$\theta$",
    "ρ": r"$\rho$",
    "β": r"$\beta$",
    "−": "$-$",
    "–": "--",
}
_RULE = "1px solid"


@dataclass(frozen=True, eq=False, repr=False)
class PaperTable:
    """A table ready to print, from :func:`paper_table`.

    It shows as text in a terminal, where the best values are starred, and as HTML in a notebook.

    Attributes
    ----------
    means, errors, bold : numpy.ndarray
        Rows x columns: the printed numbers, and which are the best.
    rows, columns : list of tuple
        The printed levels of each row and column.
    row_titles, column_titles : list of str
        The printed factors; empty where the levels speak for themselves.
    caption, note : str
        The text above and below.
    compared : str
        The factor whose best level is bold.
    label : str or None
        LaTeX's label.

    See Also
    --------
    paper_table

    Examples
    --------
    >>> import pandas as pd, psycat
    >>> found = pd.DataFrame({"method": ["pwkl", "gdi"], "pmr": [0.79, 0.86], "pmr_se": 0.01})
    >>> psycat.paper_table(found, digits=2).to_frame()["PMR"].to_dict()
    {'PWKL': '0.79 (0.01)', 'GDI': '0.86 (0.01)'}
    >>> table = psycat.paper_table(found, digits=2)
    >>> "PWKL & 0.79 (0.01)" in table.to_latex(), "0.79 (0.01)</td>" in table.to_html()
    (True, True)
    >>> table.save("table.csv")
    >>> pd.read_csv("table.csv")["PMR"].tolist()
    ['0.79 (0.01)', '0.86 (0.01)']
    """

    means: np.ndarray
    errors: np.ndarray
    bold: np.ndarray
    rows: list[tuple[str, ...]]
    columns: list[tuple[str, ...]]
    row_titles: list[str]
    column_titles: list[str]
    caption: str
    note: str
    compared: str
    label: str | None

    def __post_init__(self) -> None:
        if self.label is not None and not re.fullmatch(r"[\w:.\-]+", self.label, re.ASCII):
            raise ValueError(f"label takes letters, digits and _:.-, not {self.label!r}")

    def save(self, path: FilePath) -> None:
        """Write the table atomically, in the format of the name's suffix.

        ``.tex`` needs LaTeX's ``booktabs``. ``.html`` opens in a browser or a word processor. The
        formats of :func:`write_table`, such as ``.xlsx``, get :meth:`to_frame`.
        """
        from ..io import write_table

        suffix = Path(path).suffix.lower()
        if suffix not in (".tex", ".html"):
            write_table(self.to_frame(), path)
            return
        page = '<!DOCTYPE html>\n<meta charset="utf-8">\n'
        with atomic_path(path) as temporary:
            text = self.to_latex() if suffix == ".tex" else page + self.to_html()
            temporary.write_text(text, encoding="utf-8")

    def to_frame(self) -> pd.DataFrame:
        """Return the cells as text, under their printed names and without the bold type."""

        def axis(names: list[tuple[str, ...]], titles: list[str]) -> pd.Index | None:
            levels = [list(map(_plain, level)) for level in zip(*names, strict=True)]
            if len(levels) < 2:
                return pd.Index(levels[0], name=_plain(titles[0]) or None) if levels else None
            return pd.MultiIndex.from_arrays(levels, names=[_plain(t) or None for t in titles])

        cells = list(self._cells(lambda mean, _: mean))
        return pd.DataFrame(
            cells, axis(self.rows, self.row_titles), axis(self.columns, self.column_titles)
        )

    def to_latex(self) -> str:
        """Return a ``table`` environment, which needs the ``booktabs`` package."""
        n_stubs, lines = len(self.row_titles), []
        *spanning, last = self._heads()
        for head in spanning:
            ends = n_stubs + np.cumsum([span for _, span in head])
            cells = [rf"\multicolumn{{{span}}}{{c}}{{{_latex(text)}}}" for text, span in head]
            rules = (
                rf"\cmidrule(lr){{{end - span + 1}-{end}}}"
                for (_, span), end in zip(head, ends, strict=True)
            )
            lines += [" & ".join([""] * n_stubs + cells) + r" \\", "".join(rules)]
        names = [rf"\multicolumn{{1}}{{c}}{{{_latex(text)}}}" for text, _ in last]
        lines += [" & ".join([*map(_latex, self.row_titles), *names]) + r" \\", r"\midrule"]
        numbers = self._cells(_latex_number)
        for (stubs, new_group), cells in zip(self._stubs(), numbers, strict=True):
            lines += [r"\addlinespace"] * new_group
            lines.append(" & ".join([*map(_latex, stubs), *cells]) + r" \\")
        note = _latex(self._note("in bold"))
        return "\n".join(
            [
                r"\begin{table}",
                r"\centering",
                *[rf"\caption{{{_latex(self.caption)}}}"] * bool(self.caption),
                *[rf"\label{{{self.label}}}"] * bool(self.label),
                r"\smallskip",
                rf"\begin{{tabular}}{{{'l' * n_stubs}{'r' * len(self.columns)}}}",
                r"\toprule",
                *lines,
                r"\bottomrule",
                r"\end{tabular}",
                *[rf"\par\smallskip{{\footnotesize {note}\par}}"] * bool(note),
                r"\end{table}",
                "",
            ]
        )

    def to_html(self) -> str:
        """Return an HTML ``table``. Formulas stay as ``$...$``, which a notebook renders."""

        def cell(tag: str, content: str, style: str, span: int = 1) -> str:
            look = f"padding:2px 10px;{style}"
            return f'<{tag} colspan="{span}" style="{look}">{content}</{tag}>'

        heads, left, lines = list(self._heads()), "text-align:left", []
        for head in heads:
            titles = self.row_titles if head is heads[-1] else [""] * len(self.row_titles)
            under = f";border-bottom:{_RULE}"
            stubs = [cell("th", _html(t), left + under * (head is heads[-1])) for t in titles]
            lines.append(
                stubs + [cell("th", _html(t), f"text-align:center{under}", n) for t, n in head]
            )
        numbers = self._cells(
            lambda mean, bold: f"<b>{_signed(mean)}</b>" if bold else _signed(mean)
        )
        for (stubs, _), cells in zip(self._stubs(), numbers, strict=True):
            right = [cell("td", text, "text-align:right;white-space:nowrap") for text in cells]
            lines.append([cell("td", _html(text), left) for text in stubs] + right)
        style = f"border-collapse:collapse;border-top:{_RULE};border-bottom:{_RULE}"
        return "\n".join(
            [
                f'<table style="{style}">',
                f"<caption>{_html(self.caption)}</caption>",
                *(f"<tr>{''.join(line)}</tr>" for line in lines),
                "</table>",
                f"<p><small>{_html(self._note('in bold'))}</small></p>",
                "",
            ]
        )

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        star = " " * bool(self.compared)
        cells = list(self._cells(lambda mean, bold: mean + ("*" if bold else star)))
        stubs = [[*map(_plain, row)] for row in (self.row_titles, *(s for s, _ in self._stubs()))]
        stub_widths = [max(map(len, column)) for column in zip(*stubs, strict=True)]
        widths = np.array([max(map(len, column)) for column in zip(*cells, strict=True)])
        heads = [[(_plain(text), span) for text, span in head] for head in self._heads()]
        places = [
            np.split(np.arange(len(widths)), np.cumsum([n for _, n in h]))[:-1] for h in heads
        ]
        for head, spans in zip(heads[::-1], places[::-1], strict=True):
            for (text, n), span in zip(head, spans, strict=True):
                widths[span] += max(-((widths[span].sum() + 2 * (n - 1) - len(text)) // n), 0)

        def line(stub: list[str], texts: list[str]) -> str:
            return "  ".join([*map(str.ljust, stub, stub_widths), *texts]).rstrip()

        lines = []
        for head, spans in zip(heads, places, strict=True):
            sizes = [int(widths[span].sum()) + 2 * (len(span) - 1) for span in spans]
            if head is heads[-1]:
                lines.append(
                    line(stubs[0], [t.rjust(w) for (t, _), w in zip(head, sizes, strict=True)])
                )
            else:
                texts = [
                    (f" {t} " if len(t) + 2 <= w else t).center(w, "-")
                    for (t, _), w in zip(head, sizes, strict=True)
                ]
                lines.append(line([""] * len(stub_widths), texts))
        rule = "-" * (sum(stub_widths) + widths.sum() + 2 * (len(stub_widths) + len(widths) - 1))
        body = [
            line(s, [*map(str.rjust, c, widths)]) for s, c in zip(stubs[1:], cells, strict=True)
        ]
        parts = [
            _plain(self.caption),
            rule,
            *lines,
            rule,
            *body,
            rule,
            _plain(self._note("marked *")),
        ]
        return "\n".join(filter(None, parts))

    def _note(self, marked: str) -> str:
        best = f" The best {self.compared} is {marked}." if self.compared else ""
        return (self.note + best).strip()

    def _cells(self, show: Callable[[str, bool], str]) -> Iterator[list[str]]:
        """Yield each row's cells; `show` sets a mean, given whether it is the best."""
        for row in zip(self.means, self.errors, self.bold, strict=True):
            yield [
                show(mean, bold) + (f" ({error})" if error else "") if mean else ""
                for mean, error, bold in zip(*row, strict=True)
            ]

    def _heads(self) -> Iterator[list[tuple[str, int]]]:
        """Yield each line of the head, as texts and the number of columns that each spans."""
        for level, title in enumerate(self.column_titles):
            for depth in (level, level + 1) if title else (level + 1,):
                groups = itertools.groupby(column[:depth] for column in self.columns)
                yield [
                    (title if depth == level else names[-1], len(list(members)))
                    for names, members in groups
                ]

    def _stubs(self) -> Iterator[tuple[list[str], bool]]:
        """Yield each row's names, less those of the row above, and whether a group begins."""
        for above, row in zip([(), *self.rows], self.rows, strict=False):
            shown = [name * (row[: k + 1] != above[: k + 1]) for k, name in enumerate(row)]
            yield shown, bool(above) and len(row) > 1 and row[0] != above[0]


def _signed(number: str) -> str:
    return number.replace("-", "−")


def _latex_number(number: str, bold: bool) -> str:
    text = number.replace("-", "$-$")
    return rf"{{\boldmath\bfseries {text}}}" if bold else text


def _plain(text: str) -> str:
    return "$".join(split_formulas(text))


def _html(text: str) -> str:
    # A dollar sign in an element of its own starts no formula in a notebook.
    parts = map(html.escape, split_formulas(text))
    return "$".join(part.replace("$", "<span>$</span>") for part in parts)


def _latex(text: str) -> str:
    from ..io.write import _LATEX

    def escape(words: str) -> str:
        return re.sub("|".join(_SIGNS), lambda sign: _SIGNS[sign[0]], words.translate(_LATEX))

    parts = split_formulas(text)
    return "".join(f"${part}$" if k % 2 else escape(part) for k, part in enumerate(parts))
