"""Print the best rate of NumPy's matrix product in double precision, in operations per second."""

import timeit
from functools import partial

import numpy as np


def rate(rows: int, size: int) -> float:
    left, right, out = np.ones((rows, size)), np.ones((size, size)), np.ones((rows, size))
    seconds = min(timeit.repeat(partial(np.matmul, left, right, out=out), number=1, repeat=5))
    return 2 * rows * size**2 / seconds


if __name__ == "__main__":
    print(max(rate(2000, 2000), rate(90_000, 300)))
