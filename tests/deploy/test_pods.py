"""The pods that Kubernetes makes from the chart, run as processes on Apache Kafka and watched by Prometheus."""

import json
import math
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import urlencode

import msgpack
import pyarrow.parquet as pq
import pytest
import yaml

from streampz.cli import app
from streampz.data import sample
from streampz.registry import load
from tests.brokers import free_port, wait_until
from tests.deploy.cluster import Namespace
from tests.deploy.programs import CHART, ROOT, get, run, running
from tests.deploy.test_chart import EVERYTHING, PRODUCTION
from tests.stream.support import galaxy, succeeds

RULES = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yaml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())
GALAXIES = 5000


@pytest.fixture(scope="module")
def release(cluster, kafka, tmp_path_factory):
    """The production chart, after its retraining job has run once and its worker has answered a catalogue."""
    folder, namespace, port = tmp_path_factory.mktemp("pods"), Namespace(cluster), free_port()
    claims = {name: tmp_path_factory.mktemp(name) for name in ("streampz-registry", "streampz-training")}
    pq.write_table(pq.read_table(sample("sdss", "train"))[:500], claims["streampz-training"] / "spectroscopic.parquet")
    topics = {"input": kafka.topic(2), "output": kafka.topic(), "deadLetter": kafka.topic()}
    values = {
        "kafka": {"brokers": kafka.address, **topics},
        "http": {"host": "127.0.0.1", "port": port},
        "retrain": {"recipe": "sdss"},
    }
    namespace.helm("install", "r", CHART, PRODUCTION, "--values=-", input=json.dumps(values))
    namespace.kubectl("create", "job", "first-model", "--from=cronjob/r-streampz-retrain")
    job, job_env = namespace.process(namespace.pod("retrain"), folder / "retrain", claims)
    first_run = run(*job, env=job_env).stdout
    pod = namespace.pod("worker")
    command, env = namespace.process(pod, folder / "worker", claims)
    with running(*command, env=env, log=folder / "worker.log") as worker:
        startup = pod["spec"]["containers"][0]["startupProbe"]
        budget_s = startup["periodSeconds"] * startup["failureThreshold"]
        wait_until(lambda: worker.poll() is not None or probe(pod, startup), "the startup probe", budget_s)
        kafka.produce(topics["input"], [b"not a galaxy"])
        succeeds("feed", sample("sdss", "test"), brokers=kafka.address, topic=topics["input"], batch=100)
        results = [msgpack.unpackb(record.value) for record in kafka.consume(topics["output"], GALAXIES // 100)]
        kafka.consume(topics["deadLetter"], 1)
        yield SimpleNamespace(
            namespace=namespace,
            port=port,
            input=topics["input"],
            pod=pod,
            results=results,
            digest=load(f"{claims['streampz-registry']}#production").digest,
            first_run=first_run,
            retrain=lambda: run(*job, env=job_env).stdout,
        )
        worker.terminate()
        assert worker.wait(pod["spec"]["terminationGracePeriodSeconds"]) == 0


def probe(pod, settings):
    ports = {port["name"]: port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]}
    return get(ports[settings["httpGet"]["port"]], settings["httpGet"]["path"])


def test_the_job_publishes_once_and_then_has_nothing_to_do(release):
    assert f"now has model {release.digest} (release 1)" in release.first_run
    assert "nothing to do" in release.retrain()


def test_the_worker_serves_the_job_s_model_and_answers_all_three_probes(release):
    assert [result["model"] for result in release.results] == [release.digest] * (GALAXIES // 100)
    container = release.pod["spec"]["containers"][0]
    assert all(probe(release.pod, container[f"{name}Probe"]) for name in ("startup", "readiness", "liveness"))


def test_helm_test_passes_on_a_live_worker_and_its_pod_fails_without_one(release, tmp_path):
    namespace = release.namespace
    with ThreadPoolExecutor() as pool:
        helm = pool.submit(namespace.helm, "test", "r", "--timeout=2m")
        (*command, url), env = namespace.process(namespace.pod("test"), tmp_path, {})
        assert url == f"http://r-streampz:{namespace.get('service', 'r-streampz')['spec']['ports'][0]['port']}"
        assert release.digest in run(*command, f"http://127.0.0.1:{release.port}", env=env).stdout
        succeeded = json.dumps({"status": {"phase": "Succeeded"}})
        namespace.kubectl("patch", "pod", "r-streampz-test", "--subresource=status", "--patch", succeeded)
        assert "Succeeded" in helm.result().stdout
    assert run(*command, f"http://127.0.0.1:{free_port()}", env=env, check=False).returncode != 0


def test_promtool_passes_the_live_metrics(release):
    run("promtool", "check", "metrics", input=get(release.port, "/metrics"))


def test_every_metric_that_a_rule_or_the_dashboard_names_exists(release):
    live = set(re.findall(r"^(\w+)[{ ]", get(release.port, "/metrics"), re.MULTILINE))
    queries = [rule["expr"] for rule in RULES] + [query for _, query in panel_queries()]
    named = {name for query in queries for name in re.findall(r"\b(?:streampz|process)_\w+|\w+(?=\{job)", query)}
    assert len(named) > 15
    assert named <= live


def panel_queries():
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            variables = {"$job": "streampz", "$namespace": ".*", "$__rate_interval": "1m"}
            yield panel["title"], re.sub(r"\$[a-z_]+", lambda name, known=variables: known[name[0]], target["expr"])


def test_prometheus_draws_every_panel_from_the_live_worker_and_evaluates_every_rule(release, kafka, tmp_path):
    config = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    (job,) = config["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{release.port}"]}]
    (tmp_path / "prometheus.yaml").write_text(yaml.safe_dump(config))
    shutil.copy(ROOT / "deploy/prometheus/alerts.yaml", tmp_path)
    port = free_port()

    def ask(path, **parameters):
        return json.loads(get(port, f"/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def values(query):
        return [float(point["value"][1]) for point in ask("query", query=query)["result"]]

    options = f"--web.listen-address=127.0.0.1:{port}", "--config.file=prometheus.yaml", "--storage.tsdb.path=data"
    with running("prometheus", *options, cwd=tmp_path, log=tmp_path / "log"):
        wait_until(lambda: get(port, "/-/ready") and values("streampz_ready"), "the first scrape")
        kafka.produce(release.input, [galaxy(), b"not a galaxy"])
        wait_until(lambda: values("increase(streampz_galaxies_total[1m]) > 0"), "the next")
        wait_until(lambda: values("streampz_lag_messages"), "the lag to be known")
        for title, query in panel_queries():
            assert values(query) and all(map(math.isfinite, values(query))), title
        wait_until(lambda: "StreampzDeadLetters" in str(ask("alerts")), "the dead letter to be noticed")
        assert [rule["health"] for rule in ask("rules")["groups"][0]["rules"]] == ["ok"] * len(RULES)
        assert not {"StreampzDown", "StreampzStalled"} & {a["labels"]["alertname"] for a in ask("alerts")["alerts"]}


def test_serve_understands_every_setting_that_the_chart_can_give(namespace, tmp_path, monkeypatch):
    secrets = {
        "ca": {"ca.crt": "their authority"},
        "own-ca": {"ca.crt": "our authority"},
        "client": {"tls.crt": "certificate", "tls.key": "key"},
        "login": {"password": "theirs"},
        "own-login": {"password": "ours"},
        "reader": {"READER": "yes"},
    }
    for name, keys in secrets.items():
        namespace.kubectl("create", "secret", "generic", name, *(f"--from-literal={k}={v}" for k, v in keys.items()))
    namespace.kubectl("create", "configmap", "schemas", "--from-literal=alert.avsc={}")
    namespace.helm("install", "r", CHART, *EVERYTHING)
    (_, *arguments), env = namespace.process(namespace.pod("worker"), tmp_path / "root", {"hosts": tmp_path})

    calls = []
    monkeypatch.setattr("streampz.stream.service.serve", lambda *settings: calls.append(settings))
    for name, value in env.items():
        if name.startswith("STREAMPZ_"):
            monkeypatch.setenv(name, value)
    app(arguments, standalone_mode=False)
    ((_, source, sink, route, answers, alerts, lookups),) = calls
    files = source.tls_ca, source.tls_cert, source.tls_key, sink.tls_ca
    assert [path.read_text() for path in files] == ["their authority", "certificate", "key", "our authority"]
    logins = [(each.sasl_mechanism, each.sasl_username, each.secret("sasl_password")) for each in (source, sink)]
    assert logins == [("SCRAM-SHA-512", "007", "theirs"), ("OAUTHBEARER", "us", "ours")]
    assert (sink.sasl_token_url, sink.sasl_scope) == ("https://own.example/token", "write")
    assert (route.letters, answers.max_message_bytes, alerts.format) == ("refused", 1 << 24, "rubin")
    assert lookups.hosts == ["s3://bucket/nearby.hosts", f"{tmp_path}/root/hosts/hosts.idx"]
    assert lookups.hosts_scratch.is_dir()
