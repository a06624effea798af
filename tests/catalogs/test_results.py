"""Results that have been through a spreadsheet or a script before they are stacked."""

import numpy as np
import pandas as pd
import pytest

from streampz import catalogs
from streampz.catalogs.results import stack_results
from streampz.catalogs.stacking import Stacking
from streampz.errors import InputError


@pytest.fixture(params=["quantiles", "grid"])
def results(request, tmp_path, model, sdss_test):
    galaxies = {name: column[:20] for name, column in sdss_test.items()}
    for band in "ugriz":
        galaxies[band][2] = np.nan
    with catalogs.writer(tmp_path / "results.csv", grid=model.grid.z) as output:
        output.write(model.predict(galaxies).to_arrow(request.param))
    return pd.read_csv(tmp_path / "results.csv").copy()


@pytest.fixture
def stack(tmp_path, model):
    def stacked(frame, weight_column=None):
        frame.to_csv(tmp_path / "edited.csv", index=False)
        return stack_results(tmp_path / "edited.csv", model, Stacking("-", cut="p_outlier < 0.9"), weight_column)

    return stacked


@pytest.mark.parametrize(
    "edit",
    [
        lambda frame: frame[frame.columns[::-1]],
        lambda frame: frame.rename(columns=str.upper),
        lambda frame: frame.rename(columns=lambda name: name.replace("_", " ").title()),
        lambda frame: frame.assign(pdf_source=1.0, quantile_rank=2.0),
    ],
    ids=["order", "capitals", "words", "other columns"],
)
def test_columns_are_found_by_name(stack, results, edit):
    expected = stack(results)
    assert expected.table()["galaxies"] == 19
    np.testing.assert_array_equal(stack(edit(results)), expected)


def test_a_weight_may_be_a_result_that_is_null_with_no_estimate(stack, results):
    assert stack(results, "z_std").table()["weight"] == pytest.approx(results["z_std"].sum())


@pytest.mark.parametrize(("column", "message"), [("z_mode", "z_mode"), ("z_std", "z_std"), (-3, "(pdf|quantiles)")])
def test_an_emptied_cell_is_named(stack, results, column, message):
    results.loc[4, results.columns[column] if isinstance(column, int) else column] = np.nan
    with pytest.raises(InputError, match=f"row 5 lacks a number in {message}"):
        stack(results)


def test_a_deleted_point_and_a_row_of_totals_are_named(stack, results):
    with pytest.raises(InputError, match=f"no column {results.columns[-3]} of the PDFs"):
        stack(results.drop(columns=results.columns[-3]))
    with pytest.raises(InputError, match="row 21 names no model"):
        stack(pd.concat([results, results.sum(numeric_only=True).to_frame().T]))


def test_a_qp_file_is_refused_with_a_way_out(tmp_path, model, sdss_test):
    with catalogs.writer(tmp_path / "results.hdf5") as output:
        output.write(model.predict(sdss_test)[:5].to_arrow())
    with pytest.raises(InputError, match="results in another format"):
        stack_results(tmp_path / "results.hdf5", model, Stacking("-"), None)
