"""Score a file of responses with an item bank.

Each examinee gets the most probable pattern, the probability of mastering each attribute and,
with IRT parameters, an ability and its standard error.
"""

import argparse

from ._files import add_beside, add_reading, check_outputs, read_answers, read_beside

_MOST_ROWS = 60


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    add = parser.add_argument
    add("bank", help="a bank (.json), or a table of item parameters")
    add("responses", help="a CSV, TSV or xlsx table of answers, wide or long")
    add("--out", metavar="FILE", help="write the results (.csv, .tsv, .xlsx or .tex), not print")
    add("--digits", type=int, metavar="N", help="decimal places (default: all in a file, else 3)")
    add_beside(add, "q", "the Q-matrix, if a table of parameters lacks it")
    add("--n-jobs", type=int, metavar="N", help="threads (default: all cores)")
    add_reading(parser)


def run(arguments: argparse.Namespace) -> None:
    """Read, score and write."""
    from .. import io
    from .._util.alignment import unlabelled
    from .._util.checks import check_count
    from ..io.write import table_format
    from ..scoring.score import score

    inputs = (arguments.bank, arguments.responses, arguments.q, arguments.key)
    check_outputs([arguments.out], inputs)
    if arguments.out:
        table_format(arguments.out)
    digits = 3 if arguments.digits is None else check_count(arguments.digits, "--digits", 0)
    q = read_beside(arguments, "q", io.read_q)
    bank = io.read_bank(arguments.bank, q, encoding=arguments.encoding)
    answers = read_answers(arguments)
    if answers.shape[1] == len(bank) and unlabelled(answers.columns, bank.items):
        answers.columns = bank.items
    table = io.score_table(score(bank, answers, posterior=False, n_jobs=arguments.n_jobs))
    if arguments.out:
        io.write_table(table, arguments.out, digits=arguments.digits)
        print(f"The results of {len(table):,} examinees are in {arguments.out}")
        return
    shown = table.round(digits).reset_index()
    print(shown.to_string(index=False, max_rows=_MOST_ROWS))
    if len(table) > _MOST_ROWS:
        print(f"\n{len(table):,} examinees; --out writes them all")
