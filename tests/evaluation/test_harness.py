"""The benchmarks' own logic. Nothing here is timed."""

import pytest

from benchmarks import common


@pytest.mark.parametrize(
    ("path", "stale"),
    [
        ("streampz/members/forest.py", True),
        ("streampz/data/spectra/El.sed", True),
        ("streampz/a_new_module.py", True),
        ("models/sdss.toml", True),
        ("streampz/stream/worker.py", False),
        ("streampz/__pycache__/model.pyc", False),
    ],
)
def test_a_cached_model_is_stale_after_any_edit_that_could_change_it(tmp_path, path, stale):
    (tmp_path / path).parent.mkdir(parents=True)
    digests = set()
    for text in ("before", "after"):
        (tmp_path / path).write_text(text)
        digests.add(common.source_digest(tmp_path / "streampz"))
    assert len(digests) == 1 + stale


def test_a_tables_digest_follows_its_values_alone(test_data):
    first, second = (common.table("sdss_mix", rows=50) for _ in range(2))
    assert common.table_digest(first) == common.table_digest(second)
    second["g"][7] += 0.001
    assert common.table_digest(first) != common.table_digest(second)


@pytest.mark.parametrize(
    ("value", "options", "met"),
    [
        (-9.9, {"at_most": -9.8}, True),
        (-9.7, {"at_most": -9.8}, False),
        (1e5, {"ratio": 1.9, "at_least": 2}, False),
        (0.7, {"at_least": 0.63, "at_most": 0.73}, True),
        (float("nan"), {"at_most": 1}, False),
    ],
)
def test_a_target_is_judged_on_the_ratio_where_there_is_one(value, options, met):
    assert common.row("a figure", value, **options)["met"] is met
