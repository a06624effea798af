"""Default models and the peers, by one scorer: on galaxies unlike their spectra, and on each survey's test split."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import streampz
from benchmarks import common, peers, robustness, transfer, ztf
from benchmarks.common import SURVEYS, Row, Survey, row
from streampz.evaluation.metrics import Scores, score
from streampz.evaluation.screening import screening
from streampz.grid import Grid
from streampz.model import Model
from streampz.profiles import extract
from streampz.registry.gate import judge

LABELS = {"cde_loss": "CDE loss", "nmad": "NMAD", "pit_ks": "PIT KS", "outlier_rate": "outlier rate"}
# The CDE loss and NMAD of release 0.1.0, which followed the training field's N(z) and trusted the calibration.
SAME_SKY = {
    "dc2": (-9.91, 0.0167),
    "deep2": (-12.20, 0.0150),
    "sdss_lrg": (-13.96, 0.0172),
    "sdss_mgs": (-23.49, 0.0108),
}
LEAST_AUC = {"dc2": 0.925, "deep2": 0.89, "sdss_lrg": 0.93}  # sdss_mgs has too few outliers to judge
COUNTERPARTS = {"forest": "TPZ", "templates": "BPZ"}


def scored(model: Model, test: common.Table, **options: object) -> Scores:
    """As for the peers, a galaxy with no estimate counts as a flat PDF."""
    estimates = model.predict(test, **options)
    return score(model.grid, estimates.pdf, test["z_spec"], estimates.z_mode)


def side_by_side(survey: str, model: Model, test: common.Table, theirs: dict[str, Scores]) -> Iterator[Row]:
    ours, (old_loss, old_nmad) = scored(model, test), SAME_SKY[survey]
    ceilings = {"cde_loss": 1.2 * theirs["FlexZBoost"]["cde_loss"], "nmad": 1.03 * old_nmad}
    for metric, label in LABELS.items():
        for name, scores in ({"streampz": ours} | theirs).items():
            ceiling = ceilings.get(metric) if name == "streampz" else None
            result = row(f"{survey}: {label}, {name}", scores[metric], at_most=ceiling)
            yield result | {"survey": survey, "estimator": name, "metric": metric}
    on_grid = score(model.grid, model.predict(test).pdf, test["z_spec"])
    yield row(f"{survey}: NMAD, streampz with its mode on the grid like the peers'", on_grid["nmad"])
    yield row(f"{survey}: true redshifts in the 68% interval", ours["coverage68"])
    yield row(f"{survey}: true redshifts in the 95% interval", ours["coverage95"])
    following = streampz.load(common.model(survey, follow_nz=True))
    found = scored(following, test)
    yield row(f"{survey}: CDE loss with follow_nz", found["cde_loss"], at_most=0.98 * old_loss)
    yield row(f"{survey}: NMAD with follow_nz", found["nmad"])
    yield row(f"{survey}: true redshifts in the 68% interval with follow_nz", found["coverage68"])
    verdict = judge(following, model, extract(test, model.bands))
    yield row(
        f"{survey}: the gate's objections to the default in place of follow_nz", len(verdict.objections), at_most=0
    )
    for name, own in ("by default", model), ("with follow_nz", following):
        yield row(f"{survey}: comb of z_mode {name}", comb(own.predict(test).z_mode))
    yield row(f"{survey}: comb of the true redshifts", comb(test["z_spec"]))


def comb(z: np.ndarray) -> float:
    """The rms of the log ratio of neighbouring bins of 0.02, between the redshifts' percentiles 5 and 95."""
    low, high = np.nanpercentile(z, [5, 95]) // 0.02
    counts, _ = np.histogram(z, 0.02 * np.arange(low, high + 2))
    return float(np.sqrt(np.mean(np.diff(np.log(counts + 1)) ** 2)))


def parts(survey: str, model: Model, test: common.Table, theirs: dict[str, Scores]) -> Iterator[Row]:
    losses = {name: scored(model, test, combine=name)["cde_loss"] for name in model.combinations}
    best = min(losses[name] for name in model.members)
    for name, loss in losses.items():
        rival, ceiling = None, None
        if name in ("bmc", "hb"):
            rival, ceiling = "best member", best
        elif COUNTERPARTS.get(name) in theirs:
            rival, ceiling = COUNTERPARTS[name], theirs[COUNTERPARTS[name]]["cde_loss"]
        default = " (the default)" if name == model.default_combination else ""
        yield row(f"{survey}: CDE loss of --combine {name}{default}", loss, peer=rival, at_most=ceiling)


def outliers(survey: str, model: Model, test: common.Table) -> Iterator[Row]:
    estimates = model.predict(test)
    known = np.isfinite(estimates.z_mode)
    dz = (estimates.z_mode - test["z_spec"]) / (1 + test["z_spec"])
    found = screening(dz[known], estimates.p_outlier[known], estimates.z_conf[known])
    left = {cut["by"]: cut["out_0.1"] for cut in found["cuts"] if cut["kept"] == 0.83}
    predicted = found["mean_p_outlier"]
    yield row(f"{survey}: AUC of p_outlier", found["auc"], at_least=LEAST_AUC[survey])
    yield row(f"{survey}: AUC of z_conf", found["auc_z_conf"])
    against = {"peer": "true rate", "ratio": predicted / found["rate"]}
    yield row(f"{survey}: mean p_outlier", predicted, **against, at_least=0.8, at_most=1.2)
    against = {"peer": "z_conf cut", "ratio": left["p_outlier"] / left["z_conf"]}
    yield row(f"{survey}: outlier rate in the best 83% by p_outlier", left["p_outlier"], **against, at_most=0.85)


def without_u() -> Iterator[Row]:
    dc2, test = SURVEYS["dc2"], common.table("dc2")
    grizy = streampz.load(common.model("dc2", replace(dc2, bands=dc2.bands[1:], curves=dc2.curves[1:])))
    found = scored(streampz.load(common.model("dc2")), test, missing=["u"])
    ratio = found["cde_loss"] / scored(grizy, test)["cde_loss"]
    yield row("dc2 without u: true redshifts in the 68% interval", found["coverage68"], at_least=0.63, at_most=0.73)
    yield row("dc2 without u: CDE loss", found["cde_loss"], peer="a grizy model", ratio=ratio, at_least=0.85)


def other_training_sets() -> Iterator[Row]:
    deep2, training, test = SURVEYS["deep2"], common.table("deep2", "train"), common.table("deep2")

    def loss(setup: Survey = deep2, columns: common.Table = training, **options: object) -> float:
        return scored(streampz.load(common.model("deep2", setup, columns, **options)), test)["cde_loss"]

    bands = ("u", "g", "r", "i", "i2", "z", "y")
    curves = (*(f"{band}_megacam.res" for band in bands[:-1]), "y_subaru.res")
    yield row("deep2 with i2 and y: CDE loss", loss(Survey(bands, deep2.grid, curves)), peer="ugriz", at_most=loss())
    bright = common.take(training, training["i"] < 22.5)
    yield row("deep2 trained at i < 22.5: CDE loss", loss(columns=bright))
    yield row("the same with follow_nz", loss(columns=bright, follow_nz=True), at_most=-10.0)


def run(quick: bool = False) -> list[Row]:
    rows: list[Row] = []
    gains = []
    for survey in ["deep2"] if quick else SAME_SKY:
        model, test = streampz.load(common.model(survey)), common.table(survey)
        grid, names = Grid(*SURVEYS[survey].grid), ["FlexZBoost"] if quick else peers.ALL
        theirs = {name: score(grid, peers.Peer(name, survey).pdfs(), test["z_spec"]) for name in names}
        rows += [*side_by_side(survey, model, test, theirs), *parts(survey, model, test, theirs)]
        rows += outliers(survey, model, test) if survey in LEAST_AUC else []
        gains.append(scored(model, test)["cde_loss"] / theirs["FlexZBoost"]["cde_loss"])
    rows.append(row("CDE loss over FlexZBoost's, mean of the surveys", np.mean(gains), "times", at_least=1.2))
    rows += [] if quick else [*without_u(), *other_training_sets(), *ztf.rows()]
    return [*transfer.rows(quick), *rows, *robustness.rows(quick)]


if __name__ == "__main__":
    common.main(run)
