"""From what users hold to the arrays that the library reads in place."""

import os
from collections.abc import Iterable, Iterator, Set
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import numpy as np

from . import _native
from ._arrays import Array, is_instance, is_sequence, make_contiguous
from ._labels import ModeLabels, extract_labels, format_labels, make_mode_labels
from ._read_options import ENTRY_OPTIONS, TABLE_OPTIONS, ReadOptions, normalize_options

if TYPE_CHECKING:
    from ._native import _Dataset, _Labels, _Tensor

Path: TypeAlias = str | os.PathLike[str]
#: Anything array-like, a pandas, xarray or pyttb object, a list of those, or one or more paths.
TensorLike: TypeAlias = Any


class Tensor(np.ndarray[Any, Any]):
    """An array from `load_tensor`, whose ``labels`` (one per mode) go on to its models.

    A slice, a transpose or a result of arithmetic has no labels, as they might no longer fit.
    ``notes`` lists the parts of the input that were left out.
    """

    labels: tuple[ModeLabels, ...] = ()
    notes: tuple[str, ...] = ()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array is self:
            return self
        return array[()] if array.ndim == 0 else array.view(np.ndarray)

    def __reduce__(self) -> Any:
        return _labelled, (self.view(np.ndarray), self.labels)

    def copy(self, order: Any = "C") -> Any:
        """A copy with the same labels."""
        return _labelled(self.view(np.ndarray).copy(order), self.labels)


def _labelled(array: Array, labels: "_Labels") -> Tensor:
    tensor = array.view(Tensor)
    tensor.labels = make_mode_labels(labels)
    return tensor


def load_tensor(path: TensorLike, **options: Unpack[ReadOptions]) -> Tensor:
    """Reads a tensor from a .npy, .npz, MAT, HDF5, netCDF-4, .tns, text or spreadsheet file.

    Args:
        path: A file. Several files, or a directory, are stacked along a new first mode. Anything
            else that `decompose` takes is converted as it would be there.
        options: See `ReadOptions`.
    """
    source = list(path) if isinstance(path, Iterator | Set) else path
    return make_tensor(load_parts(source, normalize_options(options)))


def make_tensor(dataset: "_Dataset") -> Tensor:
    array, labels, notes = dataset
    tensor = _labelled(array, labels or [ModeLabels()] * array.ndim)
    tensor.notes = tuple(notes)
    return tensor


def tensor_parts(x: TensorLike, options: ReadOptions) -> "_Tensor":
    """`x` as a job takes it. Files and Dask arrays are not loaded: they may not fit in memory."""
    settings = normalize_options(options)
    if (paths := list_paths(x)) and not has_array_mask(settings):
        return paths, (), settings
    x = _unwrap_dataset(x, settings)
    if not is_instance(data := x.data if hasattr(x, "coords") else x, "dask.array", "Array"):
        return *load_parts(x, settings)[:2], {}
    if names := settings.keys() & ENTRY_OPTIONS:
        raise ValueError(
            f"{min(names)}= needs the tensor in memory; call the Dask array's compute()"
        )
    from ._dask import Passes

    return Passes(data), _native.rename_modes(extract_labels(x), data.ndim, settings), {}


def list_paths(x: TensorLike) -> list[Path]:
    if isinstance(x, str | os.PathLike):
        return [x]
    return list(x) if is_sequence(x) and len(x) and isinstance(x[0], str | os.PathLike) else []


def has_array_mask(settings: dict[str, Any]) -> bool:
    return not isinstance(settings.get("mask", ""), str)


def _pop_options(settings: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: settings.pop(name) for name in list(names) if name in settings}


def load_parts(x: TensorLike, settings: dict[str, Any]) -> "_Dataset":
    """A contiguous floating-point array, which is `x` itself if that is one and needs no change."""
    if paths := list_paths(x):
        later = {*ENTRY_OPTIONS, "mode_names"} if has_array_mask(settings) else set()
        array, labels, notes = _native.load_tensor(
            paths, _pop_options(settings, settings.keys() - later)
        )
    else:
        array, labels, notes = _convert(x, settings)
    if settings.keys() & ENTRY_OPTIONS:
        mask = _convert(settings.pop("mask"), {})[:2] if has_array_mask(settings) else None
        array, labels, _ = _native.apply_options((array, labels), mask, settings)
    elif settings:
        labels = _native.rename_modes(labels, array.ndim, settings)
    return array, labels, notes


def _convert(x: TensorLike, settings: dict[str, Any]) -> "_Dataset":
    """Removes the options that it uses from `settings`."""
    x = _unwrap_dataset(x, settings)
    if is_instance(x, "pandas", "Series") and x.index.nlevels > 1:
        x = x.to_frame("value" if x.name is None else x.name)
    if is_instance(x, "pandas", "DataFrame"):
        return _convert_frame(x, _pop_options(settings, TABLE_OPTIONS))
    if is_sequence(x) and _has_labelled_item(x):
        shared = _pop_options(settings, ["var", *TABLE_OPTIONS])
        samples = [_convert(item, unused := shared.copy()) for item in x]
        settings |= unused
        array, labels, _ = _native.stack_tensors([sample[:2] for sample in samples])
        return array, labels, sorted({note for sample in samples for note in sample[2]})
    return make_contiguous(x), x.labels if isinstance(x, Tensor) else extract_labels(x), []


def _has_labelled_item(items: Any) -> bool:
    def is_labelled(item: Any) -> bool:
        if is_sequence(item):
            return _has_labelled_item(item[:1] if isinstance(item, list | tuple) else item)
        has_labels = isinstance(item, Tensor) and bool(item.labels)
        return has_labels or any(hasattr(item, name) for name in ("coords", "axes", "get_dims"))

    return any(map(is_labelled, items))


def _unwrap_dataset(x: TensorLike, settings: dict[str, Any]) -> TensorLike:
    """The variable of an xarray ``Dataset`` that `var` names, or its only one with three modes."""
    if not is_instance(x, "xarray", "Dataset"):
        return x
    names = list(x.data_vars)
    tensors = [name for name in names if x[name].ndim >= 3] or names
    name = settings.pop("var", tensors[0] if len(tensors) == 1 else None)
    if name not in names:
        raise ValueError(f"var= must name one of the Dataset's variables {names}")
    return x[name]


def _convert_frame(frame: Any, settings: dict[str, Any]) -> "_Dataset":
    """A matrix with its index and columns as labels, or a table with key columns, read as CSV."""
    keys = settings.get("key_columns")
    if frame.index.nlevels > 1 or frame.index.name in (keys or ()):
        levels = [str(position + 1) for position in range(frame.index.nlevels)]
        settings["key_columns"] = keys or levels
        frame = frame.reset_index()
    elif keys == [] or not (settings or _could_have_keys(frame)):
        return make_contiguous(frame), extract_labels(frame), []
    dates = {
        name: format_labels(column.to_numpy())
        for name, column in frame.items()
        if column.dtype.kind == "M" and isinstance(name, str)
    }
    csv = frame.assign(**dates).to_csv(index=False, na_rep="NaN")
    array, labels, notes = _native.parse_table(csv, {"header": True} | settings)
    if labels[0][1] is None:
        return make_contiguous(frame), extract_labels(frame), []
    return array, labels, notes


def _could_have_keys(frame: Any) -> bool:
    """Whether the columns may include labels. Those of a frame with a labelled index do not."""
    if frame.empty or any(dtype.kind == "c" for dtype in frame.dtypes):
        return False
    if any(dtype.kind not in "fiub" for dtype in frame.infer_objects().dtypes):
        return True
    first = frame.iloc[:, 0]
    has_row_numbers = frame.index.name is None and frame.index.dtype.kind == "i"
    is_named = all(isinstance(name, str) for name in frame.columns)
    return has_row_numbers and is_named and (first.dtype.kind != "f" or not first.is_unique)
