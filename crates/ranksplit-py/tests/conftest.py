import numpy as np
import pytest


@pytest.fixture
def x():
    """A read-only 6×7×8 tensor of rank 3, with a little noise."""
    rng = np.random.default_rng(0)
    tensor = np.einsum("ir,jr,kr->ijk", *(rng.random((n, 3)) ** 3 for n in (6, 7, 8)))
    tensor += 1e-4 * rng.random(tensor.shape)
    tensor.flags.writeable = False
    return tensor
