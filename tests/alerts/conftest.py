import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import streampz
from streampz import hosts
from tests.alerts.samples import ARCSEC, rubin_schema, sources


@pytest.fixture(scope="session")
def ztf_model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "ztf.spz"
    streampz.train(None, recipe="ztf", preset="paper").save(path)
    return path


@pytest.fixture(scope="session")
def ztf_model(ztf_model_path):
    return streampz.load(ztf_model_path)


@pytest.fixture(scope="session")
def index_path(tmp_path_factory):
    """Galaxy 42, one arcsecond north of where a made-up Rubin alert is by default."""
    return str(hosts.build([sources(150, 2 + ARCSEC, ids=[42])], tmp_path_factory.mktemp("hosts") / "one.hosts").path)


@pytest.fixture
def schema_file(tmp_path):
    path = tmp_path / "1101.avsc"
    path.write_text(json.dumps(rubin_schema()))
    return path


@pytest.fixture
def registry():
    """A stand-in for a schema registry: it serves `.routes` as JSON, or `.fault` (status, body) while that is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers.get("Authorization")))
            found = (200, server.routes[self.path]) if self.path in server.routes else (404, {"error_code": 40403})
            status, body = server.fault or found
            self.send_response(status)
            self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.routes, server.requests, server.fault = {}, [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def samples(test_data):
    return test_data / "alerts"


@pytest.fixture
def build(tmp_path):
    """Builds an index of these chunks, each time in a new file."""
    names = (tmp_path / f"{number}.hosts" for number in itertools.count())
    return lambda *chunks, **options: hosts.build(chunks, next(names), **options)
