"""Fill a folder with what app.py needs: a bank of made-up sums, a blueprint and a secret."""

import operator
import secrets
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import psycat

SKILLS = {
    "adding": ("+", operator.add),
    "subtracting": ("−", operator.sub),
    "multiplying": ("×", operator.mul),
}
BLUEPRINT = "attribute,minimum\nadding,25%\nsubtracting,25%\nmultiplying,25%\n"


def make_bank(n_items=126, n_on_trial=6, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for number in range(n_items):
        skill = list(SKILLS)[number % len(SKILLS)]
        (sign, work), first, second = SKILLS[skill], 30 + number, int(rng.integers(3, 20))
        offsets = rng.permutation([0, 1, 10, -10])
        options = dict(zip("ABCD", (work(first, second) + offsets).tolist(), strict=True))
        key = "ABCD"[offsets.tolist().index(0)]
        rows.append({"skill": skill, "text": f"{first} {sign} {second} = ?", "key": key} | options)
    items = pd.DataFrame(rows, [f"Q{number + 1}" for number in range(n_items)])
    # Real parameters come from psycat.calibrate.
    guess, slip = rng.uniform(0.2, 0.3, n_items), rng.uniform(0.05, 0.15, n_items)
    bank = psycat.ItemBank.dina(pd.get_dummies(items["skill"], dtype=int), guess, slip)
    return bank.with_metadata(items).with_standing(items.index[n_items - n_on_trial :], "on trial")


def make_folder(folder):
    folder = Path(folder)
    folder.mkdir(mode=0o700)
    make_bank().save(folder / "bank.json")
    (folder / "blueprint.csv").write_text(BLUEPRINT)
    (folder / "secret").write_text(secrets.token_hex())


if __name__ == "__main__":
    make_folder(sys.argv[1])
