"""Fluorescence excitation-emission matrices, from raw exports to a validated model.

`analyze` runs every step. The other functions are those steps: each takes what `load` returns,
and gives a new array of samples × emission × excitation with the same labels.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack

import numpy as np

from . import _native
from ._arrays import Array, is_instance
from ._calls import Call, FitWarning, ShowProgress, collect_settings, warn
from ._model import Model, model_parts
from ._read_options import ReadOptions, normalize_options
from ._results import Page
from ._tensor import Path, Tensor, TensorLike, has_array_mask, list_paths, load_parts, make_tensor

if TYPE_CHECKING:
    from ._native import _Absorbance, _Eems

__all__ = [
    "Analysis",
    "analyze",
    "convert_to_raman_units",
    "correct_inner_filter",
    "load",
    "measure_scatter",
    "normalize",
    "remove_scatter",
    "subtract_blank",
]

#: A path as for ``--absorbance``; a DataFrame with the wavelength as its index or first column, and
#: a column for each sample; or ``{sample: (wavelengths, values)}``.
AbsorbanceLike: TypeAlias = Any
#: ``"auto"``, ``"none"``, or four half-widths in nm as `measure_scatter` gives them.
Scatter: TypeAlias = Literal["auto", "none"] | Iterable[float]
#: The first and last wavelength of an evenly spaced axis.
Range: TypeAlias = tuple[float, float]


@dataclass(repr=False, eq=False)
class Analysis:
    """The result of `analyze`.

    Attributes:
        model: The non-negative model, in the units of the corrected samples.
        fmax: Each component's intensity at its maximum, as samples × components.
        peaks: For each component, its name and the positions of its maxima.
        outliers: The names of the samples that stand out. They are part of the model.
        scatter: The half-widths of the four bands that were removed, in nm.
        validation: ``passed``, ``min_congruence`` and ``congruence``, unless it could not run.
        openfluor: The text of the file for the OpenFluor database.
        page: The report.
        summary: All that ``ranksplit eem --json`` prints.
    """

    model: Model
    fmax: Array
    peaks: list[dict[str, Any]]
    outliers: list[str]
    scatter: list[float] | None
    validation: dict[str, Any] | None
    openfluor: str
    page: Page
    summary: dict[str, Any]
    _fmax_table: str
    _table: str

    @property
    def warnings(self) -> list[FitWarning]:
        """What to know before trusting the model."""
        return self.model.warnings

    def save(self, directory: Path) -> None:
        """Writes the files of ``ranksplit eem`` into `directory`."""
        files = (model_parts(self.model), self._fmax_table, self.openfluor, self.page.html)
        _native.save_eem_files(directory, files)

    def __repr__(self) -> str:
        return self._table.rstrip()

    def _repr_html_(self) -> str:
        return self.page._repr_html_()


def analyze(
    x: TensorLike,
    rank: int | None = None,
    *,
    max_rank: int | None = None,
    blank: TensorLike | None = None,
    absorbance: AbsorbanceLike | None = None,
    raman_units: bool = False,
    scatter: Scatter = "auto",
    excitation: Range | None = None,
    emission: Range | None = None,
    title: str = "Fluorescence model",
    seed: int | None = None,
    tol: float | None = None,
    max_iters: int | None = None,
    max_time: float | None = None,
    threads: int | None = None,
    progress: ShowProgress = False,
    max_memory: float | str | None = None,
    **options: Unpack[ReadOptions],
) -> Analysis:
    """Corrects the samples, removes scatter, normalizes, fits, validates and names outliers.

    Args:
        x: The raw samples, as for `load`, and so are `excitation`, `emission` and `options`.
        rank: The number of components.
        max_rank: In place of `rank`: tries the ranks up to this one, and uses the suggested one.
        blank: A blank to subtract, or replicates of one.
        absorbance: For `correct_inner_filter`.
        raman_units: Whether to divide by the area of the blank's Raman peak.
        scatter: For `remove_scatter`.
        title: The heading of the report.
        seed: As for `ranksplit.decompose`, and so are the options after it.
    """
    read_options, ranges = normalize_options(options), _collect_ranges(excitation, emission)
    samples = _load(x, read_options, ranges)
    settings = collect_settings(
        rank=rank, max_rank=max_rank, raman_units=raman_units, scatter=_format_scatter(scatter)
    )
    blank_parts = None if blank is None else _load_blank(blank, samples, read_options, ranges)
    spectra = (
        None if absorbance is None else _convert_absorbance(absorbance, options.get("encoding"))
    )
    call = Call(
        threads, progress, max_memory, seed=seed, tol=tol, max_iters=max_iters, max_time=max_time
    )
    with call:
        fmax, files, answer = _native.analyze_eems(
            samples, blank_parts, spectra, settings, title, call
        )
    (parts, fmax_table, openfluor, html), (summary, table) = files, answer
    model = Model._of(parts, answer)
    warn(model.warnings)
    peaks, outliers, widths, validation = (
        summary[key] for key in ("peaks", "outliers", "scatter", "validation")
    )
    page = Page(html, summary)
    return Analysis(
        model,
        fmax,
        peaks,
        outliers,
        widths,
        validation,
        openfluor,
        page,
        summary,
        fmax_table,
        table,
    )


def load(
    x: TensorLike,
    *,
    excitation: Range | None = None,
    emission: Range | None = None,
    **options: Unpack[ReadOptions],
) -> Tensor:
    """Reads samples, and arranges them as samples × emission × excitation with ascending axes.

    Args:
        x: A directory or a list of exports, or anything that `ranksplit.load_tensor` takes.
        excitation: The first and last excitation wavelength, where the input lacks them.
        emission: The same for the emission.
        options: See `ranksplit.ReadOptions`. Selections name the modes of the result.
    """
    (array, labels), notes = _load(
        x, normalize_options(options), _collect_ranges(excitation, emission)
    )
    return make_tensor((array, labels, notes))


def correct_inner_filter(x: TensorLike, absorbance: AbsorbanceLike) -> Tensor:
    """Multiplies by ``10^((A(ex) + A(em)) / 2)``, for each sample's absorbance in a 1 cm cell."""
    return make_tensor(_native.correct_inner_filter(_load(x), _convert_absorbance(absorbance)))


def subtract_blank(x: TensorLike, blank: TensorLike) -> Tensor:
    """Subtracts a blank, or the mean of its replicates."""
    samples = _load(x)
    return make_tensor(_native.subtract_blank(samples, _load_blank(blank, samples, {}, {})))


def convert_to_raman_units(x: TensorLike, blank: TensorLike) -> Tensor:
    """Divides by the blank's integral at excitation 350 nm, over emission 371 to 428 nm."""
    samples = _load(x)
    return make_tensor(_native.convert_to_raman_units(samples, _load_blank(blank, samples, {}, {})))


def measure_scatter(x: TensorLike) -> list[float]:
    """The half-widths in nm of first-order Rayleigh and Raman scatter, then of second-order."""
    return _native.measure_scatter(_load(x))


def remove_scatter(x: TensorLike, scatter: Scatter = "auto") -> Tensor:
    """Sets the four bands of scatter to NaN, and the entries well below the first to zero."""
    return make_tensor(_native.remove_scatter(_load(x), _format_scatter(scatter)))


def normalize(x: TensorLike) -> tuple[Tensor, Array]:
    """Divides each sample by its standard deviation. Returns the result and the divisors."""
    dataset, divisors = _native.normalize_eems(_load(x))
    return make_tensor(dataset), np.array(divisors)


def _load(
    x: TensorLike,
    options: Mapping[str, Any] = {},
    ranges: Mapping[str, object] = {},
    samples: "_Eems | None" = None,
) -> "_Eems":
    """With `samples`, `x` is their blank."""
    settings = dict(options)
    source: list[Path] | _Eems = list_paths(x)
    if not source or has_array_mask(settings):
        selections = {name: settings.pop(name) for name in settings.keys() & {"select", "exclude"}}
        array, labels, notes = load_parts(x, settings)
        source, settings = ((array, labels), [*getattr(x, "notes", ()), *notes]), selections
    array, labels, notes = _native.load_eems(source, settings, dict(ranges), samples)
    return (array, labels), notes


def _load_blank(
    blank: TensorLike, samples: "_Eems", options: Mapping[str, Any], ranges: Mapping[str, object]
) -> "_Eems":
    """The options of the samples' files also describe a blank's file."""
    shared = {
        name: value for name, value in options.items() if name != "mask" and list_paths(blank)
    }
    return _load(blank, shared, ranges, samples)


def _collect_ranges(excitation: Range | None, emission: Range | None) -> dict[str, object]:
    ranges = {"excitation": excitation, "emission": emission}
    for name, ends in ranges.items():
        if ends is not None and np.shape(ends) != (2,):
            raise TypeError(f"{name} is the first and last wavelength, such as (250, 450)")
    return {
        name: (float(ends[0]), float(ends[1])) for name, ends in ranges.items() if ends is not None
    }


def _format_scatter(scatter: Scatter) -> str:
    return scatter if isinstance(scatter, str) else ",".join(str(float(x)) for x in scatter)


def _convert_absorbance(absorbance: AbsorbanceLike, encoding: str | None = None) -> "_Absorbance":
    if isinstance(absorbance, str | os.PathLike):
        return absorbance, encoding
    if is_instance(absorbance, "pandas", "DataFrame"):
        has_row_numbers = absorbance.index.dtype.kind == "i" and absorbance.index.min() == 0
        frame = absorbance.set_index(absorbance.columns[0]) if has_row_numbers else absorbance
        absorbance = {name: (frame.index, column) for name, column in frame.items()}
    if not isinstance(absorbance, Mapping):
        raise TypeError("absorbance is a path, a DataFrame, or {sample: (wavelengths, values)}")
    spectra = {
        str(name): np.array(spectrum, float).tolist() for name, spectrum in absorbance.items()
    }
    return [(name, wavelengths, values) for name, (wavelengths, values) in spectra.items()]
