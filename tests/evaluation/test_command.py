import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from streampz.cli import app
from streampz.errors import InputError


@pytest.fixture
def table(sdss_test):
    return pd.DataFrame(sdss_test)[::5]


@pytest.fixture
def run(model_path, table, tmp_path):
    def run(*options, table=table, model=model_path):
        table.to_parquet(tmp_path / "held_out.parquet", index=False)
        arguments = ["evaluate", tmp_path / "held_out.parquet", "--model", model, *options]
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return run


def test_json_is_alone_on_standard_output(run, evaluation):
    result = run("--json")
    assert json.loads(result.stdout) == evaluation.summary
    assert "scored on 1,000 of 1,000 galaxies" in result.stderr


def test_the_tables_show_every_method_in_full(run, evaluation):
    lines = [line.split() for line in run().stdout.splitlines()]
    for name, found in evaluation.summary["methods"].items():
        field, paper = (line for line in lines if line[:1] == [name])
        assert (field[1], paper[-1]) == (f"{found['cde_loss']:.3f}", f"{found['i_score']:+.3f}")


def test_the_verdict_comes_first(run, evaluation):
    words = " ".join(run().stdout.split())
    assert words.startswith("Verdict " + " ".join(evaluation.summary["verdict"][0].values()))


def test_the_options_take_effect(run, table):
    options = ["--json", "--combine=atlas", "--magnitude-band=r", "--max-galaxies=200", "--redshift-column=truth"]
    options.append("--bins=0,0.1,0.4")
    renamed = table.rename(columns={"z_spec": "truth"})
    whole, partial = (json.loads(run(*options, *more, table=renamed).stdout) for more in ([], ["--missing=u,g"]))
    assert (whole["method"], whole["magnitude_band"], whole["counts"]["scored"]) == ("atlas", "r", 200)
    assert [(found["low"], found["high"]) for found in whole["tomography"]] == [(0, 0.1), (0.1, 0.4)]
    assert partial["methods"]["bmc"]["cde_loss"] > whole["methods"]["bmc"]["cde_loss"]


def test_a_templates_only_model_gets_tables_and_a_report(run, templates_only, tmp_path):
    templates_only.save(tmp_path / "templates.spz")
    result = run("--report", tmp_path / "report.html", model=tmp_path / "templates.spz")
    assert "templates, by i magnitude" in result.stdout
    assert "Photometric redshifts of held_out.parquet" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_catalogue_with_no_redshifts_says_how_to_name_them(run, table):
    with pytest.raises(InputError, match="--redshift-column"):
        run(table=table.drop(columns="z_spec"))


@pytest.mark.parametrize(("name", "message"), [("held_out.parquet", r"\.html"), ("absent/a.html", "does not exist")])
def test_a_report_that_cannot_be_written_is_refused_before_the_model_is_read(run, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        run("--report", tmp_path / name, model="absent.spz")
