"""The accumulator."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sketchfit
from problems import DTYPES, assert_close, lapack, random_array, random_problem, with_ones


@pytest.mark.parametrize("dtype", DTYPES)
def test_blocks_of_any_height_give_what_lstsq_does(dtype):
    a, b, weights = random_problem(30000, 5, dtype=dtype)
    accumulator = sketchfit.Accumulator(5, dtype=dtype, intercept=True)
    accumulator.add(a[0], b[0], weights[0])
    for rows in np.split(np.arange(1, len(a)), [0, 1, 50, 9000, 9100]):
        accumulator.add(np.asfortranarray(a[rows]), b[rows], weights[rows])
    fit = accumulator.solve(statistics=True)
    whole = sketchfit.lstsq(a, b, weights, intercept=True, statistics=True)
    assert (fit.status, fit.rows, fit.x.dtype, accumulator.rows) == ("ok", 30000, dtype, 30000)
    assert_close(fit.x, lapack(with_ones(a), b, weights))
    assert_close(fit.standard_errors, whole.standard_errors)


def test_targets_ridge_columns_and_the_triangle():
    a, b = random_array((40, 3)), random_array((40, 2))
    a[:20, 1] = 0
    accumulator = sketchfit.Accumulator(2, 2)
    accumulator.add(a[:20, [2, 0]].tolist(), b[:20])
    accumulator.select_columns([1, -1, 0])
    for row, sides in zip(a[20:], b[20:], strict=True):
        accumulator.add(row, sides)
    assert_close(accumulator.solve(ridge=3).x, lapack(a, b, ridge=3))
    r, projected, remainder = accumulator.triangle()
    assert_close(r, np.linalg.cholesky(a.T @ a).T)
    assert_close(np.linalg.solve(r, projected), lapack(a, b))
    assert_close(remainder, np.linalg.norm(b - a @ lapack(a, b), axis=0))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("targets", [1, 2])
def test_short_blocks_in_every_form(dtype, targets):
    a, _, weights = random_problem(40, 3, dtype=dtype)
    b = random_array((40, targets), dtype)
    sides = b[:, 0] if targets == 1 else b
    accumulator = sketchfit.Accumulator(3, targets, dtype=dtype)
    for i in range(10):
        accumulator.add(a[i], sides[i], weights[i])
    for rows in slice(10, 10), slice(10, 30, 2), slice(29, 10, -2):
        accumulator.add(np.asfortranarray(a)[rows], sides[rows], weights[rows])
    accumulator.add(a[30:], b[30:], weights[30:].tolist())
    for bad in (a[:3], b[:2]), (a[:, :2], b), (a, b, -weights), (a, b * np.inf):
        with pytest.raises(ValueError):
            accumulator.add(*bad)
    assert accumulator.rows == 40
    assert_close(accumulator.solve().x, lapack(a, sides, weights))


def test_saving_pickling_merging_and_threads():
    a, b, _ = random_problem(40000, 4)
    first, second = sketchfit.Accumulator(4), sketchfit.Accumulator(4)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(first.add, np.split(a[:30000], 30), np.split(b[:30000], 30)))
    second.add(a[30000:], b[30000:])
    first.note = b"part\0one"
    first.save(Path("first.skf"))
    loaded = sketchfit.Accumulator.load("first.skf")
    assert (loaded.rows, loaded.note, second.note) == (30000, b"part\0one", b"")
    merged = copy.copy(loaded)
    merged.merge(pickle.loads(pickle.dumps(second)))
    assert_close(merged.solve().x, lapack(a, b))
    assert_close(loaded.solve().x, lapack(a[:30000], b[:30000]))


def test_bad_input_raises_and_is_left_out():
    accumulator = sketchfit.Accumulator(2)
    accumulator.add([[1, 0], [0, 2]], [1, 4])
    Path("damaged").write_bytes(accumulator.__getstate__()[0][:-1])
    faults = {
        r"A\[3, 1\] is not finite": lambda: accumulator.add([[1, 1], [1, np.nan]], [0, 0]),
        "must be 1 x 2": lambda: accumulator.add([1, 2, 3], 4),
        "do not match": lambda: accumulator.add([[1, 2]], [3, 4]),
        "complex|real": lambda: accumulator.add([[1j, 2]], [3]),
        "differ": lambda: accumulator.merge(sketchfit.Accumulator(3)),
        "dtype": lambda: sketchfit.Accumulator(3, dtype=int),
        "some rows": sketchfit.Accumulator(3).solve,
        "is damaged": lambda: sketchfit.Accumulator.load("damaged"),
    }
    for words, fault in faults.items():
        with pytest.raises(ValueError, match=words):
            fault()
    with pytest.raises(OSError, match="cannot write"):
        accumulator.save("absent/file")
    assert_close(accumulator.solve().x, [1.0, 2.0])


def test_blocks_on_the_gpu(gpu):
    a, b, _ = random_problem(9000, 3)
    accumulator = sketchfit.Accumulator(3)
    for rows in slice(10), slice(10, None):
        accumulator.add(gpu.asarray(a[rows]), gpu.asarray(b[rows]))
    assert_close(accumulator.solve().x, lapack(a, b))
