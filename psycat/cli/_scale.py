"""The reporting scale, which several commands share."""

import argparse
import dataclasses
from collections.abc import Callable
from typing import Any


def add_scale(add: Callable[..., Any]) -> None:
    """Declare the options."""
    text = "report scale scores, with this mean and true SD in the bank's population"
    add("--scale", nargs=2, type=float, metavar=("MEAN", "SD"), help=text)
    text = "a level's lowest scale score, or its lowest ability if there is no scale; repeatable"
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


def with_scale(bank: Any, arguments: argparse.Namespace) -> Any:
    """Return `bank` with the scale of the options. Cuts alone are on the scale that it has."""
    if not (arguments.scale or arguments.cut):
        return bank
    from ..models.score_scale import ScoreScale

    if not bank.has_irt:
        raise ValueError("--scale and --cut need a bank with a model of ability")
    scale = bank.scale or ScoreScale(1, 0, decimals=None)
    if arguments.scale:
        mean, sd = arguments.scale
        scale = ScoreScale.standardised(bank, mean, sd, decimals=0 if sd >= 5 else 2)
    return bank.with_scale(dataclasses.replace(scale, cuts=read_cuts(arguments)))
