"""The shortcut for small problems answers as the general route does."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sketchfit
from sketchfit._small import solve_small


def problem(random):
    rows, cols = random.integers(1, 30), random.integers(1, 8)
    dtype = np.dtype(random.choice(list("dfDF")))
    table = random.normal(size=(rows, cols + 1, 2)) @ [1, 1j if dtype.kind == "c" else 0]
    a = np.array(table[:, :cols], dtype, order=random.choice(["C", "F"]))
    a[:, -1] *= random.choice([0, 1, 1, 1])
    weights = random.uniform(size=rows).astype(a.real.dtype) if random.random() < 0.5 else None
    a.flags.writeable = False
    return a, table[:, cols].astype(dtype), weights, random.choice([0, 0.5]).item()


def facts(fit):
    return dataclasses.asdict(fit) | {"seconds": 0, "dtype": fit.x.dtype}


def agrees(seed):
    random = np.random.default_rng(seed)
    arguments, intercept, statistics = problem(random), bool(seed % 2), seed % 3 == 0
    general = sketchfit.lstsq(*arguments, statistics=statistics, intercept=intercept, memory="1G")
    small = solve_small(*arguments, intercept, statistics, "auto")
    np.testing.assert_equal(facts(small), facts(general))


def test_every_field_agrees_on_several_threads():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(agrees, range(300)))


def test_what_the_library_refuses_goes_the_general_way():
    a, b = np.array([[1.0, 0], [1, 1], [1, 2]]), np.array([1.0, 2, 3])
    unaligned = np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(a.shape)
    assert solve_small(unaligned, b, None, 0.0, False, False, "cpu") is None
    np.testing.assert_allclose(sketchfit.lstsq(unaligned, b).x, [1, 1])
    a[2, 1] = np.nan
    with pytest.raises(ValueError, match=r"A\[2, 1\]"):
        sketchfit.lstsq(a, b)
