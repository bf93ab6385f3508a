"""Random problems, and LAPACK's answers to them."""

import numpy as np

DTYPES = [np.float64, np.float32, np.complex128, np.complex64]


def random_array(shape, dtype=np.float64, seed=0):
    random = np.random.default_rng([seed, *shape])
    values = random.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * random.normal(size=shape)
    return values.astype(dtype)


def random_problem(*shape, dtype=np.float64):
    """A, b and weights, for A of shape (m, n) or (batch, m, n)."""
    a, b = random_array(shape, dtype), random_array(shape[:-1], dtype)
    return a, b, 0.5 + abs(random_array(shape[:-1], dtype, seed=1))


def lapack(a, b, weights=None, ridge=0.0):
    a, b = (np.asarray(array) * np.ones(1) for array in (a, b))
    if weights is not None:
        roots = np.sqrt(np.asarray(weights, float))
        a, b = a * roots[:, None], (b.T * roots).T
    if ridge:
        a = np.vstack([a, np.sqrt(ridge) * np.eye(a.shape[1])])
        b = np.concatenate([b, np.zeros((a.shape[1], *b.shape[1:]))])
    return np.linalg.lstsq(a, b, rcond=None)[0]


def with_ones(a):
    return np.insert(a, 0, 1, axis=-1)


def assert_close(found, expected):
    """To within a thousand roundings of the type that was found."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    tolerance = 1000 * np.finfo(found.dtype).eps
    assert np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected)
