"""Models changing under workers that are busy on Apache Kafka."""

from collections import defaultdict
from itertools import groupby

import msgpack
import numpy as np
import pytest

from streampz.messages.envelope import SOURCE, parse_source
from streampz.registry import Registry, Release
from streampz.registry.publishing import publish, rollback
from tests.brokers import wait_until
from tests.stream.ledger import Pipeline, read_committed
from tests.stream.support import GALAXY


def test_publishing_corruption_and_rollback_under_load_lose_nothing(kafka, s3_url, model, twin, lsst_model):
    registry = Registry(s3_url)

    def all_serve(expected, stale=0):
        for worker in pipeline.workers:
            wait_until(lambda w=worker: w.metric("streampz_model_info", digest=expected.digest), "the model")
            wait_until(lambda w=worker: w.metric("streampz_model_stale") == stale, "the registry's state to show")
            pipeline.serving(worker, 100)
        pipeline.catch_up()

    publish(registry, "live", model)
    with Pipeline(kafka, f"{registry.url}#live", rate=1000, model_interval=0.2) as pipeline:
        for worker in [pipeline.add_worker(), pipeline.add_worker()]:
            worker.ready()
        all_serve(model)
        publish(registry, "live", twin)
        all_serve(twin)

        registry.store.write(f"models/{'0' * 64}.spz", b"STREAMPZ and then nothing of use" * 9)
        registry.channel("live").append(
            Release(number=3, action="publish", digest="0" * 64, fingerprint="", previous=2)
        )
        all_serve(twin, stale=1)
        rollback(registry, "live")
        all_serve(twin)
        publish(registry, "live", lsst_model, force=True)
        all_serve(twin, stale=1)
        assert all(worker.metric("streampz_model_failures_total") >= 2 for worker in pipeline.workers)

        rollback(registry, "live")
        rollback(registry, "live")
        all_serve(model)
        pipeline.audit()

    table = {name: [value] for name, value in GALAXY.items()}
    z_mean = {each.digest: each.predict(table).z_mean[0] for each in (model, twin)}
    assert z_mean[model.digest] != pytest.approx(z_mean[twin.digest])
    models = defaultdict(dict)
    for record in read_committed(kafka.address, [pipeline.output]):
        result = msgpack.unpackb(record.value())
        assert np.ravel(result["z_mean"])[0] == pytest.approx(z_mean[result["model"]])
        _, partition, offset = parse_source(dict(record.headers())[SOURCE])
        models[partition][offset] = result["model"]
    for by_offset in models.values():
        in_order = groupby(by_offset[offset] for offset in sorted(by_offset))
        assert [digest for digest, _ in in_order] == [model.digest, twin.digest, model.digest]
