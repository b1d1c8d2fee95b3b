"""Sets of modes as arguments."""

import operator
from collections.abc import Iterable
from typing import Literal, TypeAlias

from ._calls import collect_settings

#: One mode, several, or ``"all"``.
Modes: TypeAlias = int | Iterable[int] | Literal["all"]


def convert_modes(name: str, modes: Modes | None) -> bool | list[int] | None:
    """The argument `name` as the library takes it: True for all modes, or a list."""
    if modes is None:
        return None
    if isinstance(modes, str) and modes == "all":
        return True
    items = list(modes) if isinstance(modes, Iterable) else [modes]
    # True would count as mode 1.
    if any(isinstance(item, bool | str) for item in items):
        raise TypeError(
            f'{name} is a mode, a list of modes such as [0, 2], or "all", not {modes!r}'
        )
    return [operator.index(item) for item in items]


def collect_preprocessing(center: Modes | None, scale: Modes | None) -> dict[str, object]:
    return collect_settings(
        center=convert_modes("center", center), scale=convert_modes("scale", scale)
    )
