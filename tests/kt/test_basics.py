"""Metrics, splits, the generator and the training loop."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from psycat import kt
from psycat.kt.splits import folds


@pytest.mark.parametrize("seed", range(3))
def test_auc_counts_pairs_with_ties_as_half(seed):
    rng = np.random.default_rng(seed)
    correct, scores = rng.integers(2, size=60), rng.integers(-3, 4, 60)
    pairs = np.sign(scores[correct == 1, None] - scores[correct == 0])
    assert kt.auc(correct, scores) == pytest.approx((pairs.mean() + 1) / 2)


def test_figures_of_a_small_case():
    correct, predicted = pd.Series([0, 1, 1, 0]), pd.Series([0.2, 0.2, 0.9, 0.0])
    expected = [0.875, 0.75, -np.log(0.8 * 0.2 * 0.9) / 4, np.sqrt(0.69 / 4), 0.175]
    assert_allclose(kt.evaluate(correct, predicted[::-1]), expected)
    assert np.isnan(kt.auc([1, 1], [0.2, 0.3]))
    assert np.isfinite(kt.evaluate([0, 1], [1.0, 0.0])).all()


@pytest.mark.parametrize(
    ("correct", "predicted", "message"),
    [
        ([0, 2], [0.1, 0.2], "answer at position 1 is 2"),
        ([0, 1], [0.1, 1.2], "1.2, not a probability"),
        ([0, 1], [0.1], "one prediction"),
        (pd.Series([0]), pd.Series([0.1], [5]), "index"),
    ],
)
def test_bad_predictions_are_explained(correct, predicted, message):
    with pytest.raises(ValueError, match=message):
        kt.evaluate(correct, predicted)


def test_splits_keep_each_student_on_one_side():
    log = kt.random_log(20, 4, rng=0).sample(frac=1, random_state=0)
    parts = [kt.split(log, 0.25, rng=0), *folds(log, 4, rng=0)]
    for train, test in parts:
        assert test["student"].nunique() == 5
        assert not train["student"].isin(test["student"]).any()
        assert len(train) + len(test) == len(log)
    assert sorted(pd.concat(test for _, test in parts[1:]).index) == sorted(log.index)
    with pytest.raises(ValueError, match="number of folds"):
        next(folds(log, 21))
    with pytest.raises(ValueError, match="no 'student' column"):
        kt.split(log.drop(columns="student"))


def test_generated_answers_follow_their_probabilities_and_improve():
    log = kt.random_log(400, 40, n_skills=3, n_items=10, rng=0)
    assert log["item"].nunique() == 10
    assert (log.groupby("item")["skill"].nunique() == 1).all()
    assert kt.evaluate(log["correct"], log["probability"])["calibration_error"] < 0.015
    late = log.groupby("student").cumcount() > 20
    assert log["correct"][late].mean() > log["correct"][~late].mean() + 0.05


@pytest.fixture
def training():
    pytest.importorskip("torch")
    from psycat._learning import training

    return training


def test_batches_cover_all_and_hold_similar_lengths(training):
    lengths = np.random.default_rng(0).integers(1, 200, 1000)
    for rng in (None, np.random.default_rng(0)):
        batches = training.length_batches(lengths, 32, rng)
        assert sorted(np.concatenate(batches)) == list(range(1000))
        assert sum(len(batch) * lengths[batch[0]] for batch in batches) < 1.2 * lengths.sum()


def test_the_step_is_torchs_adamw(training):
    torch = training.torch
    modules = []
    for ours in (True, False):
        with training.seeded(0):
            module, x = torch.nn.Linear(3, 2), torch.randn(5, 3)
        if ours:
            optimizer = training.AdamW(module, 0.1, 0.3)
        else:
            optimizer = torch.optim.AdamW(module.parameters(), 0.1, weight_decay=0.3)
        for _ in range(4):
            module.zero_grad()
            module(x).square().sum().backward()
            optimizer.step()
        modules.append(module)
    torch.testing.assert_close(*(module.state_dict() for module in modules))


@pytest.mark.parametrize("average", [False, True])
def test_training_stops_early_and_keeps_the_best_weights(training, average):
    module = training.torch.nn.Linear(1, 1, bias=False)
    module.weight.data.zero_()
    history = training.train(
        module,
        lambda: range(3),
        lambda _: -module.weight.sum(),  # each step adds the learning rate
        lambda: {"loss": abs(float(module.weight) - 0.56)},
        learning_rate=0.1,
        patience=2,
        average=average,
    )
    assert (len(history), history["loss"].idxmin()) == (4, 2)
    assert module.weight.item() == pytest.approx(0.5 if average else 0.6, abs=1e-5)
    with pytest.raises(ValueError, match="diverged"):
        training.train(module, lambda: [0], lambda _: module.weight.sum(), lambda: {"loss": np.nan})
