"""Hold the fluorescence analysis to a published model, and the readers to real exports.

Usage: fluorescence.py PROGRAM DIRECTORY, where DIRECTORY holds data/ and instruments/.
"""

import csv
import json
from pathlib import Path

import numpy as np
from best_fits import Checks, Program, run_checks
from scipy.optimize import linear_sum_assignment

OUTLIERS = ["sfb676psp", "sgb447wt"]
ENCODINGS = {"albatross_panorama.txt": "windows-1251"}


def check_port_survey(program: Program, survey: Path) -> Checks:
    output = program.scratch / "results"
    summary = program.run("eem", survey / "samples", "--rank", 6, "-o", output)
    with (survey / "reference_loadings.csv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file))
    cosines = []
    with np.load(output / "model.npz") as model:
        for mode, name in [(1, "Em"), (2, "Ex")]:
            reference = np.array([row[2:] for row in rows if row[0] == name], float)
            cosines.append(
                (reference / np.linalg.norm(reference, axis=0)).T @ model[f"factor_{mode}"]
            )
    pairs = linear_sum_assignment(-cosines[0] * cosines[1])
    worst = min(cosine[pairs].min() for cosine in cosines)
    yield worst >= 0.95, f"port survey: congruence {worst:.4f} in {summary['seconds']:.1f} s"
    yield sorted(summary["outliers"]) == OUTLIERS, f"port survey: outliers {summary['outliers']}"

    exclusion = ["--exclude", f"sample={','.join(OUTLIERS)}"]
    summary = program.run("eem", survey / "samples", "--max", 8, *exclusion, "-o", output)
    yield summary["rank"] == 6, f"port survey: --max 8 suggests {summary['rank']}"
    warnings = program.run("decompose", survey / "samples", "--rank", 1)["warnings"]
    yield any(w["kind"] == "scatter" for w in warnings), "port survey: `decompose` warns `scatter`"


def check_ranks(program: Program, data: Path) -> Checks:
    for name in ["dorrit_clean", "dorrit_includ"]:
        for options in [[], ["--nonneg"]]:
            rank = program.run("rank", data / f"{name}.npy", "--max", 6, *options)["suggested"]
            yield rank == 4, f"{name} {' '.join(options)}: `rank` suggests {rank}"


def check_exports(program: Program, directory: Path) -> Checks:
    for name, expected in json.loads((directory / "expected.json").read_bytes()).items():
        options = ["--encoding", ENCODINGS[name]] if name in ENCODINGS else []
        info = program.run("info", directory / name, *options)
        axes = [
            mode["labels"] and [float(mode["labels"][i]) for i in (0, 1, -1)]
            for mode in info["modes"]
        ]
        is_right = [info["shape"], info["missing"], *axes] == [
            expected[key] for key in ("shape", "missing", "rows", "cols")
        ]
        for position, value in expected["values"].items():
            selections = []
            for mode, index in enumerate(map(int, position.split(","))):
                labels = info["modes"][mode]["labels"] or range(info["shape"][mode])
                selections += ["--select", f"{mode}={labels[index]}"]
            # Marking the value as missing compares it exactly, with its sign.
            marked = ["--missing-value", repr(value)]
            counts = [
                program.run("info", directory / name, *options, *selections, *words)["missing"]
                for words in ([], marked)
            ]
            is_right &= counts == [0, 1]
        yield is_right, f"{name}: shape {info['shape']}, its labels and three values"


def list_checks(program: Program, directory: Path) -> Checks:
    yield from check_exports(program, directory / "instruments")
    yield from check_port_survey(program, directory / "data/port_survey")
    yield from check_ranks(program, directory / "data")


if __name__ == "__main__":
    raise SystemExit(run_checks(list_checks))
