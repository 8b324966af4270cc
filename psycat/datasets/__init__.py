"""Real answers to try psycat on, downloaded on first use and then kept in a cache.

They need the ``datasets`` extra. The files come from fixed commits of two R packages that publish
them under the MIT licence: dcmdata (the dcmdata authors) and edmdata (J. J. Balamuta,
S. A. Culpepper and J. A. Douglas). Cite the study that each function names.

The cache is the system's folder for psycat, or that in the variable ``PSYCAT_DATA_DIR``.
"""
# The manual's build skips the examples, which download. tests/datasets runs them on stand-ins.

from typing import NamedTuple

import pandas as pd

from ..io import read_q, read_responses
from .registry import fetch

__all__ = ["Dataset", "ecpe", "fraction", "homework", "multiplication", "pisa12", "timss07"]


class Dataset(NamedTuple):
    """Answers, examinees x items, and their Q-matrix if they have one.

    Examples
    --------
    >>> import pandas as pd, psycat
    >>> responses, q = psycat.datasets.Dataset(pd.DataFrame({"A": [1, 0]}), None)
    >>> responses.shape
    (2, 1)
    """

    responses: pd.DataFrame
    q: pd.DataFrame | None = None


def _diagnostic(data: str, q: str, ids: str) -> Dataset:
    responses = read_responses(fetch(f"{data}.rda"), examinee=ids)
    return Dataset(responses, read_q(fetch(f"{q}.rda")).loc[responses.columns])


def ecpe() -> Dataset:
    """Return the grammar section of the Examination for the Certificate of Proficiency in English.

    It has 2,922 examinees, 28 items and 3 attributes.

    References
    ----------
    Templin, J. and Hoffman, L. (2013). Obtaining diagnostic classification model estimates using
    Mplus. Educational Measurement: Issues and Practice, 32(2), 37-50.

    Examples
    --------
    >>> import psycat
    >>> responses, q = psycat.datasets.ecpe()  # doctest: +SKIP
    >>> responses.shape, q.columns.tolist()  # doctest: +SKIP
    ((2922, 28), ['morphosyntactic', 'cohesive', 'lexical'])
    >>> fit = psycat.calibrate(responses, q)  # doctest: +SKIP
    """
    return _diagnostic("ecpe_data", "ecpe_qmatrix", "resp_id")


def fraction() -> Dataset:
    """Return K. Tatsuoka's fraction subtraction data: 536 students, 20 items and 8 attributes.

    References
    ----------
    Tatsuoka, C. (2002). Data analytic methods for latent partially ordered classification models.
    Journal of the Royal Statistical Society, Series C, 51(3), 337-350.

    Examples
    --------
    >>> import psycat
    >>> responses, q = psycat.datasets.fraction()  # doctest: +SKIP
    >>> responses.shape, q.shape  # doctest: +SKIP
    ((536, 20), (20, 8))
    """
    return _diagnostic("fraction_data", "fraction_qmatrix", "id")


def multiplication() -> Dataset:
    """Return the answers of 142 students to 4 items of one attribute, multiplication.

    References
    ----------
    Macready, G. B. and Dayton, C. M. (1977). The use of probabilistic models in the assessment of
    mastery. Journal of Educational Statistics, 2(2), 99-120.

    Examples
    --------
    >>> import psycat
    >>> responses, q = psycat.datasets.multiplication()  # doctest: +SKIP
    >>> responses.shape, q.shape  # doctest: +SKIP
    ((142, 4), (4, 1))
    """
    return _diagnostic("mdm_data", "mdm_qmatrix", "respondent")


def timss07() -> Dataset:
    """Return fourth-grade mathematics from TIMSS 2007: 698 students, 25 items and 15 attributes.

    The students took different booklets, so 28% of the answers are missing.

    References
    ----------
    Lee, Y.-S., Park, Y. S. and Taylan, D. (2011). A cognitive diagnostic modeling of attribute
    mastery in Massachusetts, Minnesota, and the U.S. national sample using the TIMSS 2007.
    International Journal of Testing, 11(2), 144-177.

    Examples
    --------
    >>> import psycat
    >>> responses, q = psycat.datasets.timss07()  # doctest: +SKIP
    >>> responses.shape, q.shape  # doctest: +SKIP
    ((698, 25), (25, 15))
    """
    return _diagnostic("timss07_data", "timss07_skill_qmatrix", "id")


def homework() -> Dataset:
    """Return 288 students' scores, from 0 to 2, on 29 homework problems in probability.

    References
    ----------
    Culpepper, S. A. (2014). If at first you don't succeed, try, try again: applications of
    sequential IRT models to cognitive assessments. Applied Psychological Measurement, 38(8),
    632-644.

    Examples
    --------
    >>> import psycat
    >>> responses, q = psycat.datasets.homework()  # doctest: +SKIP
    >>> responses.shape, q  # doctest: +SKIP
    ((288, 29), None)
    >>> fit = psycat.calibrate(responses, irt="gpcm")  # doctest: +SKIP
    """
    return Dataset(read_responses(fetch("items_ordered_pswc_hw.rda"), max_score=2))


def pisa12() -> Dataset:
    """Return mathematics from the OECD's PISA 2012: 4,978 students in the USA and 76 items.

    The items are scored right or wrong, and 69% of the answers are missing by design.

    Examples
    --------
    >>> import psycat
    >>> responses, q = psycat.datasets.pisa12()  # doctest: +SKIP
    >>> responses.shape, q  # doctest: +SKIP
    ((4978, 76), None)
    """
    return Dataset(read_responses(fetch("items_pisa12_us_math.rda")))
