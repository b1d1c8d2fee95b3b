"""Compare tensor-io with NumPy, SciPy, h5py and pyttb: on every file in a folder, on files that
they write, and on files that it writes.

Usage: formats.py CONVERT FOLDER, where CONVERT is tensor-io's example program.
"""

import csv
import itertools
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyttb
import scipy.io
import scipy.sparse
from numpy.typing import NDArray

Array = NDArray[Any]
# An array's name, and its values or else a word that its refusal must contain.
Found = Iterator[tuple[str, Array | str]]


def in_mat(name: str, value: Any) -> Found:
    if scipy.sparse.issparse(value):
        yield name, "sparse"
    elif value.dtype.names:
        for index, element in enumerate(value.ravel("F"), 1):
            for field in value.dtype.names:
                place = name if value.size == 1 else f"{name}({index})"
                yield from in_mat(f"{place}.{field}", element[field])
    elif value.dtype == object:
        for index, cell in enumerate(value.ravel("F"), 1):
            yield from in_mat(f"{name}{{{index}}}", cell)
    elif value.shape == (1, 0) and name.endswith("}"):
        # SciPy's shape for a cell that was never set, which MATLAB shows as 0×0.
        yield name, np.zeros((0, 0))
    elif value.dtype.kind in "biufc":
        yield name, value


def in_mat73(name: str, node: Any) -> Found:
    kind = node.attrs.get("MATLAB_class", b"").decode()
    if "MATLAB_sparse" in node.attrs:
        yield name, "sparse"
    elif "MATLAB_object_decode" in node.attrs:
        yield name, "objects of class"
    elif isinstance(node, h5py.Group):
        for field, child in node.items():
            if "MATLAB_class" not in child.attrs and isinstance(child, h5py.Dataset):
                for index, reference in enumerate(child[()].ravel(), 1):
                    yield from in_mat73(f"{name}({index}).{field}", node.file[reference])
            elif not field.startswith("#"):
                yield from in_mat73(f"{name}.{field}".lstrip("."), child)
    elif node.dtype == object:
        for index, reference in enumerate(node[()].ravel(), 1):
            yield from in_mat73(f"{name}{{{index}}}", node.file[reference])
    elif kind not in ("char", "cell", "struct", "canonical empty"):
        values = node[()]
        if "MATLAB_empty" in node.attrs:
            yield name, np.zeros(values)
        else:
            yield name, (values["real"] + 1j * values["imag"] if values.dtype.names else values).T


def arrays_in(path: Path) -> Found:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            yield from in_mat73("", file)
        return
    variables = {k: v for k, v in scipy.io.loadmat(path).items() if not k.startswith("__")}
    shape = [int(length) for length in np.ravel(variables.get("DimX", []))]
    for name, value in variables.items():
        if len(shape) > 2 and value.shape == (shape[0], np.prod(shape[1:])):
            value = value.reshape(shape, order="F")
        yield from in_mat(name, value)


def apply_include_lists(name: str, arrays: dict[str, Any]) -> Any:
    """The array `name`, without the slices that its PLS_Toolbox object excludes."""
    tensor, container = arrays[name], name.removesuffix("data")
    for mode in range(tensor.ndim):
        for cell in ("includ", "include"):
            if (indices := arrays.get(f"{container}{cell}{{{mode + 1}}}")) is not None:
                tensor = tensor.take(indices.ravel().astype(int) - 1, mode)
    return tensor


def same(ours: Any, theirs: Any) -> bool:
    return bool(np.array_equal(ours, theirs, equal_nan=np.asarray(ours).dtype.kind in "fc"))


class Checks:
    def __init__(self, program: str, scratch: Path) -> None:
        self.program, self.scratch = program, scratch
        self.passed: Counter[str] = Counter()
        self.failures: list[str] = []

    def expect(self, kind: str, holds: bool, subject: object) -> None:
        if holds:
            self.passed[kind] += 1
        else:
            self.failures.append(f"{kind}: {subject}")

    def convert(self, *arguments: object, to: str) -> subprocess.CompletedProcess[str]:
        command = [self.program, *map(str, arguments), "-o", f"{self.scratch}/{to}"]
        return subprocess.run(command, capture_output=True, text=True)

    def written(self, *arguments: object, to: str) -> str:
        if (result := self.convert(*arguments, to=to)).returncode:
            sys.exit(result.stderr)
        return f"{self.scratch}/{to}"

    def reads(self, kind: str, expected: Array | str, *arguments: object) -> None:
        result = self.convert(*arguments, to="read.npy")
        if isinstance(expected, str):
            kind = "unsupported arrays refused with their cause"
            holds = result.returncode == 2 and expected in result.stderr
        else:
            # Tensors are held in at most double precision.
            expected = expected.astype(complex if expected.dtype.kind == "c" else float)
            holds = not result.returncode and same(np.load(self.scratch / "read.npy"), expected)
        self.expect(kind, holds, (*arguments, result.stderr))


def check_real_files(checks: Checks, folder: Path) -> None:
    for path in sorted(folder.rglob("*.mat")):
        arrays = dict(arrays_in(path))
        for name, values in arrays.items():
            checks.reads("MAT arrays equal to SciPy's or h5py's", values, path, "--var", name)
        tensors = [n for n, a in arrays.items() if not isinstance(a, str) and a.squeeze().ndim > 2]
        if len(tensors) == 1:
            expected = apply_include_lists(tensors[0], arrays)
            checks.reads("MAT tensors found without --var", expected, path)

    for path in sorted(folder.rglob("*.tns")):
        data = pyttb.import_data(str(path), index_base=0 if "0_based" in path.name else 1)
        if isinstance(data, pyttb.ktensor):
            model = np.load(checks.written("--model", path, to="model.npz"))
            factors = [model[f"factor_{mode}"] for mode in range(data.ndims)]
            holds = pyttb.ktensor(factors, model["weights"]).isequal(data)
            checks.expect(".tns files equal to pyttb's", holds, path)
        else:
            dense = data if isinstance(data, np.ndarray) else data.full().data
            checks.reads(".tns files equal to pyttb's", dense, path, "--matrix-order", "rows")

    for samples in sorted({path.parent for path in folder.rglob("*.csv")}):
        paths = sorted(samples.glob("*.csv"))
        stack = np.array([np.genfromtxt(path, delimiter=",")[1:, 1:] for path in paths])
        checks.reads("CSV stacks equal to NumPy's", stack, samples)
        checks.reads("CSV stacks equal to NumPy's", stack[::-1], *paths[::-1])


def check_their_files(checks: Checks) -> None:
    kind, random = "files written by NumPy, SciPy and h5py", np.random.default_rng(0)
    npy, npz, mat, h5 = (checks.scratch / f"theirs.{end}" for end in ("npy", "npz", "mat", "h5"))
    for code, byte_order in itertools.product("?bhiqBHIQefdgFDG", "<>"):
        values: Array = random.uniform(-100 * (code not in "BHIQ"), 100, (3, 4, 5))
        values = values * (1 + 0.3j) if code in "FDG" else values
        values = (values > 0 if code == "?" else values).astype(byte_order + code)
        for order in (np.ascontiguousarray, np.asfortranarray):
            np.save(npy, order(values))
            checks.reads(kind, values, npy)
        (np.savez if byte_order == "<" else np.savez_compressed)(npz, x=values, axis=np.arange(3))
        checks.reads(kind, values, npz)
        if code in "gG":
            continue
        scipy.io.savemat(mat, {"s": {"x": values, "t": "text"}}, do_compression=byte_order == ">")
        checks.reads(kind, values, mat)
        with h5py.File(h5, "w", libver="latest" if byte_order == ">" else "earliest") as file:
            file["plain"] = values
            file["names"] = ["a", "b"]
            file["alias"] = h5py.SoftLink("/plain")
            file.create_dataset("a/b", data=values, chunks=(2, 3, 2), compression=4, shuffle=True)
            file.create_dataset("lzf", data=values, compression="lzf", fletcher32=True)
        for name in ("plain", "alias", "/a/b", "lzf"):
            checks.reads(kind, values, h5, "--var", name)


def check_our_files(checks: Checks) -> None:
    kind, random = "our files opened by NumPy, SciPy and pyttb", np.random.default_rng(1)
    source = checks.scratch / "source.npz"
    labels = ["=1+1", "Ås 😀", 'a,"b"']
    for unit in (1, 1 + 2j):
        tensor = unit * random.standard_normal((3, 4, 5))
        np.savez(source, x=tensor)
        for to, load in (("x.npz", np.load), ("x.mat", scipy.io.loadmat)):
            checks.expect(kind, same(load(checks.written(source, to=to))["X"], tensor), to)
        if unit == 1:
            dense = pyttb.import_data(checks.written(source, to="x.tns"))
            checks.expect(kind, same(dense.data, tensor), "x.tns")

        weights = np.array([3.5, 1e-7])
        factors = [unit * random.standard_normal((length, 2)) for length in (3, 4, 5)]
        model: dict[str, Any] = {f"factor_{mode}": f for mode, f in enumerate(factors)}
        model |= {"weights": weights, "labels_0": labels, "nonneg": [1]}
        np.savez(source, **model)

        npz = np.load(checks.written("--model", source, to="m.npz"))
        holds = all(same(npz[name], model[name]) for name in model)
        checks.expect(kind, holds and npz["format_version"] == 1, "m.npz")

        mat = scipy.io.loadmat(checks.written("--model", source, to="m.mat"))
        holds = same(mat["lambda"], weights[:, None]) and mat["U"].shape == (3, 1)
        holds &= all(map(same, mat["U"][:, 0], factors))
        checks.expect(kind, holds and [c[0] for c in mat["labels_0"][:, 0]] == labels, "m.mat")

        sheet = Path(checks.written("--model", source, to="m/"), "factor_0.csv")
        with sheet.open(encoding="utf-8-sig", newline="") as file:
            rows = np.array(list(csv.reader(file)))[1:]
        holds = same(rows[:, 1:].astype(float), factors[0].view(float))
        checks.expect(kind, holds and list(rows[:, 0]) == ["'=1+1", *labels[1:]], "m/")

        if unit == 1:
            opened = pyttb.import_data(checks.written("--model", source, to="m.tns"))
            checks.expect(kind, opened.isequal(pyttb.ktensor(factors, weights)), "m.tns")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        checks = Checks(sys.argv[1], Path(scratch))
        check_real_files(checks, Path(sys.argv[2]))
        if not checks.passed and not checks.failures:
            sys.exit(f"{sys.argv[2]} holds no .mat, .tns or .csv files")
        check_their_files(checks)
        check_our_files(checks)
    for kind, count in checks.passed.items():
        print(f"{count:4} {kind}")
    if checks.failures:
        sys.exit("\n".join(f"FAILED {failure}" for failure in checks.failures))


if __name__ == "__main__":
    main()
