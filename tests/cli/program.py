"""Runs the program as a user would."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.path.abspath(os.environ.get("SKETCHFIT_PROGRAM", ROOT / "build/bin/sketchfit"))
DATA = Path(os.environ.get("SKETCHFIT_DATA", ROOT / "../shared/data")).resolve()
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e]")

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"no public data sets in {DATA}")


def run(*arguments, status=0, stdin=b"", env=None, **options):
    """Whatever the command, it prints only UTF-8 without controls, and upsets no sanitizer."""
    threads = {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        input=stdin,
        env={**os.environ, **threads, **(env or {})},
        timeout=120,
        check=False,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
    )
    done.stdout, done.stderr = (done.stdout or b"").decode(), done.stderr.decode()
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    assert not CONTROLS.search(done.stdout + done.stderr)
    return done


def report(*arguments, **options):
    text = run(*arguments, "--json", **options).stdout
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def refused(*arguments, saying, status=2, **options):
    done = run(*arguments, status=status, **options)
    assert done.stdout == "" and done.stderr.startswith("sketchfit: ")
    for words in [saying] if isinstance(saying, str) else saying:
        assert words in done.stderr


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def save(name, values):
    np.save(name + ".npy", values)
    return name + ".npy"


def save_table(name, **columns):
    rows = (",".join(repr(float(value)) for value in row) for row in zip(*columns.values()))
    return write(name, "\n".join([",".join(columns), *rows, ""]))


def solve(a, b, *arguments, weights=None, **options):
    given = [] if weights is None else ["--weights", save("w", weights)]
    return report("solve", save("a", a), save("b", b), *given, *arguments, **options)


def read_back(path, rows, *arguments, **options):
    """What the program makes of a file: solving I x = B by reflections gives B exactly."""
    identity = save("identity", np.eye(rows))
    run("solve", identity, path, "--method=qr", "-o", "back.npy", *arguments, **options)
    return np.load("back.npy")


def assert_close(found, expected, tolerance=1e-12):
    """Relative to the largest entry, with equal shapes. null is NaN."""
    expected = np.asarray(expected)
    found = np.array(found, dtype=complex if np.iscomplexobj(found) else float)
    assert found.shape == expected.shape
    scale = np.abs(np.nan_to_num(expected)).max() or 1
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale)


def lapack(a, b, weights=None, ridge=0.0):
    root = np.ones(len(a)) if weights is None else np.sqrt(weights)
    a, b = (a.T * root).T, (b.T * root).T
    penalty = np.diag(np.sqrt(ridge) * np.ones(a.shape[1]))
    zeros = np.zeros((a.shape[1], *b.shape[1:]))
    return np.linalg.lstsq(np.vstack([a, penalty]), np.concatenate([b, zeros]), rcond=1e-13)[0]


def standard_errors(a, b, weights):
    residual = b - a @ lapack(a, b, weights)
    variance = weights @ residual**2 / (np.count_nonzero(weights) - a.shape[1])
    return np.sqrt(variance * np.diag(np.linalg.inv(a.T * weights @ a)))


def random_problem(rows, cols, *batch):
    """A, B and the weights."""
    random = np.random.default_rng(rows * cols)
    shape = (*batch, rows)
    return (
        random.normal(size=(*shape, cols)),
        random.normal(size=shape),
        random.uniform(1, 2, shape),
    )
