"""The commands of docs/walkthroughs.md as they are written, on real alerts, Apache Kafka and Kubernetes."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from astropy.table import Table

from streampz import hosts
from streampz.flags import Flag
from tests.alerts.samples import ARCSEC, read_avro, rubin_alert, sources
from tests.brokers import free_port, wait_until
from tests.deploy.programs import CHART, ROOT, get, program, run, running

ZTF, RUBIN = (ROOT / "docs/walkthroughs.md").read_text().split("\n## ")[1:]


def blocks(text, language, kafka):
    text = re.sub(r"(kafka\.kafka\.svc|127\.0\.0\.1):9092", kafka.address, text)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def shell(script, folder, env=os.environ):
    """What a script prints. All that it starts ends with it."""
    env = {**env, "PATH": f"{Path(sys.executable).parent}:{env['PATH']}", "PYTHONPATH": str(ROOT)}
    with (log := folder / "shell.log").open("w") as errors:
        command = [program("bash"), "-ec", script]
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=errors, start_new_session=True
        )
    try:
        printed = process.communicate(timeout=600)[0]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, log.read_text()
    return printed


def create_topics(kafka, names):
    for name in names:
        kafka.topic(name=name)


def test_ztf_on_kubernetes_with_no_training_set(namespace, kafka, test_data, tmp_path):
    topics, install, try_out = blocks(ZTF, "sh", kafka)
    create_topics(kafka, re.findall(r"--topic (\S+)", topics))
    for text in blocks(ZTF, "yaml", kafka):
        (tmp_path / text.split()[1]).write_text(text)
    (tmp_path / "helm").symlink_to(ROOT / "helm")
    (tmp_path / "ztf-alerts").symlink_to(test_data / "alerts/ztf")
    (registry := tmp_path / "volume").mkdir()
    own = f"--set http.host=127.0.0.1,http.port={free_port()}"
    install = re.sub("^(kubectl|helm)", rf"\1 -n {namespace.name}", install, flags=re.M)
    shell(install.replace("site.yaml", f"site.yaml {own}"), tmp_path, namespace.env)
    claims = {claim["metadata"]["name"]: registry for claim in namespace.get("pvc")["items"]}

    job, env = namespace.process(namespace.pod("retrain"), tmp_path / "job", claims)
    run(*job, "--preset=paper", env=env)
    command, env = namespace.process(namespace.pod("worker"), tmp_path / "worker", claims)
    with running(*command, env=env, log=tmp_path / "worker.log"):
        results = list(map(json.loads, shell(try_out, tmp_path).splitlines()))

    assert len(results) == 13 and all(result["alert_object_id"].startswith("ZTF") for result in results)
    assert [result["z_best_source"] for result in results if result["z_best"]] == ["photometric"]


def sweep(path, ra, dec, rng):
    """Galaxies at these positions, and a DUP on each, as the Legacy Surveys write them."""
    count = 2 * len(ra)
    table = Table({"RELEASE": [10000] * count, "BRICKID": [rng.integers(1e5)] * count, "OBJID": np.arange(count)})
    table.update({"RA": ra.repeat(2), "DEC": dec.repeat(2), "TYPE": ["DUP", "REX"] * len(ra)})
    measured = (table["TYPE"] != "DUP").astype("f4")
    table.update({"SHAPE_R": 2 * measured, "SHAPE_E1": 0 * measured, "SHAPE_E2": 0 * measured})
    for band, flux in zip(["G", "R", "Z", "W1", "W2"], [4, 12, 25, 35, 25], strict=True):
        table[f"FLUX_{band}"] = measured * flux * rng.lognormal(0, 0.2, count)
        table[f"FLUX_IVAR_{band}"], table[f"MW_TRANSMISSION_{band}"] = 50 * measured, np.full(count, 0.95)
    table.write(path)


def test_rubin_from_a_folder_of_sweeps(kafka, test_data, tmp_path):
    (tmp_path / "alerts.avro").symlink_to(next((test_data / "alerts/rubin").iterdir()))
    alerts, rng = [alert["diaSource"] for alert in read_avro(tmp_path / "alerts.avro")[1]], np.random.default_rng(0)
    (tmp_path / "sweeps").mkdir()
    for number, alert in enumerate(alerts[1:]):
        east, north = np.c_[[0, 1], rng.uniform(60, 600, (2, 100))] * ARCSEC
        sweep(tmp_path / f"sweeps/sweep-{number}.fits", alert["ra"] + east, alert["dec"] + north, rng)
    (tmp_path / "nearby.csv").write_text(f"id,ra,dec,z_helio\n7,{alerts[2]['ra']},{alerts[2]['dec'] + ARCSEC},0.125\n")
    create_topics(kafka, re.findall(r"`(rubin-[\w.-]+)`", RUBIN))

    script = "".join(blocks(RUBIN, "sh", kafka)).replace("streampz train", "streampz train --preset paper")
    results = list(map(json.loads, shell(script, tmp_path).splitlines()))

    for result, row, alert in zip(
        results, pq.read_table(tmp_path / "results.parquet").to_pylist(), alerts, strict=True
    ):
        assert result.items() >= (row | {"diaSource.midpointMjdTai": alert["midpointMjdTai"]}).items()
        assert (result["alert_object_id"], result["alert_ra"]) == (alert["diaObjectId"], alert["ra"])
    assert [result["z_best_source"] and result["z_best_source"][0] for result in results] == [
        None,
        *"psp",
        None,
        "p",
        None,
    ]
    assert results[0]["flags"] & Flag.OUTSIDE_FOOTPRINT
    assert (results[2]["host_id"], results[2]["z_best"], results[2]["host2_id"]) == (7, 0.125, None)
    assert results[2]["host_mag_w1"] < results[2]["host_mag_g"] and -17 < results[2]["alert_absolute_mag"] < -16


def test_the_chart_fetches_a_host_index_from_a_url(namespace, kafka, lsst_model_path, web, tmp_path):
    index, port = hosts.build([sources(150, 2, ids=[42])], web.folder / "deep.hosts"), free_port()
    topics = {name: kafka.topic() for name in ("input", "output", "deadLetter")}
    values = {"kafka": {"brokers": kafka.address, **topics}, "http": {"host": "127.0.0.1", "port": port}}
    values |= {"hostIndex": {"url": f"{web.url}/deep.hosts"}, "config": {"format": "rubin", "framing": "json"}}
    namespace.helm("install", "r", CHART, "--values=-", input=json.dumps(values))
    shell(f"streampz model publish {lsst_model_path} --registry volume --channel production", tmp_path)
    command, env = namespace.process(
        namespace.pod("worker"), tmp_path / "pod", {"streampz-registry": tmp_path / "volume"}
    )
    with running(*command, env=env, log=tmp_path / "worker.log"):
        kafka.produce(topics["input"], [json.dumps(rubin_alert() | {"cutout": None}).encode()])
        assert index.digest.encode() in kafka.consume(topics["output"], 1)[0].value
        wait_until(lambda: index.digest in (get(port, "/metrics") or ""), "the index's metric")
