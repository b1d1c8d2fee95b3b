"""Every job through Python and through the program: `cargo xtask bench interfaces [WORD...]`.

The words keep the rows whose job has one of them. The ten-times tensor has the rank of the usual
one and ten times its entries, so a growth far above 10 is more than the job needs.
"""

import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ranksplit

Array = NDArray[Any]
SIZES = [((9, 14, 11), 3), ((36, 120, 50), 6), ((72, 300, 100), 6)]
BUDGET_SECONDS = 0.3


@dataclass
class Job:
    name: str
    python: Callable[[], object]
    arguments: str


def measurements(shape: tuple[int, ...], rank: int) -> Array:
    """Positive, of uneven strength, with two weak components beyond the rank, at 26 dB."""
    rng = np.random.default_rng(0)
    factors = [rng.random((length, rank + 2)) ** 3 for length in shape]
    weights = np.concatenate([np.geomspace(1, 0.3, rank), [0.03, 0.02]])
    x: Array = ranksplit.Model(weights, factors).to_tensor()
    x += 0.05 * np.sqrt(np.mean(x**2)) * rng.standard_normal(shape)
    return x


def fits(x: Array, rank: int) -> Iterator[Job]:
    rng = np.random.default_rng(1)
    gaps = np.where(rng.random(x.shape) < 0.1, np.nan, x)
    side = round(x.size ** (1 / 5))
    variants: list[tuple[str, Array, dict[str, Any], str]] = [
        ("", x, {}, ""),
        (", one thread", x, {"threads": 1}, "--threads 1"),
        (", Fortran order", np.asfortranarray(x), {}, ""),
        (", float32", x.astype(np.float32), {}, ""),
        (", complex128", x * np.exp(1j * rng.random(x.shape[-1])), {}, ""),
        (", order 5", measurements((side,) * 5, rank), {}, ""),
        (", non-negative", x, {"nonneg": True}, "--nonneg"),
        (", 10% missing", gaps, {}, ""),
        (", 10% missing, non-negative", gaps, {"nonneg": True}, "--nonneg"),
    ]
    for name, tensor, options, flags in variants:
        np.save("variant.npy", tensor)
        call = partial(ranksplit.decompose, tensor, rank, **options)
        yield Job(f"decompose{name}", call, f"decompose variant.npy --rank {rank} {flags}")


def verbs(x: Array, rank: int) -> Iterator[Job]:
    np.save("x.npy", x)
    model = ranksplit.decompose(x, rank)
    model.save("model.npz")
    given, fitted = f"x.npy --rank {rank}", "x.npy --model model.npz"
    shape = ",".join(map(str, x.shape))
    yield Job("extract", lambda: ranksplit.extract(x, rank), f"extract {given}")
    yield Job("split", lambda: ranksplit.split(x, rank), f"split {given} -o blocks.npz")
    yield Job("rank", lambda: ranksplit.select_rank(x, rank + 3), f"rank x.npy --max {rank + 3}")
    yield Job("project", lambda: model.project(x, mode=0), f"project {fitted} --mode 0")
    yield Job("report", lambda: ranksplit.report(x, model), f"report {fitted} -o page.html")
    yield Job("compare", lambda: ranksplit.compare(model, model), "compare model.npz model.npz")
    synth = f"synth --rank {rank} --shape {shape} -o made.npy"
    yield Job("synth", lambda: ranksplit.synth(rank, x.shape), synth)
    for name in ["out.npz", "out.mat", "out.tns", "out/"]:
        refine = f"decompose {given} --init model.npz --max-iters 1 -o {name}"
        yield Job(f"write a model as {name}", partial(model.save, name), refine)


def readers(x: Array, program: str) -> Iterator[Job]:
    shape = ",".join(map(str, x.shape))
    for ending in ["npy", "npz", "mat", "tns"]:
        run(program, f"synth --rank 2 --shape {shape} -o in.{ending}")
    Path("samples").mkdir()
    for number, sample in enumerate(x):
        np.savetxt(f"samples/{number}.csv", sample, "%.7g", ",")
    rows = np.column_stack([np.indices(x.shape).reshape(x.ndim, -1).T, x.ravel()])
    np.savetxt("long.csv", rows, "%.7g", ",", header="a,b,c,value", comments="")
    for name in ["in.npy", "in.npz", "in.mat", "in.tns", "samples", "long.csv"]:
        yield Job(f"read {name}", partial(ranksplit.load_tensor, name), f"info {name}")


def run(program: str, arguments: str) -> Any:
    command = [program, *arguments.split(), "--json", "--quiet"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def milliseconds(call: Callable[[], object]) -> float:
    """The median of as many calls as fit in the budget."""
    times: list[float] = []
    while sum(times) < BUDGET_SECONDS:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return 1e3 * statistics.median(times)


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def overhead(rank: int, length: int, calls: int) -> None:
    """A model's `seconds` is Rust's own time, so the rest is conversions and the hand-over."""
    x, _ = ranksplit.synth(rank, (length,) * 3, collinearity=0.3)
    inside, extra = [], []
    for _ in range(calls):
        began = time.perf_counter()
        inside.append(ranksplit.decompose(x, rank).summary["seconds"])
        extra.append(time.perf_counter() - began - inside[-1])
    rust, python = statistics.median(inside), statistics.median(extra)
    print(
        f"{length}×{length}×{length}, rank {rank}: {rust * 1e3:.3f} ms in Rust, "
        f"{python * 1e6:.0f} µs more ({python / rust:.2%}) from Python; medians of {calls} calls"
    )


def main(program: str, *words: str) -> None:
    warnings.simplefilter("ignore", ranksplit.FitWarning)
    rows: dict[str, list[tuple[float, float]]] = {}
    for shape, rank in SIZES:
        x = measurements(shape, rank)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for job in itertools.chain(fits(x, rank), verbs(x, rank), readers(x, program)):
                if not words or any(word in job.name for word in words):
                    command = partial(run, program, job.arguments)
                    times = milliseconds(job.python), milliseconds(command)
                    rows.setdefault(job.name, []).append(times)

    sizes = [f"{'×'.join(map(str, shape))} R={rank}" for shape, rank in SIZES]
    print("\n## Every job\n\nMilliseconds in Python / for the whole run of the program.\n")
    print(f"| Job | {' | '.join(sizes)} | Growth |\n|---|---|---|---|---|")
    for name, cells in rows.items():
        shown = " | ".join(f"{rounded(python)} / {rounded(whole)}" for python, whole in cells)
        print(f"| {name} | {shown} | {cells[2][0] / cells[1][0]:.1f} |")
    if not words:
        print()
        overhead(rank=3, length=10, calls=2000)
        overhead(rank=300, length=300, calls=3)


if __name__ == "__main__":
    main(*sys.argv[1:])
