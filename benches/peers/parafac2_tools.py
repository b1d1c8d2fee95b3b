"""Time another tool's PARAFAC2: parafac2_tools.py TOOL EXCESS RANK COLUMNS ROWS...

The slices come on standard input, stacked, as doubles. This prints the tool's lowest error over
several runs, and the least time in which any one run came within the fraction EXCESS of it. It
prints nothing if the tool is not installed.
"""

import importlib.util
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
#: The errors of a run of at most so many iterations, and the time of each if that is known.
Run = Callable[[int], tuple[Any, Any]]

#: The time for all runs of a tool, on a small and on a large problem.
SMALL_SECONDS, LARGE_SECONDS = 18, 80
MAX_ITERATIONS = 2000


def list_tensorly_runs(slices: list[Array], rank: int, is_large: bool) -> Iterator[Run]:
    from tensorly.decomposition import parafac2
    from tensorly.preprocessing import svd_compress_tensor_slices

    def run(init: str, seed: int, iteration_count: int) -> tuple[Any, Any]:
        started = time.perf_counter()
        # This compression loses nothing.
        is_tall = len(slices[0]) > slices[0].shape[1]
        data = svd_compress_tensor_slices(slices)[0] if is_tall else slices
        compressed = time.perf_counter()
        _, errors = parafac2(
            data, rank, iteration_count, init=init, random_state=seed, return_errors=True
        )
        times = np.linspace(compressed, time.perf_counter(), len(errors) + 1)[1:] - started
        return errors, times

    # The SVD start decomposes a square matrix of the columns.
    if slices[0].shape[1] < 1000:
        yield partial(run, "svd", 0)
    yield from (partial(run, "random", seed) for seed in range(0 if is_large else 5))


def list_matcouply_runs(slices: list[Array], rank: int, is_large: bool) -> Iterator[Run]:
    from matcouply.decomposition import parafac2_aoadmm

    def run(seed: int, iteration_count: int) -> tuple[Any, Any]:
        # Its authors advise non-negative scores.
        _, diagnostics = parafac2_aoadmm(
            slices,
            rank,
            n_iter_max=iteration_count,
            non_negative={0: True},
            random_state=seed,
            return_errors=True,
        )
        # Early iterates fit better than the last, as they are far from equal cross products.
        errors = np.array(diagnostics.rec_errors[1:])
        return errors[-1] + np.maximum.accumulate(abs(errors - errors[-1])[::-1])[::-1], None

    yield from (partial(run, seed) for seed in range(1 if is_large else 3))


def list_package_runs(slices: list[Array], rank: int, is_large: bool) -> Iterator[Run]:
    import anndata
    from parafac2.parafac2 import parafac2_nd

    # This turns its progress bar off.
    os.environ["CI"] = "1"
    data = anndata.AnnData(np.vstack(slices))
    data.obs["condition_unique_idxs"] = np.repeat(range(len(slices)), list(map(len, slices)))

    def run(compress: str | None, iteration_count: int) -> tuple[Any, Any]:
        errors, times, started = [], [], time.perf_counter()

        def record(_iteration: int, squared_error: float, _factors: object) -> None:
            errors.append(squared_error**0.5)
            times.append(time.perf_counter() - started)

        parafac2_nd(data, rank, iteration_count, 1e-10, 0, record, compress=compress)
        return errors, times

    yield from (partial(run, compress) for compress in ["auto", None][: 1 if is_large else 2])


def trace_run(run: Run, seconds: float) -> tuple[Array, Array]:
    """The errors and times of a run of about `seconds`, or until it converges."""
    trace = np.zeros((2, 0))
    for iteration_count in (3, MAX_ITERATIONS):
        if trace.size:
            step = (trace[1, -1] - trace[1, 0]) / max(trace.shape[1] - 1, 1)
            iteration_count = int(np.clip((seconds - trace[1, 0]) / step, 3, iteration_count))
        started = time.perf_counter()
        errors, times = run(iteration_count)
        if times is None:
            times = np.linspace(0, time.perf_counter() - started, len(errors) + 1)[1:]
        trace = np.array([errors, times])
    return trace[0], trace[1]


def main() -> None:
    tool, excess, *lengths = sys.argv[1:]
    rank, column_count, *row_counts = map(int, lengths)
    stacked = np.frombuffer(sys.stdin.buffer.read()).reshape(-1, column_count).copy()
    if importlib.util.find_spec("parafac2" if tool == "package" else tool) is None:
        return
    warnings.simplefilter("ignore")
    slices, is_large = np.split(stacked, np.cumsum(row_counts)[:-1]), stacked.size > 1e7
    list_runs = {
        "tensorly": list_tensorly_runs,
        "matcouply": list_matcouply_runs,
        "package": list_package_runs,
    }[tool]
    runs = list(list_runs(slices, rank, is_large))
    seconds = (LARGE_SECONDS if is_large else SMALL_SECONDS) / len(runs)
    traces = [trace_run(run, seconds) for run in runs]
    best = min(errors.min() for errors, _ in traces)
    limit = (1 + float(excess)) * best
    print(best, min(times[errors <= limit].min(initial=np.inf) for errors, times in traces))


if __name__ == "__main__":
    main()
