import ast
import doctest
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
from functools import cached_property
from itertools import takewhile
from pathlib import Path

import pytest

from psycat._util.checks import require
from psycat.cli import demo, main


def test_a_first_select_or_compare_imports_nothing_heavy():
    script = """if True:
        import sys, psycat
        assert not {"numba", "pandas"} & sys.modules.keys()
        psycat.select(psycat.ItemBank.dina([[1, 0], [0, 1]], 0.1, 0.1), {0: 1})
        assert not {"torch", "matplotlib", "xarray", "distributed"} & sys.modules.keys()
        psycat.compare(psycat.random_bank(2, 9, rng=0), ["gini"], n=3, length=2)
        assert not {"torch", "matplotlib", "xarray", "distributed"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", script], check=True)


API = Path(__file__).parents[1] / "docs" / "api.rst"
LISTED = re.findall(r"^   (psycat\.[\w.]+)$", API.read_text(), re.MULTILINE)


@pytest.fixture
def listed():
    pytest.importorskip("torch")
    return [pkgutil.resolve_name(name) for name in LISTED]


@pytest.mark.parametrize("package", ["", ".calibration", ".io", ".kt", ".peer", ".plot", ".rcat"])
def test_the_manual_lists_every_public_name(package, listed):
    module = importlib.import_module(f"psycat{package}")
    public = {name: getattr(module, name) for name in module.__all__}
    assert [name for name, value in public.items() if callable(value) and value not in listed] == []


def test_every_listed_name_has_an_example_for_the_manual_to_run(listed):
    assert [value for value in listed if ">>>" not in value.__doc__] == []


def called_in_examples(docstring):
    examples = doctest.DocTestParser().get_examples(docstring or "")
    nodes = (node for example in examples for node in ast.walk(ast.parse(example.source)))
    return {getattr(node.func, "attr", None) for node in nodes if isinstance(node, ast.Call)}


def methods_without_examples(cls, listed):
    """Yield the methods on a class's page that neither their example calls, nor their class's."""
    template = (API.parent / "templates" / "autosummary" / "class.rst").read_text()
    left_out = re.search(r":inherited-members: (.*)", template)[1].split(", ")
    seen, called = set(), set()
    for owner in takewhile(lambda base: base.__name__ not in left_out, cls.__mro__):
        if owner in listed:  # the manual runs no other class's docstring
            called |= called_in_examples(owner.__doc__)
        for name in sorted(vars(owner).keys() - seen):
            member = getattr(cls, name, None)
            if name[0] == "_" or not inspect.isroutine(member):
                continue
            docstring = inspect.getdoc(member)
            if (
                not docstring
                or ":meta private:" in docstring
                or isinstance(member, cached_property)
            ):
                continue
            if name not in called | called_in_examples(docstring):
                yield f"{cls.__name__}.{name}"
        seen |= vars(owner).keys()


def test_every_method_in_the_reference_is_called_in_an_example(listed):
    classes = [value for value in listed if inspect.isclass(value)]
    assert [name for cls in classes for name in methods_without_examples(cls, classes)] == []


def test_a_method_that_an_example_only_names_is_found():
    class Base:
        """>>> Base().inherited()"""

        def inherited(self):
            """Its class's example runs only if the class is listed."""

    class Child(Base):
        """>>> Child().named  # .named()"""

        def named(self):
            """No example calls it."""

        def shown(self):
            """>>> Child().shown()"""

        def hidden(self):
            """:meta private:"""

    assert list(methods_without_examples(Child, [Child, Base])) == ["Child.named"]
    assert list(methods_without_examples(Child, [Child])) == ["Child.named", "Child.inherited"]


def test_the_readme_s_example_gives_what_it_shows():
    readme = str(API.parents[1] / "README.rst")
    result = doctest.testfile(readme, False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert result.attempted
    assert not result.failed


def test_a_missing_extra_gives_the_command():
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[torch\]"'):
        require("a_module_that_is_absent", "torch")


def test_the_demo_prints_a_table_and_saves_a_figure(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("psycat.simulation.banks.CALIBRATION_SAMPLE", 100)
    monkeypatch.setattr(demo, "N_ITEMS", 25)
    assert main(["demo", "--n", "16", "--length", "2", "--out", str(tmp_path / "demo.png")]) == 0
    assert "dual_gini" in capsys.readouterr().out
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
