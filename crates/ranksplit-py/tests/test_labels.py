"""Labelled inputs and results, and the input options."""

import collections

import dask.array as da
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import ranksplit
from ranksplit import load_tensor

DIMS = ("site", "day", "nm")


@pytest.fixture
def data(x):
    days = pd.date_range("2024-01-30", periods=7)
    return xr.DataArray(x, [list("abcdef"), days, 250 + 2.5 * np.arange(8)], DIMS, name="level")


def test_masks_survive_every_container(x, tmp_path):
    masked = np.ma.masked_array(np.where(x < 0.01, 1e9, x), x < 0.01)
    with netCDF4.Dataset(tmp_path / "x.nc", "w") as file:
        for name, length in zip(DIMS, x.shape, strict=True):
            file.createDimension(name, length)
        file.createVariable("v", "f8", DIMS)[:] = masked
        file.createVariable("day", "i4", ("day",))[:] = range(10, 17)
    with netCDF4.Dataset(tmp_path / "x.nc") as file:
        for given in [
            collections.deque(masked),
            [collections.deque(matrix) for matrix in masked],
            [da.from_array(matrix, asarray=False) for matrix in masked],
            file["v"],
        ]:
            assert_array_equal(load_tensor(given), masked.filled(np.nan))
            assert ranksplit.decompose(given, 3).missing == masked.mask.sum()
        assert load_tensor(file["v"]).labels == load_tensor(tmp_path / "x.nc").labels


def test_labelled_samples_are_aligned_and_keep_their_labels(x, data):
    frames = [sample.to_pandas() for sample in data]
    frames[2], frames[4] = frames[2].iloc[::-1, ::-1], frames[4].T
    arrays = [*data[:5], data[5].T[::-1]]
    for samples in [frames, arrays]:
        assert_array_equal(load_tensor(samples), x)
        assert ranksplit.decompose(samples, 3).labels[1:] == load_tensor(data).labels[1:]
    shuffled = [pd.DataFrame(matrix).sample(frac=1, random_state=i) for i, matrix in enumerate(x)]
    assert_array_equal(load_tensor([pd.DataFrame(x[0]), *shuffled[1:]]), x)
    with pytest.raises(ValueError, match="sample 1: the axes differ.*2024-01-30"):
        load_tensor([frames[0], frames[1].iloc[1:]])


def test_pandas_and_xarray_forms_are_read(x, data):
    expected = load_tensor(data)
    long = data.to_dataframe().reset_index()
    for given in [data.to_dataset(), data.to_series(), long, long.convert_dtypes()]:
        actual = load_tensor(given)
        assert_array_equal(actual, x)
        assert actual.labels[:2] == expected.labels[:2]

    nullable = pd.DataFrame(x[0].copy(), dtype="Float64")
    nullable.iloc[2, 3] = pd.NA
    assert np.argwhere(np.isnan(load_tensor(nullable))).tolist() == [[2, 3]]

    two = xr.Dataset({"level": data, "error": 2 * data})
    assert_array_equal(load_tensor(two, var="error"), 2 * x)
    with pytest.raises(ValueError, match="var=.*'level', 'error'"):
        ranksplit.decompose(two, 3)


def test_a_wide_frame_asks_for_its_key_columns(x):
    wide = pd.DataFrame(x.reshape(42, 8), columns=[f"m{k}" for k in range(8)])
    assert_array_equal(load_tensor(wide), x.reshape(42, 8))
    wide.insert(0, "day", np.arange(42) % 7)
    wide.insert(0, "mouse", np.arange(42) // 7)
    with pytest.raises(ValueError, match=r'key_columns=\["mouse", "day"\]'):
        ranksplit.decompose(wide, 3)
    assert_array_equal(load_tensor(wide, key_columns=["mouse", "day"]), x)
    assert_array_equal(load_tensor(wide.set_index(["mouse", "day"])), x)
    assert load_tensor(wide, key_columns=[]).shape == (42, 10)


@pytest.mark.filterwarnings("ignore::ranksplit.FitWarning")
def test_options_apply_to_arrays_and_files_alike(x, data, tmp_path):
    data.to_netcdf(tmp_path / "x.nc")
    options = {
        "select": {"band": slice(252, 260), 0: ["e", "a", "b"]},
        "exclude": "day=2024-02-01",
        "mode_names": ["site", "day", "band"],
        "missing_value": x[0, 0, 1],
    }
    expected = data.where((data > 0.01) & (data != x[0, 0, 1]))[[0, 1, 4], :, 1:5]
    expected = expected.drop_isel(day=2)
    np.save(tmp_path / "mask.npy", x > 0.01)
    for given in [data, tmp_path / "x.nc"]:
        for mask in [x > 0.01, (data > 0.01)[::-1], tmp_path / "mask.npy"]:
            assert_array_equal(load_tensor(given, mask=mask, **options), expected)
            summary = ranksplit.decompose(given, 1, mask=mask, **options).summary
            assert summary["mode_names"] == options["mode_names"]
            assert summary["missing"] == expected.isnull().sum()

    assert ranksplit.decompose(da.from_array(x), 3, mode_names="i,j,k").labels[2].name == "k"
    with pytest.raises(ValueError, match="select=.*compute"):
        ranksplit.decompose(da.from_array(x), 3, select={0: 1})
    with pytest.raises(ValueError, match="encoding= applies to a text file"):
        ranksplit.decompose(x, 3, encoding="latin1")
    with pytest.raises(TypeError, match="'selct'"):
        ranksplit.decompose(x, 3, selct={0: 1})


def test_results_carry_the_labels(x, data):
    model = ranksplit.decompose(data, 3)
    for frame, factor, dim in zip(model.to_pandas(), model.factors, DIMS, strict=True):
        assert_array_equal(frame, factor)
        assert frame.index.name == dim and frame.index.equals(data.indexes[dim])
    parts = model.to_xarray()
    fitted = xr.dot(*parts.data_vars.values(), dim="component")
    assert_allclose(fitted.sel(data.coords).transpose(*DIMS), model.to_tensor())
    assert dict(ranksplit.decompose(x, 3).to_xarray().factor_1.sizes) == {
        "mode_1": 7,
        "component": 3,
    }
