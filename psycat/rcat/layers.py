"""What the networks share.

They read answers as tokens (twice the item, plus 1 if right) in rows padded on the right.
"""

from typing import TYPE_CHECKING

import numpy as np

from .._util.checks import require
from .course import Course
from .limits import LEVELS

if TYPE_CHECKING:
    import torch
    from torch import nn
else:
    torch = require("torch", "torch")
    nn = torch.nn

Tensor = torch.Tensor
_HIDDEN = -1e9  # not -inf, so that attention to nothing has finite gradients


class Module(nn.Module):
    """A network that takes its inputs from NumPy."""

    _anchor: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("_anchor", torch.empty(0), persistent=False)

    def tensor(self, array: np.ndarray) -> Tensor:
        """Return `array` on this network's device, with floats in single precision."""
        dtype = torch.float32 if array.dtype.kind == "f" else None
        return torch.as_tensor(array, dtype=dtype, device=self._anchor.device)


def embedding(n: int, size: int) -> nn.Embedding:
    """Return small vectors, so that one which is never trained stays near neutral."""
    table = nn.Embedding(n, size)
    nn.init.normal_(table.weight, std=0.1)
    return table


def attend(scores: Tensor, visible: Tensor) -> Tensor:
    """Return softmax weights over the `visible` keys; all are 0 where there is none."""
    return torch.where(visible, scores, _HIDDEN).softmax(-1) * visible


class ItemVectors(nn.Module):
    """Each item as a question vector and a concept vector, both ending in a difficulty's.

    An item with several concepts takes the mean of theirs. `item_size` may be 0.
    """

    item_concepts: Tensor
    item_level: Tensor
    concept_level: Tensor

    def __init__(self, course: Course, item_size: int, size: int) -> None:
        super().__init__()
        self.item = embedding(len(course.items), item_size) if item_size else None
        self.concept = embedding(len(course.concepts), size)
        self.item_difficulty = embedding(len(LEVELS), size)
        self.concept_difficulty = embedding(len(LEVELS), size)
        self.question_size, self.size = item_size + size, item_size + 3 * size
        for name, values in {
            "item_concepts": course.item_concepts,
            "item_level": course.grade + 0.5,
            "concept_level": course.concept_grade + 0.5,
        }.items():
            self.register_buffer(name, torch.tensor(values).long(), persistent=False)

    def distinct(self, items: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the distinct `items`, their vectors, and where each of `items` is among them."""
        if items.numel() >= len(self.item_level):
            distinct, where = torch.arange(len(self.item_level), device=items.device), items
        else:
            distinct, where = items.unique(return_inverse=True)
        concepts = self.item_concepts[distinct]
        weights = (concepts >= 0).float() / (concepts >= 0).sum(1, keepdim=True)
        each = torch.cat(self.of_concepts(concepts), -1)
        parts = [] if self.item is None else [self.item(distinct)]
        parts += [self.item_difficulty(self.item_level[distinct])]
        return distinct, torch.cat([*parts, (each * weights[..., None]).sum(1)], -1), where

    def of_concepts(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Return the vectors of `concepts`, and those of their difficulties."""
        concepts = concepts.clamp(min=0)
        return self.concept(concepts), self.concept_difficulty(self.concept_level[concepts])

    def forward(self, items: Tensor) -> Tensor:
        """Return the vectors of `items`."""
        _, vectors, where = self.distinct(items)
        return nn.functional.embedding(where, vectors)
