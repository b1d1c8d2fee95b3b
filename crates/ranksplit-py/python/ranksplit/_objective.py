"""Constraints, penalties, known columns and entry weights as arguments."""

import operator
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from ._calls import collect_settings
from ._modes import Modes, convert_modes
from ._tensor import TensorLike, load_tensor

if TYPE_CHECKING:
    from ._native import _Labelled, _ObjectiveData

#: ``{modes: kinds}``, such as ``{1: ["unimodal", "nonneg"], (0, 2): "smooth=0.1"}``.
Constraints: TypeAlias = Mapping[int | tuple[int, ...] | Literal["all"], str | Iterable[str]]


def collect_objective(
    nonneg: bool | Iterable[int],
    constraints: Constraints | None,
    symmetric: Modes | None,
    weight_penalty: float | str | None,
) -> dict[str, object]:
    return collect_settings(
        nonneg=convert_nonneg(nonneg),
        constraints=None if constraints is None else _list_constraints(constraints),
        symmetric=convert_modes("symmetric", symmetric),
        weight_penalty=weight_penalty,
    )


def load_objective_data(
    fix: Mapping[int, TensorLike] | None, entry_weights: TensorLike | None
) -> "_ObjectiveData":
    if not isinstance(fix, Mapping | None):
        raise TypeError(f"fix maps modes to matrices, as in {{1: spectra}}, not {type(fix)}")
    fixed = [(operator.index(mode), _load(columns)) for mode, columns in (fix or {}).items()]
    return fixed, None if entry_weights is None else _load(entry_weights)


def _load(x: TensorLike) -> "_Labelled":
    tensor = load_tensor(x)
    return tensor.view(np.ndarray), tensor.labels


def _list_constraints(constraints: Constraints) -> list[str]:
    """Each as ``"MODES:KIND"``."""
    if not isinstance(constraints, Mapping):
        raise TypeError(
            f'constraints maps modes to kinds, as in {{1: "unimodal"}}, not {constraints!r}'
        )
    listed: list[str] = []
    for key, kinds in constraints.items():
        modes = convert_modes("a key of constraints", key)
        prefix = ",".join(map(str, modes)) if isinstance(modes, list) else "all"
        listed += [f"{prefix}:{kind}" for kind in ([kinds] if isinstance(kinds, str) else kinds)]
    return listed


def convert_nonneg(nonneg: bool | Iterable[int]) -> bool | list[int]:
    if isinstance(nonneg, bool | np.bool_):
        return bool(nonneg)
    # 0 could mean "no" or "mode 0", and [True, False] a flag for each mode.
    if isinstance(nonneg, Iterable):
        modes = list(nonneg)
        if not any(isinstance(mode, bool | np.bool_) for mode in modes):
            return [operator.index(mode) for mode in modes]
    raise TypeError(f"nonneg is True, False, or a list of modes such as [0, 2], not {nonneg!r}")
