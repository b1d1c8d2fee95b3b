"""PARAFAC2, for slices that shift or differ in length."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeAlias, Unpack

import numpy as np

from . import _native
from ._arrays import Array, is_sequence
from ._calls import Call, FitWarning, ShowProgress, collect_settings, warn
from ._labels import ModeLabels, make_mode_labels
from ._objective import convert_nonneg
from ._read_options import TABLE_OPTIONS, ReadOptions, normalize_options
from ._results import Page
from ._tensor import Path, has_array_mask, list_paths, load_parts

if TYPE_CHECKING:
    from ._native import _Answer, _Parafac2, _Slices

#: A list of matrices with equal column counts; a tensor or a long table, with the slices along
#: mode 0; or one or more paths.
SlicesLike: TypeAlias = Any


@dataclass(repr=False, eq=False)
class Parafac2Model:
    """A PARAFAC2 model: slice ``k`` is ``(profiles[k] * weights * scores[k]) @ loadings.T``.

    Attributes:
        weights: One for each component.
        scores: The factor of mode 0: slices by components.
        profiles: For each slice, its rows by components. All have the same cross product.
        loadings: The factor of mode 2: columns by components.
        labels: The name and labels of each mode, where the slices had any.
        row_labels: The row labels of each slice that had any.
        nonneg: The modes that were kept non-negative.
        summary: All that ``ranksplit parafac2 --json`` prints; empty for a model from a file.
    """

    weights: Array
    scores: Array
    profiles: list[Array]
    loadings: Array
    labels: tuple[ModeLabels, ...] = (ModeLabels(),) * 3
    row_labels: Sequence[Sequence[str] | None] = ()
    nonneg: tuple[int, ...] = ()
    summary: dict[str, Any] = field(default_factory=dict)
    _table: str = ""

    @classmethod
    def _from_parts(cls, parts: "_Parafac2", answer: "_Answer | None" = None) -> Self:
        weights, (scores, loadings, *profiles), labels, row_labels, nonneg = parts
        summary, table = answer or ({}, "")
        modes = make_mode_labels(labels)
        return cls(
            weights, scores, profiles, loadings, modes, row_labels, tuple(nonneg), summary, table
        )

    def _to_parts(self) -> "_Parafac2":
        arrays = [self.weights, self.scores, self.loadings, *self.profiles]
        weights, *matrices = [np.require(array, np.float64, "A") for array in arrays]
        return weights, matrices, self.labels, self.row_labels, self.nonneg

    @classmethod
    def from_tensorly(cls, parafac2_tensor: Any) -> Self:
        """The same model as a TensorLy ``Parafac2Tensor``."""
        weights, (scores, shared, loadings), projections = parafac2_tensor
        profiles = [np.asarray(projection @ shared) for projection in projections]
        return cls(np.asarray(weights), np.asarray(scores), profiles, np.asarray(loadings))

    def to_tensorly(self) -> Any:
        """A copy as a ``Parafac2Tensor`` in TensorLy's current backend, fit to be its ``init``."""
        import tensorly
        from tensorly.parafac2_tensor import Parafac2Tensor

        shared, *projections = _native.factorize_profiles(self._to_parts())
        arrays = [self.weights, self.scores, shared, self.loadings, *projections]
        weights, *matrices = [tensorly.tensor(array.copy()) for array in arrays]
        return Parafac2Tensor((weights, matrices[:3], matrices[3:]))

    @property
    def rank(self) -> int:
        """The number of components."""
        return len(self.weights)

    @property
    def relative_error(self) -> float | None:
        """``‖X − model‖ / ‖X‖`` over the observed entries of all slices."""
        return self.summary.get("relative_error")

    @property
    def warnings(self) -> list[FitWarning]:
        """What to know before trusting the model."""
        return [FitWarning(**warning) for warning in self.summary.get("warnings", ())]

    def to_slices(self) -> list[Array]:
        """Forms every entry, the missing ones included."""
        return [
            (profiles * (self.weights * scores)) @ self.loadings.T
            for profiles, scores in zip(self.profiles, self.scores, strict=True)
        ]

    def project(
        self,
        new: SlicesLike,
        *,
        threads: int | None = None,
        max_memory: float | str | None = None,
        **options: Unpack[ReadOptions],
    ) -> "Parafac2Model":
        """Scores new slices, keeping the weights, loadings, cross product and constraints.

        Args:
            new: Slices, or one matrix. NaN is missing.
            threads: As for `decompose`, and so are `max_memory` and the input options.

        Returns:
            The model of the new slices, whose scores are on the scale of the old ones.
            ``summary["slice_errors"]`` has the relative error of each slice.
        """
        call = Call(threads=threads, max_memory=max_memory)
        fitted = _native.project_parafac2(_convert_slices(new, options), self._to_parts(), call)
        model = Parafac2Model._from_parts(*fitted)
        warn(model.warnings)
        return model

    def report(self, path: Path | None = None, *, title: str = "PARAFAC2 model") -> Page:
        """A page that overlays each component's profiles. It is written to `path` if given."""
        summary = self.summary
        errors = (summary["relative_error"], summary["slice_errors"]) if summary else None
        warnings = [(warning.kind, warning.message) for warning in self.warnings]
        html = _native.render_parafac2_page(self._to_parts(), title, errors, warnings)
        page = Page(html, summary)
        if path is not None:
            page.save(path)
        return page

    def save(self, path: Path) -> None:
        """Writes the model to a name that ends in ``.npz``."""
        _native.save_parafac2(path, self._to_parts())

    def __repr__(self) -> str:
        heading = f"PARAFAC2 model of {len(self.profiles)} slices with {self.rank} components"
        return f"{heading}\n{self._table}".rstrip()

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


@dataclass(repr=False)
class Parafac2Ranks:
    """The evidence for each rank.

    Attributes:
        ranks: A row for each rank, fit for ``pandas.DataFrame``.
        page: The same with plots.
    """

    ranks: list[dict[str, Any]]
    page: Page
    _table: str

    def __repr__(self) -> str:
        return self._table.rstrip()

    def _repr_html_(self) -> str:
        return self.page._repr_html_()


def parafac2(
    slices: SlicesLike,
    rank: int,
    *,
    nonneg: bool | Iterable[int] = False,
    starts: int | None = None,
    init: Any = None,
    weight_penalty: float | str | None = None,
    seed: int | None = None,
    tol: float | None = None,
    max_iters: int | None = None,
    max_time: float | None = None,
    threads: int | None = None,
    progress: ShowProgress = False,
    max_memory: float | str | None = None,
    **options: Unpack[ReadOptions],
) -> Parafac2Model:
    """Fits a PARAFAC2 model, in which each slice has its own profiles along its rows.

    Args:
        slices: A list of matrices with equal column counts; a tensor or a long table, with the
            slices along mode 0; or one or more paths. NaN or a masked entry is missing.
        rank: The number of components.
        nonneg: True keeps all modes non-negative; a list, just those: 0 is the scores, 1 the
            profiles and 2 the loadings.
        starts: The number of starts. By default, until several agree.
        init: A model of the same slices to refine, ours or TensorLy's, in place of the search.
        weight_penalty: As for `decompose`, and so are the remaining arguments.

    Raises:
        ValueError, TypeError: The input or an option is bad.
        MemoryError: The job needs more memory than it may use.

    Warns:
        FitWarning: The model should not be trusted as it is.
    """
    if init is not None and not isinstance(init, Parafac2Model):
        init = Parafac2Model.from_tensorly(init)
    parts, start = _convert_slices(slices, options), None if init is None else init._to_parts()
    settings = collect_settings(
        nonneg=convert_nonneg(nonneg), weight_penalty=weight_penalty, starts=starts
    )
    call = Call(
        threads, progress, max_memory, seed=seed, tol=tol, max_iters=max_iters, max_time=max_time
    )
    with call:
        model = Parafac2Model._from_parts(*_native.fit_parafac2(parts, rank, settings, start, call))
    warn(model.warnings)
    return model


def tabulate_parafac2_ranks(
    slices: SlicesLike,
    max_rank: int,
    *,
    nonneg: bool | Iterable[int] = False,
    starts: int | None = None,
    weight_penalty: float | str | None = None,
    seed: int | None = None,
    tol: float | None = None,
    max_iters: int | None = None,
    max_time: float | None = None,
    threads: int | None = None,
    progress: ShowProgress = False,
    max_memory: float | str | None = None,
    **options: Unpack[ReadOptions],
) -> Parafac2Ranks:
    """Fits PARAFAC2 at each rank from 1 to `max_rank`. The other arguments are `parafac2`'s."""
    parts = _convert_slices(slices, options)
    settings = collect_settings(
        nonneg=convert_nonneg(nonneg), weight_penalty=weight_penalty, starts=starts
    )
    call = Call(
        threads, progress, max_memory, seed=seed, tol=tol, max_iters=max_iters, max_time=max_time
    )
    with call:
        (summary, table), html = _native.tabulate_parafac2_ranks(parts, max_rank, settings, call)
    return Parafac2Ranks(summary["ranks"], Page(html, summary), table)


def load_parafac2(path: Path) -> Parafac2Model:
    """Reads a PARAFAC2 model from ``.npz``."""
    return Parafac2Model._from_parts(_native.load_parafac2(path))


def _convert_slices(x: SlicesLike, options: ReadOptions) -> "_Slices":
    """`x` as a job takes it: paths, or arrays with their labels; and the options left to apply."""
    settings = normalize_options(options)
    if isinstance(x, Mapping) and not hasattr(x, "data_vars"):
        x = list(x.values())
    if (paths := list_paths(x)) and not has_array_mask(settings):
        return paths, [], settings
    is_list = is_sequence(x) or isinstance(x, np.ndarray) and x.ndim == 1 and x.dtype == object
    if is_list and "mask" not in settings:
        shared = {name: settings.pop(name) for name in ("var", *TABLE_OPTIONS) if name in settings}
        return [], [load_parts(item, shared.copy())[:2] for item in x], settings
    array, labels, _ = load_parts(x, settings)
    # The slices of a plain tensor are views, which the library reads in place.
    if array.ndim == 3 and array.flags.c_contiguous and not any(map(any, labels)):
        return [], [(matrix, ()) for matrix in array], {}
    return [], [(array, labels)], {}
