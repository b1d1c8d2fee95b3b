"""Time Pymanopt's solvers on one problem, and print the fastest: seconds, value and name.

Usage: stiefel.py eigenspace|procrustes TOLERANCE REPEAT_SECONDS, with the start and then the
problem's matrices on standard input.
"""

import sys
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pymanopt
from numpy.typing import NDArray
from pymanopt.manifolds import Grassmann, Stiefel
from pymanopt.optimizers import ConjugateGradient, TrustRegions

Matrix = NDArray[np.float64]
Map = Callable[[Matrix], Matrix]
# The value, the Euclidean gradient, and the Euclidean Hessian applied to a direction.
Objective = tuple[Callable[[Matrix], float], Map, Map]

# Steepest descent is left out: it never wins, and would only lengthen the run.
SOLVERS: dict[str, Callable[..., Any]] = {
    "trust regions": TrustRegions,
    **{
        f"conjugate gradients ({rule})": partial(ConjugateGradient, beta_rule=rule)
        for rule in ("HestenesStiefel", "PolakRibiere", "HagerZhang")
    },
}


def read_matrices() -> Iterator[Matrix]:
    numbers = np.frombuffer(sys.stdin.buffer.read(), "<f8")
    while numbers.size:
        rows, columns = int(numbers[0]), int(numbers[1])
        entries, numbers = np.split(numbers[2:], [rows * columns])
        yield entries.reshape(columns, rows).T.copy()


def remembered(function: Map) -> Map:
    """Pymanopt asks for the value, gradient and Hessian apart; let them share their products."""
    last: list[Matrix] = []

    def wrapper(point: Matrix) -> Matrix:
        if not last or not (last[0] is point or np.array_equal(last[0], point)):
            last[:] = point, function(point)
        return last[1]

    return wrapper


def multiplier(matrix: Matrix, like: Matrix) -> Map:
    """The fastest way to multiply by `matrix`: BLAS kernels differ much by layout and side."""
    ways: list[Map] = []
    for copy in (np.ascontiguousarray(matrix), np.asfortranarray(matrix)):
        ways += [copy.dot, partial(lambda a, x: x.T.dot(a.T).T, copy)]
    return min(ways, key=lambda way: min(timeit.repeat(partial(way, like), number=1, repeat=5)))


def eigenspace(start: Matrix, matrix: Matrix) -> Objective:
    multiply = multiplier(matrix, start)
    gradient = remembered(multiply)
    return lambda x: 0.5 * float(np.vdot(x, gradient(x))), gradient, multiply


def procrustes(start: Matrix, source: Matrix, target: Matrix) -> Objective:
    forward, backward = multiplier(source, start), multiplier(source.T, target)
    residual = remembered(lambda x: forward(x) - target)
    return (
        lambda x: 0.5 * float(np.linalg.norm(residual(x))) ** 2,
        remembered(lambda x: backward(residual(x))),
        lambda direction: backward(forward(direction)),
    )


def pose(manifold: Any, objective: Objective) -> Any:
    value, gradient, hessian = objective
    wrap = pymanopt.function.numpy(manifold)
    return pymanopt.Problem(
        manifold,
        wrap(value),
        euclidean_gradient=wrap(lambda x: gradient(x)),
        euclidean_hessian=wrap(lambda x, direction: hessian(direction)),
    )


def main() -> None:
    name, tolerance, repeat_for = sys.argv[1], float(sys.argv[2]), float(sys.argv[3])
    start, *data = read_matrices()
    manifolds = {
        f"Stiefel ({kind})": Stiefel(*start.shape, retraction=kind) for kind in ("qr", "polar")
    }
    if name == "eigenspace":
        objective = eigenspace(start, *data)
        manifolds = {"Grassmann": Grassmann(*start.shape), **manifolds}
    else:
        objective = procrustes(start, *data)

    best_seconds, best = 1000.0, ""
    for solver_name, solver in SOLVERS.items():
        for manifold_name, manifold in manifolds.items():
            problem = pose(manifold, objective)
            deadline = time.perf_counter() + repeat_for
            while (began := time.perf_counter()) < deadline:
                # A run is cut off once it can no longer be the fastest.
                result = solver(
                    min_gradient_norm=tolerance,
                    max_time=best_seconds,
                    max_iterations=10**6,
                    max_cost_evaluations=10**6,
                    min_step_size=1e-16,
                    verbosity=0,
                ).run(problem, initial_point=start)
                seconds = time.perf_counter() - began
                if result.gradient_norm <= tolerance and seconds < best_seconds:
                    best_seconds = seconds
                    best = f"{result.cost}\t{solver_name}, {manifold_name}"
    if not best:
        sys.exit("no solver reached the tolerance")
    print(f"{best_seconds}\t{best}")


if __name__ == "__main__":
    main()
