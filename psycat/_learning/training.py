"""The training loop of every torch model in psycat.

Build a module inside :func:`seeded`, and draw any later noise from the generator that it gives.
Nothing here reads or changes torch's global random state, default dtype or thread count, so
several threads can train at once.
"""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from .._util.checks import Seed, check_count, check_number, require
from .._util.progress import progress_bar

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")
adamw = require("torch.optim.adamw", "torch").adamw

Batch = TypeVar("Batch")


def check_device(device: Any) -> torch.device:
    """Return `device` (None means the CPU) if this machine has it."""
    try:
        return torch.empty(0, device=device or "cpu").device
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"the device {device!r} cannot be used here: {cause}") from None


class _Building(torch.overrides.TorchFunctionMode):
    """Gives torch's initialisers a generator and float32. A mode holds in its own thread only."""

    MAKE = frozenset({"empty", "eye", "full", "ones", "zeros"})
    DRAW = frozenset({"rand", "randn"})
    FILL = frozenset({"kaiming_normal_", "kaiming_uniform_", "normal_", "uniform_"})

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.generator = generator

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.__name__, dict(kwargs or {})
        if name in self.DRAW:
            kwargs.setdefault("dtype", torch.float32)
        if name in self.DRAW | self.FILL:
            kwargs["generator"] = self.generator
        result = func(*args, **kwargs)
        by_default = name in self.MAKE and kwargs.get("dtype") is None
        return result.float() if by_default and result.is_floating_point() else result


@contextlib.contextmanager
def seeded(rng: Seed) -> Iterator[torch.Generator]:
    """Build modules, within the block, in float32 and with weights that are drawn from `rng`."""
    generator = torch.Generator().manual_seed(int(np.random.default_rng(rng).integers(2**63)))
    with _Building(generator):
        yield generator


def length_batches(
    lengths: np.ndarray, size: int, rng: np.random.Generator | None = None
) -> list[np.ndarray]:
    """Group sequences of similar length, so that little of a batch is padding.

    Parameters
    ----------
    lengths : numpy.ndarray
        The length of each sequence.
    size : int
        The most sequences in a batch.
    rng : numpy.random.Generator, optional
        If given, the lengths are jittered by a tenth and the batches are shuffled, so that each
        call gives other batches. Without it, the longest sequences come first.

    Returns
    -------
    list of numpy.ndarray
        The positions in `lengths` of each batch's sequences, longest first.
    """
    keys = lengths if rng is None else lengths * rng.uniform(0.9, 1.1, len(lengths))
    order = np.argsort(-keys, kind="stable")
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    if rng is not None:
        rng.shuffle(batches)
    return [batch[np.argsort(-lengths[batch], kind="stable")] for batch in batches]


def padded_rows(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (sequence, step) row numbers of runs of rows, and the mask of the real ones.

    Padding repeats a run's last row (or is row 0 for an empty run), so it is a valid index.
    """
    steps = np.arange(max(lengths.max(initial=0), 1))
    rows = starts[:, None] + np.minimum(steps, lengths[:, None] - 1)
    return rows * (lengths[:, None] > 0), steps < lengths[:, None]


class AdamW:
    """The state around the fused step of ``torch.optim.adamw``.

    The class ``torch.optim.AdamW`` loads torch's compiler, which would add 1.4 s and 80 MB to the
    first fit of every process.
    """

    def __init__(self, module: torch.nn.Module, learning_rate: float, weight_decay: float) -> None:
        self.learning_rate = check_number(learning_rate, "learning_rate", 0, above=True)
        self.weight_decay = check_number(weight_decay, "weight_decay", 0)
        self.states = [
            (w, torch.zeros_like(w), torch.zeros_like(w), w.new_zeros((), dtype=torch.float32))
            for w in module.parameters()
        ]
        module.zero_grad()

    def step(self) -> None:
        """Move the weights that have a gradient, and clear it."""
        moved = (state for state in self.states if state[0].grad is not None)
        weights, means, squares, steps = map(list, zip(*moved, strict=True))
        with torch.no_grad():
            adamw(
                weights,
                [weight.grad for weight in weights],
                means,
                squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.learning_rate,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )
        for weight in weights:
            weight.grad = None


def train(
    module: torch.nn.Module,
    batches: Callable[[], Iterable[Batch]],
    loss: Callable[[Batch], torch.Tensor],
    validate: Callable[[], Mapping[str, float]],
    *,
    max_iter: int = 100,
    patience: int = 3,
    tol: float = 1e-4,
    learning_rate: float = 1e-3,
    weight_decay: float = 0.0,
    average: bool = False,
    progress: bool | None = None,
    name: str = "training",
) -> pd.DataFrame:
    """Train `module` by AdamW, and leave it in evaluation mode with its best weights.

    Parameters
    ----------
    module : torch.nn.Module
        Already on its device.
    batches : callable
        Returns the batches of one epoch, in whatever form `loss` takes.
    loss : callable
        Returns a batch's loss.
    validate : callable
        Returns figures on held-out data. Its ``"loss"`` decides when to stop. It is called in
        evaluation mode and without gradients.
    max_iter : int
        The most epochs.
    patience, tol : int, float
        Training stops after `patience` epochs in a row that lower the best loss by under `tol`.
    learning_rate, weight_decay : float
        The settings of AdamW.
    average : bool
        Validate, and keep, the mean of the weights over each epoch's steps, not the last step's.
        This takes out the noise of a high learning rate.
    progress : bool, optional
        Whether to show a bar. By default one appears after two seconds, on a terminal or in a
        notebook.
    name : str
        The bar's label.

    Returns
    -------
    pandas.DataFrame
        By epoch: ``train_loss``, the figures of `validate`, and the CPU ``seconds`` taken.
    """
    check_count(max_iter, "max_iter")
    check_count(patience, "patience")
    check_number(tol, "tol", 0)
    optimizer = AdamW(module, learning_rate, weight_decay)
    history: list[dict[str, float]] = []
    best_loss, best_weights, waited = math.inf, _copy_weights(module), 0
    with progress_bar(progress, name, "epochs", range(max_iter)) as epochs:
        for _ in epochs:
            start = time.process_time()
            train_loss, mean = run_epoch(module, batches(), loss, optimizer, average)
            with torch.no_grad(), _swapped(module, mean):
                module.eval()
                figures = dict(validate())
                if not math.isfinite(train_loss + figures["loss"]):
                    raise ValueError(f"{name} diverged: try a lower learning_rate")
                waited = 0 if figures["loss"] < best_loss - tol else waited + 1
                if figures["loss"] < best_loss:
                    best_loss, best_weights = figures["loss"], _copy_weights(module)
            seconds = time.process_time() - start
            history.append({"train_loss": train_loss, **figures, "seconds": seconds})
            epochs.set_postfix(figures, refresh=False)
            if waited >= patience:
                break
    module.load_state_dict(best_weights)
    return pd.DataFrame(history, index=pd.RangeIndex(1, len(history) + 1, name="epoch"))


def run_epoch(
    module: torch.nn.Module,
    batches: Iterable[Batch],
    loss: Callable[[Batch], torch.Tensor],
    optimizer: AdamW,
    average: bool = False,
) -> tuple[float, list[torch.Tensor]]:
    """Take a step for each batch. Return the mean loss and, if `average`, the mean weights."""
    module.train()
    weights = [parameter.detach() for parameter in module.parameters()] if average else []
    mean = [weight.clone() for weight in weights]
    losses = []
    with torch.enable_grad():
        for step, batch in enumerate(batches, 1):
            value = loss(batch)
            value.backward()
            optimizer.step()
            losses.append(value.detach())
            for kept, weight in zip(mean, weights, strict=True):
                kept.lerp_(weight, 1 / step)
    return float(torch.stack(losses).mean()), mean


def module_arrays(module: torch.nn.Module, prefix: str = "") -> dict[str, np.ndarray]:
    """Return the weights of `module` as NumPy arrays, for :func:`.storage.save_arrays`."""
    return {prefix + name: value.cpu().numpy() for name, value in module.state_dict().items()}


def load_module_arrays(
    module: torch.nn.Module, arrays: Mapping[str, np.ndarray], prefix: str = ""
) -> None:
    """Give `module` the weights that :func:`module_arrays` took, and set it to evaluation mode."""
    weights = {name: torch.tensor(arrays[prefix + name]) for name in module.state_dict()}
    try:
        module.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(" ".join(str(error).split())) from None
    module.eval()


def _copy_weights(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: value.clone() for name, value in module.state_dict().items()}


@contextlib.contextmanager
def _swapped(module: torch.nn.Module, weights: list[torch.Tensor]) -> Iterator[None]:
    """Give the parameters of `module` these `weights`, if there are any, within the block."""
    pairs = list(zip(module.parameters(), weights, strict=False))
    before = [parameter.clone() for parameter, _ in pairs]
    for parameter, weight in pairs:
        parameter.copy_(weight)
    yield
    for (parameter, _), weight in zip(pairs, before, strict=True):
        parameter.copy_(weight)
