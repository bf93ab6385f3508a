"""Signals, odd OpenMP settings, many calls and a cap on memory. SKETCHFIT_EFFORT scales them."""

import gc
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sketchfit
from problems import assert_close, lapack, random_problem

EFFORT = int(os.environ.get("SKETCHFIT_EFFORT", "1"))


def run_python(program, **settings):
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"} | settings
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=600)


def endless_batch():
    """Many minutes of work, in little memory."""
    a, b, weights = random_problem(4000, 60)
    many = [np.broadcast_to(array, (300_000, *array.shape)) for array in (a, b, weights)]
    sketchfit.lstsq(many[0], many[1], weights=many[2], ridge=np.arange(300_000.0), device="cpu")


def endless_iteration():
    kspace = np.random.default_rng(0).normal(size=(256, 256)) * sketchfit.mask((256, 256))
    sketchfit.image(kspace, tolerance=1e-300, max_iterations=10**9, device="cpu")


@pytest.mark.parametrize("work", [endless_batch, endless_iteration])
def test_ctrl_c_cuts_a_call_short(work):
    """The handler sees from its frame that it runs inside the library's call."""
    places = []

    def interrupt(number, frame):
        places.append(frame.f_code.co_filename)
        if places[-1].endswith("_signals.py"):
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    handler = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2, 0.05)
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    a, b, _ = random_problem(300, 5)
    assert_close(sketchfit.lstsq(a, b, device="cpu").x, lapack(a, b))


@pytest.mark.parametrize(
    "setting", ["OMP_THREAD_LIMIT=1", "OMP_MAX_ACTIVE_LEVELS=0", "OMP_DYNAMIC=true"]
)
def test_blas_does_not_wait_for_threads_that_openmp_withholds(setting):
    name, value = setting.split("=")
    program = """
import signal, numpy, sketchfit
signal.alarm(60)
a = numpy.random.default_rng(0).normal(size=(700, 220))
assert abs(sketchfit.lstsq(a, a.sum(1), device="cpu").x - 1).max() < 1e-12
"""
    run_python(program, **{name: value})


def small_calls(place=np.asarray):
    a, b, _ = random_problem(64, 3)
    many_a, many_b = place(a.reshape(4, 16, 3)), place(b.reshape(4, 16))
    there_a, there_b = place(a), place(b)

    def stream():
        accumulator = sketchfit.Accumulator(3)
        accumulator.add(there_a, there_b)
        return accumulator.solve().x

    def refused():
        with pytest.raises(ValueError):
            sketchfit.lstsq(there_a, there_b, ridge=-1)
        return 0

    return [
        lambda: sketchfit.lstsq(there_a, there_b).x,
        lambda: sketchfit.lstsq(many_a, many_b).x,
        lambda: sketchfit.leverage(there_a),
        stream,
        refused,
        lambda: sketchfit.operators.cosine(64) @ b,
        lambda: sketchfit.recover(a.T, a[5], "sparse:1").x,
        lambda: sketchfit.fit({"x": a[:, 0], "y": b}, "y").predict({"x": b}),
    ]


def test_sixteen_threads_agree_with_one():
    calls = small_calls()
    wanted = [call() for call in calls]
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(lambda call: call(), calls * 16))
    np.testing.assert_equal(found, wanted * 16)


def growth_over(calls, rounds):
    """Of Python's objects, and of resident pages, after as many rounds again to warm up."""
    sizes = []
    for count in min(rounds, 200), rounds:
        for call in calls * count:
            call()
        sys._clear_type_cache()  # it keeps the names that were looked up
        gc.collect()
        with open("/proc/self/statm") as file:
            sizes.append((sys.getallocatedblocks(), int(file.read().split()[1]) * 4096))
    return np.subtract(sizes[1], sizes[0])


def test_calls_leave_no_memory_behind():
    objects, resident = growth_over(small_calls(), 125 * EFFORT)
    print(f"{1000 * EFFORT} calls: {objects:+} objects, {resident:+} bytes")
    assert objects < 100 and resident < 2 << 20


@pytest.mark.parametrize("memory", [None, 32 << 20])
def test_scratch_keeps_to_its_bound_on_large_data(memory):
    """Beside the scratch, a process needs the library's code and BLAS's buffers."""
    rows = 400_000 * min(EFFORT, 100)
    run_python(f"""
import re, numpy, sketchfit
def peak():
    return int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) << 10
both = numpy.empty(({rows}, 17))
numpy.random.default_rng(0).random(out=both)
a, b, options = both[:, :16], both[:, 16], dict(memory={memory}, device="cpu")
before = peak()
for method in "exact", "qr", "sketch":
    sketchfit.lstsq(a, b, method=method, **options)
sketchfit.lstsq(a, b, weights=b, ridge=1, intercept=True, **options)
sketchfit.sketch(a, 512, **options)
sketchfit.Accumulator(16, **options).add(a, b)
print(both.nbytes >> 20, "MiB of data:", peak() - before >> 20, "MiB more")
assert peak() - before < {memory or 256 << 20} + (16 << 20)
""")
