"""Printable reports: a page for each examinee, and an overview of the class."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import check_number, name_some
from .._util.labels import check_unique, label_key
from .._util.storage import FilePath, atomic_path
from .._util.types import Label
from ..models.score_scale import ScoreScale
from ..scoring.results import scale_of
from .cohort import Tests, by_examinee
from .report import Report
from .session import Session

if TYPE_CHECKING:
    import xarray as xr

MASTERED, UNCERTAIN, NOT_MASTERED, NO_RESULT = VERDICTS = (
    "mastered",
    "uncertain",
    "not yet",
    "no result",
)
NO_INTERVAL = "The ability is not shown, since these answers give it no finite interval."
Z_95 = 1.959964
_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]{0,59}")


class Skill(NamedTuple):
    """What a page says of one attribute."""

    name: str
    verdict: str
    words: str
    probability: float | None  # of mastery, or of the level named


class Page(NamedTuple):
    """What a page says of one examinee."""

    id: str
    name: str
    summary: str
    running: bool
    has_estimate: bool
    skills: list[Skill]
    ability: tuple[float, float, float] | None  # the estimate, between its 95% bounds
    printed: tuple[str, ...]  # those three, on the scale that is reported
    decision: str  # at a cut score, or empty
    notes: list[str]


def _skills(report: Report, certainty: float) -> list[Skill]:
    skills = []
    for name, row in report.to_frame().to_dict("index").items():
        p, words = row.get("level_probability", row.get("probability")), None
        if not report.pattern:
            verdict, p = NO_RESULT, None
        elif row["undecided"] if p is None else max(p, 0 if "level" in row else 1 - p) < certainty:
            verdict = UNCERTAIN
            words = f"uncertain, perhaps level {row['level']}" if "level" in row else None
        else:
            verdict = MASTERED if row["mastered"] else NOT_MASTERED
            words = f"level {row['level']}" if "level" in row else None
        skills.append(Skill(str(name), verdict, words or verdict, p))
    return skills


def _printed(abilities: Sequence[float], scale: ScoreScale | None, plain: str) -> tuple[str, ...]:
    """Return abilities as scale scores, or else in the format `plain`."""
    if scale is None:
        return tuple(format(theta, plain) for theta in abilities)
    decimals = 2 if scale.decimals is None else max(scale.decimals, 0)
    return tuple(f"{score:.{decimals}f}" for score in scale(abilities))


def _level(ability: Sequence[float], scale: ScoreScale) -> str:
    low, level, high = scale.levels[scale.level_codes(np.array(ability))]
    doubt = f", but uncertain: the interval reaches from {low} to {high}"
    return f"level {level}{doubt * (low != high)}"


def _page(
    report: Report, examinee: Any, name: Any, certainty: float, scale: ScoreScale | None
) -> Page:
    if not isinstance(scale, ScoreScale | None):
        raise ValueError("scale must be a ScoreScale")
    if scale and "theta" not in report.scores:
        raise ValueError("a scale needs a model of ability, and this bank has none")
    theta, se, ability = report.theta, report.theta_se, None
    if theta is not None and se is not None and math.isfinite(theta + se):
        ability = theta - Z_95 * se, theta, theta + Z_95 * se
    decision = ""
    if ability and scale and scale.cuts:
        decision = _level(ability, scale)
    elif ability and report.cut is not None:
        decision = "passed" if report["passed"] == 1 else "not passed"
        if not (ability[0] > report.cut or ability[2] < report.cut):
            (cut,) = _printed([report.cut], scale, "g")
            decision += f", but uncertain: the interval includes the cut score of {cut}"
    key = "" if examinee is None else label_key(examinee)
    return Page(
        id=key,
        name=key if name is None or pd.isna(name) is True else str(name),
        summary=report.summary(),
        running=report.end_reason is None,
        has_estimate=bool(report.pattern) or theta is not None,
        skills=_skills(report, certainty),
        ability=ability,
        printed=_printed(ability or (), scale, ".1f"),
        decision=decision,
        notes=[*report.notes, *[NO_INTERVAL] * (theta is not None and ability is None)],
    )


def _percent(p: float) -> str:
    """Return a rounded percentage that never claims certainty."""
    return ">99%" if p > 0.99 else "<1%" if p < 0.01 else f"{p:.0%}"


@functools.cache
def _templates() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("psycat.cat"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["percent"] = _percent
    return environment


def _axis(pages: list[Page]) -> tuple[int, int]:
    """Return whole numbers between which every ability's interval lies."""
    ends = [end for page in pages for end in page.ability or ()] or [0]
    low, high = math.floor(min(ends)), math.ceil(max(ends))
    return (min(low, -3), max(high, 3)) if low > -10 and high < 10 else (low, high)


def _render(template: str, pages: list[Page], scale: ScoreScale | None, **context: Any) -> str:
    found, axis = _templates().get_template(template), _axis(pages)
    ends = _printed(axis, scale and dataclasses.replace(scale, limits=None), "d")
    return str(found.render(pages=pages, axis=axis, ends=ends, scaled=bool(scale), **context))


def _check_certainty(certainty: float) -> float:
    return check_number(certainty, "certainty", 0.5, 1, above=True)


def report_page(
    test: Session | Report,
    name: Label = "",
    *,
    title: str = "Test report",
    certainty: float = 0.8,
    scale: ScoreScale | None = None,
) -> str:
    """Return one examinee's page of :func:`write_reports`, as HTML text.

    Parameters
    ----------
    test : AdaptiveTest or Report
    name : str
        The examinee's name.
    title, certainty, scale
        As in :func:`write_reports`.

    See Also
    --------
    write_reports

    Examples
    --------
    >>> import psycat
    >>> test = psycat.AdaptiveTest(psycat.ItemBank.irt(b=[0.0]))
    >>> test.answer(test.next_item(), 1)
    >>> "Ann &amp; Bo" in psycat.report_page(test, "Ann & Bo")
    True
    """
    report = _reports([test])[0]
    scale = scale_of(report.scores) if scale is None else scale
    page = _page(report, None, name, _check_certainty(certainty), scale)
    return _render("examinee.html", [page], scale, title=title, certainty=certainty)


def write_reports(
    tests: Tests | Mapping[Any, Report] | xr.Dataset,
    folder: FilePath,
    *,
    names: Mapping[Any, str] | pd.Series | None = None,
    title: str = "Test report",
    certainty: float = 0.8,
    scale: ScoreScale | None = None,
) -> Path:
    """Write a printable HTML page for each examinee, and an overview of them all.

    An attribute is called mastered if the probability of that is at least `certainty`, not yet
    mastered if the opposite is, and otherwise uncertain. An ability comes with its 95% interval.
    An examinee without a scored answer gets no result.

    Each page is a whole file, with no script and no link to another examinee's, so that it can be
    sent on. Names and labels appear as the text that they are.

    Parameters
    ----------
    tests : mapping, ExposureRecord or xarray.Dataset
        Live tests or their reports by examinee, the record in which :meth:`AdaptiveTest.open`
        keeps them, or a result of :func:`score`.
    folder : path
        Gets ``index.html``, the overview; ``examinees/ID.html`` for each; and ``all.html``, which
        prints every page on its own sheet. It is made if need be.
    names : mapping or Series, optional
        The examinees' names, by id.
    title : str
        The heading of each page.
    certainty : float
        The probability from which a verdict is given.
    scale : ScoreScale, optional
        Abilities are shown as its scores, with their levels if it has cuts. By default, the
        bank's own.

    Returns
    -------
    pathlib.Path
        The overview.

    See Also
    --------
    report_page, psycat.io.score_table, technical_report

    Examples
    --------
    >>> import psycat, tempfile
    >>> bank = psycat.random_bank(n_attributes=3, n_items=30, rng=0)
    >>> scores = psycat.score(bank, psycat.generate_responses(bank, 2, rng=0)[0])
    >>> psycat.write_reports(scores, tempfile.mkdtemp(), names={0: "Ann", 1: "Bo"}).name
    'index.html'
    """
    certainty, reports = _check_certainty(certainty), _reports(tests)
    if scale is None:
        scale, *others = [scale_of(report.scores) for report in reports.values()] or [None]
        if any(other != scale for other in others):
            raise ValueError("the tests' banks have different scales: choose one with scale=")
    known = {} if names is None else {label_key(key): name for key, name in names.items()}
    pages = [
        _page(r, key, known.get(label_key(key)), certainty, scale) for key, r in reports.items()
    ]
    check_unique(pd.Index([page.id for page in pages]), "among the tests, this examinee")
    if known and not any(page.id in known for page in pages):
        raise ValueError(
            f"names has the ids {name_some(known, 3)}, and none of the examinees' "
            f"{name_some((page.id for page in pages), 3)}"
        )
    attributes = list(dict.fromkeys(skill.name for page in pages for skill in page.skills))
    if any([skill.name for skill in page.skills] != attributes for page in pages):
        raise ValueError("the tests measure different attributes: write a folder for each bank")

    root = Path(folder).expanduser()
    context: dict[str, Any] = {"title": title, "certainty": certainty, "scale": scale}
    (root / "examinees").mkdir(parents=True, exist_ok=True)
    files = [f"examinees/{_file_name(page.id)}.html" for page in pages]
    for file, page in zip(files, pages, strict=True):
        _write(root / file, _render("examinee.html", [page], **context))
    _write(root / "all.html", _render("examinee.html", pages, **context))
    tallies = {
        name: Counter(page.skills[place].verdict for page in pages)
        for place, name in enumerate(attributes)
    }
    context |= {"files": files, "tallies": tallies, "verdicts": VERDICTS}
    _write(root / "index.html", _render("overview.html", pages, **context))
    return root / "index.html"


def _reports(tests: Any) -> dict[Any, Report]:
    if not hasattr(tests, "data_vars"):
        found = by_examinee(tests, (Session, Report))
        return {key: t if isinstance(t, Report) else t.report() for key, t in found.items()}
    if "examinee" not in tests.dims or "n_answered" not in tests:
        raise ValueError("a result of score or simulate is needed, with its examinees")
    examinees, no_answers = tests.indexes["examinee"], pd.Series(dtype="int8")
    check_unique(examinees, "in the scores, this examinee")
    return {
        key: Report(tests.isel(examinee=row, drop=True), no_answers, [], "scored", points=())
        for row, key in enumerate(examinees.tolist())
    }


def _file_name(key: str) -> str:
    """Return a name that is this id's alone, and safe on any file system and in a link."""
    if _PLAIN_NAME.fullmatch(key):
        return key
    digest = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=6).hexdigest()
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', key)[:40]}~{digest}"


def _write(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")
