import doctest
import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

from psycat._util.checks import require
from psycat.cli import demo, main


def test_a_first_select_imports_nothing_heavy():
    script = """if True:
        import sys, psycat
        assert not {"numba", "pandas"} & sys.modules.keys()
        psycat.select(psycat.ItemBank.dina([[1, 0], [0, 1]], 0.1, 0.1), {0: 1})
        assert not {"torch", "matplotlib", "xarray", "distributed"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", script], check=True)


API = Path(__file__).parents[1] / "docs" / "api.rst"
LISTED = re.findall(r"^   (psycat\.[\w.]+)$", API.read_text(), re.MULTILINE)


@pytest.mark.parametrize("package", ["", ".calibration", ".io", ".kt", ".peer", ".plot", ".rcat"])
def test_the_manual_lists_every_public_name(package):
    module = importlib.import_module(f"psycat{package}")
    listed = [pkgutil.resolve_name(name) for name in LISTED]
    public = {name: getattr(module, name) for name in module.__all__}
    assert [name for name, value in public.items() if callable(value) and value not in listed] == []


def test_every_listed_name_has_an_example_for_the_manual_to_run():
    assert [name for name in LISTED if ">>>" not in pkgutil.resolve_name(name).__doc__] == []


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
