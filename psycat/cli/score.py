"""Score a file of responses with an item bank.

Each examinee gets the most probable pattern, the probability of mastering each attribute and,
with IRT parameters, an ability and its standard error.
"""

import argparse
from typing import Any

from . import _files, _scale

_MOST_ROWS = 60


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    add = parser.add_argument
    add("bank", help="a bank (.json), or a table of item parameters")
    add("responses", help="a table of answers, wide or long, or a record that keeps live tests")
    add("--out", metavar="FILE", help="write the results (.csv, .tsv, .xlsx or .tex), not print")
    add("--digits", type=int, metavar="N", help="decimal places (default: all in a file, else 3)")
    _files.add_q(add, "the Q-matrix, if a table of parameters lacks it")
    add("--model", metavar="NAME", help="the item model, if a table of parameters lacks it")
    add("--estimator", metavar="NAME", help="of ability: eap (the default), map, wle or ml")
    _scale.add_scale(add)
    add("--n-jobs", type=int, metavar="N", help="threads (default: all cores)")
    _files.add_reading(parser)


def run(arguments: argparse.Namespace) -> None:
    """Read, score and write."""
    from .. import io
    from .._util.checks import check_count
    from ..io.write import table_format

    inputs = (arguments.bank, arguments.responses, arguments.q, arguments.key, arguments.only)
    _files.check_outputs([arguments.out], inputs)
    if arguments.out:
        table_format(arguments.out)
    digits = 3 if arguments.digits is None else check_count(arguments.digits, "--digits", 0)
    options = {"model": arguments.model, "levels": _files.read_levels(arguments)}
    has_q = arguments.q or arguments.q_sheet or arguments.skill_separator
    q = _files.read_q(arguments) if has_q else None
    bank = io.read_bank(arguments.bank, q, encoding=arguments.encoding, **options)
    table = _scores(_files.with_categories(bank, arguments), arguments)
    if arguments.out:
        io.write_table(table, arguments.out, digits=arguments.digits)
        print(f"The results of {len(table):,} examinees are in {arguments.out}")
        return
    shown = table.head(_MOST_ROWS).round(digits).reset_index()
    texts = shown.select_dtypes(exclude=float).astype(object)
    shown[texts.columns] = texts.where(texts.notna(), "")
    print(shown.to_string(index=False, na_rep=""))
    if len(table) > _MOST_ROWS:
        print(f"\n{len(table):,} examinees; --out writes them all")


def _scores(bank: Any, arguments: argparse.Namespace) -> Any:
    from .._util.alignment import unlabelled
    from ..io import score_table
    from ..scoring.score import score

    scaled = _scale.with_scale(bank, arguments)
    if (record := _files.open_record(arguments, bank)) is not None:
        from ..cat.live import AdaptiveTest

        if arguments.estimator or scaled is not bank:
            raise ValueError("live tests keep their own estimator, and the bank's own scale")
        return score_table(AdaptiveTest.stored(record))
    answers = _files.read_answers(arguments, bank=bank)
    if answers.shape[1:] == (len(bank),) and unlabelled(answers.columns, bank.items):
        answers.columns = bank.items
    chosen = {"estimator": arguments.estimator} if arguments.estimator else {}
    return score_table(score(scaled, answers, posterior=False, n_jobs=arguments.n_jobs, **chosen))
