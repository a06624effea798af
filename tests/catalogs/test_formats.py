"""One galaxy gives one answer in every format, wherever the file is."""

import bz2
import gzip
import json
import lzma
import pickle
import threading
import warnings
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from streampz import catalogs, profiles
from streampz.catalogs.readers import blocks
from streampz.errors import InputError
from tests.catalogs.common import BANDS, ERR, FLUX, FLUX_ERR, IDS, MAG, asinh, assert_the_galaxies, named, native


def write_rail(table, path):
    with h5py.File(path, "w") as file:
        for name in table.colnames:
            column = table[name]
            values = column.filled(np.nan) if isinstance(column, MaskedColumn) else column
            file[f"photometry/{name}"] = np.asarray(values, "S" if column.dtype.kind == "U" else None)


def write_json_lines(table, path):
    rows = zip(*(column.tolist() for column in table.columns.values()), strict=True)
    path.write_text("".join(json.dumps(dict(zip(table.colnames, row, strict=True))) + "\n" for row in rows))


def write_store(table, path):
    """pandas' table format has no nullable integers, and its fixed format pickles text."""
    with warnings.catch_warnings(action="ignore"):
        table.to_pandas().to_hdf(path, key="galaxies", format="table", mode="w")


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def astropy_writer(format, **options):
    return lambda table, path: table.write(str(path), format=format, **options)


WRITERS = {
    "parquet": lambda table, path: pq.write_table(pa.Table.from_pandas(table.to_pandas()), path, row_group_size=3),
    "astropy parquet": astropy_writer("parquet"),
    "feather": lambda table, path: table.to_pandas().to_feather(path, chunksize=3),
    "hdfstore": write_store,
    "ipac": astropy_writer("ascii.ipac"),
    "fits": astropy_writer("fits"),
    "rail": write_rail,
    "astropy hdf5": lambda table, path: table.write(str(path), format="hdf5", path="data", serialize_meta=True),
    "csv": astropy_writer("ascii.csv"),
    "tsv": astropy_writer("ascii.tab"),
    "spaces": astropy_writer("ascii.commented_header"),
    "ecsv": astropy_writer("ascii.ecsv"),
    "votable": astropy_writer("votable"),
    "binary votable": astropy_writer("votable", tabledata_format="binary2"),
    "jsonl": write_json_lines,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "galaxies"


@pytest.mark.parametrize("format", WRITERS)
def test_every_format_gives_the_same_galaxies_compressed_or_not(path, format):
    WRITERS[format](Table(native()), path)
    content, expected = path.read_bytes(), profiles.extract(native()).photometry
    for compress in bytes, gzip.compress, bz2.compress, lzma.compress, zstd:
        path.write_bytes(compress(content))
        galaxies = catalogs.read(path)
        assert_the_galaxies(galaxies)
        np.testing.assert_array_equal(galaxies.photometry.flux_njy, expected.flux_njy)


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("ids", [np.array([1, 2**63, 2**64 - 1, 0], np.uint64), np.array(["a", "007", "J12+3", "1e5"])])
def test_ids_nulls_and_kept_columns_survive(path, format, ids):
    if format in ("votable", "binary votable", "ipac") and ids.dtype == np.uint64:
        ids = IDS  # They have no unsigned 64-bit type.
    table = Table(native() | {"id": ids, "g": MaskedColumn(MAG[:, 1], mask=[0, 0, 1, 0])})
    table["RA"], table["tile"], table["parent"] = [0.5, 1.0, 2.25, 359.9], ["a", "b", "c", "d e"], IDS
    WRITERS[format](table, path)
    with catalogs.Catalog(path, BANDS) as catalog:
        chunks = list(catalog.chunks(["ra", "tile", "parent"], rows=3))
    assert [value for chunk in chunks for value in chunk.galaxies.ids.tolist()] == ids.tolist()
    assert np.argwhere(np.isnan(np.vstack([chunk.galaxies.photometry.flux_njy for chunk in chunks]))).tolist() == [
        [2, 1]
    ]
    kept = pa.concat_tables(pa.table(chunk.columns) for chunk in chunks).to_pydict()
    assert kept == {"ra": list(table["RA"]), "tile": list(table["tile"]), "parent": IDS.tolist()}


@pytest.mark.parametrize("format", ["parquet", "fits", "rail", "csv", "jsonl"])
def test_chunks_keep_their_order_and_number_their_rows(path, format, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 2000)
    monkeypatch.setattr("streampz.catalogs.readers.fits.BATCH_BYTES", 2000)
    monkeypatch.setattr("streampz.catalogs.readers.hdf5.BATCH_ROWS", 30)
    table = {**named("{b}", np.random.default_rng(0).uniform(15, 25, (200, 5))), **named("{b}_err", np.ones((200, 5)))}
    WRITERS[format](Table(table), path)
    galaxies = catalogs.read(path)
    assert galaxies.ids.tolist() == list(range(200))
    np.testing.assert_array_equal(galaxies.photometry.flux_njy, profiles.extract(table).photometry.flux_njy)


@pytest.mark.parametrize("format", ["parquet", "fits", "rail", "votable", "jsonl", "feather"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, lzma.compress, zstd])
def test_a_file_cut_short_is_refused(path, format, compress):
    WRITERS[format](Table({name: np.tile(values, 50) for name, values in native().items()}), path)
    content = compress(path.read_bytes())
    path.write_bytes(content[: len(content) * 2 // 3])
    with pytest.raises(InputError, match="galaxies"):
        catalogs.read(path, BANDS)


@pytest.mark.parametrize("format", ["parquet", "fits", "rail", "ecsv", "votable", "jsonl"])
def test_vector_cells(path, format):
    magnitudes, errors = asinh(FLUX, FLUX_ERR)
    table = Table({"objid": IDS, "modelMag": magnitudes, "modelMagErr": errors})
    if format == "parquet":
        pq.write_table(pa.table({name: column.tolist() for name, column in table.items()}), path)
    else:
        WRITERS[format](table, path)
    assert_the_galaxies(catalogs.read(path))


@pytest.mark.parametrize("format", ["fits", "ecsv", "votable", "astropy parquet", "astropy hdf5", "ipac"])
def test_units_in_the_file_are_used(path, format):
    table = Table(
        {"id": IDS, **named("{b}", FLUX / 1e6), **named("{b}_err", FLUX_ERR / 1e6)}, units=[None] + ["mJy"] * 10
    )
    WRITERS[format](table, path)
    assert_the_galaxies(catalogs.read(path))


def test_fits_scaling_nulls_and_a_choice_of_extensions(path):
    columns = [
        fits.Column("id", "K", array=IDS),
        *(fits.Column(k, "D", array=v) for k, v in named("{b}_err", ERR).items()),
    ]
    stored = np.rint((MAG - 20) * 1000).astype(np.int16)
    scaled = fits.BinTableHDU.from_columns(
        columns + [fits.Column(k, "I", array=v) for k, v in named("{b}", stored).items()], name="A"
    )
    for number in range(7, 12):
        scaled.header.update({f"TSCAL{number}": 0.001, f"TZERO{number}": 20})
    notes = fits.BinTableHDU(Table({"note": ["x"]}), name="LDAC_IMHEAD")
    fits.HDUList([fits.PrimaryHDU(), notes, scaled]).writeto(path)
    assert_the_galaxies(catalogs.read(path))

    fits.setval(path, "TNULL7", value=int(stored[1, 0]), ext=2)
    fits.append(path, Table(native()).as_array())
    with pytest.raises(InputError, match="tables LDAC_IMHEAD, A, 3; choose one with --table"):
        catalogs.read(path)
    assert np.argwhere(np.isnan(catalogs.read(path, table="a").photometry.flux_njy)).tolist() == [[1, 0]]
    assert_the_galaxies(catalogs.read(path, table="3"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("index", ["id", ["tile", "id"], None])
@pytest.mark.parametrize(
    "options", [{}, {"format": "table"}, {"format": "table", "data_columns": True, "complevel": 5}]
)
def test_pandas_stores_are_read_and_their_pickles_are_not(path, index, options):
    frame = pd.DataFrame(native() | {"tile": 3, "name": list("abcd")})
    (frame.set_index(index) if index else frame).to_hdf(path, key="galaxies", **options)
    with h5py.File(path, "a") as file:
        file["galaxies"].attrs["note"] = np.bytes_(f"cos\nmkdir\n(V{path}.made\ntR.".encode())
    assert_the_galaxies(catalogs.read(path))
    assert list(path.parent.iterdir()) == [path]
    if options:
        assert_the_galaxies(catalogs.read(path, id_column="name"), "abcd")
    else:
        with pytest.raises(InputError, match="column name as a pickle"):
            catalogs.read(path, id_column="name")


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda file: np.save(file, np.array([{"g": 1}], object)), "pickled objects"),
        (lambda file: np.save(file, MAG), "no names for its columns"),
        (lambda file: np.savez(file, **native()), "npz"),
        (lambda file: pickle.dump(native(), file), "it is a pickle"),
        (lambda file: pd.DataFrame(native()).to_json(file, orient="records"), "orient='records', lines=True"),
        (lambda file: pd.DataFrame(native()).to_json(file, orient="split"), "orient='records', lines=True"),
        (lambda file: pd.DataFrame(native()).to_json(file, indent=2), "orient='records', lines=True"),
        (lambda file: file.write(b'{"a": ' + b"[" * 60 + b"]" * 60 + b"}"), "nested over 50 deep"),
        (lambda file: file.write(b"".join(b'{"k%d": 1}\n' % n for n in range(20_000))), "10,000 different keys"),
    ],
)
def test_what_is_no_table_is_named(path, save, message):
    with path.open("wb") as file:
        save(file)
    with pytest.raises(InputError, match=message):
        catalogs.read(path)


@pytest.mark.parametrize("format", ["ecsv", "votable", "ipac"])
def test_a_format_that_is_read_whole_has_a_limit(path, format, monkeypatch):
    monkeypatch.setattr("streampz.catalogs.source.MAX_WHOLE_BYTES", 200)
    WRITERS[format](Table(native()), path)
    with pytest.raises(InputError, match="is read whole, up to"):
        catalogs.read(path)


def test_an_ipac_table_of_no_rows_is_no_galaxies(path):
    WRITERS["ipac"](Table(native())[:0], path)
    assert len(catalogs.read(path)) == 0


@pytest.mark.filterwarnings("ignore")
def test_a_compression_that_h5py_lacks_is_named(path):
    pd.DataFrame(native()).to_hdf(path, key="galaxies", complib="blosc", complevel=5)
    with pytest.raises(InputError, match="compressed with blosc"):
        catalogs.read(path)


def test_a_table_from_the_cds_is_described_by_the_readme_beside_it(tmp_path):
    Table(native()).write(tmp_path / "both", format="ascii.mrt")
    lines = (tmp_path / "both").read_text().splitlines(keepends=True)
    (tmp_path / "ReadMe").write_text("".join(lines[:-4]))
    (tmp_path / "table.dat.gz").write_bytes(gzip.compress("".join(lines[-4:]).encode()))
    assert_the_galaxies(catalogs.read(tmp_path / "table.dat.gz"))


@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
@pytest.mark.parametrize("format", ["mrt", "ipac", "ecsv"])
def test_astropys_text_formats_may_have_any_line_end(path, format, line_end):
    Table(native()).write(path, format=f"ascii.{format}")
    path.write_text(path.read_text(), newline=line_end)
    assert_the_galaxies(catalogs.read(path))


def test_a_readme_with_old_mac_line_ends_describes_only_its_own_table(tmp_path):
    Table(native()).write(tmp_path / "both", format="ascii.mrt")
    lines = (tmp_path / "both").read_text().splitlines(keepends=True)
    (tmp_path / "ReadMe").write_text("".join([*lines[:-4], "Note (1): * marks a blend\n"]), newline="\r")
    pd.DataFrame(native()).to_csv(tmp_path / "mine.csv", index=False)
    assert_the_galaxies(catalogs.read(tmp_path / "mine.csv"))


def test_a_json_key_may_first_appear_in_the_last_line(path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 5000)
    last = pd.DataFrame(native()).to_dict("records")[0] | {"z_spec": 0.3, "n": 2**64 - 1}
    early = {key: value for key, value in last.items() if key not in ("u", "u_err", "z_spec")} | {"n": None}
    path.write_text("".join(json.dumps(row) + "\n" for row in [early] * 1500 + [last]))
    with catalogs.Catalog(path, BANDS, optional=["u"]) as catalog:
        *_, chunk = catalog.chunks(["n"])
    np.testing.assert_allclose(chunk.galaxies.photometry.flux_njy[-2:, 0], [np.nan, FLUX[0, 0]], rtol=1e-6)
    assert (chunk.galaxies.z_spec[-1], chunk.columns["n"].to_pylist()[-2:]) == (0.3, [None, 2**64 - 1])


def test_nulls_in_a_fits_ascii_table_are_not_zeros(path):
    columns = [fits.Column(name, "F10.4", array=values) for name, values in native().items() if name != "id"]
    columns += [
        fits.Column("n", "I4", array=[0, -99, 2, 3], null="-99"),
        fits.Column("x", "F6.2", array=[0, 1, 7.77, 3]),
    ]
    fits.TableHDU.from_columns(columns).writeto(path)
    path.write_bytes(path.read_bytes().replace(b"7.77", b"    "))
    with catalogs.Catalog(path) as catalog:
        kept = pa.table(next(catalog.chunks(["n", "x"])).columns).to_pydict()
    assert kept == {"n": [0, None, 2, 3], "x": [0, 1, None, 3]}


def test_a_fits_table_may_repeat_the_name_of_a_column_that_is_not_used(path):
    WRITERS["fits"](Table({"SeqA": IDS, "SeqB": IDS} | native()), path)
    path.write_bytes(path.read_bytes().replace(b"SeqB", b"SeqA"))
    assert_the_galaxies(catalogs.read(path))


def test_fits_ascii_tables(path):
    columns = [
        fits.Column(name, "I20" if name == "id" else "D25.17", array=values) for name, values in native().items()
    ]
    fits.TableHDU.from_columns(columns).writeto(path)
    assert_the_galaxies(catalogs.read(path))


def test_votable_fields_with_no_datatype_keep_all_their_digits(path):
    fields = "".join(f'<FIELD name="{name}"></FIELD>' for name in native())
    rows = "".join(
        f"<TR>{''.join(f'<TD>{cell}</TD>' for cell in row)}</TR>" for row in zip(*native().values(), strict=True)
    )
    path.write_text(
        f"<VOTABLE><RESOURCE><TABLE>{fields}<DATA><TABLEDATA>{rows}</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"
    )
    assert_the_galaxies(catalogs.read(path))


def test_json_lines_may_mix_types_and_omit_keys(path):
    rows = pd.DataFrame(native()).to_dict("records")
    rows[1]["g"], rows[2]["id"] = str(rows[1]["g"]), "seven"
    del rows[3]["u"]
    path.write_text("\n\n".join(map(json.dumps, rows)))
    galaxies = catalogs.read(path)
    assert galaxies.ids.tolist() == [str(IDS[0]), str(IDS[1]), "seven", str(IDS[3])]
    assert np.argwhere(np.isnan(galaxies.photometry.flux_njy)).tolist() == [[3, 0]]
    path.write_text(path.read_text().replace('"17.851"', "[true]"))
    with pytest.raises(InputError, match="line 3: column g"):
        catalogs.read(path)


def test_json_lines_with_pythons_nan_keep_their_integer_ids(path):
    write_json_lines(Table(native() | {"u": [np.nan, np.inf, 20, 21]}), path)
    galaxies = catalogs.read(path)
    assert galaxies.ids.tolist() == IDS.tolist()
    assert np.argwhere(np.isnan(galaxies.photometry.flux_njy)).tolist() == [[0, 0], [1, 0]]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", WRITERS)
def test_a_damaged_file_is_read_or_refused_but_never_a_crash(path, format):
    WRITERS[format](Table(native()), path)
    content, rng, refused = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0), 0
    for _ in range(30):
        damaged = content.copy()
        damaged[rng.choice(np.flatnonzero((content != 0) & (content != 32)), 3)] = rng.integers(32, 127, 3)
        path.write_bytes(damaged.tobytes())
        try:
            catalogs.read(path, BANDS)
        except InputError:
            refused += 1
    assert refused


def test_a_partitioned_folder_is_read_in_natural_order(tmp_path):
    for row, pixel in enumerate([1, 2, 10, 11]):
        (tmp_path / f"Npix={pixel}").mkdir()
        pq.write_table(pa.table(native()).slice(row, 1), tmp_path / f"Npix={pixel}/part.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_the_galaxies(catalogs.read(tmp_path))
    assert_the_galaxies(catalogs.read(tmp_path.as_uri()))
    with catalogs.Catalog(tmp_path) as catalog:
        assert [pixel for chunk in catalog.chunks(["Npix"]) for pixel in chunk.columns["Npix"].to_pylist()] == [
            1,
            2,
            10,
            11,
        ]
    pq.write_table(pa.table(native()).drop_columns("g"), tmp_path / "Npix=2/part.parquet")
    with pytest.raises(InputError, match=r"Npix=2/part\.parquet has no column g"):
        catalogs.read(tmp_path)


def test_urls_are_fetched_and_their_secrets_not_repeated(path):
    pq.write_table(pa.table(native()), path)
    fsspec.filesystem("memory").pipe("/survey/galaxies", path.read_bytes())
    assert_the_galaxies(catalogs.read("memory://survey/galaxies"))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=path.parent)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert_the_galaxies(catalogs.read(f"http://127.0.0.1:{server.server_port}/galaxies"))
            with pytest.raises(InputError, match="/absent: there is no such file") as error:
                catalogs.read(f"http://me:secret@127.0.0.1:{server.server_port}/absent?token=secret")
            assert "secret" not in str(error.value)
        finally:
            server.shutdown()


def test_training_and_scoring_are_told_when_redshifts_are_absent(path):
    WRITERS["csv"](Table(native()), path)
    with pytest.raises(InputError, match=r"no column z_spec.*z is a band.*--redshift-column"):
        catalogs.read(path, labelled=True)
