"""The kernels against the formulas of the papers, written out one step at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from psycat import kt
from psycat.kt.events import run_rows
from psycat.kt.tally_kernels import tally_practice

from .conftest import small_log, small_model

torch = pytest.importorskip("torch")


def vector(table, skills):
    return table.skill[skills[skills >= 0]].mean(0) + table.shared


def plain_dkt(net, rows):
    state = torch.zeros(2, 1, net.lstm.hidden_size).unbind()
    for skills, correct, _ in rows:
        yield state[0][0] @ vector(net.output, skills) + vector(net.bias, skills)[0]
        _, state = net.lstm(vector(net.right if correct else net.wrong, skills)[None], state)


def plain_dkvmn(net, rows):
    memory = net.initial
    for skills, correct, extra in rows:
        k, v = vector(net.question, skills), vector(net.right if correct else net.wrong, skills)
        w = torch.softmax(net.keys @ k, 0)
        o = net.from_read(w @ memory) + net.from_question(k)
        if len(extra):
            o = torch.tanh(o + net.from_learning(net.learning[extra[1]]))
            s = w * net.forgetting[extra[0]]
            g = torch.sigmoid(net.gate(torch.cat([o, s])))
            yield net.output(g * o + (1 - g) * s)[0]
        else:
            yield net.output(torch.tanh(o))[0]
        e, a = torch.sigmoid(net.erase(v)), torch.tanh(net.add(v))
        memory = memory * (1 - torch.outer(w, e)) + torch.outer(w, a)


def randomised(name, scale=1.0, **settings):
    model = small_model(name, **settings).fit(small_log(n=3))
    generator = torch.Generator().manual_seed(0)
    for weight in model.network.parameters():
        weight.data = scale * torch.randn(weight.shape, generator=generator)
    return model


@pytest.mark.parametrize("path", ["kernels", "threads", "torch"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("DKT", {}),
        ("DKVMN", {}),
        ("DKVMNF", {}),
        pytest.param("DKT", {"hidden_size": 203}, marks=pytest.mark.compiled),
        pytest.param("DKVMN", {"n_slots": 7, "value_size": 203}, marks=pytest.mark.compiled),
    ],
)
def test_values_and_gradients_equal_the_plain_formulation(name, settings, path, monkeypatch):
    model = randomised(name, 0.2 if settings else 1.0, **settings)
    if path == "torch":  # what a GPU runs
        monkeypatch.setattr("psycat.kt.recurrences.uses_kernels", lambda _: False)
    if path == "threads":
        monkeypatch.setattr("psycat.kt.recurrences._ROWS_PER_SHARE", 1)
        model.network.n_jobs = 3
    log = small_log(rng=2, n=8)
    events = model._encode(log[(log["student"] != 2) | ~log["student"].duplicated()])[0]
    net, extra = model.network, model._extra(events)
    initial = net.initial.expand(8, *net.initial.shape)
    fast = net(model._batch(events, extra), initial)[0]
    rows = list(zip(events.skills, events.correct, extra, strict=True))
    plain = plain_dkt if name == "DKT" else plain_dkvmn
    bounds = zip(events.starts[:-1], events.starts[1:], strict=True)
    slow = torch.stack([logit for a, b in bounds for logit in plain(net, rows[a:b])])
    torch.testing.assert_close(fast, slow, atol=2e-5, rtol=1e-5)
    signs = torch.tensor(2.0 * events.correct - 1, dtype=torch.float32)
    gradients = [torch.autograd.grad(z @ signs, list(net.parameters())) for z in (fast, slow)]
    for ours, theirs in zip(*gradients, strict=True):
        torch.testing.assert_close(ours, theirs, atol=2e-5 * float(theirs.abs().max()), rtol=0)


@pytest.mark.parametrize("name", ["DKT", "DKVMNF"])
def test_the_torch_path_carries_state_and_skips_unanswered_rows(name, log, monkeypatch):
    model = randomised(name)
    log = log.assign(correct=log["correct"].mask((log["student"] == 3) | (log.index == 2)))
    monkeypatch.setattr("psycat.kt.deep._STEP_ROWS", 6)
    expected = model.predict(log), model.mastery(log, 1)
    monkeypatch.setattr("psycat.kt.recurrences.uses_kernels", lambda _: False)
    assert_allclose(model.predict(log), expected[0], atol=1e-5)
    assert_allclose(model.mastery(log, 1), expected[1], atol=1e-5)


@pytest.mark.parametrize("name", ["DKT", "DKVMNF", "Blend"])
def test_a_gpu_gives_the_same_predictions(name, log):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    model = small_model(name, device="cuda").fit(small_log())
    on_gpu = model.predict(log)
    assert_allclose(model.to("cpu").predict(log), on_gpu, atol=1e-3)


def test_results_do_not_depend_on_n_jobs(monkeypatch):
    monkeypatch.setattr("psycat.kt.recurrences._ROWS_PER_SHARE", 5)
    log = small_log(n=24)
    one, two = (small_model("DKVMN", n_jobs=n).fit(log).predict(log) for n in (1, 2))
    assert one.equals(two)


def test_saturated_gates_stay_accurate(log):
    model = randomised("DKT", scale=6.0)
    events = model._encode(log[log["student"] == 1].iloc[:3])[0]
    with torch.no_grad():
        slow = plain_dkt(
            model.network, zip(events.skills, events.correct, events.item, strict=True)
        )
        assert_allclose(model._logits(events), list(slow), atol=1e-3)


def test_windows_resume_where_the_one_before_ended():
    model = randomised("DKT", pairs=0, window=3)
    events = model._encode(small_log(n=2))[0]
    windows = model._windows(events, np.random.default_rng(0))
    assert windows.lengths.max() <= 3
    total = sum(windows.loss(np.array([k])).item() for k in range(len(windows.firsts)))
    whole = windows.score(torch.tensor(model._logits(events)), events.correct)
    assert total == pytest.approx(float(whole), rel=1e-5)


def test_dropout_drops_its_share_and_keeps_the_mean():
    from psycat._learning.training import seeded
    from psycat.kt.deep import Network

    network = Network(0.4)
    with seeded(0) as network.generator:
        values = network.drop(torch.ones(333, 101))
    assert float((values == 0).float().mean()) == pytest.approx(0.4, abs=0.01)
    assert float(values.mean()) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("timed", [True, False])
def test_forgetting_inputs_are_the_binned_gap_and_count(timed):
    log = small_log().query("item != 'Q6'")
    log = log if timed else log.drop(columns="time")
    model = small_model("DKVMNF").fit(log)
    clock = log["time"] if timed else log.groupby("student").cumcount()
    by_skill = clock.groupby([log["student"], log["skill"]])
    gap, count = model._extra(model._encode(log)[0]).T
    assert (gap == np.log2(1 + by_skill.diff()).fillna(31) // 1).all()
    assert (count == np.log2(1 + by_skill.cumcount()) // 1).all()
    assert isinstance(model, kt.DKVMN)


@pytest.mark.parametrize("seed", range(3))
def test_tallies_equal_sums_over_the_earlier_rows(seed):
    rng = np.random.default_rng(seed)
    _, starts = run_rows(np.zeros(3, int), rng.integers(1, 12, 3))
    n, keep, rate = starts[-1], np.array([1, 0.7, 1]), np.array([0, 0, 0.2])
    choices = [0], [-1, 1, 2], [3, 4], [-1, 5]
    counters = np.column_stack([rng.choice(options, n) for options in choices])
    correct, ease = rng.integers(-1, 2, n).astype(np.int8), rng.random(n)
    time, out = rng.random(n).cumsum(), np.zeros((n, 3, 10), np.float32)
    tally_practice(starts, counters, correct, ease, time, keep, rate, np.zeros((6, 10)), out, 0.0)

    def slow(row, counter):
        first = starts[np.searchsorted(starts, row, "right") - 1]
        past = [r for r in range(first, row) if counter in counters[r] and correct[r] >= 0]
        past = np.array(past if counter >= 0 else [], int)
        ages = time[row] - time[past]
        weights = keep[:, None] ** np.arange(len(past))[::-1] * np.exp(-rate[:, None] * ages)
        sums = weights @ np.column_stack([np.ones(len(past)), correct[past], ease[past]])
        return np.append(ages.min(initial=np.inf), sums)

    for row in range(n):
        skills = np.mean([slow(row, c) for c in counters[row, 2:] if c >= 0], axis=0)
        assert_allclose(out[row], [slow(row, 0), slow(row, counters[row, 1]), skills], rtol=1e-5)
