"""A factorial Monte Carlo study, described once."""

from __future__ import annotations

import contextlib
import json
import math
import tomllib
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import __version__
from .._util.checks import Seed, check_count, name_some
from .._util.storage import FilePath, add_header
from .._util.threads import count_workers
from ..models.item_model import ItemModel
from .factors import factors_as_data, labels_of, read_factors, read_settings
from .plan import Plan
from .reading import Reader, errors_at, name_of
from .results import RESERVED, Cells, to_dataset
from .running import failure_report, run_cells
from .store import VERSION, Store

if TYPE_CHECKING:
    import xarray as xr

MAX_CELLS = 10_000_000
Own = Callable[..., Any] | ItemModel
Functions = Iterable[Own] | Mapping[str, Own]


class Study:
    """A factorial Monte Carlo study. The whole design is checked when it is made.

    Any setting may be fixed, as a keyword, or varied, in `factors`. Within a replication, the
    conditions with the same bank settings and population share the bank, the examinees and their
    answers. A cell's random numbers follow from those settings, `rng` and the replication alone.

    Parameters
    ----------
    factors : mapping, optional
        The levels of each factor, as a list or by name. A factor with a name of your own sets
        several things at once: ``{"quality": {"high": {"guess": 0.1, "slip": 0.1}, ...}}``.
    replications : int
        How often each condition is run, with a new random bank and new examinees.
    rng : int or numpy.random.Generator
        The seed. The default makes a study repeatable, as resuming needs.
    **settings
        The bank: the arguments of :func:`random_bank`, such as `model` (``"dina+gdina"`` mixes
        two), `n_items`, `q` and `slip`; or `bank`, an :class:`ItemBank`, its file, or your function
        of ``rng`` that makes one.

        The examinees: `n` (1,000), `population`, `alpha`, `theta` and `respond`, as in
        :func:`simulate`.

        The calibration: `parameters` (``"true"`` or ``"estimated"``), `n_calibration` (3,000),
        `fitted_model` (by default the true one), `irt` (a model of ability to fit, as the dual
        rules need), `estimation`, `respond_calibration`, `prior` (``"bank"``, ``"uniform"`` or
        ``"estimated"``) and `true_theta`; or `calibration`, your function of ``(responses, bank,
        rng)``.

        The test: `method`, `length`, `stop`, `exposure` and the rest, as in :func:`simulate`.

        What is reported: `metrics` and `exposure_limits`, as in :func:`compare`.

        :doc:`/studies` describes each. One that would have no effect in any condition is refused.

    See Also
    --------
    compare : Several rules on one bank, without replications.
    summarize, paired_differences, paper_table, psycat.plot.curves : What to do with the result.

    Examples
    --------
    >>> import psycat
    >>> factors = {"method": ["random", "gini"], "length": [4, 8]}
    >>> study = psycat.Study(factors, n_attributes=3, n_items=30, n=100, replications=2)
    >>> study.run()["pmr"].sel(length=8).idxmax().item()
    'gini'

    A design is plain data, and can be kept in a file:

    >>> psycat.Study.from_dict(study.to_dict()).run()["pmr"].equals(study.run()["pmr"])
    True
    >>> from pathlib import Path
    >>> _ = Path("design.toml").write_text("factors = {length = [4, 8]}")
    >>> trial = psycat.Study.load("design.toml", replications=2).to_dict()
    >>> trial["factors"], trial["replications"]
    ({'length': [4, 8]}, 2)
    """

    def __init__(
        self,
        factors: Mapping[str, Any] | None = None,
        *,
        replications: int = 10,
        rng: Seed = 0,
        **settings: Any,
    ) -> None:
        design = {"factors": factors, "replications": replications, "rng": rng}
        self._read(design | settings, Reader({}, Path()))

    @classmethod
    def from_dict(
        cls, design: Mapping[str, Any], functions: Functions = (), *, folder: FilePath = "."
    ) -> Self:
        """Make a study from plain data, such as :meth:`to_dict` gives.

        Parameters
        ----------
        design : mapping
            The arguments of :class:`Study`.
        functions : list or mapping
            Your own functions and item models, which the design gives by name.
        folder : path
            Where the design's file names start from.
        """
        if not isinstance(functions, Mapping):
            functions = {name_of(function): function for function in functions}
        study = cls.__new__(cls)
        study._read(design, Reader(functions, Path(folder)))
        return study

    @classmethod
    def load(cls, path: FilePath, functions: Functions = (), **changes: Any) -> Self:
        """Read a design from a TOML file, which holds the arguments of :class:`Study`.

        Parameters
        ----------
        path : path
            The file. Reading it runs no code.
        functions : list or mapping
            Your own functions and item models, which the file gives by name.
        **changes
            Values in place of the file's, such as ``replications=2`` for a trial.
        """
        path = Path(path).expanduser()
        content = path.read_bytes()
        with errors_at(str(path)):
            design = tomllib.loads(content.decode("utf-8-sig"))
            return cls.from_dict(design | changes, functions, folder=path.parent)

    def _read(self, design: Mapping[str, Any], reader: Reader) -> None:
        settings = dict(design)
        self.replications = check_count(settings.pop("replications", 10), "replications")
        rng, factors = settings.pop("rng", 0), settings.pop("factors", None)
        if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
            rng = np.random.default_rng(rng).integers(1 << 53)
        self.seed = check_count(rng, "rng", 0)
        self._fixed = read_settings(settings, reader, "factors", "replications", "rng")
        self._factors = read_factors({} if factors is None else factors, self._fixed, reader)
        metrics = self._fixed["metrics"].value or () if "metrics" in self._fixed else ()
        reserved = RESERVED | {name.removeprefix("by_") for name in metrics}
        if taken := sorted(reserved & self._factors.keys()):
            raise ValueError(f"factors: {name_some(taken)} is a name in the result; choose another")
        if self.n_cells > MAX_CELLS:
            raise ValueError(
                f"replications: {self.n_cells:,} cells are past the limit of {MAX_CELLS:,}"
            )
        self._plan()

    def _plan(self) -> Plan:
        return Plan(self._factors, self._fixed, self.seed)

    @property
    def factors(self) -> dict[str, list[Any]]:
        """The labels of each factor's levels."""
        return {name: labels.tolist() for name, labels in labels_of(self._factors).items()}

    @property
    def n_cells(self) -> int:
        """The number of conditions times the number of replications."""
        return math.prod(map(len, self._factors.values())) * self.replications

    def to_dict(self) -> dict[str, Any]:
        """Return the design as JSON values. Your functions and banks are named, not copied."""
        fixed = {name: value.data for name, value in self._fixed.items()}
        design = {"replications": self.replications, "rng": self.seed, **fixed}
        text = json.dumps(design | {"factors": factors_as_data(self._factors)}, default=_as_json)
        return dict(json.loads(text))

    def run(
        self,
        path: FilePath | None = None,
        *,
        n_jobs: int | None = None,
        client: Any = None,
        progress: bool | None = None,
    ) -> xr.Dataset:
        """Run the study, or what is left of it.

        Parameters
        ----------
        path : path, optional
            A folder for the cells as they finish, and then for ``result.nc``, ``summary.csv`` and
            ``timing.csv``. Cells already there are not run again, also after levels or
            replications were added. A folder with the results of another design is refused.
        n_jobs : int, optional
            The number of local cores; all by default.
        client : distributed.Client or str, optional
            A Dask client or a scheduler's address, to run on that cluster instead.
        progress : bool, optional
            Whether to show a bar; by default, on long runs in a terminal or notebook.

        Returns
        -------
        xarray.Dataset
            It has a dimension for each factor; the methods' is ``rule``. The variables are the
            mean of each metric of :func:`evaluate` and of ``seconds`` an examinee; its Monte Carlo
            standard error (``pmr_se``, ...); its paired difference from the first rule
            (``pmr_gain``, ``pmr_gain_se``, ...); and the single values, in ``by_replication``.
            The attributes hold the design, seed and version. Only the times depend on where and
            how the study ran.

        Raises
        ------
        StudyError
            If cells failed, once all the others are finished.
        """
        count_workers(n_jobs)
        if client is not None and n_jobs is not None:
            raise ValueError("n_jobs counts local cores, and cannot go with a cluster")
        plan = self._plan()  # anew, since what a user's function refers to may have changed
        cells, design = Cells(plan.keys, self.replications), self.to_dict()
        store = None if path is None else Store(path, plan.keys)
        with store.locked() if store else contextlib.nullcontext():
            if store:
                store.resume({"psycat": __version__, "design": design}, cells)
            failures = run_cells(plan, cells, store, n_jobs, client, progress)
            result = to_dataset(cells, labels_of(self._factors), plan.labels)
            # As text, since netCDF's integers may be too short for a seed.
            about = {"psycat": __version__, "seed": str(self.seed), "design": json.dumps(design)}
            result.attrs = add_header(about, "study_result", VERSION)
            if store and cells.done.any():
                store.finish(result)
        if failures:
            raise failure_report(plan, cells, failures, result)
        if "converged" in result and (result["converged"] < 1).any():
            warnings.warn("some calibrations did not converge: see 'converged'", stacklevel=2)
        return result

    def __repr__(self) -> str:
        head = (
            f"Study of {self.n_cells:,} cells: {self.replications:,} replications, rng={self.seed}"
        )
        fixed = ", ".join(f"{name}={value.label}" for name, value in self._fixed.items())
        varied = [f"{name}: {name_some(labels)}" for name, labels in self.factors.items()]
        return "\n  ".join([head, *varied, *filter(None, [fixed])])


def _as_json(value: Any) -> Any:
    """Return what `json` does not know, such as a table of correlations, as a list or as text."""
    return value.to_numpy().tolist() if hasattr(value, "to_numpy") else type(value).__name__
