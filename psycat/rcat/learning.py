"""Q-learning, with a replay memory of whole tests and an exploration rate that decays."""

import copy
from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._learning.training import torch, train
from .batch import Batch, Chooser, Environment, best_slots
from .layers import Tensor
from .metrics import Run, evaluate, share_true
from .network import N_PROGRESS, QNetwork, Steps, observe
from .settings import Settings

MAX_CHECKS = 8  # on the validation students, over the whole of training
CHECK_SPACING = 400  # the fewest updates between two checks
CHECK_TESTS = 1024
REFRESH = 32  # updates between new tests, and between copies to the target network
NEW_BATCHES = 4  # of tests, at each refresh
WEIGHT_DECAY = 0.3
MAX_REPLAY_BYTES = 2**29


def greedy(network: QNetwork) -> Chooser:
    """Return the rule that takes the legal item with the largest Q-value."""

    def choose(batch: Batch, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return best_slots(batch, rows, network.scores(batch, rows), batch.legal(rows)[0])

    return choose


def standing(
    mastery: np.ndarray, labels: np.ndarray, correct: np.ndarray, coupling_weight: float
) -> np.ndarray:
    """Return each test's accuracy less λ times its coupling. A reward is a change in this.

    `labels` may be probabilities, which gives the expected accuracy.
    """
    accuracy = np.where(mastery >= 0.5, labels, 1 - labels).mean(axis=1, where=labels >= 0)
    gap = np.abs(share_true(correct) - share_true(mastery)) * (correct >= 0).any(axis=1)
    return np.asarray(accuracy - coupling_weight * gap)


def objective(run: Run, settings: Settings) -> float:
    """Return the mean sum of rewards, plus the accuracy before the test (which no item changes)."""
    given = run.items >= 0
    limit = run.course.limits["max_seconds"].to_numpy()[run.chapter, None]
    late = given & ((run.course.seconds[run.items] * given).cumsum(axis=1) > limit)
    final = standing(run.mastery, run.labels, run.correct, settings.coupling_weight)
    return float((final - settings.penalty * late.sum(axis=1)).mean())


class Learner:
    """Plays tests, remembers the latest, and gives the loss of a sample of them."""

    def __init__(
        self, network: QNetwork, environment: Environment, rng: np.random.Generator
    ) -> None:
        self.network, self.environment, self.rng = network, environment, rng
        self.target = copy.deepcopy(network)
        self.settings = settings = network.settings
        course = environment.episodes.course
        steps, slots = course.max_length + 1, course.chapter_items.shape[1]
        record = np.dtype(
            [
                ("chapter", np.int64),
                ("start", np.float32, (settings.simulator_size,)),
                ("tokens", np.int64, (steps - 1,)),
                ("slot", np.int64, (steps,)),
                ("progress", np.float32, (steps, N_PROGRESS)),
                ("chance", np.float16, (steps, slots)),  # -1 for an item that cannot be given
                ("may_end", bool, (steps,)),
                ("standing", np.float32, (steps,)),
                ("late", bool, (steps,)),
            ]
        )
        self.batch_size = min(settings.batch_size, environment.block_size)
        size = min(settings.replay_size, max(MAX_REPLAY_BYTES // record.itemsize, 1))
        self.memory = np.zeros(size, record)
        self.played = self.updates = 0
        self.labels = environment.episodes.labels
        if settings.expected_accuracy:
            # Simulated answers depend on the history alone, so the rest of a label is noise.
            seen = environment.histories
            prior = seen.students.mastery(seen.before, seen.before[:, :0], seen.chapter)
            self.labels = np.where(self.labels >= 0, prior, -1)

    @property
    def epsilon(self) -> float:
        """The share of random choices: it falls from 1 over the first half of training."""
        return max(1 - 2 * self.updates / self.settings.updates, self.settings.final_epsilon)

    def play(self, n: int) -> None:
        """Give `n` tests, and remember them."""
        episodes, settings = self.environment.episodes, self.settings
        tests = np.zeros(n, self.memory.dtype)

        def choose(batch: Batch, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            steps = observe(batch, rows, settings)
            legal = batch.legal(rows)[0]
            scores = self.network.scores(batch, rows, steps)
            explore = rng.random(len(rows)) < self.epsilon
            scores[explore] = rng.random(scores[explore].shape)
            slots = best_slots(batch, rows, scores, legal)

            now, ends = (rows, batch.length[rows]), batch.would_end(rows)
            tests["slot"][now] = slots
            tests["progress"][now] = steps.progress[:, 0]
            tests["chance"][now] = np.where(legal & ~ends, batch.chance[rows], -1)
            tests["may_end"][now] = (legal & ends).any(axis=1) | ~legal.any(axis=1)
            tests["late"][now] = batch.seconds[rows] > batch.max_seconds[rows]
            tests["standing"][now] = standing(
                batch.mastery(rows),
                self.labels[batch.episode[rows]],
                np.where(batch.items[rows] >= 0, batch.correct[rows], -1),
                settings.coupling_weight,
            )
            return slots

        batch = self.environment.give(self.rng.integers(len(episodes), size=n), choose, self.rng)
        tests["chapter"], tests["start"] = batch.chapter, batch.start.cpu().numpy()
        tests["tokens"] = batch.tokens(np.arange(n))
        self.memory[(self.played + np.arange(n)) % len(self.memory)] = tests
        self.played += n

    def batches(self, n: int) -> Iterator[np.ndarray]:
        """Yield `n` samples of remembered tests, playing new ones in between."""
        for _ in range(n):
            if self.updates % REFRESH == 0:
                self.target.load_state_dict(self.network.state_dict())
                self.play(min(NEW_BATCHES * self.batch_size, self.environment.block_size))
            self.updates += 1
            yield self.memory[
                self.rng.integers(min(self.played, len(self.memory)), size=self.batch_size)
            ]

    def loss(self, tests: np.ndarray) -> Tensor:
        """Return the mean squared error of the Q-values of every step of `tests`."""
        network, settings = self.network, self.settings
        length = (tests["tokens"] >= 0).sum(axis=1).max()

        def field(name: str, stop: int | None = length + 1) -> np.ndarray:
            return (tests[name] if stop is None else tests[name][:, :stop]).copy()

        steps = Steps(
            field("chapter", None),
            field("start", None),
            field("tokens", length),
            np.tile(np.arange(length + 1), (len(tests), 1)),
            field("progress"),
        )
        values = network(steps)
        with torch.no_grad():
            chance, later = network.tensor(field("chance")), self.target(steps)
            q = (values if settings.double_q else later).expected(chance)
            best, pick = q.masked_fill_(chance < 0, -torch.inf).max(-1, keepdim=True)
            ends = later.at(pick[..., 0])
            ahead = torch.lerp(ends[..., 0], ends[..., -1], chance.gather(-1, pick)[..., 0])
            ahead[network.tensor(field("may_end")) & (best[..., 0] <= 0)] = 0
            reward = np.diff(field("standing")) - settings.penalty * field("late")[:, 1:]
            target = network.tensor(reward) + settings.discount * ahead[:, 1:]
        test, step = np.nonzero(steps.tokens >= 0)
        answer = steps.tokens[test, step] % 2 * settings.forecast
        index = tuple(map(network.tensor, (test, step, answer)))
        taken = values.at(network.tensor(field("slot").clip(0)))
        return torch.nn.functional.mse_loss(taken[index], target[index[:2]])


def learn(
    network: QNetwork,
    training: Environment,
    validation: Environment,
    rng: np.random.Generator,
    progress: bool | None,
) -> pd.DataFrame:
    """Train `network`, keep the weights that did best in validation, and return the checks."""
    settings = network.settings
    if not settings.updates:
        return pd.DataFrame()
    learner = Learner(network, training, rng)
    checks = int(np.clip(settings.updates // CHECK_SPACING, 1, MAX_CHECKS))
    shares = iter(np.diff(np.arange(checks + 1) * settings.updates // checks))
    # A short schedule gets a short check.
    rows = np.resize(rng.permutation(len(validation.episodes)), min(CHECK_TESTS, settings.updates))
    seed = rng.integers(2**63)

    def validate() -> dict[str, float]:
        run = validation.run(rows, greedy(network), np.random.default_rng(seed))
        return {"loss": -objective(run, settings), **evaluate(run).drop("seconds")}

    history = train(
        network,
        lambda: learner.batches(next(shares)),
        learner.loss,
        validate,
        max_iter=checks,
        patience=checks,
        learning_rate=settings.learning_rate,
        weight_decay=WEIGHT_DECAY,
        average=True,
        progress=progress,
        name="policy",
    )
    return history.rename_axis("check")
