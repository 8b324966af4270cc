"""Agreement with GDINA 2.9.12 and mirt 1.46.1 on polytomous items, levels and groups."""

import json

import numpy as np
import pandas as pd
import pytest

from .helpers import SAMPLES, calibrate_ml

pytestmark = pytest.mark.compiled


def read(folder, name):
    answers = pd.read_csv(SAMPLES / folder / "responses.csv.gz")
    groups = answers.pop("group") if "group" in answers else None
    return answers, groups, json.loads((SAMPLES / folder / f"{name}.json").read_text())


@pytest.mark.parametrize(
    ("folder", "model", "options"),
    [
        ("sequential", "GDINA", {"sequential": True}),
        ("sequential", "DINA", {"sequential": True}),
        ("levels", "GDINA", {"levels": 3}),
        ("groups", "GDINA", {}),
    ],
)
def test_diagnostic_models_agree_with_gdina(folder, model, options):
    answers, groups, theirs = read(folder, model)
    q = pd.read_csv(SAMPLES / folder / "q.csv", index_col=0)
    fit = calibrate_ml(answers, q, model=model, groups=groups, **options)
    assert fit.loglik == pytest.approx(theirs["loglik"], abs=1e-3)
    assert fit.n_parameters == theirs["n_parameters"]
    tables = [[p[name] for name in sorted(p)] for p in theirs["probabilities"].values()]
    np.testing.assert_allclose(fit.bank.diagnosis.tables, np.concatenate(tables), atol=5e-4)


@pytest.mark.parametrize("name", ["grm", "gpcm", "pcm", "nominal", "grm, I5 freed"])
def test_models_of_ability_agree_with_mirt(name):
    answers, groups, fits = read("mirt", "fits")
    if name.endswith("freed"):
        fit = calibrate_ml(answers, irt="grm", groups=groups, free="I5")
        bank = fit.bank_for("B")
    else:
        fit = calibrate_ml(answers, irt=name)
        bank = fit.bank
    theirs = fits[name]
    assert fit.loglik == pytest.approx(theirs["loglik"], abs=1e-3)
    moments = theirs["mean"], theirs["variance"]
    assert (bank.theta_mean, bank.theta_sd**2) == pytest.approx(moments, abs=1e-3)
    np.testing.assert_allclose(bank.curves([-1, 0.5, 2]), theirs["probabilities"], atol=3e-4)
    assert bank.models.iloc[0] == ("rasch" if name == "pcm" else "2pl")


def read_scores(shared, name):
    folder = shared / "data" / "scores" / name
    return (
        pd.read_csv(next(folder.glob(f"{kind}.*")), index_col="id")
        for kind in ("responses", "persons")
    )


@pytest.mark.parametrize(
    ("data", "name", "irt"),
    [
        ("timss11_aus_twn", "timss11_aus_twn_gpcm", "gpcm"),
        ("timss11_aus_twn", "timss11_aus_twn_graded", "grm"),
        ("timss11_aus_twn", "timss11_aus_twn_nominal", "nominal"),
        ("timss11_aus_twn", "timss11_aus_twn_groups", "gpcm"),
        ("survey_groups", "survey_gpcm", "gpcm"),
        ("survey_groups", "survey_graded", "grm"),
        ("fims", "fims_groups", "2pl"),
    ],
)
def test_real_scores_agree_with_mirt(shared, data, name, irt):
    theirs = json.loads((shared / "reference" / "mirt" / f"{name}.json").read_text())
    answers, persons = read_scores(shared, data)
    fit = calibrate_ml(answers, irt=irt, groups=persons["country"] if "groups" in name else None)
    assert fit.loglik == pytest.approx(theirs["loglik"], abs=0.005)
    items, ours = pd.DataFrame(theirs["items"]).set_index("_row"), fit.bank.parameters()
    if irt == "nominal":  # mirt's slopes and intercepts sum to zero, and ours start from it
        wide = ours.index[ours["model"] == "nominal"]
        for kind in "ac":
            gaps = items.loc[wide, [f"{kind}2", f"{kind}3"]].sub(
                items.loc[wide, f"{kind}1"], axis=0
            )
            np.testing.assert_allclose(ours.loc[wide, [f"{kind}1", f"{kind}2"]], gaps, atol=2e-3)
    else:
        np.testing.assert_allclose(fit.bank.a, items["a"], atol=2e-3)
        steps = items.filter(regex="^b").mul(items["a"], axis=0).astype(float)
        ability = fit.bank.ability
        np.testing.assert_allclose(ability.thresholds * ability.a[:, None], steps, atol=5e-3)
    for group in fit.bank.groups[1:]:
        bank = fit.bank.for_group(group)
        assert [bank.theta_mean, bank.theta_sd**2] == pytest.approx(
            list(theirs[group].values()), abs=1e-3
        )
