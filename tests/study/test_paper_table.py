import numpy as np
import pandas as pd
import pytest

import psycat

from .helpers import tiny

SUMMARY = pd.DataFrame(
    {
        "model": ["gdina"] * 3 + ["rrum"] * 3,
        "method": ["pwkl", "gdi", "a_$5 <b>"] * 2,
        "pmr": [0.8, 0.9004, 0.8996, 0.7, 0.7, 0.7],
        "bias": [-0.01, 0.02, -0.3, 0.2, 0.1, np.nan],
        "chi2": [50.0, 60.0, 70.0, 3.0, 2.0, 1.0],
        "pmr_se": 0.01,
        "replications": 10,
    }
)


def test_the_best_is_bold_in_each_metric_s_own_sense():
    table = psycat.paper_table(SUMMARY, ["pmr", "bias", "chi2"])
    assert table.bold.T.astype(int).tolist() == [
        [0, 1, 1, 0, 0, 0],  # those that print alike share it, unless all do
        [1, 0, 0, 0, 1, 0],
        [1, 0, 0, 0, 0, 1],
    ]
    assert table.to_frame().loc[("G-DINA", "PWKL")].tolist() == ["0.800 (0.010)", "-0.010", "50.0"]
    assert table.caption == "PMR, bias and χ² by model and method"
    by_model = psycat.paper_table(SUMMARY, "chi2", best="model", goals={"chi2": np.inf})
    assert by_model.bold.tolist() == [[True] * 3, [False] * 3]
    assert not psycat.paper_table(SUMMARY, best=False).bold.any()


def test_latex_has_maths_only_where_it_was_asked_for(tmp_path):
    names = {"gdi": r"$\zeta^2$ & co"}
    table = psycat.paper_table(
        SUMMARY, ["pmr", "chi2"], columns="model", percent=True, names=names, label="tab:one"
    )
    table.save(tmp_path / "table.tex")
    lines = (tmp_path / "table.tex").read_text(encoding="ascii").splitlines()
    assert lines[2:5] == [
        r"\caption{PMR (\%) and $\chi^2$ by method and model}",
        r"\label{tab:one}",
        r"\smallskip",
    ]
    assert r"\cmidrule(lr){2-3}\cmidrule(lr){4-5}" in lines
    assert lines[-6].startswith(r"$\zeta^2$ \& co & {\boldmath\bfseries 90.0} (1.0) & 60.0 & 70.0")
    assert lines[-5].startswith(r"a\_\$5 \textless{}b\textgreater{} & ")
    assert "Means over 10 replications" in lines[-2]


def test_labels_stay_text_in_a_page_and_a_sheet(tmp_path):
    table = psycat.paper_table(SUMMARY, caption="<i>")
    table.save(tmp_path / "table.html")
    page = (tmp_path / "table.html").read_text(encoding="utf-8")
    assert ("5 &lt;b&gt;" in page, "<i>" in page, page.count("<b>")) == (True, False, 2)
    table.save(tmp_path / "table.xlsx")
    assert (
        pd.read_excel(tmp_path / "table.xlsx", engine="openpyxl").loc[0, "GDI"] == "0.900 (0.010)"
    )


def test_studies_differences_and_comparisons_make_tables():
    result = tiny().run(n_jobs=1)
    frame = psycat.paper_table(result, "chi2", digits=2).to_frame()
    one = result.sel(rule="gini", length=3)
    assert frame.loc["3", "Gini"] == f"{one['chi2']:.2f} ({one['chi2_se']:.2f})"
    across = psycat.paper_table(result, rows="method")
    assert "- Test length -" in repr(across)
    gaps = psycat.paper_table(psycat.paired_differences(result))
    assert gaps.caption.endswith("less that of Random")
    compared = psycat.compare(psycat.random_bank(2, 9, rng=0), ["gini", "kl"], 12, length=2, rng=0)
    assert psycat.paper_table(compared).rows == [("Gini",), ("KL",)]
    assert psycat.paper_table(one, ["pmr", "amr"]).to_frame().shape == (1, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metrics": "rmse"}, "unknown metric 'rmse'"),
        ({"rows": "lenght"}, "unknown factor"),
        ({"rows": "model", "columns": "model"}, "a factor twice"),
        ({"digits": {"chi2": 1}}, "metric in digits"),
        ({"label": r"a}\input{b"}, "label takes"),
        ({"caption": "5 $"}, "leaves a formula open"),
    ],
)
def test_bad_requests_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        psycat.paper_table(SUMMARY, **arguments)
