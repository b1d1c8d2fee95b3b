import numpy as np
import pytest

import ranksplit


def make_data():
    """A CP model of rank 2, with offsets and very unequal scales."""
    rng = np.random.default_rng(0)
    x = np.einsum("ir,jr,kr->ijk", *(rng.normal(size=(n, 2)) for n in (12, 6, 7)))
    return (x + rng.normal(size=(1, 6, 7))) * np.logspace(-3, 3, 6)[:, None]


@pytest.mark.parametrize("name", ["m.npz", "m.mat", "m/"])
def test_a_saved_model_reproduces_the_data_in_its_units(tmp_path, name):
    x = make_data()
    ranksplit.decompose(x, 2, center=0, scale=[1]).save(f"{tmp_path}/{name}")
    model = ranksplit.load_model(f"{tmp_path}/{name}")
    centred = x - x.mean(0)
    np.testing.assert_allclose(model.extensions["center_0"], x.mean(0, keepdims=True))
    np.testing.assert_allclose(model.extensions["scale_1"], np.sqrt((centred**2).mean((0, 2))))
    np.testing.assert_allclose(model.to_tensor(), x, rtol=1e-5)
    assert ranksplit.report(x, model).summary["relative_error"] < 1e-8


def test_new_samples_get_the_stored_offsets_and_their_own_scale():
    x = make_data()
    model = ranksplit.decompose(x[:8], 2, center=0, scale=1)
    np.testing.assert_allclose(model.project(x[8:], 0).to_tensor(), x[8:], rtol=1e-5)
    np.testing.assert_allclose(model.project(x[9], 0).to_tensor(), x[9:10], rtol=1e-5)
    np.testing.assert_allclose(model.project(x[:8, 2:4], 1).factors[1], model.factors[1][2:4], 1e-5)


def test_the_rank_is_that_of_the_centred_tensor():
    assert ranksplit.select_rank(make_data(), 4, center=0, scale=1).suggested == 2


def test_extracted_components_store_the_preprocessing():
    x = make_data()
    model = ranksplit.extract(x, 2, center=0, scale=1)
    whole = ranksplit.decompose(x, 2, center=0, scale=1)
    assert model.extensions.keys() == {"center_0", "scale_1"}
    assert ranksplit.compare(model, whole).factor_match_score > 0.999


def test_known_columns_are_not_mixed_with_other_units():
    with pytest.raises(ValueError, match=r"fix for mode 1 .* scale"):
        ranksplit.decompose(make_data(), 2, scale=1, fix={1: np.ones((6, 1))})


def test_bad_modes_are_rejected():
    with pytest.raises(TypeError, match="center is a mode"):
        ranksplit.decompose(make_data(), 2, center=True)
    with pytest.raises(ValueError, match="no mode 3"):
        ranksplit.decompose(make_data(), 2, scale=3)
