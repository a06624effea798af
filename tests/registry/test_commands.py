import json

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from streampz.cli import app
from streampz.data import sample
from streampz.errors import InputError
from streampz.registry import RegistryError
from streampz.registry.publishing import Refused, publish
from tests.stream.support import command


def cli(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_model_goes_through_staging_to_production_and_back(registry, clones, tmp_path):
    a, b = (model.digest for model in clones[:2])
    for model in clones[:2]:
        model.save(tmp_path / model.digest)
    staging, production = (("--registry", registry.url, "--channel", name) for name in ("staging", "production"))

    assert f"now has model {a} (release 1)" in cli("model", "publish", tmp_path / a, *production)
    assert "already has" in cli("model", "publish", tmp_path / a, *production)
    cli("model", "publish", tmp_path / b, *staging)
    promoted = cli(
        "model", "promote", "staging", *production, "--holdout", sample("sdss", "test"), "--note", "x\n\x1b[2J"
    )
    assert "5,000 galaxies: the held-out catalogue" in promoted
    assert json.loads(cli("model", "show", *production, "--json"))["digest"] == b
    assert f"back on model {a}" in cli("model", "rollback", *production)

    assert a in cli("model", "show", f"{registry.url}#production")
    assert "out-of-bag cde_loss" in cli("model", "show", b[:8], "--registry", registry.url)
    history = json.loads(cli("model", "list", *production, "--json"))["production"]
    assert [(r["action"], r["digest"]) for r in history] == [("publish", a), ("promote", b), ("rollback", a)]
    lines = cli("model", "list", "--registry", registry.url).splitlines()
    assert (len(lines), lines[0], lines[4]) == (6, f"production: {a}", f"staging: {b}")
    assert lines[2].endswith(r"'x\n\x1b[2J'")


def test_a_worse_model_fails_with_the_comparison_unless_forced(folder, model, shrunk, tmp_path):
    publish(folder, "live", model)
    shrunk.save(tmp_path / "worse.spz")
    refused = command("model", "publish", tmp_path / "worse.spz", registry=folder.url, channel="live")
    assert refused.returncode == 1
    assert all(text in refused.stderr for text in ("CDE loss", "PIT KS", "outlier rate", "WORSE", "--force"))
    assert "Traceback" not in refused.stderr

    cli("model", "publish", tmp_path / "worse.spz", "--registry", folder.url, "--channel", "live", "--force")
    assert "FORCED (its CDE loss is worse" in cli("model", "list", "--registry", folder.url)


def test_a_model_that_was_rolled_back_returns_only_by_force(folder, clones):
    a, b, c, _ = clones
    live = "--registry", folder.url, "--channel", "live"
    publish(folder, "live", a)
    publish(folder, "staging", b)
    cli("model", "promote", "staging", *live)
    cli("model", "rollback", *live)
    with pytest.raises(Refused, match=r"rolled back in release 3\. --force"):
        cli("model", "promote", "staging", *live)
    publish(folder, "live", c)
    with pytest.raises(Refused, match="rolled back in release 3"):
        publish(folder, "live", b)
    cli("model", "promote", "staging", *live, "--force")
    assert "FORCED (it was rolled back in release 3)" in cli("model", "list", *live)
    assert [publish(folder, "live", model).number for model in (a, b)] == [6, 7]


@pytest.mark.parametrize("number", [2, 3])
@pytest.mark.parametrize("way_out", ["rollback", "publish"])
def test_a_damaged_release_is_listed_and_can_be_left_behind(folder, clones, tmp_path, number, way_out):
    live = "--registry", folder.url, "--channel", "live"
    for model in clones[:3]:
        publish(folder, "live", model)
    folder.store.write(f"channels/live/{number:08}.json", b"")
    lines = cli("model", "list", *live).splitlines()
    assert len(lines) == 4 and lines[4 - number] == f"   {number}  DAMAGED"
    assert lines[0] == f"live: {'unknown' if number == 3 else clones[2].digest}"
    assert [release["number"] for release in json.loads(cli("model", "list", *live, "--json"))["live"]] == [
        1,
        5 - number,
    ]
    if number == 3:
        with pytest.raises(RegistryError, match=r"00000003\.json.*--force"):
            publish(folder, "live", clones[3])

    clones[0].save(tmp_path / "first.spz")
    cli("model", way_out, *(("--to", 1) if way_out == "rollback" else (tmp_path / "first.spz", "--force")), *live)
    current = folder.channel("live").current()
    assert (current.number, current.digest) == (4, clones[0].digest)


def test_force_does_not_write_past_a_release_from_a_later_streampz(folder, model):
    folder.store.write("channels/live/00000001.json", b'{"format_version": 2}')
    with pytest.raises(RegistryError, match="upgrade"):
        publish(folder, "live", model, force=True)


def test_retrain_publishes_only_what_is_new_and_no_worse(folder, tmp_path):
    table, catalog = pq.read_table(sample("sdss", "train")), tmp_path / "spectra.parquet"
    live = "--registry", folder.url, "--channel", "live"

    def retrain(rows, *options):
        pq.write_table(rows, catalog)
        return cli("retrain", catalog, "--recipe", "sdss", *live, *options)

    assert "(release 1)" in retrain(table[:300])
    assert "nothing to do" in retrain(table[:300])
    assert "(release 2)" in retrain(table[:900])
    cli("model", "rollback", *live)
    assert "nothing to do" in retrain(table[:900])
    with pytest.raises(Refused, match="its bands are g,r,i"):
        retrain(table[:300], "--bands", "g,r,i")
    assert len(folder.channel("live").history()) == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["list"], "has no models"),
        (["rollback", "--channel", "live"], "has no model"),
        (["promote", "nowhere", "--channel", "live"], "no channel 'nowhere'"),
        (["show"], "name one model"),
    ],
)
def test_commands_on_an_empty_registry_say_so_and_create_nothing(tmp_path, words, message):
    with pytest.raises((InputError, RegistryError), match=message):
        cli("model", *words, "--registry", tmp_path / "registry")
    assert not any(tmp_path.iterdir())


def test_retrain_with_no_spectra_reads_the_holdout_in_the_models_bands_and_by_its_options(folder, tmp_path):
    table, holdout = pq.read_table(sample("sdss", "test"))[:300], tmp_path / "holdout.parquet"
    pq.write_table(table.rename_columns({"z_spec": "measured"}), holdout)
    recipe = "--preset", "paper", "--filters", "sdss2010-g,sdss2010-r,sdss2010-i"
    options = "--registry", folder.url, "--channel", "live", "--holdout", holdout, "--redshift-column", "measured"
    cli("retrain", *recipe, *options)
    assert "300 galaxies: the held-out catalogue" in cli("retrain", *recipe, "--seed", 1, *options)
