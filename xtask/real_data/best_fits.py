"""Hold the program's default fits of real tensors to the best that are known.

Usage: best_fits.py PROGRAM DIRECTORY, where DIRECTORY holds data/, faults/ and formats/.

"Best known" is the lowest error from several tight starts of TensorLy 0.10.0 and pyttb 1.8.6.
Every error is computed here, from the model that the program wrote.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# Whether a check passed, and what it found.
Checks = Iterator[tuple[bool, str]]

SEEDS = range(10)


class Case(NamedTuple):
    name: str
    rank: int
    # None where no best fit exists, as two components grow and cancel.
    best: float | None
    best_nonneg: float | None = None


CASES = [
    Case("amino", 3, 0.0250485, 0.0251411),
    Case("bread", 2, 0.4867108),
    Case("covid", 2, 0.5058983),
    Case("dorrit_clean", 4, 0.2983686, 0.3013486),
    Case("dorrit_includ", 4, 0.3038327, 0.3055643),
    Case("sugar", 4, 0.0312406, 0.0342855),
    Case("il2", 3, None, 0.2497895),
    Case("eeg_erp", 3, None),
]
AMINO = CASES[0]


class Fit(NamedTuple):
    summary: dict[str, Any]
    # With the weights in the first.
    factors: list[Array]

    def error(self, x: Array) -> float:
        modes = "abcdefgh"[: x.ndim]
        model = np.einsum(f"{'r,'.join(modes)}r->{modes}", *self.factors, optimize=True)
        return float(np.sqrt(np.nansum((x - model) ** 2) / np.nansum(x**2)))

    def warns(self, kind: str) -> bool:
        return any(warning["kind"] == kind for warning in self.summary["warnings"])


class Program(NamedTuple):
    path: Path
    scratch: Path

    def run(self, *words: object) -> dict[str, Any]:
        line = [str(word) for word in (self.path, *words, "--json", "--quiet")]
        done = subprocess.run(line, stdout=subprocess.PIPE, check=True, timeout=300)
        return dict(json.loads(done.stdout))

    def fit(self, *words: object, name: str = "model.npz") -> Fit:
        summary = self.run(*words, "-o", self.scratch / name)
        with np.load(self.scratch / name) as model:
            factors = [model[f"factor_{mode}"] for mode in range(len(summary["shape"]))]
            return Fit(summary, [factors[0] * model["weights"], *factors[1:]])


def best_fits(program: Program, data: Path, case: Case, nonneg: bool) -> Checks:
    path = data / f"{case.name}.npy"
    x, best = np.load(path).astype(float), case.best_nonneg if nonneg else case.best
    words = ["decompose", path, "--rank", case.rank, *["--nonneg"] * nonneg]
    fits = [program.fit(*words, "--seed", seed) for seed in SEEDS]
    errors = [fit.error(x) for fit in fits]
    if best is None:
        goal, good = "warns `degenerate`", [fit.warns("degenerate") for fit in fits]
    else:
        limit = best * (1.0001 if nonneg or np.isnan(x).any() else 1.00001)
        goal, good = f"at most {limit:.7f}", [error <= limit for error in errors]
    faults = {
        "misses": [not ok for ok in good],
        "misreports its error": [
            not abs(fit.summary["relative_error"] - error) <= 1e-6 * error
            for fit, error in zip(fits, errors, strict=True)
        ],
        "has a negative entry": [nonneg and min(map(np.min, fit.factors)) < 0 for fit in fits],
    }
    notes = [f"; {what} at seeds {np.flatnonzero(at)}" for what, at in faults.items() if any(at)]
    seconds = np.median([fit.summary["seconds"] for fit in fits])
    name = case.name + " --nonneg" * nonneg
    yield not notes, f"{name}: worst {max(errors):.7f}, {goal}, {seconds:.3f} s{''.join(notes)}"


def unimodal_fits(program: Program, data: Path) -> Checks:
    for name, rank, limit in [("amino", 3, 0.025174), ("dorrit_clean", 4, 0.31670)]:
        path = data / f"{name}.npy"
        words = ["decompose", path, "--rank", rank, "--nonneg", "--constraint", "1:unimodal"]
        fits = [program.fit(*words, "--seed", seed) for seed in SEEDS]
        worst = max(fit.error(np.load(path)) for fit in fits)
        steps = np.diff(np.hstack([fit.factors[1] for fit in fits]), axis=0)
        rises_again = (np.logical_or.accumulate(steps < 0) & (steps > 0)).any()
        least = min(factor.min() for fit in fits for factor in fit.factors)
        is_good = worst <= limit and not rises_again and least >= 0
        yield is_good, f"{name}, non-negative and unimodal: worst {worst:.7f}, at most {limit}"


def amino_acids(program: Program, directory: Path) -> Checks:
    path, scratch = directory / "data/amino.npy", program.scratch
    ranks = [program.run("rank", path, "--max", 6, "--seed", seed)["suggested"] for seed in SEEDS]
    yield set(ranks) == {AMINO.rank}, f"amino: `rank` suggests {ranks}"

    joint = program.fit("decompose", path, "--rank", 3, name="joint.npz").factors[0]
    known = np.load(directory / "data/amino_concentrations.npy")
    worst = float(np.abs(np.corrcoef(joint.T, known.T)[:3, 3:]).max(axis=1).min())
    yield worst >= 0.998, f"amino: scores correlate with the concentrations at {worst:.4f} or more"

    x, deviations = np.load(path), []
    for left_out in range(len(x)):
        np.save(scratch / "rest.npy", np.delete(x, left_out, axis=0))
        np.save(scratch / "new.npy", x[left_out])
        program.fit("decompose", scratch / "rest.npy", "--rank", 3, name="rest.npz")
        model = ["--model", scratch / "rest.npz", "--mode", 0]
        scores = program.fit("project", scratch / "new.npy", *model).factors[0][0]
        # The spectra alone say which component is which, as the samples differ.
        with np.load(scratch / "joint.npz") as a, np.load(scratch / "rest.npz") as b:
            cosines = (a["factor_1"].T @ b["factor_1"]) * (a["factor_2"].T @ b["factor_2"])
        difference = scores[cosines.argmax(axis=1)] - joint[left_out]
        deviations.append(float(np.linalg.norm(difference) / np.linalg.norm(joint[left_out])))
    shares = ", ".join(f"{deviation:.1%}" for deviation in deviations)
    yield max(deviations) <= 0.05, f"amino: left-out samples score within {shares} of the joint fit"

    assert AMINO.best is not None
    for name in ["claus.mat", "aminoacids.mat"]:
        file = directory / "formats/chemometrics_mat" / name
        error = program.run("decompose", file, "--rank", 3)["relative_error"]
        yield abs(error / AMINO.best - 1) <= 1e-5, f"{name} --rank 3: {error:.7f}"


def check_bounded_fits(program: Program, directory: Path) -> Checks:
    """Fits whose least-squares weights diverge: the file, the rank, and the error they tend to."""
    for name, rank, options, limit_error in [
        ("faults/counts_gaps", 3, [], None),
        ("faults/counts_gaps_nonneg", 4, ["--nonneg"], None),
        ("data/port_survey_masked", 5, ["--nonneg"], 0.0932392),
        ("data/port_survey_masked", 6, ["--nonneg"], 0.0834992),
        ("data/kernel_64", 64, [], 0.5005),
    ]:
        path = directory / f"{name}.npy"
        x = np.load(path).astype(float)
        fit = program.fit("decompose", path, "--rank", rank, *options)
        weight_ratio = np.sum(np.square(fit.summary["weights"])) / np.nansum(x**2)
        imputed = np.einsum("ir,jr,kr->ijk", *fit.factors, optimize=True)[np.isnan(x)]
        scale = np.abs(imputed).max(initial=0) / np.nanmax(np.abs(x))
        # A true minimum below that error needs no penalty, and so no warning.
        is_minimum = fit.summary["weight_penalty"] == 0 and fit.error(x) < (limit_error or 0)
        is_bounded = weight_ratio < 30 and scale < 10 and (is_minimum or fit.warns("degenerate"))
        is_close = fit.error(x) ** 2 <= 1.01 * (limit_error or 1) ** 2
        is_alive = min(fit.summary["weights"]) > 0
        finding = (
            f"{name} --rank {rank}: error {fit.error(x):.5f}, weight ratio {weight_ratio:.1f}, "
            f"imputed values up to {scale:.1f} times the largest entry"
        )
        yield is_bounded and is_close and is_alive, finding


def check_recovered_fits(program: Program, directory: Path) -> Checks:
    """Non-negative fits in which components tend to die."""
    for name, rank, method, max_error in [
        ("sparse4.npz", 16, "auto", 1e-8),
        ("sparse5.npz", 20, "auto", 1e-8),
        ("dead_als.npy", 3, "als", 0.01),
        ("dead_fastals.npy", 4, "fastals", 0.01),
    ]:
        path = directory / "faults" / name
        summary = program.run("decompose", path, "--rank", rank, "--nonneg", "--method", method)
        error = summary["relative_error"]
        is_alive = method == "auto" or min(summary["weights"]) > 0
        yield error < max_error and is_alive, f"{name} --rank {rank}: error {error:.1e}"


def check_parafac2_fits(program: Program, directory: Path) -> Checks:
    """The best known errors are the lowest of TensorLy 0.10.0 and the `parafac2` package."""
    output = program.scratch / "parafac2.npz"
    for name, rank, best in [
        ("hplc.npy", 2, 0.0106401),
        ("hplc.npy", 3, 0.0050968),
        ("etch.npz", 2, 0.8593824),
        ("bike3.npz", 4, 0.5644971),
    ]:
        data = np.load(directory / name)
        slices = [x.astype(float) for x in (data if name.endswith(".npy") else data.values())]
        errors, misstatements, spreads = [], [], []
        for seed in SEEDS:
            arguments = ["--rank", rank, "--seed", seed, "-o", output]
            summary = program.run("parafac2", directory / name, *arguments)
            with np.load(output) as model:
                scores, loadings = model["weights"] * model["factor_0"], model["factor_2"]
                profiles = [model[f"profiles_{k}"] for k in range(len(slices))]
            models = [b * a @ loadings.T for b, a in zip(profiles, scores, strict=True)]
            x = np.vstack(slices)
            errors.append(float(np.linalg.norm(x - np.vstack(models)) / np.linalg.norm(x)))
            misstatements.append(abs(summary["relative_error"] / errors[-1] - 1))
            spreads.append(np.ptp([b.T @ b for b in profiles], axis=0).max())
        finding = (
            f"parafac2 {name} --rank {rank}: errors {min(errors):.7f} to {max(errors):.7f}, "
            f"reported to {max(misstatements):.0e}, cross products equal to {max(spreads):.0e}"
        )
        yield max(errors) <= 1.001 * best and max(misstatements + spreads) < 1e-9, finding

    summary = program.run("decompose", directory / "hplc.npy", "--rank", 2)
    messages = [warning["message"] for warning in summary["warnings"]]
    yield any("PARAFAC2" in text for text in messages), f"decompose hplc.npy --rank 2: {messages}"


def checks(program: Program, directory: Path) -> Checks:
    for case in CASES:
        yield from best_fits(program, directory / "data", case, nonneg=False)
        if case.best_nonneg is not None:
            yield from best_fits(program, directory / "data", case, nonneg=True)
    yield from unimodal_fits(program, directory / "data")
    yield from amino_acids(program, directory)
    yield from check_bounded_fits(program, directory)
    yield from check_recovered_fits(program, directory)
    yield from check_parafac2_fits(program, directory / "data")


def run_checks(checks: Callable[[Program, Path], Checks]) -> int:
    program, directory = map(Path, sys.argv[1:])
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for passed, finding in checks(Program(program, Path(scratch)), directory):
            print("ok    " if passed else "FAILED", finding, flush=True)
            failures += not passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(run_checks(checks))
