"""`--device cuda`, with the kernels running under emulation."""

import os

import numpy as np
import pytest
from program import assert_close, lapack, random_problem, refused, report, save_table, solve

MODULE = os.environ.get("SKETCHFIT_EMULATED", "")
EMULATED = {"SKETCHFIT_CUDA_MODULE": MODULE}

pytestmark = pytest.mark.skipif(not os.path.isfile(MODULE), reason="no emulated CUDA module")


def test_info():
    devices = report("info", env=EMULATED)["devices"]
    assert [device["device"] for device in devices[:2]] == ["cpu", "cuda:0"]
    refused("info", "--device", "cuda:9", env=EMULATED, saying="no GPU cuda:9")


def test_solve():
    a, b, w = random_problem(700, 5)
    found = solve(a, b, "--device", "cuda", "--check", weights=w, env=EMULATED)
    assert found["device"] == "cuda:0"
    assert_close(found["x"], lapack(a, b, w))


def test_fit():
    a, y, _ = random_problem(600, 2)
    save_table("t.csv", u=a[:, 0], y=y, v=a[:, 1])
    found = report("fit", "t.csv", "--target", "y", "--device", "cuda:0", env=EMULATED)
    assert found["device"] == "cuda:0"
    assert_close(list(found["coefficients"].values()), lapack(np.insert(a, 0, 1, axis=1), y))


def test_batch():
    a, b, w = random_problem(10, 3, 9)
    found = solve(a.copy("F"), b, "--device", "cuda", weights=w, env=EMULATED)
    assert found["device"] == "cuda:0"
    assert_close(found["x"], list(map(lapack, a, b, w)))
