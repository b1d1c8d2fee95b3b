"""Passes over a Dask array: the library answers for each block, and Dask adds up the answers."""

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from . import _native
from ._arrays import Array, floating

if TYPE_CHECKING:
    from ._native import _Request, _Sums


class Passes:
    """A Dask array as the library sees it. A call is one pass, on the user's scheduler."""

    def __init__(self, array: Any) -> None:
        if any(math.isnan(length) for length in array.shape):
            raise ValueError("the Dask array's shape is unknown; call its compute_chunk_sizes()")
        self.array, self.shape = array, array.shape
        self.dtype = floating(np.empty(0, array.dtype)).dtype
        self.is_complex, self.epsilon = self.dtype.kind == "c", float(np.finfo(self.dtype).eps)

    def __call__(self, request: "_Request") -> "_Sums":
        modes = tuple(range(self.array.ndim))
        operands = [self.array, modes]
        for mode, lengths in enumerate(self.array.chunks):
            operands += [_rows(request, mode, lengths), (mode,)]
        answers = da.blockwise(
            _answer,
            modes,
            *operands,
            align_arrays=False,
            adjust_chunks=dict.fromkeys(modes, 1),
            meta=np.empty((0,) * len(modes), object),
            scalar=self.dtype,
        )
        try:
            total = answers.sum(keepdims=True, split_every=8).compute().item()
        except _UnusableBlock as found:
            return found.args[0], [], None, 0.0
        mttkrps = [np.zeros_like(probe) for probe in request[0]]
        for (mode, first), rows in total.mttkrps.items():
            mttkrps[mode][first : first + len(rows)] += rows
        return (total.norm, 0, None), mttkrps, total.core, total.squared_distance


@dataclass
class _Rows:
    """The rows of one mode's matrices that belong to one chunk, from row `first` on."""

    first: int
    matrices: list[Array | None]


def _rows(request: "_Request", mode: int, lengths: tuple[int, ...]) -> Any:
    """A Dask vector with the `_Rows` of each chunk, so that workers get only those they need."""
    rows = np.empty(len(lengths), object)
    for chunk, (first, end) in enumerate(itertools.pairwise(np.cumsum([0, *lengths]).tolist())):
        rows[chunk] = _Rows(first, [each[mode][first:end] if each else None for each in request])
    return da.from_array(rows, chunks=1, name=False)


@dataclass
class _Answer:
    """The sums over some blocks. MTTKRPs are kept by their mode and first row."""

    norm: float
    mttkrps: dict[tuple[int, int], Array]
    core: Array | None
    squared_distance: float

    def __add__(self, other: "_Answer") -> "_Answer":
        mine, theirs = self.mttkrps, other.mttkrps
        return _Answer(
            math.hypot(self.norm, other.norm),
            {key: _sum(mine.get(key), theirs.get(key)) for key in mine | theirs},
            _sum(self.core, other.core),
            self.squared_distance + other.squared_distance,
        )


def _sum(a: Array | None, b: Array | None) -> Any:
    return b if a is None else a if b is None else a + b


class _UnusableBlock(Exception):
    """Ends a pass at the first block with a missing or infinite entry. It holds the survey."""


def _answer(block: Any, *chunks: Array, scalar: np.dtype[Any]) -> Array:
    rows: list[_Rows] = [chunk.item() for chunk in chunks]
    lists = zip(*(part.matrices for part in rows), strict=True)
    request = [[matrix for matrix in each if matrix is not None] for each in lists]
    block = floating(block).astype(scalar, casting="same_kind", copy=False)
    if not (block.flags.forc and block.flags.aligned):
        block = block.copy()
    (norm, missing, infinite), mttkrps, core, distance = _native.answer_block(block, request)
    if missing or infinite:
        index = infinite and [part.first + i for part, i in zip(rows, infinite, strict=True)]
        raise _UnusableBlock((norm, missing, index))
    placed = {(mode, rows[mode].first): part for mode, part in enumerate(mttkrps) if len(part)}
    return np.full((1,) * block.ndim, _Answer(norm, placed, core, distance), object)
