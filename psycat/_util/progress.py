"""The progress bar of long runs."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

LONG_RUN = 2  # seconds


def progress_bar(
    progress: bool | None, name: str, unit: str, steps: Iterable[Any] | None = None, **counts: Any
) -> tqdm:
    """Return a bar; if `progress` is None it shows on a long run, in a terminal or a notebook.

    `counts` are tqdm's ``total`` and ``initial``.
    """
    if progress is None:
        hidden, delay = False if "ipykernel" in sys.modules else None, LONG_RUN
    else:
        hidden, delay = not progress, 0
    return tqdm(steps, name, unit=f" {unit}", disable=hidden, delay=delay, leave=False, **counts)
