"""Public data sets, against their reference answers."""

import json

import numpy as np
import pytest
from program import DATA, assert_close, needs_data, read_back, report

pytestmark = needs_data


def references(path, key=None):
    if not DATA.is_dir():
        return [None]
    found = json.loads((DATA / path).read_text())
    cases = (found[key] if key else found).items()
    return [pytest.param({"name": name, **case}, id=name) for name, case in cases]


@pytest.mark.parametrize("case", references("nist/certified.json"))
def test_nist(case):
    model = ["--degree", case["degree"], *["--no-intercept"][case["intercept"] :]]
    found = report("fit", DATA / "nist" / case["file"], "--target", "y", *model)
    assert (found["status"], found["rank"]) == ("ok", len(case["coefficients"]))
    tolerance = 10 ** (0.5 - case["dgels_digits"]["min"])
    np.testing.assert_allclose(
        list(found["coefficients"].values()), case["coefficients"], tolerance
    )
    assert_close(found["r_squared"], case["r_squared"], 1e-9)
    if case["residual_sd"]:
        errors = list(found["standard_errors"].values())
        np.testing.assert_allclose(errors, case["standard_errors"], 1e-6)
        assert_close(found["residual_sd"], case["residual_sd"], 1e-7)


@pytest.mark.parametrize("case", references("tables/expected.json"))
def test_tables(case):
    model = "--target", case["target"], "--columns", ",".join(case["columns"])
    found = report("fit", DATA / "tables" / case["file"], *model)
    assert found["rows_dropped"] == case["rows_in_file"] - case["rows_used"]
    for key in "rank", "rows_used", "residual_df", "r_squared", "residual_sd", "residual_norm":
        assert_close(found[key], case[key], 1e-9)
    for key in "coefficients", "standard_errors":
        assert list(found[key]) == list(case[key])
        for name, expected in case[key].items():
            assert_close(found[key][name], expected, 1e-9)


@pytest.mark.parametrize("case", references("mtx/expected.json", "problems"))
def test_matrix_market_problems(case):
    found = report("solve", DATA / "mtx" / case["file"], DATA / "mtx" / case["rhs"])
    assert all(found[key] == case[key] for key in ("rows", "cols", "rank"))
    assert_close(found["x"][:3], case["solution_first3"], 1e-10)
    assert_close(np.linalg.norm(found["x"]), case["solution_norm"], 1e-10)
    expected = pytest.approx(case["residual_norm"], rel=1e-8, abs=1e-12 * case["rhs_norm"])
    assert found["residual_norm"] == expected


@pytest.mark.parametrize("case", references("mtx/expected.json", "variants"))
def test_matrix_market_variants(case):
    found = read_back(DATA / "mtx/variants" / case["name"], case["rows"])
    assert np.iscomplexobj(found) == ("imag" in case)
    np.testing.assert_array_equal(found, case["real"] + 1j * np.array(case.get("imag", 0)))
