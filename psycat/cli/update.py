"""Improve a bank with one more class's answers.

The bank keeps totals, so give it each class once. It must come from psycat calibrate with pooled
estimation, which is the default, or from this command.
"""

import argparse

from . import _files


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    add = parser.add_argument
    add("bank", help="the bank so far (.json)")
    add("responses", help="a table of the new answers, wide or long")
    add("--out", required=True, metavar="FILE", help="the new bank to write (.json)")
    _files.add_reading(parser)


def run(arguments: argparse.Namespace) -> None:
    """Read, update and write."""
    from ..calibration import update_bank
    from ..models.bank import ItemBank

    inputs = (arguments.bank, arguments.responses, arguments.key, arguments.only)
    _files.check_outputs([arguments.out], inputs)
    if not arguments.out.lower().endswith(".json"):
        raise ValueError(f"--out names the bank, a .json file, not {arguments.out}")
    bank = _files.with_categories(ItemBank.load(arguments.bank), arguments)
    update_bank(bank, _files.read_answers(arguments, bank=bank)).save(arguments.out)
    print(f"The new bank is in {arguments.out}")
