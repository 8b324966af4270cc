"""The downloads, from a server on this computer that offers made-up files."""

import doctest
import functools
import hashlib
import http.server
import threading

import numpy as np
import pandas as pd
import pytest
import rdata

from psycat import datasets
from psycat.datasets import registry

ANSWERS = pd.DataFrame({"E1": [1.0, 0.0, 1.0], "E2": [0.0, 1.0, np.nan]})
Q = pd.DataFrame({"item": np.array(["E2", "E1"], object), "add": [1, 1], "take": [1, 0]})
IDS = {"ecpe": "resp_id", "mdm": "respondent"}
# The real files' examinees, items, attributes and highest score.
SIZES = {
    "ecpe": (2922, 28, ["morphosyntactic", "cohesive", "lexical"], 1),
    "fraction": (536, 20, [*"abcdefgh"], 1),
    "mdm": (142, 4, ["a"], 1),
    "timss07": (698, 25, [*"abcdefghijklmno"], 1),
    "items_ordered": (288, 29, [], 2),
    "items_pisa12": (4978, 76, [], 1),
}


def tiny(name):
    return Q if "qmatrix" in name else ANSWERS


def of_real_size(name):
    n, n_items, attributes, top = next(size for key, size in SIZES.items() if name.startswith(key))
    items, rng = [f"E{j}" for j in range(n_items)], np.random.default_rng(0)
    if "qmatrix" in name:
        q = np.eye(len(attributes), dtype=int)[np.arange(n_items) % len(attributes)]
        return pd.DataFrame(q, columns=attributes).assign(item=items)[["item", *attributes]]
    return pd.DataFrame(rng.binomial(top, rng.random((n, 1)), (n, n_items)), columns=items)


@pytest.fixture
def requests(request, tmp_path, monkeypatch):
    """Serve a stand-in for every file, and return the list of the paths asked for."""
    asked, files = [], {}
    for name, (commit, _) in registry._FILES.items():
        table = getattr(request, "param", tiny)(name)
        if name.endswith("_data.rda"):
            table = table.assign(**{IDS.get(name.split("_")[0], "id"): np.arange(len(table)) + 7})
        path = tmp_path / "site" / commit / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        table = table.astype({"item": object}) if "item" in table else table
        rdata.write_rda(path, {path.stem: table})
        files[name] = commit, hashlib.sha256(path.read_bytes()).hexdigest()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(registry, "_SITE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(registry, "_FILES", files)
        monkeypatch.setenv("PSYCAT_DATA_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield asked
        server.shutdown()


def test_each_file_is_downloaded_once(requests):
    for name in [*datasets.__all__[1:], "ecpe"]:
        responses, q = getattr(datasets, name)()
        np.testing.assert_array_equal(responses, ANSWERS)
        assert q is None if name in ("homework", "pisa12") else q["take"].tolist() == [0, 1]
    assert responses.index.tolist() == ["7", "8", "9"]
    assert sorted(requests) == sorted(f"/{c}/data/{n}" for n, (c, _) in registry._FILES.items())


@pytest.mark.parametrize("requests", [of_real_size], indirect=True)
def test_the_examples_run_on_stand_ins(requests):
    for name in datasets.__all__[1:]:
        text = getattr(datasets, name).__doc__.replace("# doctest: +SKIP", "")
        example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
        result = doctest.DocTestRunner().run(example)
        assert result.attempted > 2
        assert not result.failed
    assert len(requests) == len(registry._FILES)


def test_a_changed_file_is_never_used(requests, tmp_path):
    cached = registry.fetch("ecpe_data.rda")
    content = cached.read_bytes()
    cached.write_bytes(b"damaged")
    assert registry.fetch("ecpe_data.rda").read_bytes() == content
    next((tmp_path / "site").rglob("mdm_data.rda")).write_bytes(content)
    with pytest.raises(ValueError, match="does not match the known hash"):
        datasets.multiplication()
    assert not (tmp_path / "cache" / "mdm_data.rda").exists()


def test_a_failed_download_says_where_the_file_belongs(requests, tmp_path):
    next((tmp_path / "site").rglob("mdm_data.rda")).unlink()
    with pytest.raises(OSError, match=r"could not download .*mdm_data\.rda.* put that file in"):
        datasets.multiplication()
