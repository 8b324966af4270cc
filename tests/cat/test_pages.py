"""A class's printable reports."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import psycat
from psycat import AdaptiveTest, ExposureRecord, ItemBank
from psycat.cli import main

Q = pd.DataFrame(np.eye(3, dtype=int), list("abc"), ["<i>sums</i>", "signs", "roots"])
BANK = ItemBank.dina(Q, [0.05, 0.4, 0.05], [0.05, 0.4, 0.05]).with_irt(1, 0)
ANSWERS = {"a": 1, "b": 1, "c": 0}


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name == "href"]

    def handle_data(self, data):
        self.texts += [data.strip()] if data.strip() else []


def sit(test):
    while (item := test.next_item()) is not None:
        test.answer(item, ANSWERS[item])
    return test


def test_what_is_uncertain_is_shown_so(tmp_path):
    tests = {"ann": sit(AdaptiveTest(BANK)), "bo": AdaptiveTest(BANK)}
    overview = Parsed(psycat.write_reports(tests, tmp_path / "new" / "folder"))
    ann, bo = (Parsed(tmp_path / "new/folder" / link) for link in overview.links[1:])
    assert "|<i>sums</i>|mastered|95%|signs|uncertain|60%|roots|not yet|5%|" in "|".join(ann.texts)
    report = tests["ann"].report()
    low, high = report.theta + 1.96 * report.theta_se * np.array([-1, 1])
    assert any(f"between {low:.1f} and {high:.1f}" in text for text in ann.texts)
    assert "There is no scored answer, and so no result." in bo.texts
    assert "|signs|0|1|0|1|" in "|".join(overview.texts)
    assert (ann.links, "bo" in ann.texts) == ([], False)
    assert "uncertain" not in psycat.report_page(report, certainty=0.55).split("<tbody>")[1]


def test_names_stay_text_and_ids_stay_in_the_folder(tmp_path):
    ids = ["007", "7", "Ann", "ann", "../up", "con", "index", "李", "王", "a" * 300, '"><b>']
    name = "<script>alert(1)</script> {{ 7 * 7 }} &amp;"
    tests = dict.fromkeys(ids, sit(AdaptiveTest(BANK)))
    overview = Parsed(psycat.write_reports(tests, tmp_path, names={"007": name}, title="<u>"))
    assert len({link.lower() for link in overview.links[1:]}) == len(ids)
    assert sorted(p.name for p in tmp_path.iterdir()) == ["all.html", "examinees", "index.html"]
    for link, shown in zip(overview.links, [name, name, *ids[1:]], strict=True):
        page = Parsed(tmp_path / link)
        assert shown in page.texts
        assert shown in overview.texts
        assert not {"script", "i", "b", "u"} & (page.tags | overview.tags)


def test_bad_input_writes_nothing(tmp_path):
    test, other = AdaptiveTest(BANK), AdaptiveTest(psycat.random_bank(2, 4, rng=0))
    faults = [
        ({}, {}, "no tests"),
        ("tests", {}, "live tests by id"),
        ({7: test, "7": test}, {}, "more than once"),
        ({"007": test}, {"names": {7: "Ann"}}, "none of the examinees"),
        ([test, other], {}, "different attributes"),
        ([test], {"certainty": 80}, "certainty"),
    ]
    for tests, options, message in faults:
        with pytest.raises(ValueError, match=message):
            psycat.write_reports(tests, tmp_path / "pages", **options)
    assert not list(tmp_path.iterdir())


def test_the_command_reports_on_a_record_or_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BANK.save("bank.json")
    with AdaptiveTest.open(ExposureRecord.open("term.db", BANK), "007") as test:
        sit(test)
    (tmp_path / "answers.csv").write_text("id,a,b,c\n007,1,1,0\n")
    (tmp_path / "names.csv").write_text("id,name\n007,Ann\n")
    for source in ("term.db", "answers.csv"):
        assert (
            main(["report", "bank.json", source, "--out", source[0], "--names", "names.csv"]) == 0
        )
        texts = Parsed(tmp_path / source[0] / "examinees/007.html").texts
        assert {"Ann", "95%", "uncertain"} <= set(texts)
