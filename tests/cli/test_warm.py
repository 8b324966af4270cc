import pytest

from psycat.cli import main


@pytest.mark.compiled
def test_warming_runs_the_parts_that_are_named(capsys):
    assert main(["warm", "tests", "constraints", "calibration", "peer", "tracing"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 5
    assert main(["warm", "test"]) == 1
    assert "Did you mean 'tests'?" in capsys.readouterr().err
