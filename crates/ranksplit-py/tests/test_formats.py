"""Files written by each format's own library, read back against that library."""

import datetime

import h5py
import netCDF4
import numpy as np
import openpyxl
import pandas as pd
import pytest
import pyttb
import scipy.io
import scipy.sparse
import xarray as xr
import xlwt
from numpy.testing import assert_allclose, assert_array_equal

import ranksplit

DIMS = ("time", "site", "band")


@pytest.mark.parametrize("zlib", [False, True])
@pytest.mark.parametrize(
    ("dtype", "fill_value", "attributes"),
    [
        ("f4", -999.9, {}),
        ("f8", None, {}),
        ("f4", None, {}),
        ("i4", None, {}),
        ("f4", None, {"missing_value": np.float32(-1)}),
        ("f8", -5, {"valid_range": [0.0, 0.3]}),
        ("i2", -32000, {"scale_factor": 1e-3, "add_offset": 7.0}),
        ("i2", None, {"scale_factor": np.float32(1e-3)}),
        ("i1", -1, {"scale_factor": 1 / 160, "_Unsigned": "true"}),
    ],
)
def test_netcdf_fill_values_and_packing_are_decoded(
    x, tmp_path, zlib, dtype, fill_value, attributes
):
    values = np.ma.masked_array(x / x.max() * (1000 if dtype == "i4" else 1), x < 0.01)
    with netCDF4.Dataset(tmp_path / "x.nc", "w") as file:
        for name, length in zip(DIMS, x.shape, strict=True):
            file.createDimension(name, length)
        variable = file.createVariable("v", dtype, DIMS, fill_value=fill_value, zlib=zlib)
        variable.setncatts(attributes)
        variable[:5] = values[:5]
    with netCDF4.Dataset(tmp_path / "x.nc") as file:
        expected = file["v"][:].astype(float).filled(np.nan)
    actual = ranksplit.load_tensor(tmp_path / "x.nc")
    assert 0 < np.isnan(expected).sum() < x.size
    assert_allclose(actual, expected, rtol=1e-6)
    assert actual.labels == tuple((name, None) for name in DIMS)


@pytest.mark.parametrize("step", ["1D", "90min", "7s"])
@pytest.mark.parametrize("site_encoding", [{}, {"dtype": "S1"}])
def test_netcdf_coordinates_give_the_labels_that_xarray_gives(x, tmp_path, step, site_encoding):
    coords = {
        "time": pd.date_range("2021-02-27", periods=6, freq=step),
        "site": [f"Bø{i}" for i in range(7)],
        "band": np.arange(8, dtype="f4") * 0.1 + 0.05,
    }
    data = xr.DataArray(x, coords, DIMS, name="v")
    data.to_netcdf(tmp_path / "x.nc", encoding={"site": site_encoding})
    actual = ranksplit.load_tensor(tmp_path / "x.nc")
    assert_array_equal(actual, x)
    assert actual.labels == ranksplit.decompose(data, 3).labels


def test_hdf5_dimension_scales_give_names_and_labels(x, tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = x[:, :6]
        for mode, (name, values) in enumerate([("b", np.arange(6)), ("a", list("uvwxyz"))]):
            file[f"axes/{name}"] = values
            file[f"axes/{name}"].make_scale()
            file["x"].dims[mode].attach_scale(file[f"axes/{name}"])
        file["x"].dims[2].label = "band"
    labels = ranksplit.load_tensor(tmp_path / "x.h5").labels
    assert labels == (("b", tuple("012345")), ("a", tuple("uvwxyz")), ("band", None))


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"compression": "gzip"},
        {"compression": "gzip", "chunks": (2, 3, 5), "shuffle": True, "fletcher32": True},
        {"compression": "gzip", "chunks": (2, 3, 5), "maxshape": (None, 7, 8)},
        {"compression": "gzip", "chunks": (2, 3, 5), "maxshape": (None, None, 8)},
        {"compression": "lzf"},
    ],
)
def test_hdf5_links_lead_to_one_tensor(x, tmp_path, libver, storage):
    values = np.round(50 * x).astype(">i2")
    with h5py.File(tmp_path / "x.h5", "w", libver=libver) as file:
        file.create_dataset("run/x", data=values, **storage)
        file["hard"] = file["run/x"]
        file["soft"] = h5py.SoftLink("/run/x")
        file["latest"] = h5py.SoftLink("/run")
        file["run/parent"] = file["/"]
        file["dangling"] = h5py.SoftLink("/absent")
    for var in [None, "soft", "hard", "latest/x", "latest", "/run/x"]:
        assert_array_equal(ranksplit.load_tensor(tmp_path / "x.h5", var=var), values)


def test_hdf5_names_and_external_links_are_not_confused(x, tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["a/b"], file["a.b"] = x, 2 * x
    for var, expected in [("a/b", x), ("a.b", 2 * x), ("a", x)]:
        assert_array_equal(ranksplit.load_tensor(tmp_path / "x.h5", var=var), expected)
    with h5py.File(tmp_path / "master.h5", "w") as file:
        file["data"], file["mask"] = h5py.ExternalLink("x.h5", "a/b"), x > 0.1
    with pytest.raises(ValueError, match="x.h5.*external links"):
        ranksplit.load_tensor(tmp_path / "master.h5")


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "bsr"])
def test_the_index_arrays_of_a_sparse_matrix_are_not_a_tensor(x, tmp_path, layout):
    scipy.sparse.save_npz(tmp_path / "x.npz", scipy.sparse.coo_array(x[0]).asformat(layout))
    with pytest.raises(ValueError, match="sparse"):
        ranksplit.load_tensor(tmp_path / "x.npz")


def test_a_cell_array_from_scipy_is_stacked(x, tmp_path):
    cells = np.empty(len(x), object)
    cells[:] = list(x)
    scipy.io.savemat(tmp_path / "x.mat", {"frames": cells})
    assert_array_equal(ranksplit.load_tensor(tmp_path / "x.mat"), x)


def test_the_text_files_of_pyttb_are_read_or_ask_for_what_they_omit(x, tmp_path):
    path = str(tmp_path / "x.tns")
    sparse = np.where(x > 0.05, x, 0)
    for data in [pyttb.tensor(x), pyttb.tensor(sparse).to_sptensor()]:
        pyttb.export_data(data, path)
        assert_array_equal(ranksplit.load_tensor(path), data.full().data)

    sparse[-1] = sparse[:, -1] = sparse[:, :, -1] = 0
    for data, expected, option, value in [
        (pyttb.tensor(sparse).to_sptensor(), sparse, "index_base", 1),
        (x[0], x[0], "matrix_order", "rows"),
    ]:
        pyttb.export_data(data, path)
        with pytest.raises(ValueError, match=f'pyttb wrote it, use {option}="?{value}'):
            ranksplit.load_tensor(path)
        assert_array_equal(ranksplit.load_tensor(path, **{option: value}), expected)


def write_workbook(path, sheets, offset=0):
    book = xlwt.Workbook() if path.suffix == ".xls" else openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name) if path.suffix == ".xls" else book.create_sheet(name)
        for i, row in enumerate(rows, offset):
            for j, value in enumerate(row, offset):
                if path.suffix != ".xls":
                    sheet.cell(i + 1, j + 1, value)
                elif isinstance(value, datetime.date):
                    sheet.write(i, j, value, xlwt.easyxf(num_format_str="DD/MM/YYYY"))
                elif value is not None:
                    sheet.write(i, j, value)
    book.save(path)


def assert_same_as_csv(path, rows):
    lines = [",".join("" if cell is None else str(cell) for cell in row) for row in rows]
    path.with_suffix(".csv").write_text("\n".join(lines))
    actual, expected = map(ranksplit.load_tensor, [path, path.with_suffix(".csv")])
    assert_allclose(actual, expected, rtol=1e-15)
    assert actual.labels == expected.labels
    return actual


def label_matrix(matrix):
    rows = [[f"r{i}", *row] for i, row in enumerate(matrix.tolist())]
    return [[None, *range(250, 250 + 5 * matrix.shape[1], 5)], *rows]


@pytest.mark.parametrize("extension", ["xlsx", "xls"])
@pytest.mark.parametrize("offset", [0, 2])
@pytest.mark.parametrize("title", [[], [["Results, spring"], []]])
def test_a_sheet_reads_as_its_csv(x, tmp_path, extension, offset, title):
    path = tmp_path / f"x.{extension}"
    long = [["site", "day", "band", "level"]] + [
        [f"s{i}", datetime.date(2024, 3, 1 + j), k, value if i + j + k else None]
        for (i, j, k), value in np.ndenumerate(x)
    ]
    for rows, shape in [(long, x.shape), (label_matrix(x[0]), (7, 8)), (x[0].tolist(), (7, 8))]:
        write_workbook(path, {"data": title + rows}, offset)
        assert assert_same_as_csv(path, rows).shape == shape


@pytest.mark.parametrize("extension", ["xlsx", "xls"])
def test_sheets_are_stacked_or_chosen(x, tmp_path, extension):
    path = tmp_path / f"x.{extension}"
    sheets = {f"day {i}": label_matrix(matrix) for i, matrix in enumerate(x)}
    write_workbook(path, sheets)
    actual = ranksplit.load_tensor(path)
    assert_allclose(actual, x, rtol=1e-15)
    assert actual.labels[0] == ("sample", tuple(sheets))

    write_workbook(path, {"notes": [["Measured twice"]]} | sheets)
    actual = ranksplit.load_tensor(path)
    assert actual.shape == x.shape and actual.notes[0].endswith("numbers: notes")

    write_workbook(path, sheets | {"notes": [["Repeats", 2]]})
    with pytest.raises(ValueError, match="sheet notes.*day 0, day 1.*var"):
        ranksplit.load_tensor(path)
    assert_allclose(ranksplit.load_tensor(path, var="day 2"), x[2], rtol=1e-15)


def test_merged_labels_apply_to_their_rows(x, tmp_path):
    labels = [[f"s{i}" for i in range(6)], range(7), range(8)]
    index = pd.MultiIndex.from_product(labels, names=DIMS)
    pd.DataFrame({"level": x.ravel()}, index).to_excel(tmp_path / "x.xlsx")
    assert_allclose(ranksplit.load_tensor(tmp_path / "x.xlsx"), x, rtol=1e-15)


def test_a_formula_without_a_result_is_not_a_missing_entry(tmp_path):
    write_workbook(tmp_path / "x.xlsx", {"data": [[1.5, 2], [3, "=A1+A2"]]})
    with pytest.raises(ValueError, match="line 2: the formula in column 2"):
        ranksplit.load_tensor(tmp_path / "x.xlsx")
