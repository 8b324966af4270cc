"""A model that is updated in four steps, beside the stale one and one that is fitted afresh.

The first fit has the earliest 60% of the training answers, and each update a further 10%. All are
scored on the test students' answers from that later time.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

from psycat import kt

from .tracing_data import train_and_test


def timed(call, *arguments):
    start = time.process_time()
    call(*arguments, progress=False)
    return time.process_time() - start


def measure(train, test, name):
    cuts = train["time"].quantile([0.6, 0.7, 0.8, 0.9]).to_numpy()
    part, late = np.searchsorted(cuts, train["time"]), test["time"] > cuts[0]

    def auc(model):
        return kt.auc(test["correct"][late], model.predict(test)[late])

    model, fresh = (getattr(kt, name)(rng=0) for _ in range(2))
    stale = auc(model.fit(train[part == 0], progress=False))
    seconds = [timed(model.update, train[part == k], train[part < k]) for k in range(1, 5)]
    times = {"update s": np.mean(seconds), "fit s": timed(fresh.fit, train)}
    return {"stale": stale, "updated": auc(model), "fresh": auc(fresh), **times}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="dbe_kt22")
    parser.add_argument("--models", nargs="+", default=["BKT", "MultilevelKT", "LogisticKT", "DKT"])
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    logs = train_and_test(given.data)
    print(
        pd.DataFrame({name: measure(*logs, name) for name in given.models}).T.round(4).to_string()
    )


if __name__ == "__main__":
    main()
