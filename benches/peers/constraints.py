"""Time TensorLy, MatCoupLy and tensortools on constrained CP fits.

Every line of standard input is a job, and gets one line of output. Fields are separated by tabs.

    TENSOR.npy RANK KIND CAP  ->  least error, seconds, setting

KIND is `nonneg` for all modes; `unimodal` or `increasing` for mode 1, with the other modes
non-negative; or `fix`, for the factor of mode 1 in TENSOR.known.npy. Each setting runs again with
more iterations until a run takes CAP seconds. The error is the true one of the returned model. The
seconds are those of the longest run that was too short, in the setting that came soonest within
0.1% of the least error, so they are a lower bound.
"""

import contextlib
import io
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorly
import tensortools
from matcouply import penalties
from matcouply.decomposition import cmf_aoadmm
from numpy.typing import NDArray
from tensorly import decomposition, tenalg

Array = NDArray[Any]
# From a number of iterations to the factors, with the weights in them.
Solver = Callable[[int], list[Array]]


class SharedFactor(penalties.HardConstraintMixin, penalties.MatricesPenalty):  # type: ignore[misc]
    """Makes MatCoupLy's model a CP model: all slices have one factor, which obeys `constraint`."""

    def __init__(self, constraint: Any) -> None:
        super().__init__()
        self.constraint = constraint

    def factor_matrices_update(
        self, factor_matrices: list[Array], feasibility_penalties: Any, auxes: list[Array]
    ) -> list[Array]:
        mean = np.average(factor_matrices, axis=0, weights=feasibility_penalties)
        return [self.constraint.factor_matrix_update(mean, 1.0, auxes[0])] * len(auxes)


def run_matcouply(x: Array, rank: int, constraint: Any, iterations: int) -> list[Array]:
    regs = [[penalties.NonNegativity()], [SharedFactor(constraint)], [penalties.NonNegativity()]]
    _, (auxes, _) = cmf_aoadmm(
        x, rank, regs=regs, n_iter_max=iterations, tol=0, random_state=0, return_admm_vars=True
    )
    return [auxes[0][0], auxes[1][0][0], auxes[2][0]]


def run_tensorly(name: str, x: Array, rank: int, iterations: int, **options: Any) -> list[Array]:
    function = getattr(decomposition, name)
    weights, factors = function(x, rank, n_iter_max=iterations, random_state=0, **options)
    return [factors[0] * weights, *factors[1:]]


def run_tensortools(name: str, x: Array, rank: int, iterations: int) -> list[Array]:
    options = {"min_iter": iterations, "max_iter": iterations, "verbose": False}
    return list(getattr(tensortools, name)(x, rank, random_state=0, **options).factors)


def list_settings(path: Path, x: Array, rank: int, kind: str) -> Iterator[tuple[str, Solver]]:
    if kind == "fix":
        rng = np.random.default_rng(0)
        factors = [rng.random((length, rank)) for length in x.shape]
        factors[1] = np.load(path.with_suffix(".known.npy"))
        init = tensorly.cp_tensor.CPTensor((np.ones(rank), factors))
        solver = partial(run_tensorly, "parafac", x, rank, init=init, fixed_modes=[1], tol=0)
        yield "TensorLy parafac", solver
        return
    options: dict[str, Any] = {"non_negative": {0: True, 2: True}}
    if kind == "nonneg":
        options = {"non_negative": True}
    else:
        options["unimodality" if kind == "unimodal" else "monotonicity"] = {1: True}
    for init in ("random", "svd"):
        common: dict[str, Any] = {"init": init, "svd": "randomized_svd"}
        solver = partial(run_tensorly, "constrained_parafac", x, rank, tol_outer=0, **common)
        yield f"TensorLy constrained_parafac, {init}", partial(solver, **options)
        if kind == "nonneg":
            solver = partial(run_tensorly, "non_negative_parafac_hals", x, rank, tol=0, **common)
            yield f"TensorLy HALS, {init}", solver
    if kind == "nonneg":
        for name in ("ncp_hals", "ncp_bcd"):
            yield f"tensortools {name}", partial(run_tensortools, name, x, rank)
    if kind != "increasing":
        is_unimodal = kind == "unimodal"
        constraint = penalties.Unimodality(True) if is_unimodal else penalties.NonNegativity()
        yield "MatCoupLy", partial(run_matcouply, x, rank, constraint)


def trace_runs(x: Array, solve: Solver, cap: float) -> list[tuple[float, float]]:
    """The error of each run, and the seconds of the one before it."""
    solve(1)
    trace: list[tuple[float, float]] = []
    iterations, seconds = 1, 0.0
    while seconds < cap:
        began = time.perf_counter()
        factors = solve(iterations)
        previous, seconds = seconds, time.perf_counter() - began
        error = np.linalg.norm(x - tensorly.cp_to_tensor((None, factors))) / np.linalg.norm(x)
        trace.append((float(np.nan_to_num(error, nan=np.inf)), previous or seconds))
        iterations += 1 + iterations // 2
    return trace


def race(path: str, rank: str, kind: str, cap: str) -> tuple[float, float, str]:
    x = np.load(path)
    runs = []
    for algebra, data in [("core", x), ("einsum", x), ("einsum", x.astype(np.float32))]:
        tenalg.set_backend(algebra)
        tensorly.plugins.use_opt_einsum()
        for name, solve in list_settings(Path(path), data, int(rank), kind):
            if algebra == "core" or name.startswith("TensorLy"):
                with contextlib.redirect_stdout(io.StringIO()):
                    runs += [(*run, name) for run in trace_runs(x, solve, float(cap))]
    least = min(run[0] for run in runs)
    seconds, name = min(run[1:] for run in runs if run[0] <= 1.001 * least)
    return least, seconds, name


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for line in sys.stdin.read().splitlines():
        print(*race(*line.split("\t")), sep="\t", flush=True)
