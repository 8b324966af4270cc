"""Inputs that the cases share. Sizes are not round in binary, and labels are text."""

import itertools
from functools import cache, partial
from pathlib import Path

import numpy as np

import psycat
from psycat.cli import main

N_ITEMS, N_ATTRIBUTES, LENGTH = 310, 6, 18
QUOTAS = psycat.Constraints({"attribute": 2}, {"area": 6}, enemies=["stem"])
_numbers = itertools.count()


@cache
def bank(n_items=N_ITEMS, n_attributes=N_ATTRIBUTES, irt="2pl", **options):
    made = psycat.random_bank(n_attributes, n_items, rng=71, **options)
    ability, rows = psycat.random_bank(n_items=n_items, model=irt, rng=70), np.arange(n_items)
    made = made.with_irt(ability.a, ability.b, ability.c)
    return made.with_metadata(area=[f"area {j % 4}" for j in rows], stem=rows // 2)


@cache
def drawn(model, n_items=N_ITEMS, **options):
    """Return a bank of one item model alone."""
    return psycat.random_bank(n_items=n_items, model=model, rng=78, **options)


def form(n_items=40):
    """Return a fixed test, such as is calibrated."""
    return bank(n_items, 4)


@cache
def answers(n, source=None, given=None):
    """Return `n` examinees' answers to the whole bank, or to about `given` items each."""
    table, _ = psycat.generate_responses(source or bank(), n, rng=72)
    table.index = [f"S{row}" for row in range(n)]
    if given is None:
        return table
    return table.where(np.random.default_rng(73).random(table.shape) < given / table.shape[1])


def halves(n):
    return [row % 2 for row in range(n)]


def simulating(source, n, method=None, length=LENGTH, **options):
    return partial(psycat.simulate, source, n, method, length=length, rng=1, **options)


@cache
def run(n):
    return psycat.simulate(bank(), n, length=LENGTH, steps=True, rng=74)


@cache
def written(make, *arguments, suffix=".csv", index=None):
    """Return the file that holds the table ``make(*arguments)``."""
    path = new_path(suffix)
    psycat.write_table(make(*arguments), path, index=index)
    return path


def new_path(suffix=""):
    """Return an unused name in the working folder, which is a temporary one."""
    return Path(f"file{next(_numbers)}{suffix}")


def command(*words):
    """Return a call of the ``psycat`` command, in this process."""

    def call():
        if main([str(word) for word in words]):
            raise RuntimeError(f"psycat {words[0]} failed")

    return call


def each(*jobs):
    """Return one call that makes all of these."""
    return lambda: [job() for job in jobs]


def drawing(plot, *arguments, **options):
    """Return a call that makes a figure and renders it."""

    def draw(make):
        import matplotlib.pyplot as plt

        make()
        plt.gcf().canvas.draw()
        plt.close("all")

    return partial(draw, partial(plot, *arguments, **options))
