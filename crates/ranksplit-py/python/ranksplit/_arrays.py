"""From array-like objects to NumPy arrays in one of the library's four types."""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def is_instance(x: object, module: str, class_name: str) -> bool:
    """`isinstance` for a class of an optional library, without importing that library."""
    return isinstance(x, getattr(sys.modules.get(module), class_name, ()))


def is_sequence(x: object) -> bool:
    """Whether `x` is a list, a tuple, a deque or the like, and not a buffer."""
    return isinstance(x, Sequence) and not isinstance(x, str | bytes | bytearray | memoryview)


def floating(x: Any) -> Array:
    """`x` in one of the library's four types, with NaN where it is masked."""
    if type(x) is not np.ndarray:
        # NumPy's own conversion would drop the masks of the items.
        if is_sequence(x) and len(x) and not set(map(type, x)) <= {float, int, complex, type(None)}:
            return np.stack([floating(np.nan if item is None else item) for item in x])
        if type(x).__module__.startswith("pyttb."):
            x = x.full().data
        elif is_instance(x, "dask.array", "Array"):
            x = x.compute()
        elif is_instance(x, "netCDF4", "Variable"):
            x = x[...]
        elif is_instance(x, "pandas", "DataFrame") or is_instance(x, "pandas", "Series"):
            x = x.to_numpy()
            x = np.where(sys.modules["pandas"].isna(x), np.nan, x) if x.dtype == object else x
        if isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x):
            return np.where(x.mask, np.nan, floating(x.data))
    array = np.asarray(x)
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind == "O" and array.ndim > 0:
        # Such as a table of floats and None.
        values = np.array([np.nan if entry is None else entry for entry in array.flat])
        if values.dtype.kind != "O" and values.size == array.size:
            return floating(values.reshape(array.shape))
    if kind == "c":
        return array.astype(np.complex64 if size <= 8 else np.complex128, copy=False)
    if kind in "fiub":
        return array.astype(np.float32 if kind == "f" and size <= 4 else np.float64, copy=False)
    raise TypeError(f"expected an array of numbers, not {type(x).__name__} of dtype {array.dtype}")


def make_contiguous(x: Any) -> Array:
    """A contiguous floating-point array, which is `x` itself if that is one."""
    array = floating(x)
    return array if array.flags.forc and array.flags.aligned else array.copy()
