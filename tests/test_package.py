import subprocess
import sys

import pytest

import psycat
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


@pytest.mark.parametrize("name", psycat.__all__)
def test_every_public_name_is_documented(name):
    assert getattr(psycat, name).__doc__


def test_a_missing_extra_gives_the_command():
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[torch\]"'):
        require("a_module_that_is_absent", "torch")


def test_the_demo_prints_a_table_and_saves_a_figure(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("psycat.simulation.banks.CALIBRATION_SAMPLE", 100)
    monkeypatch.setattr(demo, "N_ITEMS", 25)
    assert main(["demo", "--n", "16", "--length", "2", "--out", str(tmp_path / "demo.png")]) == 0
    assert "dual_gini" in capsys.readouterr().out
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
