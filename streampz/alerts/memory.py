"""Positions or alerts that are already in memory, as a broker on Spark or Dask has them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from streampz.alerts.finder import AlertRows, HostFinder
from streampz.alerts.format import load_format
from streampz.alerts.sources import nested_column
from streampz.avro.records import Paths, follow
from streampz.errors import InputError
from streampz.estimates import Estimates
from streampz.hosts import Layers, match
from streampz.model import Model
from streampz.profiles import tables


def predict_positions(
    model: Model,
    ra: ArrayLike,
    dec: ArrayLike,
    hosts: Layers,
    *,
    ids: ArrayLike | None = None,
    mag: ArrayLike | None = None,
    combine: str | None = None,
    threads: int = 1,
) -> Estimates:
    """The hosts and redshift PDFs of transients at these positions, in degrees. `mag` gives absolute magnitudes."""
    given = {"ra": _degrees(ra), "dec": _degrees(dec)} | ({} if mag is None else {"mag": mag})
    ra_deg, dec_deg, *magnitudes = tables.stack(given, list(given))
    identities = np.arange(len(ra_deg)) if ids is None else tables.identifiers({"ids": ids}, "ids")
    tables.same_length("ids", len(identities), len(ra_deg))
    _loaded(hosts).require(model.bands, model.optional_bands)
    magnitude = magnitudes[0] if magnitudes else np.full(len(ra_deg), np.nan)
    described = {"alert_ra": ra_deg, "alert_dec": dec_deg, "alert_mag": magnitude.astype(np.float32)}
    rows = AlertRows.of(identities, match(hosts, ra_deg, dec_deg, model.bands), described)
    return whole_estimates(rows, model, combine, threads)


def predict_alerts(
    model: Model,
    alerts: Any,
    format: str,
    hosts: Layers | None = None,
    *,
    combine: str | None = None,
    threads: int = 1,
) -> Estimates:
    """The hosts and redshift PDFs of decoded alerts: a list of dicts, or a pyarrow or pandas table that nests them."""
    finder = HostFinder(load_format(format), None if hosts is None else _loaded(hosts))
    rows = finder.rows(_by_path(alerts, finder.paths), model.bands, model.optional_bands)
    return whole_estimates(rows, model, combine, threads)


def whole_estimates(rows: AlertRows, model: Model, combine: str | None, threads: int = 1) -> Estimates:
    """With the alerts' ids and flags, and every field of their hosts."""
    estimates = rows.predict(model, combine, threads).flagged(rows.matches.flags)
    return replace(estimates, id=rows.ids, results={**estimates.results, **rows.extra})


def _loaded(hosts: Any) -> Layers:
    if not isinstance(hosts, Layers):
        raise InputError(f"hosts must come from streampz.load_hosts, not be a {type(hosts).__name__}")
    return hosts


def _degrees(angles: Any) -> Any:
    """astropy's angles say what they are in."""
    return angles.to_value("deg") if hasattr(angles, "to_value") else angles


def _by_path(alerts: Any, paths: Paths) -> dict[str, Any]:
    if isinstance(alerts, pa.Table | pa.RecordBatch):
        return {path: nested_column(alerts, path, path in paths.optional) for path in paths}
    if hasattr(alerts, "to_dict") and hasattr(alerts, "columns"):
        flat = {path: alerts[path] for path in paths if path in alerts.columns}
        nests = list(dict.fromkeys(name for path in paths if (name := path.partition(".")[0]) in alerts.columns))
        records = alerts[nests].to_dict("records") if nests else [{}] * len(alerts)
        return _of_records(records, [path for path in paths if path not in flat], paths) | flat
    records = [alerts] if isinstance(alerts, Mapping) else list(alerts)
    if stray := [record for record in records if not isinstance(record, dict)]:
        raise InputError(f"an alert must be a dict of its decoded fields, not {type(stray[0]).__name__}")
    return _of_records(records, paths, paths)


def _of_records(records: Sequence[Any], wanted: Sequence[str], paths: Paths) -> dict[str, Any]:
    """As in JSON an absent field is null, but the record that should hold it must be in some alert."""
    for path in wanted:
        if records and path not in paths.optional and not any(path.partition(".")[0] in own for own in records):
            raise InputError(f"the alerts have no field {path}; check the format")
    return {path: [follow(record, path.split(".")) for record in records] for path in wanted}
