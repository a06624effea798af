"""TLS, mutual TLS and SASL listeners on a real broker, and the causes given when they refuse us."""

import base64
import json
import re
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from streampz.errors import StreampzError
from streampz.stream.kafka.link import Link
from streampz.stream.kafka.publisher import Publisher
from streampz.stream.settings import Cluster
from tests.brokers import Broker, WorkerProcess, free_port, wait_until
from tests.stream.ledger import Pipeline
from tests.stream.support import failure, galaxy
from tests.support import require

PASSWORD = "correct-horse"
MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


def certificate(folder, name, *arguments):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
    command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def secure(kafka, tmp_path_factory):
    require(shutil.which("openssl") is not None, "making certificates needs openssl")
    folder = tmp_path_factory.mktemp("secure")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certificate(folder, "ca", "-nodes", "-addext", "keyUsage=keyCertSign")
    certificate(folder, "stranger", "-nodes")
    certificate(folder, "broker", "-nodes", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certificate(folder, "client", "-passout", f"pass:{PASSWORD}", *signed)
    (folder / "keystore.pem").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())
    (folder / "password").write_bytes(f"{PASSWORD}\r\n".encode())
    (folder / "wrong").write_text("battery-staple")
    protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", "TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_SSL"}
    ports = {name: free_port() for name in protocols}
    at = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    login = "org.apache.kafka.common.security.{} required{};".format
    properties = {
        "listeners": ",".join(f"{name}://{address}" for name, address in at.items()),
        "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
        "controller.quorum.voters": f"1@{at['CONTROLLER']}",
        "auto.create.topics.enable": "false",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.mtls.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join([*MECHANISMS, "OAUTHBEARER"]),
        "listener.name.sasl.oauthbearer.sasl.jaas.config": login("oauthbearer.OAuthBearerLoginModule", ""),
        "listener.name.sasl.oauthbearer.connections.max.reauth.ms": 3_600_000,
        "listener.name.sasl.plain.sasl.jaas.config": login("plain.PlainLoginModule", f' user_ann="{PASSWORD}"'),
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": login("scram.ScramLoginModule", ""),
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": login("scram.ScramLoginModule", ""),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:ann;User:CN=client",
    }
    users = [f"--add-scram={mechanism}=[name=ann,password={PASSWORD}]" for mechanism in MECHANISMS[1:]]
    users.append(f"--add-scram=SCRAM-SHA-256=[name=guest,password={PASSWORD}]")
    with Broker(folder / "broker", ports["PLAINTEXT"], properties, users) as broker:
        trust = {"tls_ca": folder / "ca.pem"}
        client = {"tls_cert": folder / "client.pem", "tls_key": folder / "client.key"}
        user = {"sasl_mechanism": "SCRAM-SHA-512", "sasl_username": "ann", "sasl_password_file": folder / "password"}
        yield SimpleNamespace(
            broker=broker,
            folder=folder,
            plain={"brokers": broker.address},
            tls={"brokers": at["TLS"], **trust},
            mtls={"brokers": at["MTLS"], **trust, **client, "tls_key_password_file": folder / "password"},
            sasl={"brokers": at["SASL"], **trust, **user},
        )


@pytest.fixture
def issuer(secure):
    """An OAuth token endpoint on TLS. Its tokens are unsigned, as Kafka's default validator wants, and brief."""

    def encoded(claims):
        return base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"]))
            login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
            known = (login, form) == (f"ann:{PASSWORD}", b"grant_type=client_credentials&scope=alerts")
            claims = {"sub": "ann", "iat": time.time() - 1, "exp": time.time() + 6}
            server.tokens.append(f"{encoded({'alg': 'none'})}.{encoded(claims)}.")
            self.send_response(200 if known else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": server.tokens[-1], "expires_in": 6} if known else {}).encode())

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(secure.folder / "keystore.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket, server.tokens = context.wrap_socket(server.socket, server_side=True), []
        url = f"https://127.0.0.1:{server.server_port}/oauth2/token"
        server.options = secure.sasl | {"sasl_mechanism": "OAUTHBEARER", "sasl_token_url": url, "sasl_scope": "alerts"}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_oauth_serves_through_the_expiry_of_its_tokens_and_logs_none(secure, issuer, model_path):
    with Pipeline(secure.broker, model_path, **issuer.options, log_level="debug") as pipeline:
        worker = pipeline.serving(pipeline.add_worker())
        wait_until(lambda: len(issuer.tokens) >= 4, "the first token to be long expired")
        pipeline.serving(worker)
        pipeline.audit()
        assert not any(secret in worker.log for secret in (PASSWORD, *issuer.tokens))


@pytest.mark.parametrize(
    ("change", "cause"), [("sasl_password_file", "HTTP 401"), ("tls_ca", "certificate verify failed")]
)
def test_a_token_that_cannot_be_had_is_explained(secure, issuer, change, cause):
    wrong = secure.folder / ("stranger.pem" if change == "tls_ca" else "wrong")
    with pytest.raises(StreampzError, match=f"cannot get a token from https.*{cause}"):
        Link(Cluster(**issuer.options | {change: wrong}))


def test_a_group_or_topic_that_the_acls_refuse_stops_the_worker_at_its_start(secure, model_path):
    """As Rubin's cluster does, this one grants a user the groups that begin with its name."""

    def allow(operation, kind, prefix):
        pattern = ResourcePattern(ResourceType[kind], prefix, ACLResourcePatternType.PREFIXED)
        with secure.broker.admin() as admin:
            acl = ACL("User:guest", "*", ACLOperation[operation], ACLPermissionType.ALLOW, pattern)
            assert admin.create_acls([acl])["succeeded"]

    def refusal(**more):
        with WorkerProcess(**options | more) as worker:
            assert worker.process.wait(60) == 1 and not worker.events("ready")
            return worker.log.splitlines()[-1]

    source, output, letters = (secure.broker.topic(name=f"guest-{name}") for name in ("in", "out", "letters"))
    options = secure.sasl | {"sasl_username": "guest", "sasl_mechanism": "SCRAM-SHA-256", "model": model_path}
    options |= {"input": source, "output": output, "dead_letter": letters}
    allow("WRITE", "TOPIC", "guest-")
    allow("READ", "GROUP", "guest")
    assert f"may not read topic {source}" in refusal(group="guest-1")
    allow("READ", "TOPIC", "guest-")
    assert re.search(f"group streampz.{output}.*give --group", refusal())
    assert "transactional id" in refusal(group="guest-1", exactly_once=True)
    secure.broker.produce(source, [galaxy()])
    with WorkerProcess(**options, group="guest-1") as worker:
        worker.ready().reaches("messages_total", 1)


def test_every_input_is_answered_from_a_scram_listener_to_a_mutual_tls_one(secure, model_path):
    sink = {f"output_{name}": value for name, value in secure.mtls.items()}
    source = {name: value for name, value in secure.sasl.items() if name != "sasl_password_file"}
    with Pipeline(secure.broker, model_path, **source, **sink, log_level="debug") as pipeline:
        worker = pipeline.serving(pipeline.add_worker(env={"STREAMPZ_SASL_PASSWORD": PASSWORD}), 200)
        pipeline.audit()
        assert "kafka." in worker.log and PASSWORD not in worker.log


def test_transactions_work_over_scram(secure, model_path):
    with Pipeline(secure.broker, model_path, exactly_once=True, **secure.sasl) as pipeline:
        pipeline.serving(pipeline.add_worker(), 200)
        pipeline.audit()


@pytest.mark.parametrize(("listener", "mechanism"), [("tls", None), *(("sasl", name) for name in MECHANISMS)])
def test_each_way_of_connecting_works(secure, listener, mechanism):
    with closing(Link(Cluster(**getattr(secure, listener) | {"sasl_mechanism": mechanism}))) as link:
        assert link.message_limit(secure.broker.topic(max_message_bytes=12345)) == 12345


@pytest.mark.parametrize(
    ("listener", "change", "cause"),
    [
        ("sasl", {"sasl_password_file": "wrong"}, "check the password"),
        ("sasl", {"sasl_password_file": "wrong", "sasl_mechanism": "PLAIN"}, "check the password"),
        ("sasl", {"sasl_password_file": None, "sasl_mechanism": None, "sasl_username": None}, "--sasl-mechanism"),
        ("tls", {"tls_ca": "stranger.pem"}, "certificate verify failed.*--tls-ca"),
        ("tls", {"tls_ca": "password"}, "cannot read PEM certificates"),
        ("tls", {"tls_ca": None}, "needs --tls"),
        ("plain", {"tls": True}, "needs --tls"),
        ("mtls", {"tls_cert": None, "tls_key": None}, "--tls-cert"),
        ("mtls", {"tls_cert": "stranger.pem", "tls_key": "stranger.key"}, "--tls-cert"),
        ("mtls", {"tls_key_password_file": None}, "--tls-key and its password"),
    ],
)
def test_a_refused_connection_names_its_cause(secure, listener, change, cause):
    files = {
        name: secure.folder / value for name, value in change.items() if value and (secure.folder / str(value)).exists()
    }
    with pytest.raises(StreampzError, match=cause) as refusal:
        Link(Cluster(**getattr(secure, listener) | change | files, connect_timeout=2))
    assert not any(text in str(refusal.value) for text in ("\n", PASSWORD, "battery-staple"))


def test_a_wrong_password_ends_serve_with_one_line(secure, model_path):
    wrong = secure.sasl | {"sasl_password_file": secure.folder / "wrong"}
    assert "check the password" in failure("serve", model=model_path, input="a", output="b", connect_timeout=3, **wrong)


def test_a_missing_or_forbidden_topic_is_named(secure):
    with (
        closing(Link(Cluster(**secure.plain, connect_timeout=2))) as link,
        pytest.raises(StreampzError, match="topic absent does not exist"),
    ):
        Publisher(link, ["absent"])
    guest = secure.sasl | {"sasl_username": "guest", "sasl_mechanism": "SCRAM-SHA-256"}
    with closing(Link(Cluster(**guest))) as link:
        topic = secure.broker.topic()
        with pytest.raises(StreampzError, match=f"may not read topic {topic}"):
            link.require([topic], "read")
        with pytest.raises(StreampzError, match=f"cannot write to topic {topic}.*Authorization"):
            Publisher(link, [topic])
