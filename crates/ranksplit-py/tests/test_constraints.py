import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ranksplit

WAVELENGTHS = np.array([300, 302, 304, 310, 320, 322, 324, 330, 340, 345.0])


def make_data(noise=0.01):
    """Mixtures that sum to 1, of two spectra with one peak each."""
    rng = np.random.default_rng(0)
    spectra = np.exp(-(((WAVELENGTHS[:, None] - [308, 328]) / 12) ** 2))
    factors = [rng.dirichlet([0.5, 0.5], 12), spectra, rng.random((7, 2))]
    x = np.einsum("ir,jr,kr->ijk", *factors) + noise * rng.normal(size=(12, 10, 7))
    return xr.DataArray(x, {"nm": WAVELENGTHS}, ("sample", "nm", "time")), factors


@pytest.mark.parametrize("name", ["m.npz", "m.mat", "m/"])
def test_a_saved_model_keeps_its_constraints(tmp_path, name):
    x, _ = make_data()
    constraints = {0: "simplex", 1: ["unimodal", "smooth=0.01"], (1, 2): "nonneg"}
    fitted = ranksplit.decompose(x, 2, constraints=constraints, tol=1e-12)
    fitted.save(f"{tmp_path}/{name}")
    model = ranksplit.load_model(f"{tmp_path}/{name}")
    assert model.nonneg == (0, 1, 2)
    assert model.extensions == {
        "constraints_0": ["simplex"],
        "constraints_1": ["unimodal", "smooth=0.01"],
    }
    np.testing.assert_allclose(model.factors[0].sum(1), 1, atol=1e-12)
    np.testing.assert_allclose(model.project(x[3], 0).factors[0], fitted.factors[0][3:4], atol=1e-5)
    page = ranksplit.report(x, model)
    assert page.summary["relative_error"] == pytest.approx(fitted.relative_error)
    assert "unimodal, smooth=0.01" in page.html


def test_smoothness_follows_the_labels():
    x = xr.DataArray(np.einsum("i,j,k", [1.0, 2], WAVELENGTHS - 290, [3.0, 1]), dims=list("abc"))
    options = {"rank": 1, "constraints": {1: "smooth=100"}}
    assert ranksplit.decompose(x.assign_coords(b=WAVELENGTHS), **options).relative_error < 1e-6
    assert ranksplit.decompose(x, **options).relative_error > 0.01


def test_known_columns_are_matched_by_label():
    x, factors = make_data()
    known = pd.DataFrame(factors[1][:, 1:], index=pd.Index(WAVELENGTHS, name="nm"))[::-1]
    model = ranksplit.decompose(x, 2, fix={1: known}, select={"nm": slice(302, 340)})
    (stored,) = model.extensions["constraints_1"]
    expected = factors[1][1:-1, 1]
    np.testing.assert_allclose(
        model.factors[1][:, int(stored.removeprefix("fixed="))], expected / np.linalg.norm(expected)
    )
    with pytest.raises(ValueError, match='lack the label "300'):
        ranksplit.decompose(x, 2, fix={1: known[:-1]})


def test_entry_weights_broadcast_by_position_or_by_name():
    x, _ = make_data()
    weights = np.logspace(0, 3, 12)
    scaled = ranksplit.decompose(x.values * np.sqrt(weights)[:, None, None], 2, tol=1e-12)
    for form in (weights[:, None, None], xr.DataArray(weights, dims="sample")):
        model = ranksplit.decompose(x, 2, entry_weights=form, tol=1e-12)
        assert model.summary["objective"] == pytest.approx(scaled.summary["objective"])
        error = np.linalg.norm(x - model.to_tensor()) / np.linalg.norm(x)
        assert model.relative_error == pytest.approx(error)


def test_entry_weights_let_the_rank_be_found_under_uneven_noise():
    rng = np.random.default_rng(0)
    x = np.einsum("ir,jr,kr->ijk", *(rng.normal(size=(n, 3)) for n in (12, 14, 16)))
    deviations = 0.03 * 1000 ** rng.random(x.shape)
    x += deviations * rng.normal(size=x.shape)
    assert ranksplit.select_rank(x, 5, entry_weights=deviations**-2).suggested == 3
    assert ranksplit.select_rank(x, 5).suggested != 3


def test_extract_takes_the_full_fit():
    x = make_data()[0].values[:10]
    x = x + x.transpose(1, 0, 2)
    options = {"symmetric": [0, 1], "constraints": {2: "increasing"}}
    whole, part = ranksplit.decompose(x, 2, **options), ranksplit.extract(x, 2, 1, **options)
    np.testing.assert_array_equal(whole.factors[0], whole.factors[1])
    np.testing.assert_array_equal(part.factors[2], whole.factors[2][:, :1])
    with pytest.raises(ValueError, match="asu-exact needs a fit without constraints"):
        ranksplit.extract(x, 2, 1, method="asu-exact", **options)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"constraints": {1: "unimodel"}}, ValueError, "one of nonneg, unimodal"),
        ({"constraints": {1: "smooth"}}, ValueError, "smooth=X"),
        ({"constraints": ["unimodal"]}, TypeError, "maps modes to kinds"),
        ({"fix": np.ones((10, 2))}, TypeError, "maps modes to matrices"),
        ({"fix": {5: np.ones(10)}}, ValueError, "no mode 5"),
        ({"fix": {1: np.ones((2, 10))}}, ValueError, "needs 10 rows"),
        ({"entry_weights": -np.ones(7)}, ValueError, "not negative"),
        ({"entry_weights": 1j * np.ones(7)}, ValueError, "must be real"),
        ({"constraints": {0: "simplex"}, "center": 0}, ValueError, "center across mode 0"),
    ],
)
def test_a_bad_request_names_its_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        ranksplit.decompose(make_data()[0], 2, **options)
