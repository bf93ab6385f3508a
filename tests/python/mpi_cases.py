"""Run by test_mpi.py on three ranks, of which the second has no rows."""

from contextlib import contextmanager

import numpy as np
import sketchfit
from mpi4py import MPI
from numpy.testing import assert_allclose, assert_array_equal

WORLD = MPI.COMM_WORLD
OWN = [slice(0, 1700), slice(1700, 1700), slice(1700, 5000)][WORLD.rank]
random = np.random.default_rng(0)
A, B, W = random.normal(size=(5000, 6)), random.normal(size=5000), random.uniform(1, 2, 5000)


@contextmanager
def raises(words):
    try:
        yield
    except ValueError as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"nothing said {words!r}")


def solves():
    fit = sketchfit.lstsq(A[OWN], B[OWN], comm=WORLD)
    assert_allclose(fit.x, np.linalg.lstsq(A, B, rcond=None)[0], atol=1e-14)
    assert fit.rows == 5000 and len({x.tobytes() for x in WORLD.allgather(fit.x)}) == 1
    for options in (
        {"statistics": True, "intercept": True, "check": True},
        {"ridge": 3.0, "method": "qr", "memory": "8M" if WORLD.rank else None},
        {"method": "sketch", "count": 100},
        {"method": "sample", "count": 100, "seed": 5},
    ):
        fit = sketchfit.lstsq(A[OWN], B[OWN], W[OWN], comm=WORLD, **options)
        alone = sketchfit.lstsq(A, B, W, **options)
        assert_allclose(fit.x, alone.x, atol=1e-13)
        assert fit.method == alone.method
        if "statistics" in options:
            assert_allclose(fit.standard_errors, alone.standard_errors, rtol=1e-12)
    many = random.normal(size=(5000, 70))
    fit = sketchfit.lstsq(A[OWN], many[OWN], comm=WORLD)
    assert_allclose(fit.x, np.linalg.lstsq(A, many, rcond=None)[0], atol=1e-14)


def accumulators():
    own = sketchfit.Accumulator(6)
    own.add(A[OWN], B[OWN])
    joined = own.join(WORLD)
    assert (joined.rows, own.rows) == (5000, len(A[OWN]))
    if WORLD.rank:  # the result is local
        assert_allclose(joined.solve().x, np.linalg.lstsq(A, B, rcond=None)[0], atol=1e-14)


def sampling():
    leverage = (np.linalg.qr(A)[0] ** 2).sum(axis=1)
    assert_allclose(sketchfit.leverage(A[OWN], comm=WORLD), leverage[OWN], rtol=1e-11)
    assert_allclose(sketchfit.sketch(A[OWN], 40, comm=WORLD), sketchfit.sketch(A, 40), atol=1e-12)
    for scores, own in ("uniform", "uniform"), (leverage, leverage[OWN]):
        for scheme in "iid", "bernoulli":
            drawn = sketchfit.sample(A[OWN], 50, own, scheme=scheme, seed=3, comm=WORLD)
            alone = sketchfit.sample(A, 50, scores, scheme=scheme, seed=3)
            assert_array_equal(drawn.rows, alone.rows)
            assert_array_equal(drawn.weights, alone.weights)
    drawn = sketchfit.sample(A[OWN], 50, "leverage", comm=WORLD)
    assert_allclose(drawn.weights, 6 / 50 / leverage[drawn.rows], rtol=1e-11)


def failures():
    last = WORLD.rank == 2
    spoilt = A.copy()
    spoilt[4000, 2] = np.nan
    with raises("rank 2: A[4000, 2] is not finite"):
        sketchfit.lstsq(spoilt[OWN], np.c_[B, B][OWN], comm=WORLD)
    with raises("the shapes do not match"):
        sketchfit.lstsq(A[OWN], B[:7] if last else B[OWN], comm=WORLD)
    with raises("must be arrays"):
        sketchfit.lstsq(None if last else A[OWN], B[OWN], comm=WORLD)
    with raises("but rank 2 has 5 columns"):
        sketchfit.lstsq(A[OWN, last:], B[OWN], comm=WORLD)
    with raises("for a batch"):
        sketchfit.lstsq(A[None] if last else A, B[None] if last else B, comm=WORLD)
    with raises("only a dense A"):
        sketchfit.lstsq(A, B, method="lsmr", comm=WORLD)
    with raises("different functions"):
        sketchfit.leverage(A, comm=WORLD) if last else sketchfit.lstsq(A, B, comm=WORLD)


def other_communicators():
    ends = WORLD.Split(WORLD.rank == 1)
    if WORLD.rank != 1:
        assert sketchfit.lstsq(A[OWN], B[OWN], comm=ends).rows == 5000
    ends.Free()


for case in failures, solves, accumulators, sampling, other_communicators:
    case()
print("passed")
