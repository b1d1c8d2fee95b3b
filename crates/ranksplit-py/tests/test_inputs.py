import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import pyttb
import xarray

import ranksplit


def error_on(x, model):
    entries = np.einsum("r,ir,jr,kr->ijk", model.weights, *model.factors)
    return np.sqrt(np.nansum(abs(x - entries) ** 2) / np.nansum(abs(x) ** 2))


def unaligned(x):
    array = np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    assert not array.flags.aligned
    return array


FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "permuted": lambda x: x.transpose(1, 0, 2).copy().transpose(1, 0, 2),
    "big-endian": lambda x: x.astype(">f8"),
    "unaligned": unaligned,
    "lists": np.ndarray.tolist,
    "list of arrays": list,
    "objects": lambda x: x.astype(object),
    "nothing masked": np.ma.masked_array,
    "xarray": xarray.DataArray,
    "pyttb": pyttb.tensor,
    "sparse pyttb": lambda x: pyttb.tensor(x).to_sptensor(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_fit(x, form):
    model = ranksplit.decompose(FORMS[form](x), 3)
    assert error_on(x, model) == pytest.approx(model.relative_error, rel=1e-6)
    assert model.relative_error == pytest.approx(ranksplit.decompose(x, 3).relative_error, rel=1e-4)


@pytest.mark.filterwarnings("ignore::ranksplit.FitWarning")
@pytest.mark.parametrize("dtype", [*"?bBhHiIqQefdgFDG", ">f4", ">u2", ">c16"])
def test_every_numeric_type_is_fitted_by_its_values(x, dtype):
    values = np.round(x * 127 / x.max())
    stored = (values * (1 + 2j) if np.dtype(dtype).kind == "c" else values).astype(dtype)
    model = ranksplit.decompose(stored, 3)
    assert error_on(stored.astype(complex), model) == pytest.approx(model.relative_error, rel=1e-4)
    assert model.relative_error < (0.7 if dtype == "?" else 0.05)


@pytest.mark.parametrize("form", ["masked", "list of masked", "masked integers", "None"])
def test_masked_entries_are_missing(x, form):
    x = np.round(x * 1e6)
    mask = np.random.default_rng(1).random(x.shape) < 0.2
    masked = np.ma.masked_array(np.where(mask, 1e9, x), mask)
    given = {
        "masked": masked,
        "list of masked": list(masked),
        "masked integers": masked.astype(int),
        "None": masked.tolist(),
    }[form]
    model = ranksplit.decompose(given, 3)
    assert model.missing == mask.sum()
    assert error_on(x, model) < 0.01
    assert (masked.data[mask] == 1e9).all()


def measure_peak_growth(function):
    """The result, and the growth of the resident memory in bytes, which includes Rust's."""

    def read_peak():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")
    before = read_peak()
    return function(), read_peak() - before


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", "fdFD")
def test_contiguous_arrays_and_memory_maps_are_not_copied(tmp_path, dtype, order):
    # Above 32 MiB, glibc maps each block anew, so a copy cannot hide in memory that was freed.
    shape = (200, 210, 880 // np.dtype(dtype).itemsize)
    x = np.asarray(ranksplit.synth(2, shape, dtype=dtype)[0], order=order)
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert np.array_equal(x, mapped)
    for given in [x, mapped, xarray.DataArray(x)]:
        model, growth = measure_peak_growth(lambda given=given: ranksplit.decompose(given, 2))
        assert growth < x.nbytes / 2 and model.relative_error < 0.04
    assert np.array_equal(x, mapped)
    _, growth = measure_peak_growth(lambda: ranksplit.load_tensor(tmp_path / "x.npy"))
    assert growth > 0.9 * x.nbytes, "the measurement sees an allocation in Rust"


def test_coordinates_become_labels_and_are_checked(x, tmp_path):
    days = np.arange("2020-01-01", "2020-01-07", dtype="datetime64[D]")
    coords = {"day": days, "nm": np.arange(7) * 2.5}
    data = xarray.DataArray(x, dims=["day", "nm", "site"], coords=coords)
    ranksplit.decompose(data, 3).save(tmp_path / "m.npz")
    model = ranksplit.load_model(tmp_path / "m.npz")
    assert [mode.name for mode in model.labels] == ["day", "nm", "site"]
    assert model.labels[0].labels[1] == "2020-01-02" and model.labels[1].labels[1] == "2.5"
    assert model.labels[2].labels is None

    assert model.project(data[2:4], 0).labels[0].labels == ("2020-01-03", "2020-01-04")
    with pytest.raises(ValueError, match="axes differ"):
        model.project(data.assign_coords(nm=data.nm + 1), 0)
    for reordered in [data[:, ::-1], data.transpose("site", "day", "nm")[:, :, ::-1]]:
        scored = model.project(reordered, 0)
        assert scored.labels == model.labels and error_on(x, scored) < 0.01
        assert ranksplit.report(reordered, model).summary["relative_error"] < 0.01
    assert model.project(data[3].T, 0).relative_error < 0.01


def test_labels_of_a_file_stay_only_while_they_fit(x, tmp_path):
    rows = [f"s{i},t{j},u{k},{value}" for (i, j, k), value in np.ndenumerate(x)]
    (tmp_path / "x.csv").write_text("\n".join(["sample,time,unit,value", *rows]))
    loaded = ranksplit.load_tensor(tmp_path / "x.csv")
    assert np.array_equal(loaded, x) and type(loaded.sum()) is np.float64
    for same in [loaded, loaded.copy(), pickle.loads(pickle.dumps(loaded)), tmp_path / "x.csv"]:
        assert ranksplit.decompose(same, 3).labels[1] == ("time", tuple(f"t{j}" for j in range(7)))
    for other in [loaded[::-1], loaded.T, 2 * loaded]:
        assert ranksplit.decompose(other, 3).labels[1] == (None, None)
    assert ranksplit.load_tensor([tmp_path / "x.csv"] * 2).shape == (2, 6, 7, 8)


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"rank": 0}, ValueError, "rank"),
        ({"rank": -1}, ValueError, "rank cannot be -1"),
        ({"rank": 2.5}, TypeError, "integer"),
        ({"seed": -1}, ValueError, "seed"),
        ({"tol": np.nan}, ValueError, "tolerance"),
        ({"threads": 0}, ValueError, "threads"),
        ({"method": "best"}, ValueError, "choose from auto"),
        ({"nonneg": [3]}, ValueError, "mode 3"),
        ({"nonneg": 0}, TypeError, "list of modes"),
        ({"nonneg": [True, False, True]}, TypeError, "list of modes"),
        ({"init": "svd"}, TypeError, "a model is"),
        ({"init": (None, [np.ones((2, 3))] * 3)}, ValueError, "shape"),
        ({"x": np.full((2, 2, 2), np.inf)}, ValueError, r"\[0, 0, 0\] is infinite"),
        ({"x": np.full((2, 2, 2), np.nan)}, ValueError, "missing"),
        ({"x": np.ones((2, 0, 2))}, ValueError, "empty"),
        ({"x": 3.0}, ValueError, "two or more modes"),
        ({"x": [[1, 2], [3]]}, ValueError, "shape"),
        ({"x": np.full((2, 2, 2), "1")}, TypeError, "numbers"),
        ({"x": None}, TypeError, "numbers"),
        ({"x": "absent.npy"}, ValueError, "no such file"),
    ],
)
def test_bad_input_names_its_cause(x, change, error, cause):
    with pytest.raises(error, match=cause):
        ranksplit.decompose(**{"x": x, "rank": 3} | change)
