import re
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from tensorly.metrics import congruence_coefficient

import ranksplit
from ranksplit import eem

EMISSION, EXCITATION = np.arange(290.0, 560, 3), np.arange(240.0, 410, 10)
NAMES = ["=1+1", "<b>&", *"cdefghijkl"]


def make_band(x, centre, deviation):
    return np.exp(-0.5 * ((x[:, None] - centre) / deviation) ** 2)


def simulate():
    """Samples with scatter, their Fmax, and their blank."""
    rng = np.random.default_rng(1)
    spectra = make_band(EMISSION, [350, 449], 25), make_band(EXCITATION, [280, 350], 20)
    fmax = rng.uniform(0.2, 1, (12, 2)) * [900, 400]
    raman = 1e7 / (1e7 / EXCITATION - 3382)
    water = 5000 * make_band(EMISSION, EXCITATION, 3) + 300 * make_band(EMISSION, raman, 4)
    x = np.einsum("ir,jr,kr->ijk", fmax, *spectra) + water * rng.uniform(1, 1.5, (12, 1, 1))
    coordinates = {"sample": NAMES, "a": EMISSION, "b": EXCITATION}
    samples = xr.DataArray(x + rng.normal(size=x.shape), coordinates)
    return samples, fmax, pd.DataFrame(water, EMISSION, EXCITATION)


def test_a_transposed_set_gives_the_true_fmax_and_safe_files(tmp_path):
    samples, fmax, blank = simulate()
    analysis = eem.analyze(samples.transpose("sample", "b", "a"), 2, blank=blank.T)
    np.testing.assert_allclose(analysis.fmax, fmax, rtol=0.02)
    assert analysis.validation["passed"] and analysis.peaks[0]["emission"] == 350

    analysis.save(tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/fmax.csv", index_col=0)
    assert list(table.index[:2]) == ["'=1+1", "<b>&"]
    np.testing.assert_allclose(table, analysis.fmax)
    figures = {path.name: ET.parse(path) for path in (tmp_path / "out/figures").iterdir()}
    texts = set(figures["loadings-of-sample.svg"].getroot().itertext())
    assert {"<b>&", "C2", "sample"} <= texts


def test_each_step_equals_its_formula():
    samples, _, blank = simulate()
    x = eem.load(samples, select={"emission": slice(290, 500)})
    emission, water = EMISSION[EMISSION <= 500], blank.to_numpy()
    np.testing.assert_allclose(eem.subtract_blank(x, blank), x - water[: len(emission)])

    grid = np.arange(371.0, 429)
    area = np.trapezoid(np.interp(grid, EMISSION, blank[350.0]), grid)
    np.testing.assert_allclose(eem.convert_to_raman_units(x, blank), x / area)

    table = pd.DataFrame({"nm": [200, 600]} | {name: [0.1 * i, 0] for i, name in enumerate(NAMES)})
    slopes = 0.1 * np.arange(12)[:, None, None] / 400
    exponent = slopes * ((600 - emission[:, None]) + (600 - EXCITATION)) / 2
    np.testing.assert_allclose(eem.correct_inner_filter(x, table), x * 10**exponent)

    widths = eem.measure_scatter(x)
    cleaned = eem.remove_scatter(x)
    assert np.isnan(cleaned[:, abs(emission[:, None] - EXCITATION) <= widths[0]]).all()
    normalized, divisors = eem.normalize(cleaned)
    np.testing.assert_allclose(divisors, np.nanstd(np.asarray(cleaned), (1, 2)))
    assert normalized.labels == x.labels and 9 <= widths[0] <= 18


def test_errors_name_the_keyword():
    with pytest.raises(ValueError, match="excitation= must give"):
        eem.analyze(np.ones((5, 6, 7)), 2, emission=(300, 500))
    with pytest.raises(ValueError, match="four half-widths"):
        eem.analyze(simulate()[0], 2, scatter=[1, 2])


def test_the_example_of_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("exports").mkdir()
    for number, sample in enumerate(simulate()[0], 1):
        sample.to_pandas().rename_axis(index=None).to_csv(f"exports/site_{number:02}.csv")
    manual = (Path(__file__).parents[3] / "docs/fluorescence.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0], {})
    assert Path("results/figures/c2-contours.svg").exists()


def test_validate_and_the_models_of_each_rank(tmp_path):
    x, truth = ranksplit.synth(3, (20, 12, 14))
    validation = ranksplit.validate(x, 3)
    assert validation.passed and validation.congruence.shape == (3, 2, 3)
    selection = ranksplit.select_rank(x, 4)
    assert list(selection.models) == [1, 2, 3, 4]
    assert ranksplit.compare(selection.models[3], truth).factor_match_score > 0.98
    selection.page.save_figures(tmp_path)
    assert (tmp_path / "loadings-of-mode-1-at-rank-4.svg").exists()


def test_a_comparison_without_weights_is_the_congruence_coefficient_of_tensorly():
    rng = np.random.default_rng(0)
    a, b = ([rng.random((n, 3)) for n in (5, 6, 7)] for _ in range(2))
    comparison = ranksplit.compare((None, a), (None, b), skip_mode=0, ignore_weights=True)
    assert comparison.factor_match_score == pytest.approx(congruence_coefficient(a[1:], b[1:])[0])
    assert comparison.congruence.shape == (2, 3)
