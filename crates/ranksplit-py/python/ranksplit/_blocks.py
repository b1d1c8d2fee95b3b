"""The two blocks of a split tensor."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import _native
from ._arrays import Array
from ._calls import FitWarning
from ._model import Model, ModelLike, in_double_precision, model_parts
from ._tensor import Path

if TYPE_CHECKING:
    from ._native import _Blocks


@dataclass(repr=False, eq=False)
class Blocks:
    """A tensor as the sum of two Tucker tensors, ``(g, u)`` and ``(h, v)``.

    Attributes:
        g: The core of the components that were taken out.
        u: Its orthonormal basis in each mode.
        h: The core of the rest, which can be the next input.
        v: Its orthonormal basis in each mode.
        model: The components of the first block, with the job's summary; None if from a file.
    """

    g: Array
    u: list[Array]
    h: Array
    v: list[Array]
    model: Model | None = None

    @property
    def relative_error(self) -> float | None:
        """``‖X − both blocks‖ / ‖X‖`` over the observed entries."""
        return None if self.model is None else self.model.relative_error

    @property
    def warnings(self) -> list[FitWarning]:
        """What to know before trusting the split."""
        return [] if self.model is None else self.model.warnings

    def lift(self, model: ModelLike) -> Model:
        """Takes a model of `h` to the coordinates of the tensor that was split."""
        lifted = Model._of(_native.lift(self._parts(), model_parts(model)))
        if self.model is not None:
            lifted.labels = self.model.labels
        return lifted

    def save(self, path: Path) -> None:
        """Writes both blocks to a name that ends in ``.npz``."""
        _native.save_blocks(path, self._parts())

    def _parts(self) -> "_Blocks":
        g, h, *bases = in_double_precision([self.g, self.h, *self.u, *self.v])
        return [(g, bases[: len(self.u)]), (h, bases[len(self.u) :])]

    def __repr__(self) -> str:
        heading = f"Blocks with cores of shapes {self.g.shape} and {self.h.shape}"
        return heading if self.model is None else f"{heading}\n{self.model._table}".rstrip()


def load_blocks(path: Path) -> Blocks:
    """Reads what `Blocks.save` or ``ranksplit split`` wrote."""
    block, rest = _native.load_blocks(path)
    return Blocks(*block, *rest)
