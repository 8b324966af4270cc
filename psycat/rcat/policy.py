"""A trained policy, and its file."""

import dataclasses
import functools
import hashlib
import json
from typing import Any

import numpy as np
import pandas as pd

from .._learning.storage import load_arrays, save_arrays
from .._learning.training import check_device, load_module_arrays, module_arrays, seeded
from .._util.checks import plain
from .._util.labels import label_key
from .._util.storage import FilePath, reading
from .course import Course
from .live import History, PolicyTest
from .network import QNetwork
from .settings import Settings
from .students import Students

KIND, VERSION = "rcat_policy", 2
# The settings that version 1 lacks, with the values that its policies have.
_VERSION_1 = {
    "simulator": "bilinear",
    "simulator_answers": "all",
    "portrait": "lstm",
    "portrait_refit": False,
    "causal_attention": True,
    "context": True,
    "shared_rows": True,
    "double_q": True,
    "final_epsilon": 0.05,
}


class Policy:
    """A learned rule for choosing items, from :func:`train`, :meth:`Study.train` or :meth:`load`.

    It holds the simulator and the portrait too, but no student's answers.

    Attributes
    ----------
    course : Course
        The items that it knows.
    settings : Settings
        What it was trained with.
    min_history : int
        The fewest earlier answers of the students that it was trained on.
    history : pandas.DataFrame
        The figures on the validation students at each check during training.

    See Also
    --------
    train, PolicyTest

    Examples
    --------
    >>> from psycat import rcat
    >>> log, items = rcat.random_course(40, rng=0)
    >>> policy = rcat.train(log, items, max_iter=1, updates=2, rng=0)
    >>> policy.start(2, history=log.head(24))
    PolicyTest(chapter 2, 0 answers, running)
    >>> policy.save("policy.npz")
    >>> loaded = rcat.Policy.load("policy.npz")
    >>> loaded.start(2, log.head(24)).next_item() == policy.start(2, log.head(24)).next_item()
    True
    """

    def __init__(
        self, students: Students, network: QNetwork, min_history: int, history: pd.DataFrame
    ) -> None:
        self._students, self._network = students, network
        self.course, self.settings = students.course, network.settings
        self.min_history, self.history = min_history, history

    def __repr__(self) -> str:
        return f"<Policy for {self.course!r}>"

    def start(self, chapter: Any, history: History = None) -> PolicyTest:
        """Begin a real student's test: ``PolicyTest(policy, chapter, history)``."""
        return PolicyTest(self, chapter, history)

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the course, the settings and the weights, by which saved tests know it."""
        header, arrays = self._content()
        settings = header["settings"].items()
        header["settings"] = dict(pair for pair in settings if pair not in _VERSION_1.items())
        digest = hashlib.sha256(json.dumps(header, default=plain).encode())
        for array in arrays.values():
            digest.update(array.tobytes())
        return digest.hexdigest()

    def save(self, path: FilePath) -> None:
        """Write the policy to `path`, usually named ``.npz``. Nothing is pickled."""
        header, arrays = self._content()
        history = self.history.to_dict("list")
        save_arrays(path, KIND, VERSION, {**header, "history": history}, arrays)

    @classmethod
    def load(cls, path: FilePath, *, device: Any = None) -> "Policy":
        """Read a policy that :meth:`save` wrote, onto `device` (by default the CPU)."""
        device = check_device(device)
        header, arrays = load_arrays(path, KIND, VERSION)
        with reading(path), seeded(0):
            course = Course(pd.DataFrame(header["items"]), limits=pd.DataFrame(header["limits"]))
            settings = Settings(**_VERSION_1 | header["settings"])
            students, network = Students(course, settings), QNetwork(course, settings)
            load_module_arrays(students, arrays, "students.")
            load_module_arrays(network, arrays, "network.")
            history = pd.DataFrame(header["history"])
            history.index = pd.RangeIndex(1, len(history) + 1, name="check")
            return cls(students.to(device), network.to(device), int(header["min_history"]), history)

    def _content(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        items = {
            name: [
                v if isinstance(v, str | int | float) else label_key(v) for v in map(plain, values)
            ]
            for name, values in sorted(self.course.table.to_dict("list").items())
        }
        header = {
            "items": items,
            "limits": self.course.limit_table.to_dict("list"),
            "settings": dataclasses.asdict(self.settings),
            "min_history": self.min_history,
        }
        arrays = module_arrays(self._students, "students.")
        return header, arrays | module_arrays(self._network, "network.")
