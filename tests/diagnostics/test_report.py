import base64
import re
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import psycat
from psycat.calibration import CalibrationWarning, findings
from psycat.cli import main

from .test_dif import booklet
from .test_polytomous import SEQUENTIAL, Q, draw, sequential

ODD = '<script>alert(1)</script> $x$ "\x01汉'


def test_the_command_reports_a_wrong_key_first_and_keeps_labels_as_text(tmp_path, capsys):
    right, groups = booklet(3, 400, 7, (0, 1.2), 1)
    wrong = np.random.default_rng(0).choice(list("BC"), right.shape)
    choices = pd.DataFrame(np.where(right, "A", wrong), columns=[ODD, *right.columns[1:]])
    people = {"sex": np.where(groups == "A", "<b>", "{{f}}"), "school": np.arange(800) // 20}
    choices.assign(**people).to_csv(tmp_path / "y.csv", index_label="id")
    pd.DataFrame({"item": choices.columns, "key": [*"AAAAAAB"]}).to_csv(
        tmp_path / "key.csv", index=False
    )
    command = [
        "calibrate",
        str(tmp_path / "y.csv"),
        "--key",
        str(tmp_path / "key.csv"),
        "--irt",
        "2pl",
    ]
    command += [
        "--choices",
        "A,B,C",
        "--groups",
        "sex",
        "--clusters",
        "school",
        "--scale",
        "500",
        "100",
    ]
    command += ["--cut", "<i>pass=480", "--out", str(tmp_path / "bank.json")]
    assert main(command) == 1
    assert "--clusters has no effect without --report" in capsys.readouterr().err
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        assert main([*command, "--report", str(tmp_path / "report.html"), "--title", "<u>"]) == 0

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    review = page[page.index('id="review"') : page.index('id="classical"')]
    assert review.index("prefer option A: check the key") < review.index("DIF: harder for {{f}}")
    assert "&lt;script&gt;" in review
    assert not re.search("<script|<b>|<i>|<u>|https?:", page)
    assert "allow for the clusters" in page
    assert "levels right" in page
    images = [base64.b64decode(text) for text in re.findall(r'src="data:[^,]*,([^"]*)"', page)]
    assert len(images) == page.count("<img") == 2 + 7
    assert "</script> $x$" in "".join(ElementTree.fromstring(images[1]).itertext())


def test_a_report_of_sequential_items_has_both_models(tmp_path):
    answers = draw(sequential(SEQUENTIAL), 500)
    fit = psycat.calibrate(answers, Q, sequential=True, irt="nominal", key={"a": 2})
    page = psycat.technical_report(fit, tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Model of attributes: gdina" in page
    assert "Model of ability: nominal" in page
    assert "left out" not in page


def test_a_check_that_is_refused_becomes_a_note(fit, monkeypatch):
    monkeypatch.setattr("psycat.diagnostics.mixture.MOST_NUMBERS", 100)
    found = findings.examine(fit)
    assert any(note.startswith("Person fit is left out: ") for note in found.notes)
    assert found.analysis.test["items"] == 6
    with pytest.raises(ValueError, match="needs the result of calibrate"):
        psycat.technical_report(fit.bank, "report.html")
