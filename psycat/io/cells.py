"""What the text of a cell means: a missing value, a number, an answer, a label or a time.

The parsers take the distinct values of one column, so their cost does not grow with its length.
"""

import contextlib
import functools
import math
import re
import unicodedata
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

MISSING = frozenset(
    {"", ".", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None"}
)
# Words such as "na" and "None" are also names.
MISSING_LABELS = frozenset({"", "NA", "N/A", "#N/A", "<NA>", "NaN", "NULL"})

# With the words that spreadsheets save in other languages.
_TRUE = (
    "true t yes y correct right wahr vrai verdadero verdadeiro vero waar истина 对 是 正确 정답 ✓ ✔"
)
_FALSE = "false f no n incorrect wrong falsch faux falso onwaar ложь 错 否 错误 오답 ✗ ✘"
TRUTH = dict.fromkeys(_TRUE.split(), 1.0) | dict.fromkeys(_FALSE.split(), 0.0)

# Text that a spreadsheet would run, or turn into a number, a date or a truth value. An apostrophe
# before it only keeps it as text: people type one, and psycat 0.1 wrote one.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:ary|ch|il|ust|ber)|[ety])?"
_CONVERTED = re.compile(
    rf"""'*(?: \s*[=+\-@＝＋－＠].* | [\t\r].* | [$(.]?\d[\d.,:/\-\ ]*(?:e[+-]?\d+|[%)]|[ap]m)?
    | {_MONTH}[-/\ ]?\d+ | \d+[-/\ ]?{_MONTH} | true | false | (?-i:N/?A|\#N/A|<NA>|NaN|NULL) )""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)

_FORMULA = re.compile(r"(?![+-]\d+(?:\.\d+)?\Z)(?:\s*[=+\-@＝＋－＠]|[\t\r])")
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_WITH_POINT = re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:[, ']\d{{3}})+|\d*)(?:\.\d*)?{_EXPONENT}")
_WITH_COMMA = re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:[. ']\d{{3}})+|\d*)(?:,\d*)?{_EXPONENT}")
_SHORT_DATE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)(.*)", re.DOTALL)
# A spreadsheet shows some six digits of a long number, and R fifteen.
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?(?:E\+\d\d|e\+(?:1[5-9]|[2-9]\d))")
_ROUND_ID = re.compile(r"\d(?:\.\d+)?e\+\d\d")  # R writes 100000 as 1e+05
_FLOAT_ID = re.compile(r"-?\d+\.0")
_ROUNDED = "is an id that was rounded as a number: export it as text"
_CLOCK = re.compile(r"\d+:\d\d:\d\d(?:\.\d+)?")


class CellError(ValueError):
    """The value at `position` cannot be read, for the reason `problem`."""

    def __init__(self, position: int | np.integer, problem: str) -> None:
        super().__init__(problem)
        self.position = int(position)


def clean_text(text: str) -> str:
    """Return `text` without the differences that cannot be seen, such as no-break spaces."""
    for sign, seen in (("\0", ""), ("\ufeff", ""), ("\u200b", ""), ("\xa0", " ")):
        text = text.replace(sign, seen)
    return unicodedata.normalize("NFC", text)


@functools.lru_cache(maxsize=4096, typed=True)
def name_key(name: object) -> str:
    """Return a column's name without case, spaces or punctuation: ``User_ID`` is ``userid``."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def spelling_key(label: str) -> str:
    """Return what ``Ann``, ``ANN`` and ``ann.`` share."""
    # Generated ids, in which case matters, mix capitals and small letters freely.
    if label in (label.lower(), label.upper(), label.title(), label.capitalize()):
        return unicodedata.normalize("NFKC", label).casefold().rstrip(".")
    return label


def may_be_alike(labels: Sequence[str]) -> bool:
    """Tell quickly whether two of `labels` could share their `spelling_key`."""
    joined = "\n".join(labels)
    if joined.isascii() and "." not in joined and joined in (joined.lower(), joined.upper()):
        return False
    keys = unicodedata.normalize("NFKC", joined).casefold().replace(".", "").split("\n")
    return len(set(keys)) < len(keys)


def needs_mark(label: str) -> bool:
    """Tell whether a spreadsheet would run `label`, or `unmark` would change it."""
    return _FORMULA.match(label) is not None or unmark(label) != label


def unmark(text: str) -> str:
    """Remove the apostrophe that keeps a label as text in a spreadsheet."""
    return text[1:] if text.startswith("'") and _CONVERTED.fullmatch(text[1:]) else text


def is_number(text: str) -> bool:
    """Tell whether `text` is a number, with either decimal sign."""
    whole = _WITH_POINT.fullmatch(text) or _WITH_COMMA.fullmatch(text)
    return bool(whole and re.match(r"[+-]?[.,]?\d", text))


def parse_numbers(texts: Sequence[str], prefer_comma: bool = False) -> np.ndarray:
    """Return finite numbers, or NaN where missing. One decimal sign holds for the whole column."""
    texts = ["nan" if text in MISSING else text for text in texts]
    values = None
    if "_" not in "".join(texts):  # Python reads 1_2 as 12
        with contextlib.suppress(ValueError):
            values = np.fromiter(map(float, texts), float, len(texts))
    if values is None:
        values = _parse_local_numbers(texts, prefer_comma)
    if np.isinf(values).any():
        raise CellError(np.isinf(values).argmax(), "is not a finite number")
    return values


def _parse_local_numbers(texts: Sequence[str], prefer_comma: bool) -> np.ndarray:
    texts = [unicodedata.normalize("NFKC", text).replace("−", "-") for text in texts]
    given = [position for position, text in enumerate(texts) if text != "nan"]
    not_point = [i for i in given if not _WITH_POINT.fullmatch(texts[i])]
    not_comma = [i for i in given if not _WITH_COMMA.fullmatch(texts[i])]
    if neither := set(not_point) & set(not_comma):
        raise CellError(min(neither), "is not a number")
    if not_point and not_comma:
        raise CellError(not_point[0], f"has another decimal sign than {texts[not_comma[0]]!r}")
    if not (not_point or not_comma or prefer_comma):
        for i in given:
            if "," in texts[i]:
                readings = f"{texts[i].replace(',', '')} or {texts[i].replace(',', '.')}"
                raise CellError(i, f"could be {readings}: write it in one of these ways")
    signs = str.maketrans("", "", ", '") if not_comma else str.maketrans(",", ".", ". '")
    values = np.full(len(texts), np.nan)
    for i in given:
        try:
            values[i] = float(texts[i].translate(signs))
        except ValueError:
            raise CellError(i, "is not a number") from None
    return values


@functools.lru_cache(maxsize=1024)
def value_key(text: str) -> float | str:
    """Return what a short code is compared by: ``9`` equals ``9.0``, and ``a`` equals ``A``."""
    text = unicodedata.normalize("NFKC", unmark(text)).casefold().replace("−", "-")
    if re.fullmatch(r"[+-]?\d+(?:[.,]0*|\.\d+)?(?:e[+-]?\d+)?", text):
        return float(text.replace(",", "."))
    return text


def parse_booleans(texts: Sequence[str], hint: str = "") -> np.ndarray:
    """Return 1.0, 0.0, or NaN where missing."""
    values = np.full(len(texts), np.nan)
    has_digits = "0" in texts or "1" in texts
    for position, text in enumerate(texts):
        if text not in MISSING:
            key = value_key(text)
            value = TRUTH.get(key, math.nan) if isinstance(key, str) else key
            # Among digits, N or F is more likely a code, such as "not reached".
            if value not in (0, 1) or (has_digits and isinstance(key, str) and len(key) == 1):
                raise CellError(position, f"is not 0 or 1{hint}")
            values[position] = value
    return values


def parse_labels(texts: Sequence[str]) -> list[str]:
    """Return labels as they were meant, before a spreadsheet or a column of floats held them."""
    joined = "\n".join(texts)
    if "+" in joined:
        for position, text in enumerate(texts):
            if _ROUNDED_ID.fullmatch(text):
                raise CellError(position, _ROUNDED)
        texts = [f"{float(text):.0f}" if _ROUND_ID.fullmatch(text) else text for text in texts]
    if max(map(len, texts)) > 15:
        # Six zeros past the fifteenth digits, and nothing else there, are no chance.
        long = [i for i, text in enumerate(texts) if len(text) > 15 and text.isdecimal()]
        ends = "".join(texts[i][15:] for i in long)
        if (
            len(ends) >= 6
            and not ends.strip("0")
            and set("".join(texts[i] for i in long)) - {*"01"}
        ):
            raise CellError(long[0], _ROUNDED)
    if ".0" in joined and all(_FLOAT_ID.fullmatch(text) for text in texts if text):
        return [text.removesuffix(".0") for text in texts]
    return [unmark(text) for text in texts] if "'" in joined else list(texts)


def parse_times(texts: Sequence[str], prefer_comma: bool = False) -> np.ndarray:
    """Return numbers as they are, dates as seconds since 1970 (UTC), and NaN where missing."""
    first = next((text for text in texts if text not in MISSING), "0")
    if is_number(first):
        return parse_numbers(texts, prefer_comma)
    dates = pd.Series(["" if text in MISSING else unmark(text) for text in texts], dtype=object)
    if _CLOCK.fullmatch(first):
        clocks = dates.where(dates.str.fullmatch(_CLOCK))
        seconds = pd.to_timedelta(clocks, errors="coerce").dt.total_seconds().to_numpy()
    else:
        seconds = _date_seconds(dates)
    unread = np.isnan(seconds) & (dates != "").to_numpy()
    if unread.any():
        raise CellError(unread.argmax(), "is not a date or time: write it as 2024-01-31 14:05")
    return seconds


def _date_seconds(dates: pd.Series) -> np.ndarray:
    seconds = _to_seconds(dates.mask(dates.isin(["now", "today"]), ""), "ISO8601")
    rest = dates[np.isnan(seconds) & (dates != "").to_numpy()]
    if len(rest):
        rest = _put_year_first(rest)
        # Without a year, the parser would fill in parts of today's date.
        rest = rest[rest.str.contains(r"\d{4}\D|\D\d{4}")]
    for attempt in ("ISO8601", "like the first", "mixed"):  # from the fastest to the slowest
        if rest.empty:
            break
        with warnings.catch_warnings(action="ignore"):
            form = guess_datetime_format(rest.iloc[0]) if attempt == "like the first" else attempt
            if form and not form.startswith(("%Y-%d", "%Y/%d")):
                seconds[rest.index] = _to_seconds(rest, form)
        rest = rest[np.isnan(seconds[rest.index])]
    return seconds


def _to_seconds(dates: pd.Series, form: str) -> np.ndarray:
    parsed = pd.to_datetime(dates, format=form, utc=True, errors="coerce", cache=False)
    return np.array((parsed - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds())


def _put_year_first(dates: pd.Series) -> pd.Series:
    """Rewrite dates such as 31/01/2024, in the one order of day and month that fits them all."""
    found = {i: match for i, text in dates.items() if (match := _SHORT_DATE.fullmatch(text))}
    if not found:
        return dates.str.replace(r"^(\d{4})\D ?(\d\d?)\D ?(\d\d?)[日일.]?", r"\1-\2-\3", regex=True)
    day_first = next((i for i, m in found.items() if int(m[1]) > 12 or m[2] == "."), None)
    month_first = next((i for i, m in found.items() if int(m[3]) > 12), None)
    advice = "write dates as 2024-01-31"
    if day_first is not None and month_first is not None:
        raise CellError(month_first, f"has the month first, unlike {dates[day_first]!r}: {advice}")
    for i, match in found.items():
        if day_first is None and month_first is None and int(match[1]) != int(match[3]):
            raise CellError(i, f"could have the day or the month first: {advice}")
        if day_first is not None and len(match[4]) == 2 and match[2] != ".":
            raise CellError(i, f"could have the day or the year first: {advice}")
    month, day = (1, 3) if day_first is None else (3, 1)
    dates = dates.copy()
    dates[list(found)] = [
        f"{_full_year(m[4])}-{m[month]:0>2}-{m[day]:0>2}{m[5]}" for m in found.values()
    ]
    return dates


def _full_year(year: str) -> str:
    return year if len(year) == 4 else ("19" if year >= "69" else "20") + year
