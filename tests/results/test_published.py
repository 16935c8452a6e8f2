import functools
import hashlib
import http.server
import threading

import pandas as pd
import pytest

from retune.results import final_scores, load
from retune.results import published as source
from retune.results.table import COLUMNS

NAME = "data/40M_experiments/curves_all_games/batch_sizes.pickle"


def test_all_48230_runs(published):
    runs = published.groupby(COLUMNS[:6]).ngroups
    assert (len(published), runs, len(final_scores(published))) == (1_137_459, 48_230, 48_226)
    assert published.groupby("regime")["step"].max().to_dict() == {"100k": 100_000, "40M": 10_000_000}
    assert set(published["seed"]) == set(range(5))
    sweeps = published[published["is_default"]].groupby(["agent", "regime", "hyperparameter"])["value"].nunique()
    assert (len(sweeps), set(sweeps)) == (82, {1})


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server with one file in the authors' format: two runs, of which the first overruns."""
    path, requests = tmp_path / "served" / NAME, []
    path.parent.mkdir(parents=True)
    steps = [*range(41), *range(40)]
    frame = pd.DataFrame({"env": "Pong", "step": steps, "val": 1.0, "sweep": "32 (default)"})
    pd.to_pickle({"DrQ_eps_batch_sizes": {"returns": frame}}, path)
    monkeypatch.setitem(source._SUMS, NAME, hashlib.sha256(path.read_bytes()).hexdigest())

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "served")) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        monkeypatch.delenv("RETUNE_PUBLISHED_DIR", raising=False)
        monkeypatch.setenv("RETUNE_PUBLISHED_URL", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setenv("RETUNE_CACHE_DIR", str(tmp_path / "cache"))
        yield path, requests
        httpd.shutdown()


def one_sweep():
    return load("published", hyperparameters=["batch_size"], regimes=["40M"])


def test_only_the_needed_file_is_downloaded_and_only_once(server, tmp_path):
    table = one_sweep()
    assert table.groupby(["agent", "value", "seed"]).size().to_dict() == {
        ("drq_eps", "32", 0): 40,
        ("drq_eps", "32", 1): 40,
    }
    one_sweep()
    assert server[1] == [f"/{NAME}"]
    (tmp_path / "cache" / "published" / NAME).write_bytes(b"damaged")
    pd.testing.assert_frame_equal(one_sweep(), table)


def test_a_download_that_fails_once_is_tried_again(server, monkeypatch):
    handler, answers = http.server.SimpleHTTPRequestHandler, [lambda request: request.send_error(503)]
    usual = handler.do_GET
    monkeypatch.setattr(handler, "do_GET", lambda request: (answers.pop() if answers else usual)(request))
    assert (len(one_sweep()), server[1]) == (80, [f"/{NAME}"] * 2)


def test_other_bytes_are_never_unpickled(server, tmp_path, monkeypatch):
    server[0].write_bytes(b"not the file")
    monkeypatch.setattr(pd, "read_pickle", None)
    with pytest.raises(source.UnavailableError, match="SHA256"):
        one_sweep()
    monkeypatch.setenv("RETUNE_PUBLISHED_DIR", str(tmp_path / "served"))
    with pytest.raises(source.UnavailableError, match="checksum differs"):
        one_sweep()


def test_a_local_copy_is_used_without_a_download_and_a_missing_file_says_how_to_supply_one(
    server, tmp_path, monkeypatch
):
    with pytest.raises(source.UnavailableError, match=r"download failed.*RETUNE_PUBLISHED_DIR"):
        load("published", hyperparameters=["discount"])
    server[1].clear()
    monkeypatch.setenv("RETUNE_PUBLISHED_DIR", str(tmp_path / "served"))
    assert (len(one_sweep()), server[1]) == (80, [])
