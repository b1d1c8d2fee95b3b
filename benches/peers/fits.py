"""Time TensorLy and pyttb on CP fits, each at its fastest setting.

Every line of standard input is a job, and gets one line of output. Fields are separated by tabs.

    race TENSOR.npy RANK TARGET CAP [nonneg]  ->  seconds, reached (0 or 1), setting
    approximate TENSOR.npy RANK TARGET CAP    ->  least error, seconds, setting
    iterate TENSOR.npy RANK                   ->  seconds of one float32 `parafac` iteration
    memory TENSOR.npy RANK                    ->  peak bytes beside the input: TensorLy, pyttb
    settle TENSOR.npy RANK ITERATIONS         ->  seconds

`race` finds the least time in which any setting gets the true relative error on the observed
entries (NaN is missing) down to TARGET. A setting gets CAP seconds, and restarts from a new random
point when it stalls. Checking the error, and converting the input, cost the tools nothing.
`race` and `settle` leave their model in TENSOR.model.npz.
"""

import contextlib
import itertools
import logging
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyttb
import tensorly
from numpy.typing import NDArray
from pyttb.gcp.handles import gaussian, gaussian_grad
from pyttb.gcp.optimizers import LBFGSB
from tensorly import decomposition, plugins, tenalg
from tensorly.tenalg.core_tenalg import khatri_rao

Array = NDArray[Any]
# A tool calls this before each iteration with its weights, if it shows them, and its factors.
Hook = Callable[[Array | None, list[Array]], None]
# Runs a tool from the start that a seed gives, until the hook raises.
Solver = Callable[[int, Hook], None]

ENDLESS = 10**5
# A start has stalled if, at the pace of its last WINDOW iterations, it needs over PATIENCE more.
WINDOW, PATIENCE = 25, 10_000
# Runs shorter than this are repeated without the checks, which disturb the caches.
REPEAT_SECONDS = 0.25


class Stalled(Exception):
    pass


class Finished(Exception):
    pass


class Problem:
    def __init__(self, path: str, rank: int, nonneg: bool = False, single: bool = False) -> None:
        self.rank, self.nonneg = rank, nonneg
        self.model_path = Path(path).with_suffix(".model.npz")
        data = np.load(path)
        self.data = data if data.dtype.kind in "fc" else data.astype(float)
        if single:
            self.data = self.data.astype(np.complex64 if data.dtype.kind == "c" else np.float32)
        observed = ~np.isnan(self.data)
        self.mask = None if observed.all() else observed.astype(self.data.dtype)
        if self.mask is not None:
            self.data[~observed] = self.data[observed].mean()
        self.long = int(np.argmax(data.shape))
        self.rows = tensorly.unfold(self.data, self.long)
        self.seen = None if self.mask is None else tensorly.unfold(self.mask, self.long)
        self.norm = self.observed_norm(self.rows.astype(np.result_type(self.data, float)))

    def observed_norm(self, rows: Array) -> float:
        return float(np.linalg.norm(rows if self.seen is None else rows * self.seen))

    def assess(self, weights: Array | None, factors: list[Array]) -> tuple[float, list[Array]]:
        """The true error, and the factors with the weights (by default the best) taken in."""
        factors = [factor.astype(np.result_type(factor, float)) for factor in factors]
        long, others = factors[self.long], khatri_rao(factors, skip_matrix=self.long)
        if weights is None:
            gram = np.prod([factor.T @ factor for factor in factors], axis=0)
            weights = np.linalg.lstsq(gram, np.sum(self.rows @ others * long, axis=0))[0]
        long *= weights
        residual = long @ others.T
        residual -= self.rows
        return self.observed_norm(residual) / self.norm, factors

    def save(self, factors: list[Array]) -> None:
        arrays: dict[str, Any] = {f"factor_{n}": factor for n, factor in enumerate(factors)}
        np.savez(self.model_path, weights=np.ones(self.rank), **arrays)


def choose_tensorly_algebra(problem: Problem) -> str:
    """Select the tensor algebra with the fastest MTTKRP; all give the same iterates."""
    data = problem.data
    factors = [np.ones((length, problem.rank), data.dtype) for length in data.shape]
    cp_tensor = np.ones(problem.rank, data.dtype), factors

    def select(name: str) -> None:
        tenalg.set_backend("core" if name == "core" else "einsum")
        (plugins.use_opt_einsum if name == "opt_einsum" else plugins.use_default_einsum)()

    def seconds(name: str) -> float:
        select(name)
        times = []
        for _ in range(3 if data.size * problem.rank < 1e8 else 1):
            began = time.perf_counter()
            for mode in range(data.ndim):
                tenalg.unfolding_dot_khatri_rao(data, cp_tensor, mode)
            times.append(time.perf_counter() - began)
        return min(times)

    # NumPy's own einsum is one unblocked loop, which stands a chance on tiny tensors only.
    names = ["core", "opt_einsum"] + ["einsum"] * (data.size * problem.rank < 1e6)
    select(best := min(names, key=seconds))
    return best


def tensorly_solver(problem: Problem, function: str, start: str, **options: Any) -> Solver:
    solver = getattr(decomposition, function)
    if problem.mask is not None:
        options["mask"] = problem.mask
    if start != "random":
        options["svd"] = start

    def solve(seed: int, hook: Hook) -> None:
        # Only `parafac` has a callback, and that costs it a reconstruction of the tensor.
        def mttkrp(tensor: Array, cp_tensor: Any, mode: int) -> Any:
            if mode == 0:
                hook(*cp_tensor)
            return tenalg.unfolding_dot_khatri_rao(tensor, cp_tensor, mode)

        init = "svd" if start != "random" and seed == 0 else "random"
        # No tolerance spares it the error, which the line search needs; -1 is never met.
        tol = -1 if options.get("linesearch") else 0
        module = sys.modules[solver.__module__]
        with patch.dict(vars(module), unfolding_dot_khatri_rao=mttkrp):
            data, rank = problem.data, problem.rank
            solver(data, rank, ENDLESS, init=init, tol=tol, random_state=seed, **options)

    return solve


def pyttb_als(problem: Problem, start: str) -> Solver:
    data = np.asfortranarray(problem.data, float)

    def solve(seed: int, hook: Hook) -> None:
        class Watched(pyttb.tensor):  # type: ignore[misc]
            def mttkrp(self, factors: list[Array], mode: int) -> Any:
                if mode == 0:
                    hook(None, factors)
                return super().mttkrp(factors, mode)

        np.random.seed(seed)
        init = start if seed == 0 else "random"
        pyttb.cp_als(Watched(data, copy=False), problem.rank, 0, ENDLESS, init=init, printitn=0)

    return solve


def pyttb_gcp(problem: Problem) -> Solver:
    data = pyttb.tensor(np.asfortranarray(problem.data, float), copy=False)
    mask = None if problem.mask is None else np.asfortranarray(problem.mask, float)
    objective = gaussian, gaussian_grad, 0.0 if problem.nonneg else -np.inf
    ends = np.cumsum(data.shape[:-1]) * problem.rank

    def solve(seed: int, hook: Hook) -> None:
        def callback(vector: Array) -> None:
            factors = [part.reshape(problem.rank, -1).T for part in np.split(vector, ends)]
            hook(np.ones(problem.rank), factors)

        np.random.seed(seed)
        optimizer = LBFGSB(factr=1, pgtol=0, maxiter=ENDLESS, maxfun=ENDLESS, callback=callback)
        pyttb.gcp_opt(data, problem.rank, objective, optimizer, mask=mask, printitn=0)

    return solve


def settings(problem: Problem) -> Iterator[tuple[str, Solver]]:
    """Every setting that can solve the problem, the likely winners first."""
    data, complete = problem.data, problem.mask is None
    if complete and not problem.nonneg and data.dtype.kind == "f":
        # `nvecs` forms the square of each mode, and fails on one shorter than the rank.
        suits = problem.rank <= min(data.shape) and max(data.shape) <= 3000
        for start in ["random"] + ["nvecs"] * suits:
            yield f"pyttb cp_als, {start}", pyttb_als(problem, start)

    algebra = choose_tensorly_algebra(problem)
    # The exact SVD forms the square of an unfolding's long side if the rank exceeds a mode.
    exact = data.size < 1e6 and problem.rank <= min(data.shape)
    starts = ["random", "randomized_svd"] + ["truncated_svd"] * exact
    variants: list[dict[str, bool]] = [{}]
    if problem.nonneg:
        function = "non_negative_parafac_hals" if complete else "non_negative_parafac"
    else:
        function = "parafac"
        variants = [{"linesearch": True}, {}, {"linesearch": True, "normalize_factors": True}]
    for options, start in itertools.product(variants, starts):
        if start == "random" or "normalize_factors" not in options:
            name = ", ".join([f"TensorLy {function}", start, algebra, *options])
            yield name, tensorly_solver(problem, function, start, **options)

    if data.dtype.kind == "f" and (problem.nonneg or not complete):
        yield "pyttb gcp_opt", pyttb_gcp(problem)


@dataclass
class Runner:
    """One setting. It remembers its errors, so that a second run need not check them."""

    problem: Problem
    name: str
    solve: Solver
    errors: dict[int, list[float]] = field(default_factory=dict)
    error: float = np.inf
    factors: list[Array] = field(default_factory=list)

    def run(self, target: float, cap: float) -> float:
        """The seconds to reach `target`, or infinity if `cap` seconds are not enough."""
        began, seed, step, seconds = time.perf_counter(), 0, 0, np.inf

        def hook(weights: Array | None, factors: list[Array]) -> None:
            nonlocal began, step, seconds
            paused = time.perf_counter()
            errors = self.errors.setdefault(seed, [])
            if step == len(errors):
                error, model = self.problem.assess(weights, factors)
                errors.append(error)
                if error < self.error:
                    self.error, self.factors = error, model
            error = errors[step]
            if error <= target:
                seconds = paused - began
            if error <= target or paused - began > cap:
                raise Finished
            pace = abs(errors[step - WINDOW] - error) / WINDOW if step >= WINDOW else np.inf
            if not pace * PATIENCE >= error - target:
                raise Stalled
            step += 1
            began += time.perf_counter() - paused

        with contextlib.suppress(Finished):
            while time.perf_counter() - began < cap:
                with contextlib.suppress(Stalled, np.linalg.LinAlgError):
                    self.solve(seed, hook)
                seed, step = seed + 1, 0
        return seconds


def iteration_ends(solve: Solver, iterations: int) -> list[float]:
    """The clock after the start and after each of the first iterations."""
    times: list[float] = []

    def hook(weights: Array | None, factors: list[Array]) -> None:
        times.append(time.perf_counter())
        if len(times) > iterations:
            raise Finished

    with contextlib.suppress(Finished):
        solve(0, hook)
    return times


def peak_bytes(solve: Solver) -> int:
    tracemalloc.start()
    iteration_ends(solve, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def race(path: str, rank: str, target: str, cap: str, constraint: str = "") -> list[object]:
    problem = Problem(path, int(rank), constraint == "nonneg")
    runners = [Runner(problem, name, solve) for name, solve in settings(problem)]
    single = Problem(path, int(rank), problem.nonneg, single=True)
    if single.data.dtype != problem.data.dtype:
        chosen = (setting for setting in settings(single) if setting[0].startswith("TensorLy"))
        runners += [Runner(single, f"{name}, single precision", solve) for name, solve in chosen]
    goal, best, winner = float(target), float(cap), None
    # A short heat first, so that a slow setting is cut off by a fast one's time, not by the cap.
    for limit in (best / 8, best):
        for runner in runners:
            if (seconds := runner.run(goal, min(limit, best))) < best:
                best, winner = seconds, runner
        if winner and best <= limit:
            break
        runners.sort(key=lambda runner: runner.error)
    if winner and best < REPEAT_SECONDS:
        close = [runner for runner in runners if runner.error <= goal]
        for runner in close * 3:
            if (seconds := runner.run(goal, best)) < best:
                best, winner = seconds, runner
    shown = winner or runners[0]
    problem.save(shown.factors)
    return [best, int(winner is not None), shown.name]


def approximate(path: str, rank: str, target: str, cap: str) -> list[object]:
    """TensorLy's closest approach to `target` on data of high rank, where a ridge can help."""
    problem = Problem(path, int(rank))
    choose_tensorly_algebra(problem)
    # A fraction of the diagonal of the normal equations, for balanced factors of equal weight.
    ridge = 0.003 * (problem.norm**2 / problem.rank) ** (2 / 3)
    variants: dict[str, dict[str, Any]] = {
        "line search": {"linesearch": True},
        "line search, ridge": {"linesearch": True, "l2_reg": ridge},
    }
    results = []
    for name, options in variants.items():
        runner = Runner(problem, name, tensorly_solver(problem, "parafac", "random", **options))
        seconds = min(runner.run(float(target), float(cap)), float(cap))
        results.append((max(runner.error, float(target)), seconds, name))
    return list(min(results))


def iterate(path: str, rank: str) -> list[object]:
    problem = Problem(path, int(rank), single=True)
    choose_tensorly_algebra(problem)
    return [np.diff(iteration_ends(tensorly_solver(problem, "parafac", "random"), 3)).min()]


def memory(path: str, rank: str) -> list[object]:
    solvers = dict(settings(Problem(path, int(rank))))
    first = (next(n for n in solvers if n.startswith(tool)) for tool in ("TensorLy", "pyttb"))
    return [peak_bytes(solvers[name]) for name in first]


def settle(path: str, rank: str, iterations: str) -> list[object]:
    """TensorLy as a careful user runs it: SVD start, line search, a tight tolerance."""
    problem = Problem(path, int(rank))
    choose_tensorly_algebra(problem)
    began = time.perf_counter()
    weights, factors = decomposition.parafac(
        problem.data, problem.rank, int(iterations), tol=1e-10, linesearch=True, random_state=0
    )
    seconds = time.perf_counter() - began
    problem.save(problem.assess(weights, factors)[1])
    return [seconds]


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    tasks: dict[str, Callable[..., list[object]]]
    tasks = {task.__name__: task for task in (race, approximate, iterate, memory, settle)}
    for line in sys.stdin.read().splitlines():
        task, *arguments = line.split("\t")
        print(*tasks[task](*arguments), sep="\t", flush=True)


if __name__ == "__main__":
    main()
