"""BKT beside pyBKT: the likelihood that each reaches, and its CPU time on one thread.

pyBKT runs at its defaults (five random starts) in another interpreter, since it needs older
libraries. Both sets of parameters are scored by the same forward pass.
"""

import argparse
import io
import subprocess
import time

import numpy as np
import pandas as pd

from psycat import kt

from .tracing_data import train_and_test

PEER = """
import sys, time
import pandas as pd
from pyBKT.fit import EM_fit
from pyBKT.models import Model
log = pd.read_csv(sys.stdin, dtype={"skill_name": str})
model, start = Model(seed=0, parallel=False), time.process_time()
model.fit(data=log, forgets=sys.argv[1] == "True")
seconds = time.process_time() - start
table = model.params()["value"].droplevel("class").unstack()
table.assign(seconds=seconds, compiled=hasattr(EM_fit, "E_step")).to_csv(sys.stdout)
"""
NAMES = {"learns": "learn", "forgets": "forget", "guesses": "guess", "slips": "slip"}
COLUMNS = ["prior", *NAMES.values()]


def loglik(log, parameters):
    """Return each skill's log-likelihood."""
    cell = log.groupby(["student", "skill"])
    prior, learn, forget, guess, slip = parameters.loc[log["skill"], COLUMNS].T.to_numpy()
    number, right = cell.ngroup().to_numpy(), log["correct"].to_numpy() == 1
    known, values = np.empty(cell.ngroups), np.empty(len(log))
    known[number] = prior
    for rows in log.groupby(cell.cumcount()).indices.values():
        now = known[number[rows]]
        if_known = now * np.where(right[rows], 1 - slip[rows], slip[rows])
        values[rows] = if_known + (1 - now) * np.where(right[rows], guess[rows], 1 - guess[rows])
        now = if_known / values[rows]
        known[number[rows]] = now * (1 - forget[rows]) + (1 - now) * learn[rows]
    return pd.Series(np.log(values), log.index).groupby(log["skill"]).sum()


def compare(name, forgetting, python):
    log = train_and_test(name)[0].dropna(subset="skill").astype({"skill": str})
    log = log[["student", "skill", "correct"]].assign(skill="s" + log["skill"] + "e")
    rows = log.set_axis(["user_id", "skill_name", "correct"], axis=1).reset_index(drop=True)
    given = rows.to_csv(index_label="order_id")
    command = [python, "-c", PEER, str(forgetting)]
    output = subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout
    theirs = pd.read_csv(io.StringIO(output), index_col=0).rename(columns=NAMES).fillna(0)
    target = loglik(log, theirs)
    alternating = theirs["learn"] + theirs["forget"] > 1  # which psycat rules out
    row = {"data": name, "rows": len(log), "forgetting": forgetting, "skills": len(target)}
    row |= {"compiled": theirs["compiled"].all(), "pyBKT s": theirs["seconds"].max()}
    row["pyBKT loglik"] = target.sum()
    for label, smoothing in (("default", 1.0), ("ML", 0.0)):
        model, times = kt.BKT(forgetting=forgetting, smoothing=smoothing), []
        for _ in range(3):
            start = time.process_time()
            model.fit(log, progress=False)
            times.append(time.process_time() - start)
        gain = loglik(log, model.parameters) - target
        row |= {f"{label} s": min(times), f"{label} gain": gain.sum()}
        row |= {f"{label} skills 0.1 behind": (gain < -0.1).sum(), f"{label} worst": gain.min()}
        row[f"{label} of those, alternating"] = (gain[alternating] < -0.1).sum()
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has pyBKT")
    parser.add_argument("--data", nargs="+", default=["assist2009_collapsed", "assist2015"])
    given = parser.parse_args()
    rows = [compare(name, f, given.python) for name in given.data for f in (False, True)]
    print(pd.DataFrame(rows).round(2).T.to_string(header=False))


if __name__ == "__main__":
    main()
