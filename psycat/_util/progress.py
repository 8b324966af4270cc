"""The progress bar of long runs."""

import math
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

LONG_RUN = 2  # seconds
LINE_EVERY = 60  # seconds


class _Lines(tqdm):
    """Progress as whole lines, for a file, in which a bar cannot be redrawn."""

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        # A new description or postfix asks for a redraw at any time. An empty message clears.
        elapsed = self.format_dict["elapsed"]
        if msg is None and elapsed >= getattr(self, "_due", 0):
            self._due = elapsed + LINE_EVERY
            print(self, file=self.fp, flush=True)
        return False


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or sys.stderr.isatty()


def may_show(progress: bool | None) -> bool:
    """Return whether a bar could show. A hidden one still costs a short call 5% of its time."""
    return sys.stderr is not None and (_is_watched() if progress is None else progress)


def progress_bar(
    progress: bool | None, name: str, unit: str, steps: Iterable[Any] | None = None, **counts: Any
) -> tqdm:
    """Return a bar; if `progress` is None it shows on a long run, in a terminal or a notebook.

    Where standard error is a file, True gives a line a minute. `counts` are tqdm's ``total`` and
    ``initial``.
    """
    options = {"unit": f" {unit}", "leave": False, **counts}
    if sys.stderr is None:  # as under pythonw
        return tqdm(steps, name, disable=True, **options)
    if _is_watched():
        hidden, delay = (False, LONG_RUN) if progress is None else (not progress, 0)
        return tqdm(steps, name, disable=hidden, delay=delay, **options)
    return _Lines(steps, name, disable=not progress, ncols=0, maxinterval=math.inf, **options)
