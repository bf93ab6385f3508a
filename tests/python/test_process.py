"""Imports, threads, forks, signals and callbacks."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sketchfit
from problems import assert_close, lapack, random_problem
from sketchfit._call import Call
from sketchfit._native import ffi, lib


def run_python(program):
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=120)


def test_import_is_light():
    run_python("""
import sys, sketchfit
sketchfit.lstsq([[1], [2]], [1, 2])
heavy = {"scipy", "sklearn", "torch", "jax", "cupy", "pandas", "mpi4py", "pycparser"}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
""")


def test_fork_after_threads_have_run():
    run_python("""
import os, signal, numpy, sketchfit
a = numpy.random.default_rng(0).normal(size=(200_000, 8))
def solve():
    return abs(sketchfit.lstsq(a, a.sum(1)).x - 1).max() < 1e-12
assert solve() and len(os.listdir("/proc/self/task")) > 1
if not os.fork():
    signal.alarm(60)
    os._exit(0 if solve() else 1)
assert os.wait()[1] == 0 and solve()
""")


def test_threads_keep_their_own_answers_and_errors():
    def work(index):
        a, b, _ = random_problem(3000 + index, 5)
        assert_close(sketchfit.lstsq(a, b).x, lapack(a, b))
        b[index] = float("nan")
        with pytest.raises(ValueError, match=rf"\[{index}\b"):
            sketchfit.lstsq(a, b)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(32)))


def test_gil_is_released_and_an_interrupt_arrives():
    """With forced switches off, the other thread can run only while the library does."""
    a, b, _ = random_problem(20_000, 20)
    start = threading.Event()

    def interrupt():
        start.wait()
        os.kill(os.getpid(), signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=interrupt)
    try:
        thread.start()
        with pytest.raises(KeyboardInterrupt):
            start.set()
            for _ in range(5000):
                sketchfit.lstsq(a, b)
    finally:
        sys.setswitchinterval(interval)
        thread.join()
        signal.signal(signal.SIGINT, handler)
    assert_close(sketchfit.lstsq(a, b).x, lapack(a, b))


@pytest.mark.parametrize("kind", [KeyError, KeyboardInterrupt])
def test_callback_may_solve_and_its_exception_comes_back(kind):
    seen = []

    def function(context):
        with pytest.raises(ValueError):
            sketchfit.lstsq([[1]], [float("nan")])
        seen.append(ffi.string(lib.skf_message(context)))
        raise kind("from the callback")

    call = Call()
    pointer = call.callback("int (*)(skf_context *)", function, lib.SKF_CALLBACK_FAILED)
    call.run(lib.skf_context_set_stream, ffi.NULL)
    with pytest.raises(kind, match="from the callback"):
        call.run(pointer)
    assert seen == [b""] and call.status == lib.SKF_CALLBACK_FAILED
