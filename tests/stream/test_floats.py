"""Lists of floats are read and written by kernels, which must agree with msgpack's own code."""

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streampz.flags import Flag
from streampz.messages import wire
from streampz.messages.protocol import BadMessage
from tests.stream.support import answers, batch

LONG = 1200


def outcome(unpack, value):
    """As text, in which NaN equals itself, and with NaN for each null in a list of floats."""
    try:
        record = unpack(value)
    except BadMessage as error:
        return str(error)
    for name, column in record.items():
        if type(column) is np.ndarray:
            record[name] = column.tolist()
        elif type(column) is list and len(column) > 15 and {float, type(None)} >= set(map(type, column)):
            record[name] = np.array(column, float).tolist()
    return repr(record)


@pytest.mark.parametrize("rows", [0, 1, 15, 16, 70_000])
def test_written_lists_have_the_bytes_that_msgpack_gives(rows):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(rows, 25)).astype(np.float32)
    table[rng.random(rows) < 0.2] = np.nan
    columns = {"id": np.arange(rows), "z_mode": table[:, 0], "quantiles": table, "pdf": table[:, :3]}
    columns["host_ddlr"] = np.ma.masked_greater(table[:, 1], 1)
    lists = {name: wire.to_list(name, column) for name, column in columns.items()}
    packer = wire.packer()
    assert wire.pack_batch(packer, columns, False, model="3f9a") == packer.pack(lists | {"model": "3f9a"})


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("rows", [LONG, 70_000])
def test_read_lists_have_the_values_that_msgpack_gives(single, rows):
    floats = [None, np.nan, -np.inf, -0.0, *np.random.default_rng(0).normal(size=rows).tolist()]
    value = msgpack.packb({"g": floats, "r": [*floats, 1], "i": [*floats, True]}, use_single_float=single)
    assert list(map(type, wire.unpack_columns(value).values())) == [np.ndarray, list, list]
    assert outcome(wire.unpack_columns, value) == outcome(wire.unpack, value)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(-30, 30), st.integers(0, 10), st.binary(max_size=3))
def test_a_damaged_list_is_read_or_refused_as_msgpack_would(start, cut, noise):
    value = bytearray(msgpack.packb({"g": [None, 18.5] * LONG, "r": [17.5, None] * 8}))
    start %= len(value)
    value[start : start + cut] = noise
    assert outcome(wire.unpack_columns, bytes(value)) == outcome(wire.unpack, bytes(value))


def test_a_galaxy_has_one_answer_in_a_short_list_and_in_a_long_one(model):
    ids, g = [None, np.nan, 0.5, None], [18.5, 18.5, 18.5, None]
    short, long = answers(model, batch(4, id=ids, g=g), batch(LONG, id=ids * 300, g=g * 300))
    assert [bool(flags & Flag.BAD_INPUT) for flags in short["flags"]] == [False, True, True, False]
    assert short.pop("model") == long.pop("model")
    assert long == {name: column * 300 for name, column in short.items()}
