import pickle
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from tensorly.decomposition import parafac2 as tensorly_parafac2
from tensorly.parafac2_tensor import parafac2_to_slices

import ranksplit


@pytest.fixture
def slices():
    """Six slices of two peaks that shift, with unequal row counts and a little noise."""
    rng = np.random.default_rng(0)
    loadings, matrices = rng.random((5, 2)) ** 2, []
    for k in range(6):
        profiles = np.exp(-(((np.arange(30 + k)[:, None] - [10 + k, 13 + k]) / 3) ** 2))
        matrix = profiles * (0.2 + rng.random(2)) @ loadings.T
        matrices.append(matrix + 1e-3 * rng.standard_normal(matrix.shape))
    return matrices


def compute_error(slices, models):
    x = np.vstack(slices)
    return np.sqrt(np.nansum((x - np.vstack(models)) ** 2) / np.nansum(x**2))


def test_the_model_converts_to_tensorly_which_cannot_improve_it(slices):
    model = ranksplit.parafac2(slices, 2)
    converted = model.to_tensorly()
    assert compute_error(slices, parafac2_to_slices(converted)) == pytest.approx(
        model.relative_error
    )
    refined = tensorly_parafac2(slices, 2, init=converted, n_iter_max=50, tol=1e-14)
    assert compute_error(slices, parafac2_to_slices(refined)) > 0.9999 * model.relative_error
    again = ranksplit.parafac2(slices, 2, init=refined)
    assert again.relative_error == pytest.approx(model.relative_error, rel=1e-4)


def test_every_source_gives_the_same_fit(slices, tmp_path):
    np.savez(tmp_path / "x.npz", *slices, wavelengths=np.arange(5))
    cell = np.empty(6, object)
    cell[:] = slices
    scipy.io.savemat(tmp_path / "x.mat", {"runs": cell, "wavelengths": np.arange(5)})
    frames = [pd.DataFrame(matrix, columns=list("abcde")) for matrix in slices]
    frames[1] = frames[1][list("edcba")]
    with h5py.File(tmp_path / "x.h5", "w") as file, pd.ExcelWriter(tmp_path / "x.xlsx") as book:
        for k, frame in enumerate(frames):
            file[f"runs/{k}"] = slices[k]
            frame.to_excel(book, sheet_name=f"run {k}")
    table = pd.concat(frames, keys=list("uvwxyz"), names=["run", "time"]).stack()
    table = table.rename_axis(["run", "time", "channel"]).rename("value").reset_index()
    table.to_csv(tmp_path / "x.csv", index=False)
    padded = np.full((6, 35, 5), np.nan)
    for k, matrix in enumerate(slices):
        padded[k, : len(matrix)] = matrix

    expected = ranksplit.parafac2(slices, 2)
    files = [tmp_path / f"x.{extension}" for extension in ("npz", "mat", "h5", "xlsx", "csv")]
    in_memory = [cell, frames, table, dict(enumerate(slices)), list(map(np.asfortranarray, slices))]
    for source in [*files, *in_memory, padded, np.asfortranarray(padded)]:
        model = ranksplit.parafac2(source, 2)
        assert model.relative_error == pytest.approx(expected.relative_error, rel=1e-6)
        np.testing.assert_allclose(model.loadings, expected.loadings, atol=1e-3)
        is_padded = isinstance(source, np.ndarray) and source.ndim == 3
        assert len(model.profiles[0]) == (35 if is_padded else 30)


def test_missing_entries_are_imputed_under_non_negativity(slices):
    rng = np.random.default_rng(1)
    masked = [np.ma.masked_array(x, rng.random(x.shape) < 0.1) for x in slices]
    model = ranksplit.parafac2(masked, 2, nonneg=True)
    assert min(map(np.min, [model.scores, model.loadings, *model.profiles])) >= 0
    assert compute_error(slices, model.to_slices()) < 0.02
    marked = ranksplit.parafac2([x.filled(-1) for x in masked], 2, nonneg=True, missing_value=-1)
    assert marked.relative_error == pytest.approx(model.relative_error)


def test_a_model_survives_a_file_and_scores_new_slices(slices, tmp_path):
    model = ranksplit.parafac2(slices, 2, nonneg=[0], mode_names="run,time,channel")
    model.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as file:
        stored = file["profiles_4"] * (file["weights"] * file["factor_0"][4]) @ file["factor_2"].T
    np.testing.assert_allclose(stored, model.to_slices()[4])
    loaded = pickle.loads(pickle.dumps(ranksplit.load_parafac2(tmp_path / "model.npz")))
    assert (loaded.nonneg, loaded.labels[1].name) == ((0,), "time")
    np.testing.assert_allclose(loaded.project(slices[2]).scores[0], model.scores[2], atol=1e-4)
    assert "The profiles of component 1" in loaded.report().html


def test_a_page_of_many_long_slices_stays_small():
    rng = np.random.default_rng(0)
    profiles = [rng.standard_normal((3000, 30)) for _ in range(70)]
    model = ranksplit.Parafac2Model(np.ones(30), np.ones((70, 30)), profiles, profiles[0])
    assert len(model.report().html) < 2e6


def test_bad_slices_are_named(slices):
    with pytest.raises(ValueError, match="slice 6 needs as many rows as the rank"):
        ranksplit.parafac2([*slices, np.ones((1, 5))], 2)
    with pytest.raises(ValueError, match="slice 6 needs 5 columns"):
        ranksplit.parafac2([*slices, np.ones((9, 4))], 2)
    with pytest.raises(ValueError, match="slice 6.*real"):
        ranksplit.parafac2([*slices, np.ones((9, 5), complex)], 2)
    with pytest.raises(MemoryError):
        ranksplit.parafac2(slices, 2, max_memory="1k")
    with pytest.warns(ranksplit.FitWarning, match="not-unique"):
        ranksplit.parafac2(slices[:2], 2)


def test_the_manual_runs(slices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = (Path(__file__).parents[3] / "docs" / "parafac2.md").read_text()
    names = {"slices": slices, "new_slices": slices[:2]}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    assert [row["rank"] for row in names["table"].ranks] == [1, 2, 3, 4]
    assert (tmp_path / "report.html").exists()
