"""Training and scoring the simulator and the portrait."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from .._learning.training import length_batches, padded_rows, torch, train
from ..kt.metrics import auc, log_loss
from .episodes import Answers, Episodes, shrunk_means
from .layers import Module, Tensor
from .portraits import LogisticPortrait
from .students import Students

BATCH = 32
WEIGHT_DECAY = 0.05


def latest(tokens: np.ndarray, stop: np.ndarray, count: np.ndarray, most: int) -> np.ndarray:
    """Return rows, padded with -1, of the last `most` of the `count` tokens before `stop`."""
    count = np.minimum(count, most)
    rows, real = padded_rows(stop - count, count)
    return np.where(real, np.append(tokens, -1)[rows], -1)


def as_tokens(items: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """Return padded rows of answers as tokens."""
    return np.where(items >= 0, 2 * items + correct, -1)


def _windows(answers: Answers, size: int) -> np.ndarray:
    """Cut each student's answers into padded rows of at most `size`."""
    position = np.arange(len(answers.student)) - np.searchsorted(answers.student, answers.student)
    edges = np.append(np.flatnonzero(position % size == 0), len(position))
    return latest(answers.tokens, edges[1:], np.diff(edges), size)


def _next_answers(students: Students, windows: np.ndarray) -> tuple[Tensor, Tensor]:
    windows = windows[:, : (windows >= 0).sum(axis=1).max()]
    tokens, real = students.tensor(windows.clip(min=0)), students.tensor(windows >= 0)
    return students.simulator(tokens)[real], (tokens % 2)[real].float()


@torch.no_grad()
def predict_answers(students: Students, answers: Answers) -> np.ndarray:
    """Return the simulator's P(right) for each of `answers`, from those before it in its window."""
    windows = _windows(answers, students.settings.simulator_history)
    parts = np.array_split(windows, -(-len(windows) // (4 * BATCH)))
    return torch.cat([_next_answers(students, part)[0] for part in parts]).cpu().numpy()


def _portrait_inputs(students: Students, episodes: Episodes) -> tuple[np.ndarray, np.ndarray]:
    most = students.settings.portrait_history
    before = latest(episodes.answers.tokens, episodes.start, episodes.n_history, most)
    return before, as_tokens(episodes.items, episodes.correct)


def predict_mastery(students: Students, episodes: Episodes) -> np.ndarray:
    """Return the portraits after the real tests."""
    return students.mastery(*_portrait_inputs(students, episodes), episodes.chapter)


def _train(
    students: Students,
    name: str,
    batches: Callable[[], Iterable[np.ndarray]],
    loss: Callable[[np.ndarray], Tensor],
    validate: Callable[[], float],
    progress: bool | None,
) -> pd.DataFrame:
    module: Module = getattr(students, name)
    return train(
        module,
        batches,
        loss,
        lambda: {"loss": validate()},
        max_iter=students.settings.max_iter,
        learning_rate=students.settings.student_learning_rate,
        weight_decay=WEIGHT_DECAY,
        average=True,
        progress=progress,
        name=name,
    )


def fit_simulator(
    students: Students,
    training: Episodes,
    validation: Episodes,
    rng: np.random.Generator,
    progress: bool | None,
) -> pd.DataFrame:
    """Train the simulator, and return the course of its training."""
    size, held = students.settings.simulator_history, validation.answers
    if students.settings.simulator_answers == "all":
        windows = _windows(training.answers, size)
    else:
        windows = latest(training.answers.tokens, training.start, training.n_history, size)
        if not len(windows := windows[training.n_history > 0]):
            raise ValueError("no episode has a history to train on: set simulator_answers='all'")
    lengths = (windows >= 0).sum(axis=1)

    def loss(rows: np.ndarray) -> Tensor:
        # Scaled alike in every batch, or short logs would outweigh long ones.
        p, correct = _next_answers(students, windows[rows])
        total = torch.nn.functional.binary_cross_entropy(p, correct, reduction="sum")
        return total / (len(rows) * lengths.mean())

    return _train(
        students,
        "simulator",
        lambda: length_batches(lengths, BATCH // 2, rng),
        loss,
        lambda: log_loss(held.correct, predict_answers(students, held)),
        progress,
    )


def fit_portrait(
    students: Students,
    training: Episodes,
    validation: Episodes,
    rng: np.random.Generator,
    progress: bool | None,
) -> pd.DataFrame:
    """Train the portrait, and return the course of its training."""
    before, test = _portrait_inputs(students, training)
    labelled = students.course.chapter_concepts[training.chapter][training.labels >= 0]
    students.n_labels = students.tensor(np.bincount(labelled, minlength=len(students.n_labels)))

    def score(episodes: Episodes) -> float:
        known = episodes.labels >= 0
        return log_loss(episodes.labels[known], predict_mastery(students, episodes)[known])

    if isinstance(students.portrait, LogisticPortrait):
        students.portrait.learn_ease(training.answers)
        students.portrait.fit(before, test, training.chapter, training.labels)
        losses = {"train_loss": score(training), "loss": score(validation)}
        return pd.DataFrame(losses, pd.RangeIndex(1, 2, name="epoch"))

    def batches() -> Iterator[np.ndarray]:
        order = rng.permutation(len(training))
        yield from np.array_split(order, -(-len(order) // (2 * BATCH)))

    def loss(rows: np.ndarray) -> Tensor:
        part = test[rows]
        if training.logged:  # the reward needs a portrait after every step: cut half of them short
            shown = rng.integers(0, 2 * test.shape[1], (len(rows), 1))
            part = np.where(np.arange(test.shape[1]) < shown, part, -1)
        logits = students.portrait(before[rows], part, training.chapter[rows])
        labels = students.tensor(training.labels[rows]).float()
        known = labels >= 0
        return torch.nn.functional.binary_cross_entropy_with_logits(logits[known], labels[known])

    return _train(students, "portrait", batches, loss, lambda: score(validation), progress)


def auc_table(students: Students, training: Episodes, test: Episodes) -> pd.DataFrame:
    """Return each model's AUC on `test`, beside that of the means in `training`."""
    course, seen, new = students.course, training.answers, test.answers
    item_means = shrunk_means(seen.item, seen.correct, len(course.items))
    known, labelled = training.labels >= 0, test.labels >= 0
    concept_means = shrunk_means(
        course.chapter_concepts[training.chapter][known],
        training.labels[known],
        len(course.concepts),
    )
    labels = test.labels[labelled]
    return pd.DataFrame(
        {
            "model": [
                auc(new.correct, predict_answers(students, new)),
                auc(labels, predict_mastery(students, test)[labelled]),
            ],
            "baseline": [
                auc(new.correct, item_means[new.item]),
                auc(labels, concept_means[course.chapter_concepts[test.chapter][labelled]]),
            ],
        },
        index=["simulator", "portrait"],
    )
