"""A pooled calibration: the bank's own figures, beside those of maximum likelihood."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..diagnostics.mixture import (
    Block,
    Derivatives,
    Examinees,
    Mixture,
    check_size,
    count_parameters,
)
from ..models.bank import ItemBank
from .ability_view import AbilityView
from .assembly import Assembly
from .diagnostic import DiagnosticModel
from .diagnostic_view import DiagnosticView
from .em import Control, LatentModel, Run
from .irt import IRTModel
from .leave_one_out import LeaveOneOut, Membership
from .pooled_diagnosis import PooledDiagnosis, fit_pooled_diagnosis
from .pooled_irt import PooledIRT, fit_pooled_irt
from .result import Calibration
from .view import View

# With more answers than this to the average effect, an examinee's own do not flatter the accuracy.
_MANY_ANSWERS = 400
_MOST_MEMBERSHIPS = 1 << 25  # parts x patterns
_LEFT_OUT_DAMPING = (0.0, 0.0, 0.3, 0.3)  # the first step leaves nothing out


def fit_pooled(model: LatentModel[Any], control: Control) -> tuple[Any, Run]:
    """Return `model` with its priors, and the pooled estimate."""
    if isinstance(model, DiagnosticModel):
        diagnosis = PooledDiagnosis(model)
        return diagnosis, fit_pooled_diagnosis(diagnosis, control)
    assert isinstance(model, IRTModel)
    ability = PooledIRT(model)
    return ability, fit_pooled_irt(ability, control)


def pooled_view(model: Any, run: Run, control: Control) -> View:
    """Return a pooled estimate, arranged for its intervals and its accuracy."""
    kind = _PooledDiagnosticView if isinstance(model, PooledDiagnosis) else _PooledAbilityView
    return kind(model, run, control)


class _PooledView(View):
    """A posterior, taken to be normal with the information of the answers and of the priors."""

    @functools.cached_property
    def derivatives(self) -> list[Derivatives]:
        """Each group's derivatives. The priors keep every parameter off its bounds."""
        found = super().derivatives
        return [dataclasses.replace(own, at_bound=np.zeros_like(own.at_bound)) for own in found]

    def _no_information(self) -> np.ndarray:
        size = count_parameters(own.places for own in self.derivatives)
        check_size(size * size, "standard errors")
        return np.zeros((size, size))


class _PooledAbilityView(_PooledView, AbilityView):
    model: PooledIRT

    @functools.cached_property
    def prior_information(self) -> np.ndarray:
        """What the priors add to the information."""
        information, items = self._no_information(), self.model.prior_information()
        information[: len(items), : len(items)] = items
        return information


class _PooledDiagnosticView(_PooledView, DiagnosticView):
    model: PooledDiagnosis

    def pattern_prior(self, group: int = 0) -> np.ndarray:
        """Return the posterior mean of each permitted pattern's probability."""
        return self.model.smoothed_prior(self.run, group)

    def by_pattern(self, group: int = 0) -> tuple[np.ndarray, Mixture]:
        """Return the patterns with any mass, and a mixture without each row's own counts."""
        model, (kept, mixture) = self.model, super().by_pattern(group)
        membership = Membership(self.items, kept)
        if (
            model.answers_per_effect() > _MANY_ANSWERS
            or np.prod(membership.shape) > _MOST_MEMBERSHIPS
        ):
            return kept, mixture
        own = model.latent_groups(model.copies[group])
        size = model.sizes[group] + model.added_examinees[group].sum()
        given = self.run.items[own], model.strengths(self.run)[own], size * mixture.prior
        fields = mixture.sample, mixture.p, mixture.prior, mixture.first_step
        return kept, _LeftOutMixture(*fields, membership, given)

    @functools.cached_property
    def prior_information(self) -> np.ndarray:
        """The information of the priors' imaginary answers and examinees."""
        model, items, information = self.model, self.items, self._no_information()
        p = self.run.items
        by_latent_group = (model.added_answers / np.column_stack([1 - p, p]) ** 2).sum(axis=1)
        for group, own in enumerate(self.derivatives):
            kept, _ = self._classes(group)
            latent = items.groups_at(items.patterns.alpha[model.classes[kept]])
            # Each latent group stands in several classes, which share its information.
            shares = by_latent_group[model.latent_groups(model.copies[group])][latent]
            shares /= np.bincount(latent.ravel())[latent]
            added = np.zeros(information.shape)
            for column in np.flatnonzero(self.free).tolist():
                rows = own.of_column(column)
                jacobian, at = own.jacobian[rows, 0], own.places[rows]
                added[np.ix_(at, at)] += jacobian * shares[column] @ jacobian.T
            np.copyto(information, added, where=added != 0)  # a shared item has one prior
            at = own.places[len(own.columns) :]
            given = model.added_examinees[group], own.population, kept
            information[np.ix_(at, at)] = model.pattern_prior.information(group, *given)
        return np.asarray(information)


@dataclass(frozen=True)
class _LeftOutMixture(Mixture):
    """A mixture whose posteriors are those of :class:`LeaveOneOut`, under the `estimate`."""

    membership: Any = None
    estimate: Any = None

    def _steps(self, width: int, strengths: np.ndarray) -> Iterator[tuple[Block, LeaveOneOut]]:
        p, _, class_sizes = self.estimate
        for block in super().blocks(max(width, len(self.membership.part_of))):
            step = LeaveOneOut(block.sample, self.membership)
            for damping in _LEFT_OUT_DAMPING:
                step.expect(p, strengths, class_sizes, damping)
            yield block, step

    def blocks(self, width: int = 1) -> Iterator[Block]:
        """Yield the sample in blocks."""
        # Without an examinee the others would be classified anew, and the estimates move further.
        # So each rests on its observed information, which is less than its count.
        p, strengths, _ = self.estimate
        missing = sum(step.missing_information(p) for _, step in self._steps(1, strengths))
        for block, step in self._steps(width, np.maximum(strengths - missing, strengths / 2)):
            posterior = step.posterior.astype(float)
            yield block._replace(posterior=posterior / posterior.sum(axis=1, keepdims=True))


class PooledCalibration(Calibration):
    """A :class:`Calibration` whose bank, intervals and accuracy are pooled.

    Its other figures are those of maximum likelihood, which `views` runs when one is first needed.
    `pooled` are the views of the pooled estimate, on the items `pooled_used`.
    """

    def __init__(
        self,
        bank: ItemBank,
        views: Callable[[], Sequence[View]],
        used: np.ndarray,
        unestimated: np.ndarray,
        notes: list[str],
        examinees: Examinees,
        assembly: Assembly,
        pooled: Sequence[View],
        pooled_used: np.ndarray,
    ) -> None:
        given = unestimated, notes, examinees, assembly
        super().__init__(bank, views, used, *given)
        self._pooled = Calibration(bank, pooled, pooled_used, *given)

    @functools.cached_property
    def irt(self) -> Self:
        """The same result, with the figures and checks of the model of ability."""
        pooled, later = self._pooled.irt, functools.partial(_last_view, self)
        given = self._used, self._unestimated, self.notes, self._examinees, self._assembly
        return type(self)(self.bank, later, *given, pooled._views, pooled._used)

    @property
    def _of_bank(self) -> Any:
        return self._pooled


def _last_view(fit: Calibration) -> Sequence[View]:
    return fit._views[-1:]
