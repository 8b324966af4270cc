"""Write a printable page for each examinee, and an overview of the class.

The examinees are the live tests kept in a record, or the rows of a file of responses.
"""

import argparse

from ._files import add_reading, open_record, read_answers, with_categories
from ._scale import add_scale, with_scale


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    add = parser.add_argument
    add("bank", help="a bank (.json), or a table of item parameters")
    add("responses", help="a record that keeps live tests, or a table of answers")
    add("--out", metavar="FOLDER", required=True, help="where to write the pages")
    add("--names", metavar="FILE", help="a table with the columns id and name")
    add("--title", default="Test report", help="the heading of each page")
    add("--certainty", type=float, default=0.8, metavar="P", help="for a verdict (default: 0.8)")
    add_scale(add)
    add_reading(parser)


def run(arguments: argparse.Namespace) -> None:
    """Read, score and write."""
    from .. import io
    from ..cat.pages import write_reports
    from ..io.names import EXAMINEE, PERSON_NAME
    from ..io.table import read_table
    from ..scoring.score import score

    bank, names = io.read_bank(arguments.bank, encoding=arguments.encoding), None
    if arguments.names:
        usual = {"id": EXAMINEE, "name": PERSON_NAME}
        roster = read_table(arguments.names, usual, what="the names", encoding=arguments.encoding)
        ids = roster.ids(roster.require("id"), unique=True)
        names = dict(zip(ids, roster.ids(roster.require("name"), allow_missing=True), strict=True))
    bank = with_categories(bank, arguments)
    if (tests := open_record(arguments, bank)) is None:
        tests = score(bank, read_answers(arguments, bank=bank), posterior=False)
    options = {"names": names, "title": arguments.title, "certainty": arguments.certainty}
    options["scale"] = with_scale(bank, arguments).scale
    print(f"The overview is {write_reports(tests, arguments.out, **options)}")
