"""CP (CANDECOMP/PARAFAC) decomposition and rank splitting of dense tensors.

>>> import ranksplit
>>> x, truth = ranksplit.synth(rank=10, collinearity=0.5, snr=30)
>>> model = ranksplit.decompose(x, rank=10)
>>> ranksplit.compare(model, truth).factor_match_score > 0.98
True
"""

from . import _native
from . import eem as eem
from ._blocks import Blocks, load_blocks
from ._calls import FitWarning, Progress
from ._jobs import compare, decompose, extract, report, select_rank, split, synth, validate
from ._labels import ModeLabels
from ._model import Model, load_model
from ._parafac2 import (
    Parafac2Model,
    Parafac2Ranks,
    load_parafac2,
    parafac2,
    tabulate_parafac2_ranks,
)
from ._read_options import ReadOptions
from ._results import Comparison, Page, RankSelection, Validation
from ._tensor import Tensor, load_tensor

__version__: str = _native.VERSION

__all__ = [
    "Blocks",
    "Comparison",
    "FitWarning",
    "ModeLabels",
    "Model",
    "Page",
    "Parafac2Model",
    "Parafac2Ranks",
    "Progress",
    "RankSelection",
    "ReadOptions",
    "Tensor",
    "Validation",
    "compare",
    "decompose",
    "extract",
    "load_blocks",
    "load_model",
    "load_parafac2",
    "load_tensor",
    "parafac2",
    "report",
    "select_rank",
    "split",
    "synth",
    "tabulate_parafac2_ranks",
    "validate",
]

# Pickles and tracebacks name the package, so that its private modules are free to change.
for _name in __all__:
    globals()[_name].__module__ = __name__
