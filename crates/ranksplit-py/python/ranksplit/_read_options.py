"""The input options that every function with a tensor argument takes."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

from ._calls import collect_settings
from ._labels import format_label, format_labels

#: ``{mode: spec}``, or one or more strings ``"MODE=SPEC"``. A spec is a string such as ``"a,b"``
#: or ``"250:450"``, a slice that includes both bounds, a label, or a list of labels.
Selections: TypeAlias = Mapping[int | str, Any] | str | Iterable[str]


class ReadOptions(TypedDict, total=False):
    """How to interpret an input, and which of its entries to use. None is the default.

    Attributes:
        var: The array of a .npz, MAT or HDF5 file, such as ``"EEM.data"``; the sheet of a
            spreadsheet; or the variable of an xarray ``Dataset``.
        key_columns: The columns of a table that are modes. An empty list declares a matrix.
        value: The value column of a long table. By default, the last.
        header: Whether the first row of a table is a header.
        empty_slices: The meaning of an empty row or column inside a matrix.
        encoding: The encoding of text that is not UTF-8, such as ``"windows-1252"``.
        index_base: The first index of a sparse .tns file.
        matrix_order: The order of the values of a .tns matrix.
        mode_names: A name for each mode.
        missing_value: Entries equal to this are missing.
        mask: A path or an array. Entries are missing where it is 0.
        select: The slices to keep, such as ``{"emission": slice(250, 450), 0: ["a", "b"]}``.
        exclude: The slices to drop.
    """

    var: str | None
    key_columns: str | Iterable[str | int] | None
    value: str | None
    header: bool | None
    empty_slices: Literal["missing", "skip"] | None
    encoding: str | None
    index_base: int | None
    matrix_order: Literal["rows", "columns"] | None
    mode_names: str | Iterable[str] | None
    missing_value: float | None
    mask: Any
    select: Selections | None
    exclude: Selections | None


#: The options that interpret a table.
TABLE_OPTIONS = ("key_columns", "value", "header", "empty_slices")
#: The options that change or remove entries, and so need a copy of an array.
ENTRY_OPTIONS = ("missing_value", "mask", "select", "exclude")


def normalize_options(options: ReadOptions) -> dict[str, Any]:
    """The options that are set, as the library deserializes them. An array `mask` is unchanged."""
    if unknown := options.keys() - ReadOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    settings: dict[str, Any] = collect_settings(**options)
    for name in settings.keys() & {"key_columns", "mode_names"}:
        names = settings[name]
        settings[name] = names.split(",") if isinstance(names, str) else list(map(str, names))
    for name in settings.keys() & {"select", "exclude"}:
        settings[name] = _normalize_selections(settings[name])
    if isinstance(settings.get("mask"), os.PathLike):
        settings["mask"] = os.fspath(settings["mask"])
    return settings


def _normalize_selections(selections: Selections) -> list[object]:
    if isinstance(selections, str):
        return [selections]
    if not isinstance(selections, Mapping):
        return list(selections)
    return [
        f"{mode}={spec}"
        if isinstance(spec, str)
        else {"mode": str(mode), "items": _list_items(spec)}
        for mode, spec in selections.items()
    ]


def _list_items(spec: Any) -> list[str]:
    if isinstance(spec, slice):
        if spec.step is not None:
            raise ValueError(f"a selection's slice takes no step: {spec}")
        return [":".join("" if bound is None else str(bound) for bound in (spec.start, spec.stop))]
    if not isinstance(spec, Iterable):
        return [format_label(spec)]
    labels = list(spec)
    if any(isinstance(label, bool | np.bool_) for label in labels):
        raise TypeError("a selection lists labels or indices, not booleans")
    return list(format_labels(labels))
