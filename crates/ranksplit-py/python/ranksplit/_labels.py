"""The names and labels of modes, to and from pandas and xarray."""

import datetime
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, is_instance


class ModeLabels(NamedTuple):
    """What is known about one mode besides its length."""

    name: str | None = None
    labels: tuple[str, ...] | None = None


def make_mode_labels(
    modes: Iterable[tuple[str | None, Sequence[str] | None]],
) -> tuple[ModeLabels, ...]:
    return tuple([ModeLabels(name, None if of is None else tuple(of)) for name, of in modes])


def extract_labels(x: Any) -> tuple[ModeLabels, ...]:
    """The labels of an xarray, pandas or netCDF4 object; none for any other."""
    if hasattr(x, "dims") and hasattr(x, "coords"):
        return tuple(
            ModeLabels(str(dim), format_labels(x.coords[dim].values) if dim in x.coords else None)
            for dim in x.dims
        )
    if is_instance(x, "pandas", "DataFrame") or is_instance(x, "pandas", "Series"):
        return tuple(
            ModeLabels(
                None if axis.name is None else str(axis.name), format_labels(axis.to_numpy())
            )
            for axis in x.axes
        )
    if is_instance(x, "netCDF4", "Variable"):
        return tuple(
            ModeLabels(dimension.name, _read_coordinate(dimension)) for dimension in x.get_dims()
        )
    return ()


def _read_coordinate(dimension: Any) -> tuple[str, ...] | None:
    variable = dimension.group().variables.get(dimension.name)
    if variable is None or variable.dimensions != (dimension.name,):
        return None
    return format_labels(variable[:])


def format_labels(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(map(format_label, values))


def format_label(label: object) -> str:
    if isinstance(label, datetime.date) and getattr(label, "tzinfo", None) is None:
        label = np.datetime64(label)
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, unit="auto"))
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def parse_labels(labels: Sequence[str]) -> Array:
    """Numbers or dates where every label is one. Identifiers such as ``007`` stay text."""
    whole = r"-?(0|[1-9]\d{0,14})"
    patterns = {
        "int64": whole,
        "float64": whole + r"(\.\d+)?(e[-+]?\d+)?",
        "datetime64[us]": r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?)?",
    }
    for dtype, pattern in patterns.items():
        if all(re.fullmatch(pattern, label, re.ASCII) for label in labels):
            try:
                return np.array(labels).astype(dtype)
            except ValueError:
                break
    return np.array(labels, object)
