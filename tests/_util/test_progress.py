import sys

import pytest

from psycat._util import progress


def count(wanted):
    with progress.progress_bar(wanted, "job", "steps", total=500, mininterval=0) as bar:
        for step in range(500):
            bar.update()
            bar.set_postfix(step=step)


@pytest.mark.parametrize(("wanted", "lines"), [(True, 1), (None, 0), (False, 0)])
def test_a_file_gets_few_whole_lines(wanted, lines, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    count(wanted)
    printed = capsys.readouterr().err
    assert (printed.count("\n"), printed.count("\r")) == (lines, 0)


def test_a_long_run_goes_on_reporting(capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(progress, "LINE_EVERY", 0)
    count(True)
    assert "job: 100% 500/500" in capsys.readouterr().err.splitlines()[-1]
