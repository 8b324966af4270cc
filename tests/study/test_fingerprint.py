import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

import psycat
from psycat.study.fingerprint import digest
from psycat.study.reading import Reader
from psycat.study.samples import source_number
from psycat.study.settings import DEFAULTS

# Each defines f, and does something else with 2 in place of 1.
SOURCES = {
    "body": "def f(s): return s + {}",
    "inner": "def f(s): return [x + {} for x in s]",
    "operator": "def f(s): return s.mean{}()",
    "default": "def f(s, w={}): return s + w",
    "keyword": "def f(s, *, w={}): return s + w",
    "global": "W = {}\ndef f(s): return s + W",
    "helper": "def g(s): return s + {}\ndef f(s): return g(s)",
    "recursion": "def f(s): return f(s - {}) if s else 0",
    "closure": "f = (lambda w: lambda s: s + w)({})",
    "partial": "import functools\nf = functools.partial(lambda s, w: s + w, w={})",
    "array": "import numpy\nW = numpy.full(5000, 0.); W[2500] = {}\ndef f(s): return s + W",
    "series": "import pandas\nW = pandas.Series(['a'], [{}])\ndef f(s): return s + W",
    "set": "def f(s): return s in {{'a', 'b', 'c', 'd', {}}}",
    "ufunc": "import numpy\ng = [0, numpy.log, numpy.exp][{}]\ndef f(s): return g(s)",
    "library": "import statistics as t\ng = [0, t.mean, t.mode][{}]\ndef f(s): return g(s)",
    "cached": "import functools\n@functools.cache\ndef g(): return {}\ndef f(s): return g()",
    "numba": "import numba\n@numba.njit\ndef g(s): return s + {}\ndef f(s): return g(s)",
    "vectorized": "import numpy\nf = numpy.vectorize(lambda s: s + {})",
    "decorated": "import numpy\n@numpy.errstate(all='ignore')\ndef f(s): return s + {}",
    "state": "class F:\n def __call__(self, s): return s + self.w\nf = F(); f.w = {}",
    "method": "class F:\n def go(self, s): return s + {}\nf = F().go",
    "owner": "class F:\n def go(self, s): return s + self.w\nx = F(); x.w = {}; f = x.go",
    "class method": "class F:\n @classmethod\n def go(cls, s): return s + {}\nf = F.go",
    "property": "class F:\n @property\n def w(self): return {}\nf = F()",
    "lazy": "import functools\nclass F:\n w = functools.cached_property(lambda _: {})\nf = F()",
    "dataclass": "import dataclasses\n@dataclasses.dataclass\nclass F:\n w: int = 0\nf = F({})",
    "lock": "import threading\nL = threading.Lock()\ndef f(s): return L, {}",
    "module": "import types\nm = types.ModuleType('m'); m.w = {}\ndef f(s): return m.w",
}


def define(source):
    names = {"__name__": "__main__"}
    exec(source, names)
    return names["f"]


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_a_change_is_seen_and_a_comment_is_not(source):
    first = digest(define(source.format(1)))
    assert first == digest(define("# a remark\n\nunused = 5\n" + source.format(1)))
    assert first != digest(define(source.format(2)))


def test_digests_are_the_same_in_another_process():
    script = (
        f"from {digest.__module__} import digest\n"
        f"for source in {list(SOURCES.values())!r}:\n"
        "    names = {'__name__': '__main__'}\n"
        "    exec(source.format(1), names)\n"
        "    print(digest(names['f']))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "12"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    here = [digest(define(source.format(1))) for source in SOURCES.values()]
    assert dict(zip(SOURCES, printed.split(), strict=True)) == dict(zip(SOURCES, here, strict=True))


@pytest.mark.parametrize("file", ["own_weights.py", "own_weights/__init__.py"])
def test_a_module_imported_in_the_body_counts(file, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("W = 1")
    monkeypatch.syspath_prepend(tmp_path)
    function = define("def f(s):\n import own_weights, numpy, absent\n return own_weights.W")
    before = digest(function)
    (tmp_path / file).write_text("W = 2")
    assert digest(function) != before


def test_a_reinstalled_module_counts(tmp_path, monkeypatch):
    (tmp_path / "own_package.py").write_text("def f(s): return 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(f"{digest.__module__}._is_installed", lambda file: True)
    function = importlib.import_module("own_package").f
    before = digest(function)
    (tmp_path / "own_package.py").write_text("def f(s): return 2")
    assert digest(function) != before
    del sys.modules["own_package"]


@pytest.mark.parametrize(
    ("settings", "number"),
    [
        ({"model": "dina"}, 244872585),
        ({"population": "uniform"}, 612078603),
        ({"population": "ho"}, 460949369),
        ({"population": "mv-0.8"}, 442297959),
        ({"population": psycat.HigherOrder(1.5, [0, 1])}, 531667278),
        ({"guess": 0.1, "hierarchy": [["A1", "A2"]], "n_items": 40}, 555407093),
        ({"bank": psycat.ItemBank.dina([[1, 0], [0, 1]], guess=0.1, slip=0.2)}, 862139503),
    ],
)
def test_seeds_stay_as_in_the_first_version(settings, number):
    checked = {name: Reader({}, Path()).read(name, value).value for name, value in settings.items()}
    assert source_number(DEFAULTS | checked) % 10**9 == number
