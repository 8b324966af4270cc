"""The reporting scale, which several commands share."""

import argparse
from collections.abc import Callable
from typing import Any


def add_scale(add: Callable[..., Any]) -> None:
    """Declare the options."""
    text = "report scale scores, with this mean and true SD in the bank's population"
    add("--scale", nargs=2, type=float, metavar=("MEAN", "SD"), help=text)
    text = "the lowest score of a level, on that scale or else as an ability; repeatable"
    add("--cut", metavar="LEVEL=SCORE", action="append", help=text)


def read_cuts(arguments: argparse.Namespace) -> dict[str, float]:
    """Return the lowest score of each level."""
    pairs = [text.rpartition("=") for text in arguments.cut or ()]
    try:
        cuts = {level: float(score) for level, _, score in pairs if level}
    except ValueError:
        cuts = {}
    if len(cuts) < len(pairs):
        raise ValueError("--cut takes LEVEL=SCORE, such as --cut pass=450, once for each level")
    return cuts


def read_scale(arguments: argparse.Namespace, bank: Any) -> Any:
    """Return the `ScoreScale` of the options, or None."""
    if not (arguments.scale or arguments.cut):
        return None
    from ..diagnostics.scales import ScoreScale

    if not bank.has_irt:
        raise ValueError("--scale and --cut need a bank with a model of ability")
    cuts = read_cuts(arguments)
    if not arguments.scale:
        return ScoreScale(1, 0, cuts, decimals=None)
    mean, sd = arguments.scale
    return ScoreScale.standardised(bank, mean, sd, cuts=cuts, decimals=0 if sd >= 5 else 2)
