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
