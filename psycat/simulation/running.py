"""Giving one design's test to many examinees, and collecting the results."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._compiled.lanes import LANES
from .._util.progress import progress_bar
from .._util.threads import count_workers, thread_map
from ..cat.engine import Design
from ..cat.exposure import BatchCounts, Counts
from ..scoring.estimators import estimate
from ..scoring.likelihood import Likelihood
from ..scoring.packing import split
from ..scoring.results import VARIABLES, Collector, to_dataset, wants_posterior, without_estimates
from .examinees import Examinees
from .sharing import CompactAnswers, Tests, give_shared_tests

if TYPE_CHECKING:
    import xarray as xr

MOST_SHARING_ANSWERS = 1 << 26  # examinees x items at a time


class Results(NamedTuple):
    """The result variables of a run, as plain `arrays`: the usual metrics need no more."""

    design: Design
    examinees: Examinees
    arrays: Tests

    @property
    def cut(self) -> float | None:
        """The score at which the test passes examinees, if it does."""
        return self.design.cut.cut if self.design.cut else None

    def labelled(self) -> xr.Dataset:
        """Return the run as :func:`simulate` does."""
        dataset = to_dataset(self.design.bank, self.arrays, self.examinees.labels)
        dataset.attrs["method"] = str(self.design.method)
        if self.cut is not None:
            dataset.attrs["cut"] = self.cut
        if (true := self.examinees.bank).has_irt:
            dataset.attrs |= {"theta_mean": true.theta_mean, "theta_sd": true.theta_sd}
        return dataset


def run_tests(
    design: Design,
    examinees: Examinees,
    steps: bool = False,
    posterior: bool | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Results:
    """Give the test of `design` to `examinees`; the rest is as in :func:`simulate`."""
    # Once it has freed a large array, glibc stops handing smaller ones back to the system. Else
    # every temporary of a user's index is paged in afresh, which takes five times as long.
    np.empty(24 << 20, np.uint8)
    run = _Run(design, examinees, steps, wants_posterior(design.bank, examinees.n, posterior))
    if n_jobs is not None or examinees.n > run.size:
        run.workers = count_workers(n_jobs)
    if design.exposure and design.exposure.reads_counts:
        finished = run.in_turn()
    elif design.answers_only and examinees.respond is None and sharing_pays(design, examinees.n):
        finished = run.by_history()
    else:
        finished = run.in_blocks(slice(0, examinees.n))
    with progress_bar(progress, str(design.method), "examinees", total=examinees.n) as bar:
        for count in finished:
            bar.update(count)
    return Results(design, examinees, run.arrays())


def sharing_pays(design: Design, n: int) -> bool:
    """Return whether `n` examinees share enough of their histories to repay the bookkeeping.

    A draw among tied modes parts them: the more patterns, the more often, and far more often if
    many probabilities are equal, as under DINA. The bounds are measured break-even points.
    """
    if n < 256 or not design.draws_mode or callable(design.method.method):
        return n >= 256
    diagnosis = design.bank.diagnosis
    often_tied = len(np.unique(diagnosis.tables)) < 0.75 * len(diagnosis.tables)
    return bool(n >= 2 * len(diagnosis.patterns) ** (3 if often_tied else 2))


class _Run:
    """Three ways to give the tests, each of which yields the numbers of examinees who are done."""

    def __init__(self, design: Design, examinees: Examinees, steps: bool, posterior: bool) -> None:
        self.design, self.examinees, self.steps, self.posterior = (
            design,
            examinees,
            steps,
            posterior,
        )
        self.size, self.workers = design.block_size, 1
        self._counts = Counts(np.zeros(len(design.bank), np.int64), examinees.n)
        self._generating = examinees.generating_model
        self._result = Collector(examinees.n)
        # Without a length, the number of steps is known only when every test has ended.
        self._ragged: list[tuple[slice, str, np.ndarray]] = []

    def in_blocks(self, rows: slice) -> Iterator[int]:
        """Test blocks of examinees side by side, on any number of threads."""

        def give(block: slice) -> int:
            answers = self.examinees.answers(block)
            tests = self._give(block, answers)
            return self._keep(block, self.describe(tests) | self.examinees.truth(block, answers))

        return thread_map(give, self._blocks(rows, self.size), self.workers)

    def in_turn(self) -> Iterator[int]:
        """Test a few examinees at a time, since each depends on the counts of those before."""
        exposure, n, n_items = self.design.exposure, self.examinees.n, len(self.design.bank)
        counts = self._counts = BatchCounts(*self._counts)
        usual = np.zeros((self.design.width(0) + 1, n_items + 1))  # item -1 is the last column
        check = self.design.feasibility
        tight = check is not None and check.cap is not None and check.cap.is_tight
        for rows in split(n, self.size):
            answers, parts, first = self.examinees.answers(rows), [], rows.start
            while first < rows.stop:
                size = exposure.batch_size(n)
                if check is None:  # whole batches, so that the later ones stay as they are
                    size *= max(exposure.n_independent(counts) // size, 1)
                size = min(size, rows.stop - first)
                if tight:  # side by side, the last would take what others need
                    size = min(size, max((n - first) // 40, 1))
                anticipating = size > 1 and exposure.anticipates
                counts.lead = BatchCounts.expected(size, usual[:, :-1]) if anticipating else None
                own = answers[first - rows.start :][:size]
                parts.append(self._give(slice(first, first + size), own))
                first += size
                if anticipating:  # a running mean over about the last sixth of the examinees
                    weight, given = size / min(first, max(n / 6, size)), parts[-1]["administered"]
                    usual *= 1 - weight
                    np.add.at(usual, (np.arange(given.shape[1]), given), weight / size)
                yield size
            tests = {name: _join(parts, name) for name in parts[0]}
            self._keep(rows, self.describe(tests) | self.examinees.truth(rows, answers))

    def by_history(self) -> Iterator[int]:
        """Work once on each distinct history, and hand its result to all who share it."""
        n, most = self.examinees.n, max(MOST_SHARING_ANSWERS // len(self.design.bank), 1)
        most = min(most, 128 * self.size)  # so that the progress bar moves
        for rows in split(n, math.ceil(n / math.ceil(n / most))):
            yield from self._by_history(rows)

    def _by_history(self, rows: slice) -> Iterator[int]:
        first, bank = rows.start, self.design.bank
        answers = CompactAnswers(bank, rows.stop - first)

        def prepare(block: slice) -> bool:
            own = self.examinees.answers(block)
            answers.put(block.start - first, own)
            self._keep(block, self.examinees.truth(block, own))
            return bool(own.min() >= 0 or own[:, bank.in_use].min(initial=0) >= 0)

        workers = min(self.workers, math.ceil((rows.stop - first) / self.size))
        # An answer is a byte, so these blocks can be larger than those of an index's values.
        blocks = self._blocks(rows, 8 * math.ceil(self.size / 2))  # each fills whole bytes of bits
        if not all(thread_map(prepare, blocks, workers)):
            # Examinees are offered only what they answered, so their histories part at once.
            return self.in_blocks(rows)
        keys = self.examinees.draws.keys(np.arange(first, rows.stop))
        parts, test_of = give_shared_tests(self.design, answers, keys, self.describe, workers)

        def hand_out(name: str) -> None:
            values = _join(parts, name)
            if self._is_ragged(name):
                self._keep(rows, {name: values.take(test_of, axis=0)})
            else:
                self._result.put_rows(rows, name, values, test_of)

        longest_first = sorted(parts[0], key=lambda name: -parts[0][name].nbytes)
        list(thread_map(hand_out, longest_first, workers))
        return iter([rows.stop - first])

    def describe(self, tests: Tests) -> Tests:
        """Return `tests` with their estimates."""
        given, scores = tests["administered"], tests["correct"]
        likelihood, found = Likelihood(self.design.bank, len(given)), {}
        if self.steps:
            history = []
            for step in range(given.shape[1]):
                so_far = (
                    likelihood.add(given[:, [step]], scores[:, [step]]),
                    given[:, : step + 1],
                    scores[:, : step + 1],
                )
                own = estimate(self.design.estimator, self.design.bank, *so_far, finite=True)
                history.append(likelihood.estimates() | own)
            for name in (name for name in history[0] if f"step_{name}" in VARIABLES):
                found[f"step_{name}"] = np.stack([each[name] for each in history], axis=1)
        else:
            likelihood.add(given, scores)
        found |= likelihood.estimates(self.posterior)
        final = self.design.final_estimates(likelihood, given, scores)
        found |= final
        if (true := self._generating) and "alpha" in found:
            if true.bank is not self.design.bank:
                likelihood = Likelihood(true.bank, len(given)).add(given, scores)
            agrees = true.bank is self.design.bank and true.weights is None and "alpha" not in final
            found["chosen_probability"] = (
                found["map_probability"] if agrees else true.probability(found["alpha"], likelihood)
            )
        return tests | without_estimates(found, (given >= 0).sum(axis=1))

    def arrays(self) -> Tests:
        """Return the result variables of all examinees."""
        longest = max((values.shape[1] for _, _, values in self._ragged), default=0)
        for rows, name, values in self._ragged:
            self._result.put(rows, {name: _widen(name, values, longest)})
        return self._result.arrays

    def _blocks(self, rows: slice, size: int) -> list[slice]:
        """Cut `rows` into the same number of blocks for each thread, lest one finish alone."""
        if (n := rows.stop - rows.start) > self.size:
            even = math.ceil(n / (self.workers * math.ceil(n / (self.workers * size))))
            size = min(LANES * math.ceil(even / LANES), size)
        return [slice(rows.start + s.start, rows.start + s.stop) for s in split(n, size)]

    def _give(self, rows: slice, answers: np.ndarray) -> Tests:
        examinees = self.examinees
        respond = examinees.responder(rows, answers)
        return self.design.run(
            rows.start, answers, examinees.draws, self._counts, examinees.labels, respond
        )

    def _is_ragged(self, name: str) -> bool:
        return self.design.length is None and "step" in VARIABLES[name].dims

    def _keep(self, rows: slice, found: Tests) -> int:
        for name, values in found.items():
            if self._is_ragged(name):
                self._ragged.append((rows, name, values))
            else:
                self._result.put(rows, {name: values})
        return int(rows.stop - rows.start)


def _widen(name: str, values: np.ndarray, n_steps: int) -> np.ndarray:
    """Return `values` with `n_steps`: estimates keep their last values, and the rest get -1."""
    if values.shape[1] == n_steps:
        return values
    widened = values[:, np.minimum(np.arange(n_steps), values.shape[1] - 1)]
    if not name.startswith("step_"):
        widened[:, values.shape[1] :] = -1
    return widened


def _join(parts: list[Tests], name: str) -> np.ndarray:
    """Return one variable of all the `parts`, with as many steps as the longest has."""
    column = [part[name] for part in parts]
    if "step" in VARIABLES[name].dims:
        n_steps = max(values.shape[1] for values in column)
        column = [_widen(name, values, n_steps) for values in column]
    return column[0] if len(column) == 1 else np.concatenate(column)
