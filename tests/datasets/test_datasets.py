"""The downloads, from a server on this computer that offers made-up files."""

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


@pytest.fixture
def requests(tmp_path, monkeypatch):
    """Serve a stand-in for every file, and return the list of the paths asked for."""
    asked, files = [], {}
    for name, (commit, _) in registry._FILES.items():
        table = Q if "qmatrix" in name else ANSWERS
        if name.endswith("_data.rda"):
            table = table.assign(**{IDS.get(name.split("_")[0], "id"): [7, 8, 9]})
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
