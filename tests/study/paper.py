"""The studies of Luo et al. (2020) and Kaplan et al. (2015) beside their published tables."""

from pathlib import Path

import pandas as pd

import psycat

DESIGN = Path(__file__).resolve().parents[2] / "examples" / "luo2020.toml"
PMR_LIMITS = {"dual_gini": 2, "ipa": 2, "asi": 5, "dual_jsd": 7}


def beside_paper(summary, shared):
    """Return the 20-item conditions, with the paper's figures as ``paper_pmr`` and so on."""
    paper = pd.read_csv(shared / "reference" / "luo2020_tables.csv")
    paper["model"] = paper["model"].str.lower().str.replace("-", "")
    paper["population"] = paper["population"].str.lower()
    paper["method"] = paper["method"].str.lower().replace({"gini": "dual_gini", "jsd": "dual_jsd"})
    paper["pmr"], paper["bias"] = paper["pmr_percent"] / 100, -paper["bias"]
    keys = ["model", "population", "method"]
    ours = summary[summary["length"] == 20].set_index(keys)
    return ours.join(paper.set_index(keys).add_prefix("paper_"), validate="1:1")


def beside_kaplan(**size):
    """Return the shares of the items used by their number of attributes, and Table 8's."""
    study = psycat.Study(
        {"model": ["dina", "dino"], "method": ["pwkl", "gdi"]},
        n_items=1240,
        max_attributes=5,
        guess=(0.15, 0.25),
        slip=(0.15, 0.25),
        population="uniform",
        length=10,
        random_start=1,
        metrics=["by_n_required"],
        **size,
    )
    table = psycat.summarize(study.run(n_jobs=1), by="n_required")
    paper = pd.read_csv(Path(__file__).parent / "samples/kaplan2015_table8.csv", index_col=[0, 1])
    paper = paper.set_axis(range(1, 6), axis=1).stack().rename("paper")
    return table.join(paper, on=["model", "method", "n_required"])
