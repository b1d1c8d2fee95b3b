"""CP models, and their ways to and from other libraries."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias, Unpack

import numpy as np

from . import _native
from ._arrays import Array, floating
from ._calls import Call, FitWarning, warn
from ._labels import ModeLabels, make_mode_labels, parse_labels
from ._objective import load_objective_data
from ._read_options import ReadOptions
from ._results import Page
from ._tensor import Path, TensorLike, tensor_parts

if TYPE_CHECKING:
    from ._native import _Answer, _Model, _Tensor

#: A `Model`, a TensorLy ``CPTensor``, a pyttb ``ktensor``, or a pair of weights and factors.
ModelLike: TypeAlias = Any


class Model:
    """A CP model. It unpacks as ``weights, factors``, so TensorLy's functions take it.

    ``Model(weights, factors)`` makes one with unit columns and falling weights; `weights` may
    be None. A model that no job made, such as one from a file, has an empty `summary`, and None
    for `relative_error` and the like.

    Attributes:
        weights: One for each component.
        factors: For each mode, a matrix with one column for each component.
        labels: The name and labels of each mode, where the tensor had any.
        nonneg: The modes that were kept non-negative.
        history: The relative error after each iteration.
        extensions: The other constraints and the preprocessing, under names such as
            ``constraints_1`` and ``center_0``. The factors describe the preprocessed tensor.
        warnings: What to know before trusting the model.
        summary: All that ``ranksplit --json`` prints for the same job.
    """

    weights: Array
    factors: list[Array]
    labels: tuple[ModeLabels, ...]
    nonneg: tuple[int, ...]
    history: list[float]
    extensions: dict[str, Array | list[str]]
    warnings: list[FitWarning]
    summary: dict[str, Any]

    def __init__(self, weights: Any, factors: Sequence[Any]) -> None:
        self._set(_native.canonical(model_parts((weights, factors))), ({}, ""))

    @classmethod
    def _of(cls, parts: "_Model", answer: "_Answer | None" = None) -> Self:
        model = cls.__new__(cls)
        model._set(parts, answer or ({}, ""))
        return model

    def _set(self, parts: "_Model", answer: "_Answer") -> None:
        self.weights, self.factors, labels, nonneg, history, self.extensions = parts
        self.labels, self.nonneg, self.history = (
            make_mode_labels(labels),
            tuple(nonneg),
            list(history),
        )
        self.summary, self._table = answer
        self.warnings = [FitWarning(**warning) for warning in self.summary.get("warnings", ())]

    @classmethod
    def from_tensorly(cls, cp_tensor: Any) -> Self:
        """The same model as a TensorLy ``CPTensor``."""
        return cls(*cp_tensor)

    @classmethod
    def from_pyttb(cls, ktensor: Any) -> Self:
        """The same model as a pyttb ``ktensor``."""
        return cls(ktensor.weights, ktensor.factor_matrices)

    def to_tensorly(self) -> Any:
        """A copy as a ``CPTensor`` in TensorLy's current backend, fit to be its ``init``."""
        import tensorly

        weights = tensorly.tensor(self.weights.astype(self.factors[0].dtype))
        factors = [tensorly.tensor(factor.copy()) for factor in self.factors]
        return tensorly.cp_tensor.CPTensor((weights, factors))

    def to_pyttb(self) -> Any:
        """A copy as a pyttb ``ktensor``, fit to be its ``init``."""
        import pyttb

        if any(map(np.iscomplexobj, self.factors)):
            raise ValueError("pyttb has no complex models")
        return pyttb.ktensor(list(self.factors), self.weights)

    def to_pandas(self) -> list[Any]:
        """The factors as DataFrames, with each mode's labels as the index."""
        import pandas

        columns = pandas.RangeIndex(self.rank, name="component")
        return [
            pandas.DataFrame(factor, pandas.Index(labels, name=name), columns, copy=True)
            for factor, (name, labels) in zip(self.factors, self._list_axes(), strict=True)
        ]

    def to_xarray(self) -> Any:
        """A ``Dataset`` of ``weights``, ``factor_0``, ``factor_1``, …, with labelled axes."""
        import xarray

        variables: dict[str, Any] = {"weights": ("component", self.weights.copy())}
        coordinates = {"component": np.arange(self.rank)}
        for mode, (name, labels) in enumerate(self._list_axes()):
            # Two dimensions cannot share a name, nor a dimension and a variable.
            while name in coordinates or name == "weights" or name.startswith("factor_"):
                name = f"mode_{mode}_{name}"
            coordinates[name] = labels
            variables[f"factor_{mode}"] = ((name, "component"), self.factors[mode].copy())
        return xarray.Dataset(variables, coordinates)

    def _list_axes(self) -> list[tuple[str, Array]]:
        """Each mode's name and labels, or ``mode_N`` and the indices."""
        return [
            (name or f"mode_{mode}", np.arange(length) if labels is None else parse_labels(labels))
            for mode, ((name, labels), length) in enumerate(
                zip(self.labels, self.shape, strict=True)
            )
        ]

    @property
    def rank(self) -> int:
        """The number of components."""
        return len(self.weights)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each mode."""
        return tuple(len(factor) for factor in self.factors)

    @property
    def relative_error(self) -> float | None:
        """``‖X − model‖ / ‖X‖`` over the observed entries. After `extract`, that of the split."""
        return self.summary.get("relative_error")

    @property
    def method(self) -> str | None:
        """What produced the model, after any fallback."""
        return self.summary.get("method")

    @property
    def iterations(self) -> int | None:
        """The iterations that led to the model."""
        return self.summary.get("iterations")

    @property
    def stop(self) -> str | None:
        """``"converged"``, ``"max-iterations"`` or ``"stalled"``."""
        return self.summary.get("stop")

    @property
    def seconds(self) -> float | None:
        """The time that the job took."""
        return self.summary.get("seconds")

    @property
    def missing(self) -> int | None:
        """The number of missing entries in the tensor."""
        return self.summary.get("missing")

    def to_tensor(self) -> Array:
        """Forms every entry, the missing ones included, in the units of the data."""
        return _native.to_tensor(model_parts(self))

    def project(
        self,
        new: TensorLike,
        mode: int,
        *,
        entry_weights: TensorLike | None = None,
        threads: int | None = None,
        max_memory: float | str | None = None,
        **options: Unpack[ReadOptions],
    ) -> "Model":
        """Scores new samples by least squares, keeping the model's constraints.

        Args:
            new: Samples along `mode`, or one sample without that mode. NaN is missing.
            mode: The mode of the samples, counted from 0.
            entry_weights: As for `decompose`, and so are the options after it.

        Returns:
            This model with the scores as ``factors[mode]``, on the scale of the old rows.
            ``summary["residuals"]`` has the relative error of each sample.
        """
        call = Call(threads=threads, max_memory=max_memory)
        call.objective_data = load_objective_data(None, entry_weights)
        tensor = tensor_parts(new, options)
        model = Model._of(*_native.project(tensor, model_parts(self), mode, call))
        warn(model.warnings)
        return model

    def save(self, path: Path) -> None:
        """Writes ``.npz``, ``.mat`` or ``.tns``, or CSV files in a folder named ``"name/"``."""
        _native.save_model(path, model_parts(self))

    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, self.factors))

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: int) -> Any:
        return (self.weights, self.factors)[index]

    def __repr__(self) -> str:
        heading = f"Model of shape {self.shape} with {self.rank} components"
        with np.printoptions(threshold=8, precision=6):
            return f"{heading}\n{self._table or f'weights  {self.weights}'}".rstrip()

    def _repr_html_(self) -> str:
        return page(None, self, "CP model", Call())._repr_html_()


def load_model(path: Path) -> Model:
    """Reads a model from ``.npz``, ``.mat``, ``.tns``, or a folder of CSV files."""
    return Model._of(_native.load_model(path))


def page(tensor: "_Tensor | None", model: ModelLike, title: str, call: Call) -> Page:
    warnings = [(w.kind, w.message) for w in model.warnings] if isinstance(model, Model) else []
    (summary, _), html = _native.report(tensor, model_parts(model), title, warnings, call)
    return Page(html, summary)


def model_parts(model: ModelLike) -> "_Model":
    """A model as the library takes it: real weights, and matrices of one double-precision type."""
    if hasattr(model, "factor_matrices"):
        model = (model.weights, model.factor_matrices)
    try:
        weights, factors = model
        factors = [floating(factor) for factor in factors]
    except (TypeError, ValueError):
        factors = []
    if not factors or any(factor.ndim != 2 for factor in factors):
        raise TypeError(
            "a model is a Model, a CPTensor, a ktensor, or a pair (weights, list of matrices); "
            f"this {type(model).__name__} is none of them"
        )
    weights = np.ones(factors[0].shape[1]) if weights is None else floating(weights).ravel()
    if np.iscomplexobj(weights):
        factors[0], weights = factors[0] * np.exp(1j * np.angle(weights)), np.abs(weights)
    factors = in_double_precision(factors)
    if isinstance(model, Model):
        return weights, factors, model.labels, model.nonneg, model.history, model.extensions
    return weights, factors, [ModeLabels()] * len(factors), (), (), {}


def in_double_precision(arrays: Sequence[Array]) -> list[Array]:
    """All of them complex, if one is."""
    dtype = np.complex128 if any(map(np.iscomplexobj, arrays)) else np.float64
    return [np.require(array, dtype, "A") for array in arrays]
