"""The arrays that callers bring: which are read in place, converted or refused."""

import array
from fractions import Fraction

import numpy as np
import pytest
import sketchfit
from problems import assert_close, lapack, random_array, random_problem
from sketchfit._call import Call
from sketchfit._dlpack import unpack
from sketchfit._kinds import kind_of
from sketchfit._native import ffi

A, B, W = random_problem(12, 3)


def address_read(value):
    (read,) = Call(value).inputs(a=value)
    return int(ffi.cast("uintptr_t", read.view.data))


def unaligned(values):
    moved = np.ndarray(values.shape, values.dtype, np.empty(values.nbytes + 1, np.uint8), 1)
    moved[...] = values
    return moved


def read_only(values):
    return np.frombuffer(values.tobytes()).reshape(values.shape)


def as_field(values):
    records = np.zeros(values.shape, [("other", "f8"), ("value", "c16")])
    records["value"] = values
    return records["value"]


@pytest.mark.parametrize(
    "make",
    [
        np.ndarray.tolist,
        list,
        lambda values: values.astype(">f8"),
        lambda values: values.astype(np.longdouble),
        lambda values: values.astype(object),
        np.ma.masked_invalid,
        unaligned,
        read_only,
        as_field,
    ],
)
def test_forms_of_the_same_numbers(make):
    assert_close(sketchfit.lstsq(make(A), make(B), W).x, lapack(A, B, W))


def test_every_kind_of_stride():
    random = np.random.default_rng(0)
    for trial in range(200):
        whole = random_array((24, 12), seed=trial).copy(random.choice(["C", "F"]))
        rows, cols = random.choice([1, 2, 6]), random.choice([1, 2, 4])
        down, across, step = random.choice([1, 1, 2, -1, -3], 3)
        a, b = whole[::down, ::across][:rows, :cols], whole[::step, 5][1 : rows + 1]
        kept = whole.copy()
        assert np.allclose(sketchfit.lstsq(a, b).x, lapack(a, b), rtol=1e-9, atol=1e-12)
        assert np.array_equal(whole, kept)
    windows = np.lib.stride_tricks.sliding_window_view(B, 3)
    assert_close(sketchfit.lstsq(windows, W[:10]).x, lapack(windows, W[:10]))
    assert_close(sketchfit.lstsq(A, B, np.broadcast_to(2.0, 12)).x, lapack(A, B))


def test_read_in_place(tmp_path):
    np.save(tmp_path / "a.npy", A)
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    for view in A, A.T, A[2:, 1:], A[::2], A[:, 1], A.T[:, ::3], read_only(A), mapped:
        assert address_read(view) == view.ctypes.data


@pytest.mark.parametrize(
    "a, b, weights, expected",
    ["ffff", "efbf", "fh?f", "fdfd", "ffdd", "fifd", "hhhd", "???d", "fFfF", "dFfD", "lLBd"],
)
def test_precision_follows_the_inputs(a, b, weights, expected):
    given = np.array([[1, 0], [1, 1], [0, 1]], a), np.array([1, 0, 1], b), np.ones(3, weights)
    x = sketchfit.lstsq(*given).x
    assert x.dtype == np.dtype(expected)
    assert_close(x, [1 / 3, 1 / 3])


def test_python_numbers():
    fit = sketchfit.lstsq([[10**30], [Fraction(0)]], array.array("i", [2, 5]), range(1, 3))
    assert_close(fit.x, [2e-30])


@pytest.mark.parametrize(
    "b, saying",
    [
        (np.ma.masked_greater(B, 0), "masked"),
        (list(np.ma.masked_greater(A, 0)), "masked"),
        (["1"] * 12, "must hold numbers"),
        (np.array(["1"] * 12, object), "text"),
        ([[1, 2], [3]], "not an array of numbers"),
        ([None] * 12, "not finite"),
        (np.zeros(12, "datetime64[s]"), "must hold numbers"),
        (np.zeros(12, "timedelta64[s]"), "must hold numbers"),
        ({"b": 1}, "not an array of numbers"),
    ],
)
def test_refused(b, saying):
    with pytest.raises(ValueError, match=saying):
        sketchfit.lstsq(A, b)


def test_pandas():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"x": B, "n": pandas.array(range(12), "Int64"), "mask": W > 1})
    assert_close(sketchfit.lstsq(frame, pandas.Series(W)).x, lapack(np.c_[B, range(12), W > 1], W))
    frame.loc[3, "n"] = pandas.NA
    with pytest.raises(ValueError, match="NA|NaN"):
        sketchfit.lstsq(frame, W)


def test_torch():
    torch = pytest.importorskip("torch")
    a = torch.tensor(A)
    fit = sketchfit.lstsq(a, B, torch.tensor(W))
    assert isinstance(fit.x, torch.Tensor) and address_read(a.T) == a.data_ptr()
    assert_close(fit.x, lapack(A, B, W))
    assert_close(sketchfit.lstsq((a + 1j).conj(), B).x, lapack(A - 1j, B))
    assert_close(sketchfit.lstsq((a * 1j).conj().imag, B).x, lapack(-A, B))
    short = a.bfloat16()
    assert_close(sketchfit.lstsq(short, short[:, 0]).x, [1, 0, 0])
    assert sketchfit.lstsq(a[None], a[None, :, 0]).status.dtype == torch.int32
    assert isinstance(sketchfit.sample(a, 5, "leverage").rows, torch.Tensor)
    with pytest.raises(ValueError, match="detach"):
        sketchfit.lstsq(a.requires_grad_(), B)
    with torch.no_grad():
        assert_close(sketchfit.lstsq(a, B).x, lapack(A, B))


def test_jax():
    jax = pytest.importorskip("jax")
    a, b = (jax.device_put(values.astype("f"), jax.devices("cpu")[0]) for values in (A, B))
    fit = sketchfit.lstsq(a, b)
    assert isinstance(fit.x, jax.Array) and address_read(a) == a.unsafe_buffer_pointer()
    assert_close(fit.x, lapack(a, b))
    short = a.astype("bfloat16")
    assert_close(sketchfit.lstsq(short, short[:, 0]).x, [1, 0, 0])
    with pytest.raises(ValueError, match="outside jit"):
        jax.jit(sketchfit.leverage)(a)


@pytest.mark.parametrize("name", ["torch", "jax"])
def test_what_the_gpu_path_asks_of_a_library(name):
    """These steps are otherwise taken only on a GPU."""
    library = pytest.importorskip(name)
    if name == "torch":
        given = library.tensor(A).T[1:]
    else:
        given = library.device_put(A.T[1:], library.devices("cpu")[0])
    kind = kind_of(given)
    wide = np.dtype(np.complex128)
    joined = kind.join(kind.copy(np.ones((2, 1), int), wide), kind.copy(given, wide))
    assert np.array_equal(joined, np.insert(np.asarray(given), 0, 1, axis=1))
    for made in given, joined, kind.empty((3, 2), np.dtype(np.int64)):
        tensor, same = unpack(made.__dlpack__()), np.asarray(made)
        assert (tensor.shape, tensor.dtype) == (same.shape, same.dtype)
        assert tuple(same.itemsize * stride for stride in tensor.strides) == same.strides
        assert int(ffi.cast("uintptr_t", tensor.pointer)) == same.ctypes.data
    assert (tensor.shape, tensor.dtype) == ((3, 2), np.int64)
    assert_close(kind.finish(joined), joined)
