"""How a model is built: our way, or the paper's. docs/method.md gives the reasons."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    """The defaults are those of `--preset default`."""

    members: tuple[str, ...] = ("forest", "atlas", "templates", "network")
    adjusted: bool = True  # it has simulation, other sky, the fallback and the classifier

    # What trees and maps learn from.
    raw_features: bool = False  # magnitudes and adjacent colours, in place of each member's own
    bootstrap: bool = False  # a bootstrap sample for each, in place of half the galaxies
    perturbation: float = 0.0  # the photometry is scattered by this many times its errors

    # The forest.
    trees: int = 20
    depth: int = 14
    leaf: int = 6
    split_features: int | None = None  # tried at each split; a third of them if None
    log_target: bool = True  # trees part galaxies by log(1 + z)

    # The atlas.
    maps: int = 4
    finest_side: int = 6  # of a map's HEALPix sphere
    hidden_share: float = 0.0  # of the features, from each map

    # The templates.
    interpolated: int = 1  # templates between each pair of spectra
    corrected_colours: bool = True  # of each template, beyond the zero points

    # The combinations.
    sharpened_members: bool = False  # each member has its own power, before the combination's
    counted_evidence: bool = False  # eq. 10's bad PDFs, in place of the density at the true z
    tuned_combiners: bool = True  # BMC starts near the best weights; HB has an exponent a member
    candidates: tuple[str, ...] = ("bmc", "hb")  # for the default combination


PAPER = Preset(
    members=("forest", "atlas", "templates"),
    raw_features=True,
    bootstrap=True,
    perturbation=1.0,
    trees=100,
    depth=24,
    leaf=5,
    split_features=3,
    log_target=False,
    maps=32,
    finest_side=16,
    hidden_share=1 / 3,
    interpolated=2,
    corrected_colours=False,
    sharpened_members=True,
    counted_evidence=True,
    tuned_combiners=False,
    adjusted=False,
    candidates=("bmc",),
)
PRESETS = {"default": Preset(), "paper": PAPER}
