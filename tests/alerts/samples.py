"""Made-up alerts and catalogues, and the real samples framed as their streams frame them."""

import gzip
import json
from io import BytesIO
from types import SimpleNamespace

import fastavro
import numpy as np
import pyarrow.parquet as pq
from typer.testing import CliRunner

from streampz import hosts
from streampz.cli import app
from streampz.hosts.shapes import Ellipses
from streampz.messages.protocol import Message
from streampz.photometry import Galaxies
from tests.brokers import command_line
from tests.support import from_magnitudes

LSST = SimpleNamespace(bands=tuple("ugrizy"), optional_bands=())
PAN_STARRS = SimpleNamespace(bands=tuple("griz"), optional_bands=())
ARCSEC = 1 / 3600


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def rubin_schema(**added):
    """Rubin's outline. `added` fields come before the position, as a new version's may."""
    source = record("diaSource", diaSourceId="long", **added, ssObjectId=["null", "long"], ra="double", dec="double")
    history = ["null", {"type": "array", "items": "diaSource"}]
    fields = {"reason": ["null", "string"], "diaSource": source, "prvDiaSources": history, "cutout": "bytes"}
    return record("alert", diaSourceId="long", **fields) | {"namespace": "test"}


def rubin_alert(id=2**60 + 1, ra=150.0, dec=2.0, **source):
    source = {"diaSourceId": id, "ssObjectId": None, "ra": ra, "dec": dec, "visit": 7} | source
    return {"diaSourceId": id, "reason": None, "diaSource": source, "prvDiaSources": [source] * 3, "cutout": b"x" * 99}


def bare(schema, alert):
    stream = BytesIO()
    fastavro.schemaless_writer(stream, schema, alert)
    return stream.getvalue()


def container(schema, *alerts, **options):
    stream = BytesIO()
    fastavro.writer(stream, schema, alerts, **options)
    return stream.getvalue()


def framed(framing, schema, alert, schema_id=1101):
    """A message written by fastavro and json alone."""
    if framing == "json":
        return Message(json.dumps(alert, default=lambda _: None).encode())
    if framing == "container":
        return Message(container(schema, alert))
    header = b"\0" + schema_id.to_bytes(4, "big") if framing == "header" else b""
    return Message(header + bare(schema, alert), json.dumps(schema).encode() if framing == "key" else None)


def read_avro(path):
    """A real file's schema and alerts."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        reader = fastavro.reader(file)
        return json.loads(reader.metadata["avro.schema"]), list(reader)


def run(*arguments, **options):
    """Run a command in this process, and return what it printed."""
    result = CliRunner().invoke(app, [*map(str, arguments), *command_line(**options)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def predicted(source, folder, **options):
    run("predict", source, output=folder / "results.parquet", **options)
    return pq.read_table(folder / "results.parquet").to_pylist()


def sources(ra, dec, ids=None, mag=22.0, ellipses=None, star=None, z_spec=None):
    ra, dec = np.broadcast_arrays(np.atleast_1d(np.asarray(ra, float)), np.asarray(dec, float))
    mags = np.broadcast_to(np.reshape(mag, (-1, 1)), (len(ra), 6)) + np.linspace(1, -0.5, 6)
    photometry = from_magnitudes(LSST.bands, mags, np.full(mags.shape, 0.05))
    galaxies = Galaxies(np.arange(len(ra)) if ids is None else np.asarray(ids), photometry, z_spec and np.array(z_spec))
    shapes = None if ellipses is None else Ellipses(*(np.asarray(values, float) for values in ellipses))
    return hosts.Sources(galaxies, ra, dec, shapes, None if star is None else np.asarray(star))


def best(matches, name):
    return matches.hosts[name][:, 0]


def at(index, *offsets_arcsec):
    """Matches east and north of RA 10 on the equator."""
    east, north = np.array(offsets_arcsec, float).T
    return hosts.match(index, 10 + east * ARCSEC, north * ARCSEC)
