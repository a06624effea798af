"""serve's options, from the command line, variables and a file."""

from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from streampz.cli import app
from streampz.errors import InputError
from streampz.stream import service
from streampz.stream.kafka.connector import Connector

BASE = 'model = "m.spz"\nbrokers = ["127.0.0.1:1", "127.0.0.1:2"]\ninput = ["a", "b"]\noutput = "c"\n'
LOGIN, SECRET = "--sasl-username ann --sasl-mechanism", {"STREAMPZ_SASL_PASSWORD": "secret"}


@pytest.fixture
def parse(monkeypatch, tmp_path):
    """What serve is given for a file's extra lines, arguments and variables."""
    given = SimpleNamespace()

    def serve(service, source, sink, route, answers, *_):
        Connector(source, sink, route)
        vars(given).update(service=service, source=source, sink=sink, route=route, answers=answers)

    def run(lines="", arguments="", base=BASE, encoding="utf-8", **env):
        (tmp_path / "serve.toml").write_text(base + lines, encoding)
        words = ["serve", "--config", str(tmp_path / "serve.toml"), *arguments.split()]
        result = CliRunner().invoke(app, words, env=env, catch_exceptions=False)
        return given if result.exit_code == 0 else result.exit_code

    monkeypatch.setattr(service, "serve", serve)
    return run


def test_the_command_line_beats_a_variable_which_beats_the_file(parse):
    lines = "threads = 2\nmax-batch = 2\nmax_message_bytes = 2\nexactly_once = true"
    given = parse(lines, "--threads 4", STREAMPZ_THREADS="3", STREAMPZ_MAX_BATCH="3", encoding="utf-8-sig")
    assert (given.answers.threads, given.answers.max_batch, given.answers.max_message_bytes) == (4, 3, 2)
    assert given.route.exactly_once and given.route.inputs == ["a", "b"] and len(given.source.addresses) == 2
    assert given.sink == given.source and given.service.http_host == "127.0.0.1"


def test_a_second_cluster_inherits_no_credentials(parse, monkeypatch):
    monkeypatch.setenv("STREAMPZ_SASL_PASSWORD", "secret")
    login = "--sasl-mechanism PLAIN --sasl-username ann --tls --output-brokers 127.0.0.1:3"
    given = parse(arguments=login)
    assert given.source.secret("sasl_password") == "secret" and "secret" not in repr(given)
    assert (given.sink.sasl_username, given.sink.secret("sasl_password"), given.sink.tls) == (None, None, False)


def test_a_password_goes_without_tls_only_if_scram_hides_it_or_that_is_asked_for(parse):
    for login in ("SCRAM-SHA-256", "PLAIN --sasl-allow-cleartext"):
        assert not parse(arguments=f"{LOGIN} {login}", **SECRET).source.encrypted


def test_variables_that_kubernetes_adds_are_left_alone(parse):
    assert parse(STREAMPZ_SERVICE_HOST="x", STREAMPZ_PORT="tcp://x", STREAMPZ_TEST_DATA="x").route.output == "c"


@pytest.mark.parametrize("line", ["threads = 1.5", "threads = 0", 'pdf = "all"', "tls = 7"])
def test_a_bad_value_in_the_file_is_refused(parse, line):
    assert parse(line) == 2


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"lines": "thread = 2"}, "unknown key 'thread'; did you mean threads"),
        ({"lines": "[serve]\nthreads = 2"}, "unknown key 'serve'"),
        ({"lines": 'sasl_password = "x"'}, "did you mean sasl_password_file"),
        ({"lines": "threads 2"}, "not TOML"),
        ({"encoding": "utf-16"}, "not TOML in UTF-8"),
        ({"STREAMPZ_EXACTLY_ONE": "1"}, "did you mean STREAMPZ_EXACTLY_ONCE"),
        ({"arguments": "--brokers kafka://127.0.0.1:9092"}, "HOST:PORT"),
        ({"arguments": "--brokers 127.0.0.1:99999"}, "HOST:PORT"),
        ({"arguments": "--output a"}, "read its own topic a"),
        ({"arguments": "--output a/b"}, "no topic name"),
        ({"arguments": "--dead-letter c"}, "different topics"),
        ({"arguments": "--input-pattern x"}, "either --input or --input-pattern"),
        ({"arguments": "--input= --input-pattern c.+"}, "its own topic c.dead-letter"),
        ({"arguments": "--input= --input-pattern ("}, "no regular expression"),
        ({"arguments": "--exactly-once --output-brokers 127.0.0.1:3"}, "one cluster"),
        ({"arguments": "--output-tls"}, "needs --output-brokers"),
        ({"arguments": "--sasl-username ann"}, "needs --sasl-mechanism"),
        ({"arguments": "--sasl-mechanism PLAIN --sasl-username ann"}, "STREAMPZ_SASL_PASSWORD"),
        (SECRET | {"arguments": f"{LOGIN} PLAIN"}, "in clear; give --tls, or --sasl-allow-cleartext"),
        (SECRET | {"arguments": f"{LOGIN} OAUTHBEARER --sasl-token-url https://127.0.0.1:1"}, "in clear; give --tls"),
        (SECRET | {"arguments": f"{LOGIN} OAUTHBEARER --tls --sasl-token-url http://127.0.0.1:1"}, "use https"),
        (SECRET | {"arguments": f"{LOGIN} OAUTHBEARER --tls"}, "needs --sasl-token-url"),
        ({"arguments": "--sasl-scope alerts"}, "for --sasl-mechanism OAUTHBEARER"),
    ],
)
def test_a_mistake_is_named_before_anything_connects(parse, given, cause):
    with pytest.raises(InputError, match=cause):
        parse(**given)
