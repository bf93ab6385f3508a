"""Reading and writing .npy and Matrix Market, against NumPy and SciPy."""

import gzip
import io
import os
import resource
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from program import assert_close, random_problem, read_back, refused, run, save, solve, write

VALUES = np.array([[1, -2, 3], [0, 100, -128]])
BANNER = "%%MatrixMarket matrix "


def npy_bytes(values, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, values, version)
    return file.getvalue()


def npy_header(text):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode()


def claiming(shape):
    return npy_header(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}") + bytes(16)


@pytest.mark.parametrize(
    "dtype", "? i1 u1 <i2 >u2 >i4 <u4 >i8 <u8 >f2 <f4 >f4 <f8 >f8 >c8 <c16 >c16".split()
)
def test_npy_types(dtype):
    values = (VALUES + 0.5j * VALUES[::-1] if "c" in dtype else VALUES).astype(dtype)
    order = "F" if ">" in dtype else "C"
    np.testing.assert_array_equal(read_back(save("b", values.copy(order)), 2), values)


def test_every_float16():
    halves = np.arange(2**16, dtype="u2").view("f2")
    halves = halves[np.isfinite(halves)].reshape(1, -1)
    np.testing.assert_array_equal(read_back(save("b", halves), 1), halves)
    refused("solve", "identity.npy", save("b", np.float16([np.inf])), saying="[0] is infinite")


def test_npy_versions_gzip_and_pipes():
    for version in (2, 0), (3, 0):
        np.testing.assert_array_equal(read_back(write("b", npy_bytes(VALUES, version)), 2), VALUES)
    packed = gzip.compress(npy_bytes(VALUES))
    np.testing.assert_array_equal(read_back(write("b.npy.gz", packed), 2), VALUES)
    np.testing.assert_array_equal(read_back("-", 2, stdin=packed), VALUES)
    whole = npy_bytes(VALUES)
    members = gzip.compress(whole[:70]) + gzip.compress(b"") + gzip.compress(whole[70:]) + bytes(9)
    np.testing.assert_array_equal(read_back("-", 2, stdin=members), VALUES)
    unaligned = npy_header('{"shape":(2L,3L),"fortran_order":False,"descr":"<f8"}')
    content = unaligned + VALUES.astype("<f8").tobytes()
    assert len(unaligned) % 8
    np.testing.assert_array_equal(read_back(write("b.npy", content), 2), VALUES)


def test_long_npy_through_a_pipe():
    a, b, _ = random_problem(200000, 7)
    expected = solve(a, b)["x"]
    run("solve", "/dev/stdin", "b.npy", "-o", "x.npy", stdin=npy_bytes(a))
    assert np.load("x.npy").tolist() == expected


@pytest.mark.parametrize(
    ("a_type", "b_type", "w_type", "x_type"),
    [
        ("f4", "f4", "?", "f4"),
        ("f4", "f8", "f4", "f8"),
        ("f4", "f4", "f8", "f8"),
        ("i4", "f4", "f4", "f8"),
        ("u1", "f2", "u1", "f8"),
        ("f4", "c8", "f4", "c8"),
        ("c8", "f8", "f4", "c16"),
    ],
)
def test_promotion(a_type, b_type, w_type, x_type):
    a, b, w = np.array([[1], [2]], a_type), np.array([1, 1], b_type), np.ones(2, w_type)
    assert "x" not in solve(a, b, "-o", "x.npy", weights=w)
    x = np.load("x.npy")
    assert x.dtype == x_type
    assert_close(x, [0.6], 4 * np.finfo(x_type).eps)


GOOD = npy_bytes(np.ones((2, 50)))
BAD_FILES = {
    "cut.npy": (GOOD[:-1], "calls for 800 bytes of data, but there are 799"),
    "cut-header.npy": (GOOD[:40], "truncated inside its header"),
    "cut-magic.npy": (GOOD[:3], "does not start as a .npy"),
    "longer.npy": (GOOD + b"x", "more data"),
    "empty.npy": (b"", "empty"),
    "claims.npy": (claiming((10**6, 10**6)), "truncated"),
    "claims.npy.gz": (gzip.compress(claiming((2**62, 2**62, 4))), "truncated"),
    "cut.npy.gz": (gzip.compress(GOOD)[:-3], "gzip file is truncated"),
    "checksum.npy.gz": (gzip.compress(GOOD)[:-8] + bytes(8), "corrupt"),
    "negative.npy": (claiming((-2, 1)), "malformed"),
    "long-header.npy": (b"\x93NUMPY\2\0\xff\xff\xff\xff", "limit"),
    "version.npy": (b"\x93NUMPY\4" + GOOD[7:], "version 4"),
    "no-rows.npy": (npy_bytes(np.ones((0, 2))), "(0, 2)"),
    "scalar.npy": (npy_bytes(np.array(1.0)), "one bare number"),
    "four.npy": (npy_bytes(np.ones((1, 1, 1, 1))), "more than 3 dimensions"),
    "objects.npy": (npy_bytes(np.array([None])), "|O"),
    "records.npy": (npy_bytes(np.zeros(2, "f8,f8")), "records"),
    "archive.npz": (b"PK\3\4" + bytes(30), "zip archive"),
    "bare.mtx": ("2 2 1\n1 1 5\n", "banner"),
    "spaces.mtx": (BANNER.replace(" ", "\xa0") + "array real general\n", "plain spaces"),
    "word.mtx": (BANNER + "array rael general\n", '"rael"'),
    "no-sizes.mtx": (BANNER + "array real general\n% note\n", "truncated"),
    "sizes.mtx": (BANNER + "coordinate real general\n2 2\n", "line 2"),
    "cut.mtx": (BANNER + "array real general\n2 2\n1\n2\n3\n", "4 entries, but there are 3"),
    "more.mtx": (BANNER + "array real general\n2 1\n1\n2\n3\n", "more than the 2 entries"),
    "claims.mtx": (BANNER + "array real general\n999999999 999999999\n1\n", "truncated"),
    "claims-sparse.mtx": (
        BANNER + "coordinate real general\n999999 999999 9\n1 1 1\n",
        "truncated",
    ),
    "by-rows.mtx": (BANNER + "array real general\n2 2\n1 2\n3 4\n", "line 3"),
    "comma.mtx": (BANNER + "array real general\n2 1\n\n1\n2,5\n", 'line 5: "2,5"'),
    "zero.mtx": (BANNER + "coordinate real general\n2 2 1\n0 1 5\n", "counts from 1"),
    "outside.mtx": (BANNER + "coordinate real general\n2 2 1\n1 3 5\n", "line 3"),
    "both.mtx": (BANNER + "coordinate real symmetric\n2 2 2\n1 2 5\n2 1 5\n", "one triangle"),
    "oblong.mtx": (BANNER + "array real symmetric\n2 1\n1\n2\n", "square"),
    "skew.mtx": (BANNER + "coordinate real skew-symmetric\n2 2 1\n1 1 5\n", "must be zero"),
    "nan.mtx": (BANNER + "array real general\n2 1\n1\nnan\n", "line 4"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_file(name):
    content, saying = BAD_FILES[name]
    refused("solve", write(name, content), save("b", np.ones(2)), saying=[name + ": ", saying])


def test_sparse_matrix_too_large_to_hold():
    write("a.mtx", BANNER + "coordinate real general\n99999999 99999999 1\n1 1 1\n")
    refused("solve", "a.mtx", save("b", np.ones(2)), saying="a.mtx: not enough memory", status=1)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_matrix_market_from_scipy(symmetry, sparse):
    real, imaginary = random_problem(5, 5, 2)[0]
    z = real + 1j * imaginary
    values = {
        "general": real[:, :3],
        "symmetric": z + z.T,
        "skew-symmetric": real - real.T,
        "hermitian": z + z.T.conj(),
    }[symmetry]
    written = scipy.sparse.coo_matrix(values) if sparse else values
    scipy.io.mmwrite("b.mtx", written, symmetry=symmetry, precision=17)
    np.testing.assert_array_equal(read_back("b.mtx", 5), values)


def test_long_matrix_market():
    values = random_problem(2, 30000)[0]
    lines = [BANNER + "array real general", "2 30000", *map(repr, values.T.ravel().tolist())]
    np.testing.assert_array_equal(read_back(write("b.mtx", "\r\n".join(lines)), 2), values)
    lines[50000] = lines[59000] = "oops"
    refused("solve", "identity.npy", write("b.mtx", "\r\n".join(lines)), saying="line 50001:")


@pytest.mark.parametrize("name", ["x.npy.gz", "x.mtx", "x.CSV", "x.tsv.gz", "x.txt"])
@pytest.mark.parametrize("unit", [1, 1 - 3j])
def test_output_round_trips(name, unit):
    values = random_problem(2, 9000)[0] * unit * 10.0 ** (np.arange(9000) % 60 - 30)
    expected = read_back(save("b", values), 2)
    assert_close(expected, values)
    run("solve", "identity.npy", "b.npy", "--method=qr", "-o", name)
    file = gzip.open(name) if name.endswith(".gz") else open(name, "rb")
    with file:
        if "npy" in name:
            found = np.load(file)
        elif "mtx" in name:
            found = scipy.io.mmread(file)
        else:
            delimiter = {"CSV": ",", "tsv": "\t", "txt": " "}[name[2:5]]
            found = np.loadtxt(file, dtype=values.dtype, delimiter=delimiter)
    np.testing.assert_array_equal(found, expected)


def test_output_is_checked_first():
    refused("solve", "absent", "absent", "-o", "x.json", saying=".npy, .mtx, .csv")
    refused("solve", "absent", "absent", "-o", "no/x.npy", saying="no/x.npy: cannot write")
    os.mkdir("d.npy")
    refused("solve", "absent", "absent", "-o", "d.npy", saying="directory")
    assert os.listdir() == ["d.npy"]


def test_output_is_replaced_only_when_whole():
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    os.chmod(write("x.csv", "old"), 0o640)
    os.symlink("x.csv", "link.csv")
    arguments = "solve", save("a", [[1.0]]), save("b", [range(5000)]), "-o", "link.csv"
    refused(*arguments, preexec_fn=small_disk, status=1, saying="link.csv: cannot write it: File")
    refused("solve", "a.npy", save("nan", [np.nan]), "-o", "x.csv", saying="NaN")
    assert Path("x.csv").read_text() == "old"
    run(*arguments)
    assert_close(np.loadtxt("x.csv", delimiter=","), np.arange(5000))
    assert os.path.islink("link.csv") and os.stat("x.csv").st_mode & 0o777 == 0o640
    assert sorted(os.listdir()) == ["a.npy", "b.npy", "link.csv", "nan.npy", "x.csv"]
