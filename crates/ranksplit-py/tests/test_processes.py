import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ranksplit

ENDLESS = {"tol": 0, "max_iters": 10**9, "method": "als"}


def fit(seed):
    # Large enough for the work to be spread over threads.
    x, _ = ranksplit.synth(6, (70, 80, 90), seed=seed)
    return ranksplit.decompose(x, 6, threads=1 + seed % 2)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", multiprocessing.get_all_start_methods())
def test_workers_give_the_same_bits_after_the_parent_has_used_its_threads(start):
    wanted = [fit(seed) for seed in range(3)]
    ranksplit.synth(2)
    with multiprocessing.get_context(start).Pool(2) as pool:
        found = pool.map_async(fit, range(3)).get(timeout=60)
    for ours, theirs in zip(wanted, found, strict=True):
        assert all(map(np.array_equal, ours.factors, theirs.factors))


def test_threads_may_call_at_once():
    with ThreadPoolExecutor(4) as pool:
        errors = [model.relative_error for model in pool.map(fit, [0, 1] * 4)]
    assert errors == [fit(0).relative_error, fit(1).relative_error] * 4


def test_ctrl_c_from_another_thread_ends_an_endless_fit(x, request):
    # A process that a shell starts in the background inherits an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    # The timer runs only if the call has released the GIL.
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        ranksplit.decompose(x, 3, threads=1, **ENDLESS)
    # The pool's one thread is free only if the fit has really ended.
    assert ranksplit.decompose(x, 3, threads=1).stop == "converged"


def test_progress_is_shown_on_request(x, capsys):
    ranksplit.decompose(x, 3)
    assert capsys.readouterr() == ("", "")
    ranksplit.decompose(x, 3, progress=True)
    out, err = capsys.readouterr()
    assert out == "" and "iteration" in err and err.endswith("\n")


def test_a_progress_function_can_end_the_fit(x):
    def stop(progress):
        if progress.stage == "fitting" and progress.iteration > 10:
            raise TimeoutError(progress.relative_error)

    with pytest.raises(TimeoutError) as caught:
        ranksplit.decompose(x, 3, progress=stop, **ENDLESS)
    assert 0 < caught.value.args[0] < 1


def run_script(script):
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


UNMAP_AFTER_EXCEPTION = """
import mmap, signal, time
import numpy as np
import ranksplit

def stop(progress):
    if progress.iteration > 1:
        {stop}

signal.signal(signal.SIGINT, signal.default_int_handler)
values = np.random.default_rng(0).random((160, 160, 160))
for _ in range(5):
    memory = mmap.mmap(-1, values.nbytes)
    x = np.ndarray(values.shape, buffer=memory)
    x[...] = values
    try:
        ranksplit.decompose(x, 30, progress=stop, tol=0, max_iters=10**9, method="als")
    except (KeyboardInterrupt, TimeoutError):
        memory.close()
        print("unmapped")
    time.sleep(0.1)
"""


@pytest.mark.parametrize("stop", ["raise TimeoutError", "signal.raise_signal(signal.SIGINT)"])
def test_an_array_can_be_unmapped_once_the_call_has_raised(stop):
    assert run_script(UNMAP_AFTER_EXCEPTION.format(stop=stop)) == ["unmapped"] * 5


UNDER_ADDRESS_LIMIT = """
import re, resource
import numpy as np
import ranksplit

x = np.random.default_rng(0).random((40000, 5, 4))
x[::7, 0, 0] = np.nan
used = 1024 * int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1])
for megabytes in range(10, 600, 10):
    resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 10**6, resource.RLIM_INFINITY))
    try:
        ranksplit.decompose(x, 3, max_iters=3, threads=2)
    except MemoryError:
        print("MemoryError")
    else:
        print("fitted")
        break
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_address_space_limit_raises_memory_error():
    assert run_script(UNDER_ADDRESS_LIMIT)[-2:] == ["MemoryError", "fitted"]
