import doctest
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import pyttb
import scipy.io
import tensorly
from tensorly.decomposition import parafac

import ranksplit


def relative(x, y):
    return np.linalg.norm(x - y) / np.linalg.norm(x)


def test_the_package_example_runs():
    results = doctest.testmod(ranksplit)
    assert results.attempted and not results.failed


def test_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = (Path(__file__).parents[3] / "docs/python.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    assert (tmp_path / "report.html").exists()


def test_a_model_is_what_tensorly_takes_it_for(x):
    model = ranksplit.decompose(x, rank=3, nonneg=True)
    weights, factors = model
    assert weights.shape == (3,) and [f.shape for f in factors] == [(6, 3), (7, 3), (8, 3)]
    assert model.nonneg == (0, 1, 2) and min(f.min() for f in factors) >= 0
    assert relative(x, tensorly.cp_to_tensor(model)) == pytest.approx(model.relative_error)
    assert np.allclose(model.to_tensor(), tensorly.cp_to_tensor(model))
    assert ranksplit.decompose(x, 3, nonneg=np.array([2, 0])).nonneg == (0, 2)


def test_models_go_to_and_from_other_libraries(x):
    model = ranksplit.decompose(x, 3)
    before = pickle.dumps(model)
    theirs = parafac(x, 3, init=model.to_tensorly(), n_iter_max=2)
    ktensor = pyttb.cp_als(pyttb.tensor(x), 3, init=model.to_pyttb(), maxiters=2, printitn=0)[0]
    assert pickle.dumps(model) == before
    for back in [ranksplit.Model.from_tensorly(theirs), ranksplit.Model.from_pyttb(ktensor)]:
        assert relative(model.to_tensor(), back.to_tensor()) < 1e-5
        assert np.allclose(back.weights, model.weights, rtol=1e-3)
    for start in [model, theirs, ktensor, (None, theirs.factors)]:
        refined = ranksplit.decompose(x, 3, init=start, method="als")
        assert refined.history[0] == pytest.approx(model.relative_error, rel=1e-3)
    assert ranksplit.compare(theirs, ktensor).factor_match_score > 0.999
    assert pickle.dumps(model) == before


def test_complex_weights_and_mixed_factors_keep_their_tensor():
    rng = np.random.default_rng(0)
    weights, factors = np.array([2j, -3]), [rng.random((4, 2)), rng.random((5, 2)) * 1j, np.eye(2)]
    model = ranksplit.Model(weights, factors)
    assert np.allclose(model.to_tensor(), np.einsum("r,ir,jr,kr->ijk", weights, *factors))
    assert np.allclose(tensorly.cp_to_tensor(model.to_tensorly()), model.to_tensor())


def test_warnings_point_at_the_caller_and_survive_a_pickle(x):
    with pytest.warns(ranksplit.FitWarning, match="not-converged: ") as caught:
        model = ranksplit.decompose(x, 3, method="fastals", tol=0, max_iters=7)
    assert caught[0].filename == __file__
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.method, copy.iterations, copy.stop) == ("fastals", 7, "max-iterations")
    assert "not-converged" in [warning.kind for warning in copy.warnings]
    assert np.array_equal(copy.to_tensor(), model.to_tensor())
    assert "7 (max-iterations)" in repr(copy)
    assert "still falling" in copy._repr_html_()
    assert b"ranksplit._" not in pickle.dumps(model)


@pytest.mark.parametrize("name", ["m.npz", "m.mat", "m.tns", "m/"])
def test_models_are_saved_and_loaded(x, tmp_path, name):
    model = ranksplit.decompose(x, 3)
    model.save(f"{tmp_path}/{name}")
    loaded = ranksplit.load_model(tmp_path / name)
    assert np.array_equal(loaded.to_tensor(), model.to_tensor())
    assert loaded.relative_error is None and "3 components" in repr(loaded)


def test_a_mat_file_keeps_its_order(x, tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"a": x, "b": 2 * x})
    assert np.array_equal(ranksplit.load_tensor(tmp_path / "x.mat", var="b"), 2 * x)


@pytest.mark.parametrize("dtype", [float, complex])
def test_splitting_goes_on_with_the_rest(tmp_path, dtype):
    x, truth = ranksplit.synth(8, (9, 10, 11), collinearity=0.3, snr=60, dtype=dtype)
    ranksplit.split(x, rank=8, count=3).save(tmp_path / "b.npz")
    blocks = ranksplit.load_blocks(tmp_path / "b.npz")
    assert (blocks.g.shape, blocks.h.shape) == ((3, 3, 3), (5, 5, 5))
    parts = [tensorly.tucker_to_tensor(b) for b in [(blocks.g, blocks.u), (blocks.h, blocks.v)]]
    assert relative(x, sum(parts)) < 2e-3

    rest = blocks.lift(ranksplit.decompose(blocks.h, 5))
    first = ranksplit.extract(x, rank=8, count=3)
    matches = [ranksplit.compare(found, truth) for found in (first, rest)]
    assert sorted(matches[0].permutation + matches[1].permutation) == list(range(8))
    assert matches[1].angular_error_db.shape == (3, 5) and matches[1].angular_error_db.min() > 40
    assert ranksplit.compare(ranksplit.extract(x, 8, 5, near=rest), rest).factor_match_score > 0.99


def test_projection_is_least_squares(x):
    model = ranksplit.decompose(x, 3)
    new = np.random.default_rng(2).random((6, 4, 8))
    scored = model.project(new, mode=1)
    a, _, c = model.factors
    design = np.einsum("r,ir,kr->ikr", model.weights, a, c).reshape(-1, 3)
    wanted = np.linalg.lstsq(design, new.transpose(0, 2, 1).reshape(-1, 4), rcond=None)[0].T
    assert np.allclose(scored.factors[1], wanted)
    assert np.array_equal(scored.factors[0], a) and np.array_equal(scored.factors[2], c)


def test_select_rank_and_report(x, tmp_path):
    found = ranksplit.select_rank(x, max_rank=5)
    assert found.suggested == 3 and [row["rank"] for row in found.ranks] == [1, 2, 3, 4, 5]
    assert "suggested rank 3" in repr(found) and "<svg" in found.page.html

    model = ranksplit.decompose(x, 3)
    page = ranksplit.report(x, model, tmp_path / "page.html", title="<b>")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == page.html
    assert "&lt;b&gt;" in page.html
    assert page.summary["relative_error"] == pytest.approx(model.relative_error)
    with pytest.raises(ValueError, match="ends in .html"):
        ranksplit.report(x, model, tmp_path / "x.npy")


def test_a_weight_penalty_shrinks_one_component_by_its_closed_form():
    x = np.einsum("i,j,k->ijk", [3.0, 4.0], [1.0, 0.0], [0.0, 1.0])
    model = ranksplit.decompose(x, 1, weight_penalty=np.float32(0.25), tol=1e-12)
    assert model.weights == pytest.approx([5 / 1.25])
    assert model.summary["objective"] == pytest.approx(1 + 0.25 * 16)
    assert ranksplit.decompose(x, 1, weight_penalty="auto").summary["weight_penalty"] == 0
    with pytest.raises(ValueError, match="weight_penalty"):
        ranksplit.decompose(x, 1, weight_penalty="some")


def test_max_time_ends_a_fit_with_a_warning():
    x, _ = ranksplit.synth(rank=5)
    with pytest.warns(ranksplit.FitWarning, match="max_time"):
        assert ranksplit.decompose(x, 5, max_time=1e-9).stop == "max-time"
