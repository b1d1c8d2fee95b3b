"""Print the BLAS library that NumPy uses, with its kernels."""

import numpy as np
from threadpoolctl import threadpool_info

pools = (pool for pool in threadpool_info() if pool["user_api"] == "blas")
names = (f"{pool['internal_api']} {pool['version']} ({pool.get('architecture')})" for pool in pools)
print(f"NumPy {np.__version__} on {', '.join(names)}")
