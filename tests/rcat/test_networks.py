import numpy as np
import pandas as pd
import pytest

torch = pytest.importorskip("torch")

from psycat import rcat  # noqa: E402
from psycat._learning.training import seeded  # noqa: E402
from psycat.rcat import baselines, gini, learning  # noqa: E402
from psycat.rcat.batch import Batch  # noqa: E402
from psycat.rcat.network import N_PROGRESS, Contradiction, QNetwork, Steps, Values  # noqa: E402
from psycat.rcat.students import Students  # noqa: E402

MODULES = ("attention", "question_contradiction", "concept_contradiction", "starting_state")


def close(first, second):
    torch.testing.assert_close(
        torch.as_tensor(first), torch.as_tensor(second), atol=1e-5, rtol=1e-4
    )


@torch.no_grad()
def test_stepping_the_simulator_agrees_with_reading_a_whole_log(study):
    environment, simulator = study._environments["test"], study._students.simulator
    episodes, rows = environment.episodes, np.arange(4)
    batch = Batch(environment.histories, rows)
    for slot in range(3):
        batch.record(rows, np.full(4, slot), rows % 2)
    for row in rows:
        stop = episodes.start[row]
        before = episodes.answers.tokens[stop - episodes.n_history[row] : stop]
        tokens = np.r_[before, batch.tokens(rows)[row, :3], 2 * batch.candidates[row, 7]]
        close(simulator(torch.tensor(tokens[None]))[0, -1], batch.chance[row, 7])


def test_the_simulator_lies_between_guess_and_one_less_slip(study):
    terms = torch.tensor([[0, -50, 0.2, 0.1], [0, 0, 0.2, 0.1], [0, 50, 0.2, 0.1]])
    close(study._students.simulator.chance(torch.zeros(3), terms)[0], [0.2, 0.55, 0.9])


def test_the_expected_model_change_is_that_of_the_gradients(study):
    simulator = study._students.simulator
    batch = Batch(study._environments["test"].histories, np.array([0]))
    state = batch.start[0].clone().requires_grad_()
    terms = simulator.item_terms(torch.tensor(batch.candidates[0, 5:6]))[0]
    p = simulator.chance(state @ terms[:-3], terms)[0]
    change = sum(
        chance * torch.autograd.grad(chance.log(), state, retain_graph=True)[0].norm()
        for chance in (p, 1 - p)
    )
    close(change.detach(), batch.change[0, 5])


@torch.no_grad()
def test_the_portrait_agrees_with_torchs_own_bi_lstm_whatever_the_padding(study):
    with seeded(0):
        students = Students(study.course, study.settings.replace(portrait="lstm"))
    portrait = students.portrait
    size = portrait.size
    lstm = torch.nn.LSTM(4 * size, size // 2, 2, bidirectional=True)
    for suffix, layers in (("", portrait.forwards), ("_reverse", portrait.backwards)):
        for depth, layer in enumerate(layers):
            for name, weight in layer.named_parameters():
                getattr(lstm, f"{name[:-1]}{depth}{suffix}").copy_(weight)
    tokens = torch.tensor([3, 8, 21, 44, 47])
    vectors = portrait.vectors(tokens // 2)
    state = lstm(torch.cat([vectors, portrait.answer(tokens % 2)], -1))[0]
    concept, difficulty = portrait.vectors.of_concepts(portrait.chapter_concepts[1])
    read = (concept @ vectors[:, size : 2 * size].T / size**0.5).softmax(-1) @ state
    expected = portrait.output(torch.cat([read, concept + difficulty], -1))[:, 0].sigmoid()

    before = np.array([[3, 8, 21, -1, -1], [1, 2, 3, 4, 5], [-1] * 5])
    test = np.array([[44, 47, -1], [50, 52, 54], [-1] * 3])
    mastery = students.mastery(before, test, np.ones(3, int))
    close(mastery[0], expected)
    assert np.isfinite(mastery).all()


@torch.no_grad()
def test_contradiction_agrees_with_plain_attention():
    with seeded(0):
        module, x, found = Contradiction(3, 4), torch.randn(1, 5, 3), torch.randn(1, 5, 4)
    right = torch.tensor([[True, True, False, True, False]])
    member = torch.stack([~right, right], 1)[:, None] & torch.ones(6, 5).tril(-1).bool()[:, None]
    result = module(x, found, right, member.float())[0].view(6, 2, 4)
    key, value = module.key.of(x, right)[0], module.value.of(found, right)[0]
    assert not result[:3].any()  # a channel is empty
    for step in (3, 4, 5):
        for channel in (0, 1):
            own, other = member[0, step, channel], member[0, step, 1 - channel]
            read = (key[own] @ key[other].T / 2).softmax(-1) @ value[other]
            close(result[step, channel], torch.nn.functional.leaky_relu(read, 0.3).mean(0))


@pytest.mark.parametrize(
    "off", [None, *MODULES, "forecast", "context", "causal_attention", "shared_rows"]
)
def test_a_value_never_depends_on_later_answers_or_on_padding(study, off):
    with seeded(0):
        network = QNetwork(study.course, study.settings.replace(**{off: False} if off else {}))
        whole = QNetwork(study.course, study.settings)
    rng = np.random.default_rng(0)
    tokens = np.array([[41, 43, 44, 47], [40, 42, -1, -1]])
    chapter, start, progress = np.ones(2, int), rng.random((2, 32)), rng.random((2, 5, N_PROGRESS))
    chance = torch.tensor(0.3)
    steps = Steps(chapter, start, tokens, np.tile(np.arange(5), (2, 1)), progress)
    values = network(steps).expected(chance)
    picked = network(steps).at(torch.full((2, 5), 7))
    close(torch.lerp(picked[..., 0], picked[..., -1], chance), values[..., 7])
    values.sum().backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
    for row, n in [(0, 0), (0, 1), (0, 3), (0, 4), (1, 2)]:
        given = tokens[[row], :n] if n else np.array([[-1]])
        alone = Steps(chapter[:1], start[[row]], given, np.array([[n]]), progress[[row]][:, [n]])
        close(network(alone).expected(chance)[0, 0], values[row, n])
    sizes = [sum(weight.numel() for weight in each.parameters()) for each in (network, whole)]
    assert (sizes[0] == sizes[1]) == (off in (None, "causal_attention"))


def test_the_reward_likes_accuracy_and_dislikes_coupling_and_lateness(study):
    mastery, labels = np.array([[0.9, 0.9, 0.1, 0.1]]), np.array([[1, 0, 0, -1]])
    standing = learning.standing(mastery, labels, np.array([[1, 1, -1]]), 0.5)
    assert standing == pytest.approx(2 / 3 - 0.5 * 0.5)
    course = study.course.assign(seconds=200)
    items, correct = np.array([[0, 1, 2, 3, -1]]), np.array([[1, 1, 0, 0, -1]])
    run = rcat.Run(course, np.zeros(1), np.zeros(1, int), items, correct, mastery, labels)
    assert learning.objective(run, study.settings) == pytest.approx(2 / 3 - 2 * 0.2)


@pytest.mark.parametrize("double_q", [True, False])
def test_the_target_takes_the_best_legal_item_and_no_other(study, double_q):
    class Fixed(QNetwork):
        def forward(self, steps):
            heads, chapter = (
                torch.ones(*steps.answered.shape, 2, 1),
                torch.tensor(0 * steps.chapter),
            )
            return Values(heads, self.by_slot[None, :, None], chapter)

        by_slot = torch.arange(1.0, 21)

    settings = study.settings.replace(
        discount=0.9, expected_accuracy=False, replay_size=5, double_q=double_q
    )
    learner = learning.Learner(
        Fixed(study.course, settings), study._environments["training"], np.random.default_rng(0)
    )
    learner.target.by_slot = 21 - Fixed.by_slot
    assert learner.epsilon == 1
    learner.play(8)
    errors = []
    for test in learner.memory:
        for step in range((test["tokens"] >= 0).sum()):
            legal = np.flatnonzero(test["chance"][step + 1] >= 0)
            ahead = 20 - legal[-1 if double_q else 0] if len(legal) else 0
            reward = np.diff(test["standing"])[step] - 0.2 * test["late"][step + 1]
            errors.append(reward + 0.9 * ahead - (test["slot"][step] + 1))
    assert float(learner.loss(learner.memory)) == pytest.approx(np.mean(np.square(errors)), 1e-4)
    learner.updates = settings.updates
    assert learner.epsilon == settings.final_epsilon


def test_maat_takes_the_best_coverage_among_the_ten_largest_changes(study):
    row = np.array([0])
    batch = Batch(study._environments["test"].histories, row)
    for slot in (0, 6):
        batch.record(row, np.array([slot]), np.array([1]))
    concepts = [set(each[each >= 0]) for each in study.course.item_concepts[batch.candidates[0]]]

    def coverage(slot):
        counts = [sum(k in concepts[s] for s in (0, 6, slot)) for k in set().union(*concepts)]
        return round(sum(n / (n + 1) for n in counts), 9)

    ranked = [slot for slot in np.argsort(-batch.change[0]) if slot not in (0, 6)]
    assert baselines.maat(batch, row, None)[0] == max(ranked[:10], key=coverage)


def test_the_rarest_concepts_become_one_attribute():
    concept = [*range(12), 11, 11, 5]
    items = pd.DataFrame({"item": range(15), "concept": concept, "chapter": 1, "difficulty": 1})
    q = gini.chapter_q(rcat.Course(items), np.arange(15))
    assert q.sum(axis=0).tolist() == [3, 2, 1, 1, 1, 1, 1, 5]
    assert (q.sum(axis=1) == 1).all()
