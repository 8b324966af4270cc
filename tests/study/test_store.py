import errno
import gc
import json
import os
import shutil
import tracemalloc
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from filelock import FileLock

import psycat
from psycat.study import plan, samples, store, workers

from .helpers import assert_same, contents, tiny

SAMPLES = Path(__file__).parent / "samples"


def powered(power):
    return lambda state: state.mean() ** power


def test_the_folder_holds_the_result_and_a_second_run_does_no_work(tmp_path, started):
    study = tiny(
        {"method": {"基尼 $1": "gini", "=A1": "pwkl"}, "population": ["mv-0.8"]}, rng=2**70
    )
    result = study.run(tmp_path / "new" / "out", n_jobs=1)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "new/out/result.nc"), result)
    table = pd.read_csv(tmp_path / "new/out/summary.csv")
    assert table[["method", "population"]].to_numpy().tolist() == [
        ["基尼 $1", "mv-0.8"],
        ["'=A1", "mv-0.8"],
    ]
    assert table["pmr"].tolist() == pytest.approx(result["pmr"].values.ravel())
    assert "seconds" in pd.read_csv(tmp_path / "new/out/timing.csv")
    started.clear()
    xr.testing.assert_identical(study.run(tmp_path / "new" / "out"), result)
    assert not started


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize("writes", [0, 1, 3, 5, 6])
def test_a_run_goes_on_after_any_write_fails(fault, writes, tmp_path, monkeypatch, started):
    study, left = tiny({"method": ["random", "gini"]}), iter(range(writes))
    monkeypatch.setattr(plan, "TASK_WORK", 0)
    monkeypatch.setattr(plan, "_estimate_work", lambda *_: (1, 0))  # one cell a file

    def fsync(descriptor):
        if next(left, None) is None:
            os.ftruncate(descriptor, 20)
            raise fault

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(type(fault)):
            study.run(tmp_path, n_jobs=1)
    started.clear()
    resumed = study.run(tmp_path, n_jobs=1)
    assert len(started) == 4 - np.clip(writes - 1, 0, 4)
    assert_same(resumed, study.run(n_jobs=1))


def test_a_design_may_grow(tmp_path, started):
    tiny({"method": ["gini"]}).run(tmp_path, n_jobs=1)
    started.clear()
    larger = tiny({"method": ["pwkl", "gini"]}, replications=3)
    result = larger.run(tmp_path, n_jobs=1)
    assert sorted(started) == [(0, 0), (0, 1), (0, 2), (1, 2)]
    assert_same(result, larger.run(n_jobs=1))


@pytest.mark.parametrize(
    ("levels", "settings", "named"),
    [
        ({}, {"rng": 1}, "rng"),
        ({}, {"n": 13}, "n"),
        ({}, {"replications": 1}, "replications"),
        ({"gini": "pwkl"}, {}, "factors.method"),
        ({"own": powered(3)}, {}, "the code of your own functions, or in a value that they use"),
    ],
)
def test_another_design_is_refused_and_changes_nothing(levels, settings, named, tmp_path):
    methods = {"gini": "gini", "own": powered(2)}
    tiny({"method": methods}).run(tmp_path, n_jobs=1)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=f"another design, which differs in {named}\\. Nothing"):
        tiny({"method": methods | levels}, **settings).run(tmp_path, n_jobs=1)
    assert contents(tmp_path) == before


def test_another_version_is_another_design(tmp_path, monkeypatch):
    tiny({}).run(tmp_path, n_jobs=1)
    for module in ("plan", "study"):
        monkeypatch.setattr(f"psycat.study.{module}.__version__", "99")
    with pytest.raises(ValueError, match="differs in the version of psycat"):
        tiny({}).run(tmp_path)


def test_results_are_safe_without_their_cells(tmp_path):
    tiny({}).run(tmp_path, n_jobs=1)
    shutil.rmtree(tmp_path / "cells")
    with pytest.raises(ValueError, match="another design"):
        tiny({}, rng=1).run(tmp_path)
    assert tiny({}).run(tmp_path, n_jobs=1)["replications"] == 2


def test_stray_cells_are_not_taken_in(tmp_path):
    for seed in (0, 1):
        tiny({}, rng=seed).run(tmp_path / str(seed), n_jobs=1)
    shutil.copytree(tmp_path / "1/cells", tmp_path / "0/cells", dirs_exist_ok=True)
    with pytest.raises(ValueError, match="cells of another design"):
        tiny({}).run(tmp_path / "0")


@pytest.mark.parametrize("name", ["summary.csv", "result.nc", "figure_pmr.png", "study.json"])
def test_a_file_of_the_user_is_not_replaced(name, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(ValueError, match=name):
        tiny({}).run(tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}
    with pytest.raises(ValueError, match="is a file"):
        tiny({}).run(tmp_path / name)


@pytest.mark.parametrize("harm", [lambda text: text[:50], lambda text: text.replace("3.0", "4.0")])
def test_a_damaged_cell_is_named(harm, tmp_path):
    result = tiny({}).run(tmp_path, n_jobs=1)
    file = next((tmp_path / "cells").iterdir())
    file.write_text(harm(file.read_text()))
    with pytest.raises(ValueError, match=f"{file.name}.* damaged.*Delete that file"):
        tiny({}).run(tmp_path)
    file.unlink()
    assert_same(tiny({}).run(tmp_path, n_jobs=1), result)


def test_two_runs_do_not_share_a_folder(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(ValueError, match="another study is running"):
        tiny({}).run(tmp_path)


def test_a_failing_cell_is_named_and_the_rest_are_kept(tmp_path, started):
    def faulty(state):
        return 1 // 0

    with pytest.raises(psycat.StudyError, match="4 of 8 cells failed") as caught:
        tiny({"method": ["gini", faulty], "length": [2, 3]}).run(tmp_path, n_jobs=2)
    error = caught.value
    assert list(error.failures) == ["method=faulty, length=2", "method=faulty, length=3"]
    assert "method=faulty, length=3, replication 0, 1: ZeroDivisionError" in str(error)
    assert "return 1 // 0" in error.__notes__[0]
    assert error.result["replications"].values.tolist() == [[2, 2], [0, 0]]
    assert pd.read_csv(tmp_path / "summary.csv")["pmr"].isna().tolist() == [0, 0, 1, 1]

    started.clear()
    tiny({"method": {"gini": "gini", "mended": powered(2)}, "length": [2, 3]}).run(
        tmp_path, n_jobs=1
    )
    assert sorted(started) == [(2, 0), (2, 1), (3, 0), (3, 1)]


def test_a_study_in_which_everything_fails_writes_no_result(tmp_path, monkeypatch):
    study = tiny({"n": range(1, 13)})
    monkeypatch.setattr(samples, "random_bank", lambda **_: [][0])
    monkeypatch.setattr(plan, "true_bank", lambda *_: psycat.random_bank(2, 9, rng=0))
    with pytest.raises(psycat.StudyError, match="and cells of 2 more conditions"):
        study.run(tmp_path, n_jobs=1)
    assert not (tmp_path / "result.nc").exists()


def test_the_stored_formats_are_still_read(tmp_path, started):
    shutil.copytree(SAMPLES / "finished-2", tmp_path, dirs_exist_ok=True)
    stored = xr.load_dataset(tmp_path / "result.nc")
    record = json.loads((tmp_path / "study.json").read_text())
    assert (stored.attrs["version"], record["version"]) == (store.VERSION, store.VERSION)
    with pytest.MonkeyPatch.context() as patch:
        for module in ("plan", "study"):
            patch.setattr(f"psycat.study.{module}.__version__", record["psycat"])
        resumed = psycat.Study.from_dict(record["design"]).run(tmp_path)
    assert not started
    xr.testing.assert_allclose(resumed, stored)


@pytest.mark.parametrize("finished", [True, False])
def test_cells_of_the_first_version_are_never_mixed_with_new_ones(finished, tmp_path):
    shutil.copytree(SAMPLES / "finished", tmp_path, dirs_exist_ok=True)
    if not finished:
        for file in (*tmp_path.glob("*.csv"), *tmp_path.glob("*.nc"), *tmp_path.glob("cells/1-*")):
            file.unlink()
    before = contents(tmp_path)
    study = psycat.Study.from_dict(json.loads((tmp_path / "study.json").read_text())["design"])
    with pytest.raises(ValueError, match=r"cells of 0\.1\.0 are never mixed"):
        study.run(tmp_path)
    assert contents(tmp_path) == before


def test_a_result_of_the_first_version_still_opens():
    stored = xr.load_dataset(SAMPLES / "finished/result.nc")
    table = pd.read_csv(SAMPLES / "finished/summary.csv")
    pd.testing.assert_frame_equal(psycat.summarize(stored)[table.columns], table, check_dtype=False)
    assert psycat.paired_differences(stored)["pmr"].values == pytest.approx(table["pmr_gain"])
    assert psycat.paper_table(stored).rows == [("Random",), ("Gini",)]
    # With rules that the new version leaves as they were, its design gives the same numbers.
    again = psycat.Study.from_dict(json.loads(stored.attrs["design"])).run(n_jobs=1)
    xr.testing.assert_allclose(
        again[["pmr", "chi2", "chi2_se"]], stored[["pmr", "chi2", "chi2_se"]]
    )


@pytest.mark.compiled
def test_memory_holds_only_the_summary(monkeypatch):
    held, drain = {}, workers.run_tasks

    def watching(*arguments):
        for count, finished in enumerate(drain(*arguments)):
            if count in (5, 29):
                gc.collect()
                arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
                traces = tracemalloc.take_snapshot().filter_traces([arrays]).traces
                # pandas drops its dead weak references 500 at a time.
                objects = sum(type(each) is not weakref.ref for each in gc.get_objects())
                held[count] = np.array([sum(t.size for t in traces), objects])
            yield finished

    study = tiny({}, n=200, replications=30)
    tiny({}).run(n_jobs=1)
    monkeypatch.setattr("psycat.study.running.run_tasks", watching)
    tracemalloc.start()
    try:
        study.run(n_jobs=1)
    finally:
        tracemalloc.stop()
    assert (held[29] - held[5] < [1000, 24]).all()


@pytest.mark.parametrize(("first", "label"), [(20240901001, 20240901001), (2**70, str(2**70))])
def test_a_long_number_labels_a_level(first, label, tmp_path):
    waves = {first: {"slip": 0.1}, first + 1: {"slip": 0.3}}
    result = tiny({"wave": waves}).run(tmp_path, n_jobs=1)
    stored = xr.load_dataset(tmp_path / "result.nc")
    assert stored["pmr"].sel(wave=label) == result["pmr"].isel(wave=0)
    assert pd.read_csv(tmp_path / "summary.csv", dtype=str)["wave"][0].endswith(str(first))
