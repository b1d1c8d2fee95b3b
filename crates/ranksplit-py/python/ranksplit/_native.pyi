from collections.abc import Sequence
from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import NDArray

from ._calls import Call
from ._dask import Passes

_Array: TypeAlias = NDArray[Any]
_Path: TypeAlias = str | PathLike[str]
_Labels: TypeAlias = Sequence[tuple[str | None, Sequence[str] | None]]
_Tensor: TypeAlias = tuple[_Array | list[_Path] | Passes, _Labels]
_Request: TypeAlias = list[list[_Array]]
_Sums: TypeAlias = tuple[tuple[float, int, list[int] | None], list[_Array], _Array | None, float]
_Model: TypeAlias = tuple[_Array, list[_Array], _Labels, Sequence[int], Sequence[float]]
_Blocks: TypeAlias = list[tuple[_Array, list[_Array]]]
_Answer: TypeAlias = tuple[dict[str, Any], str]
_Fitted: TypeAlias = tuple[_Model, _Answer]
_Settings: TypeAlias = dict[str, object]
_Extract: TypeAlias = tuple[int, _Settings, _Model | None]

VERSION: str

def decompose(
    tensor: _Tensor,
    rank: int,
    settings: _Settings,
    init: _Model | None,
    call: Call,
) -> _Fitted: ...
def extract(tensor: _Tensor, wanted: _Extract, call: Call) -> _Fitted: ...
def split(tensor: _Tensor, wanted: _Extract, call: Call) -> tuple[_Blocks, _Fitted]: ...
def project(tensor: _Tensor, model: _Model, mode: int, call: Call) -> _Fitted: ...
def select_rank(
    tensor: _Tensor, max_rank: int, objective: _Settings, title: str, call: Call
) -> tuple[_Answer, str]: ...
def report(
    tensor: _Tensor | None, model: _Model, title: str, warnings: list[tuple[str, str]], call: Call
) -> tuple[_Answer, str]: ...
def synth(
    rank: int,
    shape: Sequence[int] | None,
    collinearity: float | None,
    snr: float | None,
    seed: int | None,
    dtype: str | None,
) -> tuple[_Array, _Model]: ...
def answer_block(block: _Array, request: _Request) -> _Sums: ...
def compare(first: _Model, second: _Model) -> _Answer: ...
def canonical(model: _Model) -> _Model: ...
def to_tensor(model: _Model) -> _Array: ...
def lift(blocks: _Blocks, model: _Model) -> _Model: ...
def load_tensor(
    paths: list[_Path], var: str | None, value: str | None
) -> tuple[_Array, _Labels]: ...
def load_model(path: _Path) -> _Model: ...
def load_blocks(path: _Path) -> _Blocks: ...
def save_model(path: _Path, model: _Model) -> None: ...
def save_blocks(path: _Path, blocks: _Blocks) -> None: ...
def save_page(path: _Path, html: str | None) -> None: ...
