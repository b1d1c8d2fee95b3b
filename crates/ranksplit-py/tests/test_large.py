"""Files in slabs and Dask arrays, against the same tensors in memory."""

import os

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from dask.distributed import Client, LocalCluster, get_worker

import ranksplit


@pytest.fixture(scope="module")
def big():
    return ranksplit.synth(4, (50, 60, 70))[0]


def assert_as_in_memory(model, x):
    whole = ranksplit.decompose(x, len(model.weights))
    actual = np.linalg.norm(x - model.to_tensor()) / np.linalg.norm(x.astype(complex))
    assert model.relative_error == pytest.approx(actual, rel=1e-7)
    assert model.relative_error == pytest.approx(whole.relative_error, rel=1e-4)
    assert ranksplit.compare(model, whole).factor_match_score > 0.9999
    assert model.summary["passes"] <= 6


@pytest.mark.parametrize("limit", ["600 kB", 600_000, 6e5])
def test_a_file_is_read_in_slabs(big, tmp_path, limit):
    x = np.asfortranarray(1e5 * big).astype(">i4")
    np.save(tmp_path / "x.npy", x)
    assert_as_in_memory(ranksplit.decompose(tmp_path / "x.npy", 4, max_memory=limit), x)
    assert ranksplit.extract(tmp_path / "x.npy", 4, max_memory=limit).summary["passes"] <= 6
    assert "passes" not in ranksplit.decompose(tmp_path / "x.npy", 4).summary


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_dask_array_is_fitted_block_by_block(dtype):
    x = ranksplit.synth(4, (50, 60, 70), dtype=dtype)[0]
    blocks = da.from_array(x.T, chunks=(33, 60, (1, 0, 29, 20))).T
    assert_as_in_memory(ranksplit.decompose(blocks, 4, threads=1), x)


def test_an_xarray_on_dask_keeps_its_labels_and_an_exact_error():
    rng = np.random.default_rng(0)
    x = np.einsum("ir,jr,kr->ijk", *(rng.random((n, 2)) for n in (3, 40, 50)))
    labelled = xr.DataArray(x, dims=("site", "a", "b"), coords={"site": list("ABC")}).chunk(20)
    model = ranksplit.decompose(labelled, 2)
    assert model.labels[0] == ("site", ("A", "B", "C"))
    assert model.summary["passes"] > 0
    assert model.relative_error < 1e-12


def test_what_needs_memory_is_refused(big):
    blocks = da.from_array(big, chunks=(5, 60, 70))
    with pytest.raises(MemoryError, match="too high to fit in memory"):
        ranksplit.decompose(blocks, 4, max_memory="10k")
    with pytest.raises(ValueError, match="not an amount of memory"):
        ranksplit.decompose(blocks, 4, max_memory=-1)
    with pytest.raises(ValueError, match="compute"):
        ranksplit.select_rank(blocks, 4)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        ranksplit.decompose(blocks[blocks[:, 0, 0] > 0], 4)
    with pytest.raises(ValueError, match="missing entries"):
        ranksplit.decompose(da.ma.masked_greater(blocks, 0), 4)
    blocks[17, 2, 3] = np.inf
    with pytest.raises(ValueError, match=r"\[17, 2, 3\] is infinite"):
        ranksplit.decompose(blocks, 4)


def test_a_pass_ends_at_the_first_missing_entry_or_exception(big):
    seen = []

    def spoil(block):
        seen.append(block.shape)
        return block * np.nan

    def fail(block):
        raise KeyError("no such chunk")

    blocks = da.from_array(big, chunks=(5, 60, 70))
    with dask.config.set(scheduler="synchronous"):
        with pytest.raises(ValueError, match="missing entries"):
            ranksplit.decompose(blocks.map_blocks(spoil, meta=big[:0]), 4)
        with pytest.raises(KeyError, match="no such chunk"):
            ranksplit.decompose(blocks.map_blocks(fail, meta=big[:0]), 4)
    assert len(seen) == 1


def test_two_workers_give_the_same_model_even_if_one_is_stopped(tmp_path):
    rng = np.random.default_rng(0)
    factors = [rng.standard_normal((n, 5)) for n in (120, 100, 80)]
    stopped = tmp_path / "stopped"

    def make(i, j, doomed=False):
        if doomed:
            worker = get_worker()
            worker.blocks_made = getattr(worker, "blocks_made", 0) + 1
            # There are twelve blocks, so this is never in the first pass.
            if worker.blocks_made == 13 and not stopped.exists():
                stopped.touch()
                os._exit(1)
        a, b = factors[0][20 * i : 20 * i + 20], factors[1][50 * j : 50 * j + 50]
        noise = np.random.default_rng([i, j]).standard_normal((20, 50, 80))
        return np.einsum("ir,jr,kr->ijk", a, b, factors[2]) + 0.07 * noise

    def lazy(doomed):
        def block(block_id):
            return make(*block_id[:2], doomed)

        chunks = ((20,) * 6, (50,) * 2, (80,))
        return da.map_blocks(block, chunks=chunks, meta=np.empty((0, 0, 0)))

    x = np.block([[[make(i, j)] for j in range(2)] for i in range(6)])
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path),
    )
    with cluster, Client(cluster):
        calm = ranksplit.decompose(lazy(False), 5)
        shaken = ranksplit.decompose(lazy(True), 5)
    assert stopped.exists()
    assert_as_in_memory(calm, x)
    assert_as_in_memory(shaken, x)
