import functools

import pytest

from psycat import kt
from psycat.kt.base import WITHOUT_TORCH

SMALL = {
    "LogisticKT": {},
    "MultilevelKT": {},
    "BKT": {},
    "DKT": {"hidden_size": 4, "window": 5},
    "DKVMN": {"n_slots": 2, "key_size": 3, "value_size": 3, "window": 5},
    "DKVMNF": {"n_slots": 2, "key_size": 3, "value_size": 3, "window": 5},
}
NAMES = [*SMALL, "Blend"]
BASELINES = ["ItemMean", "ShareRight"]


def small_model(name, **settings):
    """An untrained model that is quick even with the JIT off."""
    if name in BASELINES:
        return getattr(kt, name)()
    if name not in WITHOUT_TORCH:
        pytest.importorskip("torch")
    if name == "Blend":
        models = [small_model("LogisticKT"), small_model("DKT")]
        return kt.Blend(**{"models": models, "rng": 0} | settings)
    max_iter = 20 if name in WITHOUT_TORCH else 1
    return getattr(kt, name)(**SMALL[name] | {"rng": 0, "max_iter": max_iter} | settings)


def small_log(rng=0, n=10):
    log = kt.random_log(n, 8, n_skills=3, n_items=6, rng=rng).drop(columns="probability")
    return log.assign(skill=log["skill"].mask(log["item"] == "Q6", "S1~~S3"))


@functools.cache
def trained(name):
    return small_model(name).fit(small_log())


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


@pytest.fixture
def model(name):
    return trained(name)


@pytest.fixture
def log():
    return small_log(rng=1, n=3)
