"""Time the checked readers beside ``pandas.read_csv``, which checks nothing."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import psycat
from psycat.io import read_table

from .timing import best_times


def wide(n, n_items, missing, rng):
    cells = np.where(rng.random((n, n_items)) < missing, 2, rng.integers(0, 2, (n, n_items)))
    signs = np.array(["0", "1", ""], dtype=object)
    rows = (f"S{i:06},{','.join(signs[row])}\n" for i, row in enumerate(cells))
    return f"id,{','.join(f'E{j}' for j in range(n_items))}\n" + "".join(rows)


def long(n, rng):
    rows = np.arange(n)
    return pd.DataFrame(
        {
            "student": rows // 50,
            "item": (rows % 50) * 5 + rng.integers(0, 5, n),
            "correct": rng.integers(0, 2, n),
            "time": pd.to_datetime(rng.integers(1.6e9, 1.7e9, n), unit="s"),
        }
    )


def read_log(path):
    table = read_table(path)
    return table.ids("student"), table.ids("item"), table.booleans("correct"), table.times("time")


def main():
    rng = np.random.default_rng(0)
    log = long(10**6, rng).to_csv(index=False)
    numbers = long(5 * 10**6, rng).drop(columns="time")
    texts = numbers.assign(student="S" + numbers["student"].astype(str).str.zfill(7))
    quoted = numbers[: 10**6].assign(skill="Mean, median").to_csv(index=False)
    scores = pd.DataFrame(rng.integers(0, 5, (100_000, 100))).add_prefix("E").to_csv()
    plain, dated = pd.read_csv, partial(pd.read_csv, parse_dates=["time"])
    responses = psycat.read_responses
    cases = [
        ("wide, 3,000 x 30", wide(3000, 30, 0, rng), responses, plain),
        ("wide, 10,000 x 250", wide(10_000, 250, 0, rng), responses, plain),
        ("wide, 100,000 x 250", wide(100_000, 250, 0, rng), responses, plain),
        ("the same, 90% missing", wide(100_000, 250, 0.9, rng), responses, plain),
        ("scores 0 to 4, 100,000 x 100", scores, partial(responses, max_score=4), plain),
        ("long, 5,000,000 rows of numbers", numbers.to_csv(index=False), responses, plain),
        ("the same, kept sparse", None, partial(responses, sparse=True), plain),
        ("the same, with ids as text", texts.to_csv(index=False), responses, plain),
        ("the same, kept sparse", None, partial(responses, sparse=True), plain),
        ("long, 1,000,000 rows with dates", log, responses, plain),
        ("the same, with an empty row", log.replace("\n9,", "\n\n9,", 1), responses, plain),
        ("long, 1,000,000, quoted commas", quoted, responses, plain),
        ("log with dates, 1,000,000 rows", log, read_log, dated),
    ]
    print(f"{'seconds':32}{'psycat':>8}{'pandas':>8}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, text, ours, theirs in cases:
            if text is not None:
                path.write_text(text)
            times = best_times(partial(ours, path), partial(theirs, path), repeats=3)
            print(f"{name:32}{times[0]:8.3f}{times[1]:8.3f}{times[0] / times[1]:8.2f}", flush=True)
        path = path.with_suffix(".xlsx")
        psycat.write_table(pd.DataFrame(rng.integers(0, 2, (3000, 30))).add_prefix("E"), path)
        times = best_times(partial(responses, path), partial(pd.read_excel, path), repeats=3)
        print(f"{'xlsx, 3,000 x 30':32}{times[0]:8.3f}{times[1]:8.3f}")


if __name__ == "__main__":
    main()
