"""The chart as Helm renders it, and as a real API server takes it."""

import os
import re
import tomllib
from pathlib import Path

import pytest
import yaml

from tests.brokers import wait_until
from tests.deploy.programs import CHART, ROOT, run

PRODUCTION = f"--values={CHART}/values-production.yaml"
EVERYTHING = PRODUCTION, f"--values={Path(__file__).with_name('everything.yaml')}"


def template(*options, release="r", check=True):
    return run("helm", "template", release, CHART, *options, check=check, env=os.environ | {"KUBECONFIG": os.devnull})


def render(*options):
    """The first resource of each kind."""
    return {part["kind"]: part for part in reversed(list(yaml.safe_load_all(template(*options).stdout)))}


def pod_of(resource):
    return resource["spec"].get("jobTemplate", resource)["spec"]["template"]["spec"]


def dry_run(namespace, manifests):
    # Admission looks for a pod's account, which a dry run does not create.
    for part in yaml.safe_load_all(manifests):
        if part["kind"] == "ServiceAccount":
            namespace.kubectl("apply", "-f-", input=yaml.safe_dump(part))
    strict = "--dry-run=server", "--validate=strict", "--warnings-as-errors"
    return namespace.kubectl("apply", *strict, "-f-", input=manifests, check=False)


@pytest.mark.parametrize(
    ("release", "options"),
    [("r", ()), ("r", EVERYTHING), ("a" * 53, (PRODUCTION, "--set=autoscaling.mode=hpa"))],
    ids=["defaults", "everything", "hpa and the longest name"],
)
def test_the_api_server_accepts_it_strictly_under_the_restricted_profile(namespace, release, options):
    done = dry_run(namespace, template(*options, "--namespace", namespace.name, release=release).stdout)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("readinessProbe", "readynessProbe", "unknown field"),
        ("runAsNonRoot: true", "runAsNonRoot: false", "restricted"),
    ],
)
def test_the_same_check_catches_a_planted_mistake(namespace, right, wrong, complaint):
    done = dry_run(namespace, template("--namespace", namespace.name).stdout.replace(right, wrong))
    assert done.returncode != 0
    assert complaint in done.stderr


def test_it_installs_upgrades_and_rolls_back(namespace):
    def state():
        kinds = "deployment,cronjob,pdb,scaledobject,servicemonitor,prometheusrule"
        resources = {item["kind"]: item for item in namespace.get(kinds)["items"]}
        config = tomllib.loads(namespace.data("configmap", "r-streampz")["worker.toml"])
        return set(resources), config["model"], resources["Deployment"]["spec"]["template"]

    namespace.helm("install", "r", CHART)
    kinds, model, pod = first = state()
    assert (kinds, model) == ({"Deployment"}, "/registry#production")
    assert namespace.pod("worker")["status"]["phase"] == "Pending"

    namespace.helm("upgrade", "r", CHART, PRODUCTION, "--set=registry.channel=staging")
    kinds, model, upgraded = state()
    assert kinds == {"Deployment", "CronJob", "PodDisruptionBudget", "ScaledObject", "ServiceMonitor", "PrometheusRule"}
    assert model == "/registry#staging"
    assert upgraded["metadata"]["annotations"]["checksum/config"] != pod["metadata"]["annotations"]["checksum/config"]
    wait_until(lambda: len(namespace.get("replicasets")["items"]) == 2, "the rollout to start")

    namespace.helm("rollback", "r", "1")
    assert state() == first


@pytest.mark.parametrize(("mode", "kind"), [("keda", "ScaledObject"), ("hpa", "HorizontalPodAutoscaler")])
def test_one_autoscaler_owns_the_replica_count(mode, kind):
    fixed, scaled = render("--set=replicaCount=3"), render(f"--set=autoscaling.mode={mode}")
    assert fixed["Deployment"]["spec"]["replicas"] == 3
    assert "replicas" not in scaled["Deployment"]["spec"]
    assert scaled.keys() - fixed.keys() == {kind}
    assert scaled[kind]["spec"]["scaleTargetRef"]["name"] == scaled["Deployment"]["metadata"]["name"]


@pytest.mark.parametrize(
    ("resources", "threads"),
    [
        ('{"limits": {"cpu": 4}}', "4"),
        ('{"limits": {"cpu": "2500m"}}', "2"),
        ('{"limits": {"cpu": "3.9"}}', "3"),
        ('{"limits": {"cpu": 0.5}}', "1"),
        ('{"limits": null, "requests": {"cpu": "3"}}', "3"),
        ('{"limits": null, "requests": null}', "1"),
    ],
)
def test_thread_counts_follow_the_cpu_limit(resources, threads):
    parts = render(PRODUCTION, f"--set-json=resources={resources}", f"--set-json=retrain.resources={resources}")
    for kind in ("Deployment", "CronJob"):
        variables = pod_of(parts[kind])["containers"][0]["env"]
        assert [variable["value"] for variable in variables if variable["name"].endswith("THREADS")] == [threads] * 4
    assert f"--threads={threads}" in pod_of(parts["CronJob"])["containers"][0]["args"]


def test_a_target_reaches_the_job_and_mounts_its_claim():
    settings = "--set=retrain.catalog=s3://bucket/spectra.parquet", "--set=retrain.target=/data/stream.parquet"
    container = pod_of(render(PRODUCTION, *settings)["CronJob"])["containers"][0]
    assert "--target=/data/stream.parquet" in container["args"]
    assert "/data" in [mount["mountPath"] for mount in container["volumeMounts"]]


def test_values_reach_the_worker_s_file_as_they_were_written():
    config = tomllib.loads(render(*EVERYTHING)["ConfigMap"]["data"]["worker.toml"])
    assert config["input_pattern"] == r'ztf_\d+_"public"'
    assert config["model"] == "s3://bucket/models#production"
    assert config["hosts"] == ["s3://bucket/nearby.hosts", "/hosts/hosts.idx"]
    assert repr([config[key] for key in ("max_message_bytes", "session_timeout", "exactly_once")]) == (
        "[16777216, 7.5, False]"
    )


def test_keda_watches_the_worker_s_own_group_with_its_credentials():
    parts = render(*EVERYTHING)
    config = tomllib.loads(parts["ConfigMap"]["data"]["worker.toml"])
    (trigger,) = parts["ScaledObject"]["spec"]["triggers"]
    settings, authentication = trigger["metadata"], parts["TriggerAuthentication"]
    assert (settings["bootstrapServers"], settings["consumerGroup"]) == (config["brokers"], config["group"])
    assert (settings["sasl"], settings["tls"], settings.get("topic")) == ("scram_sha512", "enable", None)
    assert trigger["authenticationRef"]["name"] == authentication["metadata"]["name"]
    secrets = {part["parameter"]: part["name"] for part in authentication["spec"]["secretTargetRef"]}
    assert secrets == {"ca": "ca", "cert": "client", "key": "client", "password": "login"}
    username = {"name": authentication["spec"]["env"][0]["name"], "value": "007"}
    assert username in pod_of(parts["Deployment"])["containers"][0]["env"]


def test_keda_gets_its_token_where_the_worker_does():
    login = {"mechanism": "OAUTHBEARER", "tokenUrl": "https://auth.example/token", "scope": "read"}
    parts = render(*EVERYTHING, *(f"--set=kafka.sasl.{name}={value}" for name, value in login.items()))
    variables = {each["name"]: each.get("value") for each in pod_of(parts["Deployment"])["containers"][0]["env"]}
    given = {each["parameter"]: variables[each["name"]] for each in parts["TriggerAuthentication"]["spec"]["env"]}
    assert given == {"username": "007", "oauthTokenEndpointUri": login["tokenUrl"], "scopes": "read"}
    assert parts["ScaledObject"]["spec"]["triggers"][0]["metadata"]["sasl"] == "oauthbearer"


def test_selectors_find_the_workers_and_no_other_pod():
    parts = render(*EVERYTHING)
    pods = [parts["Deployment"]["spec"]["template"], parts["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]]
    labels = [pod["metadata"]["labels"].items() for pod in (*pods, parts["Pod"])]
    for selector in (
        parts["Service"]["spec"]["selector"],
        parts["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"],
    ):
        assert [selector.items() <= pod for pod in labels] == [True, False, False]
    monitor = parts["ServiceMonitor"]["spec"]
    assert monitor["selector"]["matchLabels"].items() <= parts["Service"]["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == parts["Service"]["spec"]["ports"][0]["name"]


def test_the_network_policy_opens_every_broker_s_port():
    rule = render(*EVERYTHING)["NetworkPolicy"]["spec"]["egress"][1]
    assert sorted(port["port"] for port in rule["ports"]) == [443, 9092, 9093, 9094]


def test_only_the_job_gets_the_credentials_that_write_and_no_claim_is_needed_for_urls():
    parts = render(*EVERYTHING)
    worker, job = pod_of(parts["Deployment"]), pod_of(parts["CronJob"])
    assert [pod["containers"][0]["envFrom"][0]["secretRef"]["name"] for pod in (worker, job)] == ["reader", "writer"]
    assert not any("persistentVolumeClaim" in volume for volume in job["volumes"])
    assert "Secret" not in parts


def test_overrides_change_the_rules_and_promtool_accepts_them(tmp_path):
    spec = render(*EVERYTHING)["PrometheusRule"]["spec"]
    rules = {rule["alert"]: rule for rule in spec["groups"][0]["rules"]}
    lagging = rules["StreampzLagging"]
    assert (float(lagging["expr"].split()[-1]), lagging["for"], lagging["labels"]["severity"]) == (
        1e6,
        "1m",
        "critical",
    )
    assert "StreampzDriftCells" not in rules
    assert all(
        rule["expr"].count("{") == rule["expr"].count('{job="r-streampz", namespace=') for rule in rules.values()
    )
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(spec))
    run("promtool", "check", "rules", tmp_path / "rules.yaml")


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("replicas=2", "replicas"),
        ("kafka.broker=a:1", "broker"),
        ("autoscaling.mode=both", "autoscaling/mode"),
        ("terminationGracePeriodSeconds=10", "terminationGracePeriodSeconds"),
        ("kafka.sasl.mechanism=PLAIN", "existingSecret"),
        ("kafka.sasl.mechanism=OAUTHBEARER", "tokenUrl"),
        ("kafka.tls.caSecret=ca", "tls/enabled"),
        ("outputKafka.tls.enabled=true", "outputKafka/brokers"),
        ("autoscaling.minReplicas=9", "maxReplicas"),
        ("config.sasl_password=hunter2", "sasl_password"),
        ("hostIndex.url=https://me:hunter2@host/x.hosts", "hostIndex"),
        ("hostIndex.layers={nearby.hosts}", "needs hostIndex.existingClaim"),
        ("config.schema_registry=https://me:hunter2@host", "schema_registry"),
        ("config.brokers=a:1", "brokers"),
        ("registry.url=s3://key:hunter2@bucket", "registry/url"),
        ("registry.existingClaim=", "registry.url"),
        ("prometheusRule.overrides.StreampzLag.for=1m", "no alert StreampzLag"),
        ("prometheusRule.overrides.StreampzDown.threshold=1", "no threshold"),
    ],
)
def test_a_wrong_value_is_refused_by_name(setting, named):
    done = template(PRODUCTION, "--set", setting, check=False)
    assert done.returncode != 0
    assert named in done.stderr
    assert "hunter2" not in done.stderr


def test_the_manual_s_example_values_render(tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "deploying.md").read_text(), re.DOTALL)
    (tmp_path / "site.yaml").write_text("".join(examples))
    assert {"TriggerAuthentication", "CronJob"} <= render(PRODUCTION, f"--values={tmp_path}/site.yaml").keys()


def test_the_chart_lints_and_has_the_package_s_version():
    run("helm", "lint", "--strict", CHART)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
