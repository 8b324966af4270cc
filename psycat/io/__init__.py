"""Reading and writing users' tables."""

from .bank import read_bank
from .bank_export import write_bank
from .examinees import read_examinees
from .items import read_items
from .qmatrix import read_q
from .responses import read_responses
from .scores import score_table
from .table import Table, read_table
from .write import to_latex, write_table

__all__ = [
    "Table",
    "read_bank",
    "read_examinees",
    "read_items",
    "read_q",
    "read_responses",
    "read_table",
    "score_table",
    "to_latex",
    "write_bank",
    "write_table",
]
