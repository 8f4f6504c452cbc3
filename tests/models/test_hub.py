"""Fetching by hub id, from a stand-in for the Hub on this machine."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

COMMIT = "a" * 40


@pytest.fixture
def hub(save_tiny_gpt2, tmp_path):
    """Serves a sharded checkpoint as `local/tiny`, and lists the paths asked for."""
    folder, asked = tmp_path / "served", []
    save_tiny_gpt2(folder, shard="16KB")

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            file = folder / self.path.rpartition("/")[2]
            known = self.path.startswith("/local/tiny/")
            body = file.read_bytes() if known and file.is_file() else b""
            self.send_response(200 if body else 404)
            if not body:
                self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": tmp_path / "home",
            "HF_HUB_CACHE": tmp_path / "cache",
            "HF_HUB_OFFLINE": "0",
            "HF_TOKEN": "",
            "no_proxy": "127.0.0.1",
        }
        yield environment, asked
        server.shutdown()


def test_checking_fetches_only_the_configuration(python, hub):
    environment, asked = hub
    assert python("-m", "weaves", "check", "local/tiny", **environment).status == 0
    assert {path for path in asked if "/resolve/" in path} == {
        "/local/tiny/resolve/main/config.json"
    }


def test_files_come_from_one_commit_and_then_need_no_network(python, hub):
    environment, asked = hub
    command = ("-m", "weaves", "run", "local/tiny", "--prompt", "a", "--json")
    online = python(*command, **environment)
    assert online.status == 0, online.err
    shards = [path for path in asked if path.endswith(".safetensors")]
    assert shards and all(COMMIT in path for path in shards)
    assert python(*command, **environment | {"HF_HUB_OFFLINE": "1"}).json == online.json


@pytest.mark.parametrize(
    ("offline", "words"), [("0", "nor a model that the Hub shows"), ("1", "could not be fetched")]
)
def test_a_model_that_cannot_be_had_is_bad_input(python, hub, offline, words):
    outcome = python("-m", "weaves", "check", "local/other", **hub[0] | {"HF_HUB_OFFLINE": offline})
    assert outcome.status == 2 and words in outcome.err and "Traceback" not in outcome.err
