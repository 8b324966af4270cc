"""The sizes and schedules of the three networks."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from .._util.checks import check_choice, check_count, check_number

MAX_SIZE = 4096
_CHOICES = {
    "simulator": ("bilinear", "linear"),
    "simulator_answers": ("all", "history"),
    "portrait": ("logistic", "lstm"),
}


@dataclass(frozen=True)
class Settings:
    """Sizes, schedules and the reward. The defaults are made for a CPU.

    Parameters
    ----------
    simulator : {"bilinear", "linear"}
        Whether each item has its own weights on the student's state, or all share them.
    simulator_answers : {"all", "history"}
        What the simulator trains on: all of the log, or the history before each logged test.
    simulator_item_size, simulator_feature_size, simulator_size : int
        The width of the simulator's item vectors, of its other vectors, and of its state.
    simulator_history, portrait_history : int
        How many of a student's latest answers each model reads before a test.
    portrait : {"logistic", "lstm"}
        A regression that follows the test's answers in a course of any size, or the paper's
        network, which needs thousands of episodes to learn that.
    portrait_size : int
        The width of the LSTM portrait's vectors; each direction has half of it.
    portrait_refit : bool
        Whether each method is judged by a portrait trained on that method's simulated tests, and
        not by the one trained on the logged tests.
    student_learning_rate : float
        For the simulator and the LSTM portrait.
    max_iter : int
        The most epochs of those two, which stop early by themselves.
    item_size, feature_size : int
        The width of the policy's item vectors, and of those for concepts and difficulties.
    channel_size, hidden_size : int
        The width of the policy's attention, and of its hidden layers.
    attention, question_contradiction, concept_contradiction, starting_state : bool
        The policy's modules.
    causal_attention : bool
        Whether an answer attends only to earlier ones, so that one pass values a whole test.
    context : bool
        Whether the policy is told the chapter, and the test's length, time and score so far.
    shared_rows : bool
        Whether an item's row of the last layer is made from its vectors, and is not its own.
    forecast : bool
        Whether the policy also sees the current portrait, and weighs the values of a right and a
        wrong answer by the simulator's probability. The paper's network does neither.
    coupling_weight, penalty : float
        The reward is the gain in accuracy, less `coupling_weight` (λ) times the rise in coupling,
        less `penalty` for an item that ends past the time limit.
    expected_accuracy : bool
        Whether Q-learning takes the accuracy in expectation over the labels, given the history,
        which is far less noisy. Validation and the metrics always use the logged labels.
    discount : float
        The weight of the next step's value.
    double_q : bool
        Whether the next item is picked by the trained network and valued by the target network.
        Otherwise the target network does both.
    final_epsilon : float
        The share of random choices in the second half of training.
    updates : int
        The number of steps of Q-learning. With 0 the policy keeps its random weights.
    batch_size, replay_size : int
        The number of tests in one step, and in the replay memory.
    learning_rate : float
        Of Q-learning.

    See Also
    --------
    Study

    Examples
    --------
    >>> from psycat import rcat
    >>> rcat.Settings().replace(coupling_weight=0.2).coupling_weight
    0.2
    """

    simulator_item_size: int = 16
    simulator_feature_size: int = 8
    simulator_size: int = 32
    simulator_history: int = 150
    portrait_history: int = 150
    portrait_size: int = 16
    student_learning_rate: float = 1e-2
    max_iter: int = 30
    item_size: int = 16
    feature_size: int = 8
    channel_size: int = 16
    hidden_size: int = 64
    attention: bool = True
    question_contradiction: bool = True
    concept_contradiction: bool = True
    starting_state: bool = True
    forecast: bool = True
    coupling_weight: float = 0.5
    penalty: float = 0.2
    expected_accuracy: bool = True
    discount: float = 1.0
    updates: int = 8000
    batch_size: int = 64
    replay_size: int = 20_000
    learning_rate: float = 5e-3
    simulator: str = "bilinear"
    simulator_answers: str = "all"
    portrait: str = "logistic"
    portrait_refit: bool = False
    causal_attention: bool = True
    context: bool = True
    shared_rows: bool = True
    double_q: bool = True
    final_epsilon: float = 0.05

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type is int:
                is_width = name.endswith("size") and name != "replay_size"
                low = {"updates": 0, "portrait_size": 2}.get(name, 1)
                check_count(value, name, low, MAX_SIZE if is_width else math.inf)
            elif field.type is float:
                high = 1 if name in ("discount", "final_epsilon") else math.inf
                check_number(value, name, 0, high, above=name.endswith("rate"))
            elif field.type is str:
                object.__setattr__(self, name, check_choice(value, _CHOICES[name], name))
            elif value not in (True, False):
                raise ValueError(f"{name} must be True or False, not {value!r}")
        if self.portrait != "lstm" and self.portrait_size != Settings.portrait_size:
            raise ValueError("portrait_size has no effect without portrait='lstm'")
        if self.portrait_refit and self.forecast:
            raise ValueError("portrait_refit needs forecast=False: the policy's input would change")

    def replace(self, **changes: Any) -> "Settings":
        """Return these settings with some of them changed."""
        names = [field.name for field in dataclasses.fields(self)]
        return dataclasses.replace(
            self, **{check_choice(name, names, "option"): changes[name] for name in changes}
        )


PRESETS = {
    "default": Settings(),
    "paper": Settings(
        simulator_item_size=768,
        simulator_feature_size=200,
        simulator_size=200,
        portrait_size=200,
        student_learning_rate=1e-3,
        item_size=128,
        feature_size=50,
        channel_size=128,
        hidden_size=512,
        forecast=False,
        expected_accuracy=False,
        updates=5000,
        learning_rate=1e-3,
        simulator="linear",
        simulator_answers="history",
        portrait="lstm",
        portrait_refit=True,
        causal_attention=False,
        context=False,
        shared_rows=False,
        double_q=False,
        final_epsilon=0.0,
    ),
}

# What shapes the simulator and the portrait, and so cannot change once they are trained.
STUDENT_SETTINGS = ("simulator", "portrait", "student_", "max_iter")


def as_settings(settings: Settings | str) -> Settings:
    """Return `settings`, or the preset of that name."""
    if isinstance(settings, Settings):
        return settings
    return PRESETS[check_choice(settings, PRESETS, "preset")]
