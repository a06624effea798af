import base64
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from streampz import Model, catalogs
from streampz.data import sample
from streampz.evaluation import evaluate, figures, page, report
from streampz.evaluation.evaluator import magnitudes
from streampz.evaluation.report import render
from tests.support import require

MARKUP = '"><script>alert(1)</script> & $\\é$'
SECTIONS = [
    "tomography",
    "calibration",
    "training",
    "breakdowns",
    "outliers",
    "examples",
    "scores",
    "members",
    "weights",
]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]


@pytest.fixture(scope="module")
def html(evaluation):
    named = replace(evaluation.galaxies, ids=np.full(len(evaluation.galaxies), MARKUP, object))
    return render(replace(evaluation, galaxies=named), MARKUP)


def test_the_page_has_every_section_and_every_methods_scores(html, evaluation):
    parsed = Parsed(html)
    assert parsed.values("id") == SECTIONS
    for name, found in evaluation.summary["methods"].items():
        assert {name, f"{found['cde_loss']:.3f}", f"{found['i_score']:+.3f}"} <= set(parsed.text)
    wanted = {"Stacked N(z)", "Reliability of p_outlier", "bmc: weight of forest", "hb: weight of templates"}
    assert wanted <= set(parsed.values("alt"))


def test_the_page_opens_with_the_plot_and_the_verdict_and_then_the_scores_with_errors(html, evaluation):
    top = Parsed(html[: html.index("<table")])
    text = [words.replace("\N{NO-BREAK SPACE}", " ") for words in top.text]
    assert top.values("alt")[0].startswith("Estimated against true redshift")
    assert {finding["claim"] for finding in evaluation.summary["verdict"]} <= set(text)
    found = evaluation.summary["methods"][evaluation.method]
    assert {f"{found['outlier_rate_15']:.2%}", f"± {found['errors']['nmad']:.4f}"} <= set(text)


def test_the_training_set_is_compared_with_the_catalogue(html, evaluation):
    spectra = catalogs.read(sample("sdss", "train"), evaluation.model.bands)[::3]
    medians = re.search(r"The median i is (\S+) in the catalogue and (\S+) in the training set", html).groups()
    expected = [np.median(magnitudes(own.photometry, "i")) for own in (evaluation.galaxies, spectra)]
    assert list(map(float, medians)) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("gate", "reason"), [(None, "does not lie beside it"), (b"damaged", "cannot be read")])
def test_without_its_gate_sample_the_training_set_is_said_to_be_missing(evaluation, gate, reason):
    bare = replace(evaluation, model=Model(evaluation.model.stored, beside=lambda: gate))
    (paragraph,) = report._training(bare)
    assert reason in paragraph


def test_the_page_refers_to_nothing_outside_itself(html):
    parsed = Parsed(html)
    assert parsed.values("href") == [f"#{name}" for name in SECTIONS]
    for source in parsed.values("src"):
        svg = ElementTree.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")))
        links = [element.get("{http://www.w3.org/1999/xlink}href", "#") for element in svg.iter()]
        assert all(link.startswith(("#", "data:")) for link in links)


def test_file_names_and_ids_stay_text(html):
    parsed = Parsed(html)
    assert "script" not in [tag for tag, _ in parsed.elements]
    assert f"Photometric redshifts of {MARKUP}" in parsed.text
    assert sum(alt.startswith(MARKUP) for alt in parsed.values("alt")) == 8


def test_band_names_are_not_read_as_mathematics():
    assert "<img" in page.figure("bands", (3, 2), figures.importance, {MARKUP: 1.0})


def test_chromium_decodes_every_picture(html, tmp_path):
    chromium = shutil.which("chromium")
    require(chromium, "chromium is not on PATH")
    # The page forbids scripts, so a second page frames it and looks inside.
    (tmp_path / "report.html").write_text(html, encoding="utf-8")
    (tmp_path / "frame.html").write_text(
        '<iframe src="report.html" width="400" onload="const d = this.contentDocument; document.title = '
        '[[...d.images].filter(i => i.naturalWidth).length, d.documentElement.scrollWidth <= 400]"></iframe>'
    )
    quiet = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags = [*quiet.split(), "disable-sync", "allow-file-access-from-files", f"user-data-dir={tmp_path}/profile"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [chromium, *(f"--{flag}" for flag in flags), "--dump-dom", (tmp_path / "frame.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert f"<title>{len(Parsed(html).values('src'))},true</title>" in shown


def test_a_templates_only_model_and_one_galaxy_get_a_page_without_weights(templates_only, galaxies):
    parsed = Parsed(render(evaluate(templates_only, galaxies[:1]), "one.csv"))
    assert parsed.values("id") == [name for name in SECTIONS if name not in ("training", "members", "weights")]
