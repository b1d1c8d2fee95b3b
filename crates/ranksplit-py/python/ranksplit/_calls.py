"""What every job shares: its settings, its progress and its warnings."""

import sys
import time
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from ._native import _ObjectiveData


class FitWarning(UserWarning):
    """A reason to doubt a result.

    Attributes:
        kind: What scripts can test for, such as ``"degenerate"`` or ``"surplus-rank"``.
        message: The cause and the remedy, in plain words.
    """

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


class Progress(NamedTuple):
    """What a ``progress`` function is given, up to twenty times a second."""

    stage: str
    iteration: int
    relative_error: float | None


ShowProgress: TypeAlias = bool | Callable[[Progress], object]


def collect_settings(**keywords: object) -> dict[str, object]:
    """The keywords that are not None, as the built-in types that the library deserializes."""
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in keywords.items()
        if value is not None
    }


class Call:
    """The settings of one job. As a context, it ends the progress line."""

    def __init__(
        self,
        threads: int | None = None,
        progress: ShowProgress = False,
        max_memory: float | str | None = None,
        **settings: object,
    ) -> None:
        self.max_memory = None if max_memory is None else str(max_memory)
        self.threads, self.settings = threads, collect_settings(**settings)
        self.progress = _Display(progress) if progress else None
        self.objective_data: _ObjectiveData = ([], None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.progress and self.progress.line:
            self.progress.draw(end="\n")


class _Display:
    """Passes progress to the user's function, or else keeps one line on standard error."""

    def __init__(self, show: ShowProgress) -> None:
        self.show, self.line, self.due = show, "", 0.0

    def __call__(self, stage: str, iteration: int, error: float | None, line: str) -> None:
        if callable(self.show):
            self.show(Progress(stage, iteration, error))
            return
        self.line = line.ljust(len(self.line))
        if time.monotonic() >= self.due:
            self.due = time.monotonic() + 0.25
            self.draw(end="")

    def draw(self, end: str) -> None:
        print("\r" + self.line, end=end, file=sys.stderr, flush=True)


def warn(found: Iterable[FitWarning]) -> None:
    """Issues warnings on behalf of the public function that calls this one."""
    for warning in found:
        # A copy, as a filter may raise it, and a traceback must not stay with the model.
        warnings.warn(FitWarning(warning.kind, warning.message), stacklevel=3)
