"""Threads, processes, signals and instruction sets."""

import multiprocessing
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import despeckle
from filters import FILTERS, every_filter, every_method, stack
from processes import run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@every_filter
def test_any_thread_count_gives_the_same_bits(denoise):
    image = stack(203, 311).astype("f4")
    expected = denoise(image, threads=1)
    for threads in (1, 2, 7):
        assert_array_equal(denoise(image, threads=threads), expected)


@linux_only
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_worker_process_gets_the_parents_result_on_one_thread(start):
    image = stack()
    speckle = despeckle.estimate_speckle(image)
    options = {"speckle": speckle, "model": despeckle.Network.default()}
    expected = despeckle.denoise_ultrasound(image, **options)
    count = "len(__import__('os').listdir('/proc/self/task'))"
    with multiprocessing.get_context(start).Pool(1) as pool:
        pool.apply(despeckle.simd_level)
        pool.apply(np.zeros, (1,))
        before = pool.apply(eval, (count,))
        result = pool.apply_async(despeckle.denoise_ultrasound, (image,), options).get(60)
        assert pool.apply(eval, (count,)) == before + 1
    assert_array_equal(result, expected)


def test_calls_from_several_threads_match_serial_ones():
    image, filters = stack(), list(FILTERS.values()) * 2
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda denoise: denoise(image), filters))
    for denoise, result in zip(filters, results, strict=True):
        assert_array_equal(result, denoise(image))


@every_method
def test_another_thread_can_interrupt_a_long_call(denoise):
    """The timer runs only if the GIL is released, and the call ends only if it is cancelled."""
    frames = np.broadcast_to(stack(256, 256)[0], (2000, 256, 256))
    seen = []
    # A shell starts a background job with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        denoise(frames, threads=1, progress=seen.append)
    assert max(seen, default=0) < 0.9
    assert denoise(stack()).shape == stack().shape


def test_an_error_in_the_progress_callback_stops_the_call():
    def fail(fraction):
        raise LookupError(fraction)

    with pytest.raises(LookupError) as caught:
        despeckle.denoise_ultrasound(np.tile(stack(256, 256), (500, 1, 1)), progress=fail)
    assert caught.value.args[0] < 0.9


ALL_RESULTS = """
import pickle, despeckle
from filters import FILTERS, stack
image = stack(83, 117).astype("f4")
results = {name: denoise(image) for name, denoise in FILTERS.items()}
sys.stdout.buffer.write(pickle.dumps((despeckle.simd_level(), results)))
"""


@pytest.mark.parametrize("level", ["baseline", "sse4.2", "avx2"])
def test_instruction_sets_agree_to_a_thousandth_of_the_range(level):
    # Another BLAS kernel too: nothing may depend on NumPy's.
    used, results = pickle.loads(
        run_python(ALL_RESULTS, DESPECKLE_SIMD=level, OPENBLAS_CORETYPE="Nehalem")
    )
    assert used != "avx512"
    image = stack(83, 117).astype("f4")
    for name, result in results.items():
        assert abs(result - FILTERS[name](image)).mean() < 1e-3 * np.ptp(image), name


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(AssertionError, match="DESPECKLE_SIMD must be one of"):
        run_python("import despeckle; despeckle.nlm([[1, 2]])", DESPECKLE_SIMD="avx3")


STATUS = """
import numpy as np, despeckle
from filters import FILTERS, stack
def status(key):
    return int(next(line for line in open("/proc/self/status") if key in line).split()[1])
"""


@linux_only
def test_a_thousand_calls_leak_no_memory_or_threads():
    code = """
def calls(rounds):
    for denoise in list(FILTERS.values()) * rounds:
        denoise(stack(40, 40))
    return status("VmRSS"), status("Threads")
print(*np.subtract(calls(10), calls(1000 // len(FILTERS) + 1)) * -1)
"""
    kilobytes, threads = map(int, run_python(STATUS + code).split())
    assert kilobytes < 4000 and threads == 0


@linux_only
@pytest.mark.parametrize("name", ["denoise_ultrasound", "denoise_oct"])
def test_working_memory_does_not_grow_with_the_frames(name):
    code = f"""
def peak(count):
    FILTERS[{name!r}](np.broadcast_to(stack(128, 128)[0], (count, 128, 128)), threads=2)
    return status("VmHWM") - count * 128 * 128 // 1024
print(-(peak(30) - peak(400)))
"""
    assert int(run_python(STATUS + code)) < 8000


def test_importing_loads_no_file_library():
    code = "import despeckle; despeckle.denoise_ultrasound; print(*sys.modules)"
    assert not {b"PIL", b"pydicom", b"click", b"rich", b"scipy"} & set(run_python(code).split())
