"""Print the seconds of NumPy's float32 product of an R² × R matrix with an R × R one.

Usage: product.py R
"""

import sys
import timeit

import numpy as np

rank = int(sys.argv[1])
left, right = np.ones((rank * rank, rank), np.float32), np.ones((rank, rank), np.float32)
out = left @ right
print(min(timeit.repeat(lambda: np.matmul(left, right, out=out), number=1, repeat=3)))
