"""What a model file holds. The tags and keys here are the format, whatever the classes come to be called.

Everything that changes a result is in it. A new key is a pair of its slot and a default, which gives older files
their old results; any other change needs a migration.
"""

from functools import partial

import numpy as np

from streampz.grid import Grid
from streampz.kernels.dense import Projection
from streampz.kernels.som import Maps
from streampz.model import combine, ensemble, inputs, members, provenance
from streampz.model.cells import CELLS, Cells, Extent
from streampz.model.classifier import Classifier
from streampz.model.contents import Contents
from streampz.model.fallback import Fallback
from streampz.model.locus import Locus
from streampz.model.members import forest, network, templates
from streampz.model.members.pool import Pool
from streampz.model.outliers import TERMS, Outliers
from streampz.model.storage import rules
from streampz.model.storage.slots import Choice, Many, Maybe, Value, record
from streampz.model.summaries import Thresholds

floats, doubles, indices = partial(Value, np.float32), partial(Value, np.float64), partial(Value, np.uint32)
NUMBER, POSITIVE, COUNT, TEXT = Value(float), Value(float, positive=True), Value(int, positive=True), Value(str)
BY_MEMBER = floats(f"{CELLS + 1}+bands, members")  # a row for each cell, and for each pattern of missing bands


GRID = record("grid", Grid, z_min=NUMBER, z_max=NUMBER, points=COUNT).binding(points="points", width="width")
LIMITS = dict.fromkeys(["detection_sigmas", "absurd", "brightest_njy", "least_error"], POSITIVE)
NOISE = dict.fromkeys(["usual_depths", "usual_share", "half_missing", "lacking"], (NUMBER, 0.0))
NOISE["log_error_slack"] = POSITIVE, 1.0
SURVEY = record(
    "survey",
    inputs.Survey,
    rules.survey,
    depth_njy=floats("bands"),
    usual=Value(np.bool_, "bands"),
    mean=doubles("2*bands"),
    precision=doubles("2*bands, 2*bands"),
    limits=record("limits", inputs.Limits, min_bands=COUNT, **LIMITS, **NOISE),
)
PROJECTION = record(
    "projection",
    Projection,
    rules.projection,
    n_features=COUNT,
    matrix=floats("3*bands, columns"),
    **dict.fromkeys(["offset", "low", "high"], floats("columns")),
).binding(features="n_features")
MAPS = record("maps", Maps, rules.maps, matrices=floats("maps, features, map_size"), offsets=floats("maps, map_size"))
POOL = record("pool", Pool, rules.pool, draws=Value(np.uint16, "groups, draws", "points"), taps=floats("taps, width"))
TREES = record(
    "trees",
    forest.Trees,
    thresholds=floats("nodes", finite=False),
    links=indices("nodes"),
    leaves=indices("nodes"),
    roots=indices("trees", "nodes"),
    depth=Value(int),
)
TEMPLATE_GRID = record(
    "template grid",
    templates.TemplateGrid,
    fluxes=floats("templates, bands, redshifts"),
    left=indices("points", "redshifts-1"),
    part=floats("points"),
    floor=POSITIVE,
    negligible=POSITIVE,
    usual_chi2=(NUMBER, 0.0),
)
PRIOR = record(
    "prior",
    templates.PriorTable,
    **dict.fromkeys(["log_power", "power"], floats("templates, redshifts")),
    **dict.fromkeys(["level", "rate"], floats("magnitudes, templates")),
    brightest=NUMBER,
    magnitude_step=POSITIVE,
    band=Value(int, below="bands"),
    n_magnitudes=COUNT,
).binding(magnitudes="n_magnitudes")
LAYERS = Many(record("layer", network.Layer, matrix=floats("inputs, outputs"), offset=floats("outputs")), "layers")
AXIS = record("axis", network.Axis, position=floats("width"), jacobian=floats("width"), narrowest=POSITIVE, blur=NUMBER)
NAMES = Many(TEXT, "templates")
SPECTRA = record(
    "spectra",
    templates.Spectra,
    wavelength=floats("wavelengths", positive=True),
    f_nu=Value(np.float16, "templates, wavelengths"),
    centres=floats("bands", positive=True),
)
TEMPLATES = record(
    "templates",
    members.Templates,
    rules.templates,
    names=NAMES,
    grid=TEMPLATE_GRID,
    prior=PRIOR,
    spectra=(Maybe(SPECTRA), None),
)
MEMBERS = (
    record("forest", members.Forest, rules.forest, features=PROJECTION, trees=TREES, pool=POOL),
    record("atlas", members.Atlas, rules.atlas, features=PROJECTION, maps=MAPS, pool=POOL),
    TEMPLATES,
    record("network", members.Network, rules.network, features=PROJECTION, layers=LAYERS, axis=AXIS),
)
TUNING = record("tuning", ensemble.Tuning, powers=floats("bands+2"), sigma=NUMBER, tilt=(Maybe(floats("width")), None))
EXTENT = record(
    "extent",
    Extent,
    centres=floats(f"{CELLS}, features"),
    radii=floats(f"{CELLS}"),
    **dict.fromkeys(["brightest", "faintest"], floats("bands")),
)
THRESHOLDS = dict.fromkeys(["outlier_limit", "peak_share", "lone_peak_ratio", "edge_share"], POSITIVE)
CLASSIFIER = record(
    "classifier", Classifier, rules.network, features=PROJECTION, layers=LAYERS, likely=POSITIVE, impossible=POSITIVE
)
ENSEMBLE = record(
    "ensemble",
    ensemble.Ensemble,
    grid=GRID,
    survey=SURVEY,
    voters=Many(record("voter", ensemble.Voter, member=Choice(MEMBERS), tuning=TUNING), "members"),
    cells=Maybe(record("cells", Cells, rules.cells, features=PROJECTION, map=MAPS, extent=EXTENT)),
    thresholds=record("thresholds", Thresholds, **THRESHOLDS),
    classifier=(Maybe(CLASSIFIER), None),
)
DEFAULT_PDFS = floats(f"{CELLS + 1}+bands, width")
COMBINERS = (
    record("average", combine.Average, weights=BY_MEMBER),
    record("shape average", combine.ShapeAverage),
    record("hierarchical", combine.Hierarchical, weights=BY_MEMBER, gammas=BY_MEMBER, defaults=DEFAULT_PDFS),
)
OUTLIERS = record(
    "outliers",
    Outliers,
    **dict.fromkeys(["lowest", "bins_per_unit"], floats("features")),
    log_ratios=floats("features, bins"),
    coefficients=floats(f"{TERMS}"),
    least_tail=POSITIVE,
    score_unit=POSITIVE,
    bins=COUNT,
).binding(bins="bins")
FALLBACK = Maybe(record("fallback", Fallback, member=Value(int, below="members"), odds=NUMBER, widening=NUMBER))
COMBINATION = record(
    "combination", ensemble.Combination, combiner=Choice(COMBINERS), tuning=TUNING, fallback=FALLBACK, outliers=OUTLIERS
)
GATE_SAMPLE = record(
    "gate sample",
    provenance.GateSample,
    **dict.fromkeys(["flux_njy", "err_njy"], floats("galaxies, bands", finite=False)),
    z_spec=doubles("galaxies"),
    pdf=Value(np.float16, "galaxies, points", finite=False),
    model=TEXT,
    weight=(Maybe(doubles("galaxies")), None),
    seen_as=(Maybe(Value(np.uint64, "galaxies")), None),
)
LOCUS = record(
    "locus",
    Locus,
    shares=doubles("parts", positive=True),
    means=doubles("parts, bands"),
    covariances=doubles("parts, bands, bands"),
    band=Value(int, below="bands"),
    edges=doubles("13"),
)
REFERENCE = record(
    "reference",
    provenance.Reference,
    occupancy=doubles(f"{CELLS}"),
    outside_share=NUMBER,
    mean_p_outlier=NUMBER,
    locus=(Maybe(LOCUS), None),
    spectra=(Maybe(doubles(f"{CELLS}")), None),
    clustering=(NUMBER, 0.25),
)
PROVENANCE = record(
    "provenance",
    provenance.Provenance,
    reference=REFERENCE,
    seen=Maybe(Value(np.uint64, "seen")),
    gate_sample=(Maybe(GATE_SAMPLE), None),
)
MODEL = record(
    "model",
    Contents,
    rules.contents,
    manifest=Value(dict),
    bands=Many(TEXT, "bands"),
    ensemble=ENSEMBLE,
    combinations=Many(COMBINATION),
    default_combination=TEXT,
    provenance=Maybe(PROVENANCE),
)
