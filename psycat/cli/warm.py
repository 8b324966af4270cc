"""Compile psycat's kernels now, so that no later call has to wait for them.

Run it once in a container's image or on a cluster's shared disk, on the kind of processor that will
do the work. The machine code is kept beside the package, or in the folder NUMBA_CACHE_DIR.
"""

import argparse
import time
import warnings

from .._util.checks import check_choice


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")


def run(arguments: argparse.Namespace) -> None:
    """Run a small job of each kind, and say how long each took."""
    for name in [check_choice(name, PARTS, "part") for name in arguments.parts] or PARTS:
        start = time.perf_counter()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about samples that are small on purpose
            PARTS[name]()
        print(f"{name}: {time.perf_counter() - start:.1f} s", flush=True)


def _tests() -> None:
    import psycat

    exposures = psycat.Randomesque(), psycat.RestrictiveProgressive(0.9), psycat.Halving()
    for n_categories, model in ((2, "2pl"), (3, "grm")):
        bank = psycat.random_bank(3, 21, n_categories=n_categories, rng=0)
        bank = bank.with_irt(
            psycat.random_bank(n_items=21, model=model, n_categories=n_categories, rng=0)
        )
        answers, _ = psycat.generate_responses(bank, 70, rng=0)
        for n in (1, 70):  # one examinee and many have kernels of their own
            test = {"responses": answers[:n], "length": 4, "rng": 0}
            psycat.compare(bank, sorted(set(psycat.methods()) - {"whole_test"}), **test)
            for exposure in (*exposures, psycat.RestrictiveThreshold(0.9)):
                psycat.simulate(bank, exposure=exposure, stop=psycat.PosteriorThreshold(), **test)
        for kind in (float, int):
            psycat.score(bank, answers.astype(kind), estimator="wle")
        psycat.evaluate_exact(bank, length=2)


def _constraints() -> None:
    import psycat

    bank = psycat.random_bank(3, 21, rng=0)
    constraints = psycat.Constraints({"attribute": 2}, enemies=[["I1", "I2"]])
    psycat.simulate(bank, 1000, length=4, random_start=1, constraints=constraints, rng=0)
    psycat.select(bank, {"I1": 1}, length=4, constraints=constraints)


def _calibration() -> None:
    import psycat

    for n_attributes, n_items in ((2, 9), (7, 63)):  # which take the E-step in different ways
        bank = psycat.random_bank(n_attributes, n_items, rng=0)
        answers, _ = psycat.generate_responses(bank, 300, rng=0)
        for estimation in ("pooled", "ml"):
            psycat.calibrate(answers, bank.q, model="acdm", estimation=estimation, max_iter=5)
    for model in ("2pl", "3pl", "grm"):
        bank = psycat.random_bank(n_items=8, model=model, rng=0)
        psycat.calibrate(psycat.generate_responses(bank, 300, rng=0)[0], irt=model).summary()


def _peer() -> None:
    from .. import peer

    peer.grade(peer.simulate_class(12, rng=0)[0], rng=0)


def _tracing() -> None:
    from .. import kt

    log = kt.random_log(20, rng=0)
    for model in (kt.LogisticKT(), kt.BKT()):
        model.fit(log).predict(log)
    kt.class_mastery(log)


PARTS = {
    "tests": _tests,
    "constraints": _constraints,
    "calibration": _calibration,
    "peer": _peer,
    "tracing": _tracing,
}
