import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import psycat
from psycat import plot
from psycat.cli import main

from .helpers import tiny

DESIGN = "n_attributes = 2\nn_items = 9\nn = 12\nreplications = 2\n"


@pytest.fixture(autouse=True)
def _close():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def result():
    factors = {"model": ["dina", "rrum"], "slip": [0.1, 0.3], "length": [3, 2]}
    return tiny(factors | {"method": {"$a^$": "gini", "_b": "random"}}).run(n_jobs=1)


def test_curves_show_each_condition_with_its_band(result):
    panels = plot.curves(result, "chi2")
    assert panels.shape == (2, 2)
    assert panels[1, 0].get_title() == "R-RUM, Slip: 0.1"
    shown = result.sel(model="rrum", slip=0.1, rule="_b", length=[2, 3])
    assert panels[1, 0].lines[1].get_ydata().tolist() == shown["chi2"].values.tolist()
    band = panels[1, 0].collections[1].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx((shown["chi2"] + 2 * shown["chi2_se"]).max())
    figure = panels[0, 0].figure
    figure.canvas.draw()  # which fails if a label is taken for a formula
    assert len(figure.legends[0].texts) == 2


def test_figures_draw_on_the_axes_given(result):
    _, panels = plt.subplots(2)
    assert plot.curves(result.sel(slip=0.1), ax=panels).ravel().tolist() == panels.tolist()
    assert plot.tradeoff(result.isel(slip=0, model=0), ax=panels[0]) is panels[0]
    with pytest.raises(ValueError, match="2 x 2 panels, and ax holds 1"):
        plot.curves(result, ax=panels[0])


def test_named_levels_get_points(result):
    ax = plot.curves(result.sel(slip=0.1, length=3), x="method", hue="model")
    assert len(ax.containers) == len(ax.get_xticks()) == 2
    assert plot.curves(result.isel(slip=0, length=0, model=0), x="method").get_legend() is None


def test_differences_name_their_baseline(result):
    gaps = psycat.paired_differences(result, "rrum", "model").isel(model=0, slip=0)
    assert "less that of R-RUM" in plot.curves(gaps).get_ylabel()


def test_tradeoff_joins_the_lengths(result):
    ax = plot.tradeoff(result, x="overlap")[0, 1]
    shown = result.sel(model="dina", slip=0.3, rule="$a^$")
    assert (
        ax.lines[0].get_xydata().T.tolist()
        == shown[["overlap", "pmr"]].to_dataarray().values.tolist()
    )
    assert [text.get_text() for text in ax.texts] == ["3", "2"]


def test_long_names_get_numbers_and_a_key():
    controls = [None, psycat.RestrictiveThreshold(0.9), psycat.Progressive()]
    ax = plot.tradeoff(tiny({"exposure": controls}).run(n_jobs=1))
    assert [text.get_text() for text in ax.texts] == ["1", "2", "3"]
    assert [text.get_text() for text in ax.get_legend().texts][:2] == [
        "1: None",
        "2: Restrictive threshold\n(cap = 0.9)",
    ]


def test_comparisons_and_tables_are_drawn_too(result):
    bank = psycat.random_bank(2, 9, rng=0)
    tables = {
        n: psycat.compare(bank, ["gini", "random"], 12, length=n, rng=0) for n in range(1, 10)
    }
    line = plot.curves(tables).lines[1]
    assert line.get_ydata().tolist() == [table.loc["random", "pmr"] for table in tables.values()]
    points = [line.get_xydata()[0] for line in plot.tradeoff(tables[3]).lines]
    assert np.array_equal(points, tables[3][["chi2", "pmr"]])
    assert plot.curves(psycat.summarize(result)).shape == (2, 2)


def test_bad_requests_are_named(result):
    with pytest.raises(ValueError, match="unknown metric 'rmse'"):
        plot.curves(result, "rmse")
    with pytest.raises(ValueError, match="must come from Study"):
        plot.curves([1, 2])
    with pytest.raises(ValueError, match="make 50 panels"):
        plot.curves(pd.DataFrame({"n": range(50), "length": 1, "pmr": 0.5}), x="length")


def study(folder, text, *arguments):
    (folder / "design.toml").write_text(DESIGN + text)
    return main(["study", str(folder / "design.toml"), "--n-jobs", "1", *map(str, arguments)])


def test_the_command_writes_tables_and_figures(tmp_path, capsys):
    assert study(tmp_path, 'length = 2\nfactors.method = ["gini", "pwkl"]', "--out", tmp_path) == 0
    table = pd.read_csv(tmp_path / "summary.csv")
    assert table.iloc[1, :4].to_dict() == {
        "method": "pwkl",
        "model": "gdina",
        "population": "prior",
        "length": 2,
    }
    for name in ("pmr.png", "pmr.pdf", "chi2.png", "tradeoff.pdf"):
        assert (tmp_path / f"figure_{name}").stat().st_size > 1000
    assert "0/4" in capsys.readouterr().err


def test_too_many_panels_do_not_cost_the_results(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("psycat.plot.study.MOST_PANELS", 1)
    assert study(tmp_path, "factors = {length = [1, 2], slip = [0.1, 0.2]}", "--out", tmp_path) == 0
    assert "figure_pmr is left out" in capsys.readouterr().err


def test_the_command_checks_before_it_works(tmp_path, capsys):
    assert study(tmp_path, "lenght = 2", "--out", tmp_path / "out") == 1
    assert "design.toml: unknown key 'lenght'" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert study(tmp_path, "length = 2", "--check", "--replications", 7, "--rng", 0) == 0
    assert "Study of 7 cells" in capsys.readouterr().out


def test_the_command_names_failed_cells(tmp_path, capsys):
    (tmp_path / "own.py").write_text("def odd(state): return [1]")
    text = 'length = 2\nfactors.method = ["gini", "odd"]'
    assert study(tmp_path, text, "--out", tmp_path, "--functions", tmp_path / "own.py") == 1
    printed = capsys.readouterr().err
    assert "failed: method=odd, replication 0, 1: ValueError: the index odd must" in printed
    assert "2 of 4 cells are kept" in printed


def test_objects_that_differ_in_one_number_make_a_scale():
    caps = [f"RestrictiveThreshold(max_rate={rate}, beta=2.0)" for rate in (0.3, 0.1, 0.15)]
    ax = plot.curves(pd.DataFrame({"exposure": caps, "pmr": [0.9, 0.7, 0.8]}))
    assert ax.get_xlabel() == "Restrictive threshold, cap"
    assert ax.lines[0].get_xydata().tolist() == [[0.1, 0.7], [0.15, 0.8], [0.3, 0.9]]
    mixed = plot.curves(pd.DataFrame({"exposure": ["Randomesque(n=5)", *caps[:2]], "pmr": 0.5}))
    ticks = [" ".join(tick.get_text().split()) for tick in mixed.get_xticklabels()]
    assert ticks[:2] == ["Randomesque (n = 5)", "Restrictive threshold (cap = 0.3)"]


def test_only_names_hold_maths(result):
    ax = plot.curves(result.isel(slip=0, model=0), names={"_b": r"$\beta$ rule", "pmr": "$P$"})
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$a^\$", r"$\beta$ rule"]
    ax.figure.canvas.draw()
    with pytest.raises(ValueError, match="leaves a formula open"):
        plot.curves(result, names={"_b": "5 $"})
