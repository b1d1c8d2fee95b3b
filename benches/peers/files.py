"""Write the arrays that the `files` suite reads, or print the seconds that NumPy, SciPy or h5py
needs to read one, and the sum of its entries.

Usage: files.py write|read PATH, where the file's name says what it holds.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io

REPEATS = 3


def read_samples(directory: Path) -> Any:
    margin = int("labelled" in directory.name)
    paths = sorted(directory.iterdir())
    return np.stack(
        [np.loadtxt(path, delimiter=",", skiprows=margin)[:, margin:] for path in paths]
    )


def write_samples(directory: Path) -> None:
    """300 matrices of 250×100, with or without wavelengths along both edges."""
    directory.mkdir(exist_ok=True)
    digits = 6 if directory.name.endswith(("short-values", "labelled")) else 17
    for index, matrix in enumerate(np.random.default_rng(0).random((300, 250, 100))):
        header = ""
        if "labelled" in directory.name:
            header = "".join(f",{240 + 5 * column}" for column in range(100))
            matrix = np.column_stack([300 + 2 * np.arange(250), matrix])
        path = directory / f"s{index:03}.csv"
        np.savetxt(path, matrix, f"%.{digits}g", ",", header=header, comments="")


READERS: dict[str, Callable[[Path], Any]] = {
    "": read_samples,
    ".npy": np.load,
    ".npz": lambda path: np.load(path)["X"],
    ".mat": lambda path: scipy.io.loadmat(path)["X"],
    ".h5": lambda path: h5py.File(path)["X"][()],
}


def write(path: Path) -> None:
    if not path.suffix:
        return write_samples(path)
    shape = (500, 500, 500) if path.suffix == ".npy" else (200, 250, 250)
    values = np.random.default_rng(0).random(shape)
    # Noise hardly compresses; whole counts do, as much measured data does.
    if "counts" in path.stem:
        values = np.round(1000 * values)
    if path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".npz":
        np.savez_compressed(path, X=values)
    elif path.suffix == ".mat":
        scipy.io.savemat(path, {"X": values}, do_compression=True)
    else:
        with h5py.File(path, "w") as file:
            file.create_dataset("X", data=values, compression="gzip")


def read(path: Path) -> None:
    best = float("inf")
    for _ in range(REPEATS):
        start = time.perf_counter()
        values = READERS[path.suffix](path)
        best = min(best, time.perf_counter() - start)
        total = values.sum()
        del values
    print(best, total)


if __name__ == "__main__":
    {"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2]))
