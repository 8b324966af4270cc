"""Compile psycat's kernels now, so that no later call has to wait for them.

Run it once in a container's image or on a cluster's shared disk, on the kind of processor that will
do the work. The machine code is kept beside the package, or in the folder NUMBA_CACHE_DIR.
"""

import argparse
import importlib.util
import time
import warnings
from typing import Any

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

    for n_categories, model in ((2, "2pl"), (3, "grm")):
        bank = psycat.random_bank(3, 21, n_categories=n_categories, rng=0)
        bank = bank.with_irt(
            psycat.random_bank(n_items=21, model=model, n_categories=n_categories, rng=0)
        )
        methods: list[Any] = sorted(set(psycat.methods()) - {"whole_test"})
        methods += [lambda state: state.mean() ** 2] if n_categories == 2 else []
        admitted = dict.fromkeys(bank.items, 0.5)
        exposures: list[Any] = [
            psycat.Randomesque(),
            psycat.Halving(),
            psycat.RestrictiveProgressive(0.9),
            psycat.RestrictiveThreshold(0.9),
            psycat.SympsonHetter(0.9, admitted),
        ]
        answers, _ = psycat.generate_responses(bank, 300, rng=0)
        for n in (1, 300):  # one examinee and many have kernels of their own
            test = {"responses": answers[:n], "length": 4, "rng": 0}
            psycat.compare(bank, methods, **test)
            for exposure in exposures:
                psycat.simulate(bank, exposure=exposure, stop=psycat.PosteriorThreshold(), **test)
        psycat.simulate(bank, 2000, "pwkl", length=4, rng=0)  # enough to share tied modes
        for kind in (float, "float32", int, "Int64"):
            psycat.score(bank, answers.astype(kind), estimator="wle")
        psycat.evaluate_exact(bank, length=2)
    without_parameters = psycat.nonparametric_bank(psycat.random_bank(3, 21, rng=0).q)
    psycat.score(without_parameters, answers.clip(upper=1))
    bank = psycat.random_bank(n_items=8, model="gpcm", rng=0)
    psycat.generate_responses(bank, 1, respond=lambda attempt: attempt.uniform("any") < 0.5)


def _constraints() -> None:
    import psycat

    bank = psycat.random_bank(3, 21, rng=0)
    constraints = psycat.Constraints({"attribute": 2}, enemies=[["I1", "I2"]])
    test: dict[str, Any] = {"length": 4, "constraints": constraints, "rng": 0}
    psycat.simulate(bank, 1000, random_start=1, **test)
    psycat.simulate(bank, 30, exposure=psycat.RestrictiveProgressive(0.5), **test)
    psycat.select(bank, {"I1": 1}, **test)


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

    reviews = peer.simulate_class(12, rng=0)[0]
    peer.grade(reviews, rng=0)
    peer.grade(reviews, model="pg1", rng=0)


def _tracing() -> None:
    from .. import kt

    log = kt.random_log(20, rng=0)
    models: list[kt.Tracer] = [kt.LogisticKT(), kt.BKT(), kt.MultilevelKT()]
    if importlib.util.find_spec("torch"):
        models += [kt.DKT(max_iter=1, rng=0), kt.DKVMN(max_iter=1, rng=0)]
    for model in models:
        model.fit(log).predict(log)
    kt.class_mastery(log)


PARTS = {
    "tests": _tests,
    "constraints": _constraints,
    "calibration": _calibration,
    "peer": _peer,
    "tracing": _tracing,
}
