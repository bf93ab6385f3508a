"""`fit`, against LAPACK, exact fractions and closed forms."""

from fractions import Fraction

import numpy as np
import pytest
from program import (
    assert_close,
    lapack,
    random_problem,
    refused,
    report,
    run,
    save_table,
    standard_errors,
    write,
)


def fit(*arguments):
    return report("fit", "t.csv", "--target", "y", *arguments)


def values(by_name):
    return list(by_name.values())


@pytest.mark.parametrize("intercept", [True, False])
def test_weighted_powers(intercept):
    a, y, w = random_problem(50, 2)
    u, v = a.T
    save_table("t.csv", w=w, u=u, y=y + 3, v=v)
    found = fit("--degree", 2, "--weights", "w", "--check", *["--no-intercept"][intercept:])
    names = ["(intercept)", "u", "u^2", "v", "v^2"][not intercept :]
    a, y = np.column_stack([np.ones(50), u, u**2, v, v**2][not intercept :]), y + 3
    assert list(found["coefficients"]) == list(found["standard_errors"]) == names
    assert_close(values(found["coefficients"]), lapack(a, y, w))
    assert_close(values(found["standard_errors"]), standard_errors(a, y, w))
    squares, df = w @ (y - a @ lapack(a, y, w)) ** 2, 50 - len(names)
    total = w @ (y - intercept * np.average(y, weights=w)) ** 2
    assert_close(found["r_squared"], 1 - squares / total)
    assert_close([found["residual_norm"], found["residual_sd"]], np.sqrt([squares, squares / df]))
    assert (found["status"], found["rank"], found["residual_df"]) == ("ok", len(names), df)


def test_ridge_spares_the_intercept():
    a, y, _ = random_problem(20, 1)
    save_table("t.csv", x=a[:, 0], y=y + 5)
    found = fit("--ridge", 3, "--method", "qr")
    expected = lapack(np.column_stack([np.ones(20), a]), y + 5, ridge=[0, 3])
    assert_close(values(found["coefficients"]), expected)
    assert values(found["standard_errors"]) == [None, None]
    save_table("t.csv", y=y + 5)
    assert_close(values(fit("--ridge", 3)["coefficients"]), [y.mean() + 5])


@pytest.mark.parametrize(("offset", "slope"), [(0, 2.0**-20), (2.0**40, 1)])
def test_r_squared_does_not_cancel(offset, slope):
    x = np.arange(8.0)
    y = offset + slope * x + np.tile([1, -1, -1, 1], 2)
    save_table("t.csv", x=x, y=y)
    explained = 42 * Fraction(slope) ** 2
    assert_close(fit()["r_squared"], float(explained / (explained + 8)), 1e-8)


def test_a_tiny_r_squared_is_as_good_as_its_data():
    """The last bit of y moves this R squared, 5e-18, by up to 2e-7 of itself."""
    x, slope = np.arange(8.0), 2.0**-30
    save_table("t.csv", x=x, y=slope * x + np.tile([1, -1, -1, 1], 2))
    assert_close(fit()["r_squared"], 42 * slope**2 / 8, 2 * 16 * 2.0**-52 / (42 * slope))


def test_undefined_values_are_null():
    save_table("t.csv", x=[1, 2], y=[0.1, 0.1])
    found = fit()
    assert found["r_squared"] is found["residual_sd"] is found["standard_errors"]["x"] is None


def test_missing_values_and_unused_text():
    rows = ["a,0,1,", "b,NA,9,1", "c,1,3,2", "d,5,,3", "e,nan,9,4", "f,2,5,x", "g,7, NULL ,5"]
    write("t.csv", "\n".join(['name,"x, m",Y,other', *rows]))
    found = fit("--columns", '"x, m"')
    assert (found["rows_used"], found["rows_dropped"]) == (3, 4)
    assert found["coefficients"] == pytest.approx({"(intercept)": 1, "x, m": 2})
    lines = run("fit", "t.csv", "--target", "y", "--columns", '"x, m"').stdout.splitlines()
    assert lines[2].split()[:3] == ["x,", "m", "2"]
    assert ["rows", "dropped", "4"] in map(str.split, lines)


def test_no_header():
    write("t.csv", "0 1\n1 3\n2 5\n")
    assert report("fit", "t.csv", "--target", 1)["coefficients"]["0"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("text", "arguments", "saying"),
    [
        ("x,y\n1,Good\n2,Fair\n", "", ["line 2, column 2 (y)", "must hold numbers"]),
        ("x,y\n1,1\n2,2\nten,3\n", "", ["line 4, column 1 (x)", "write NA"]),
        ("x,y\n1,1\n2,inf\n", "", ["line 3, column 2 (y)", "infinite"]),
        ("x,y,w\n1,1,1\n2,2,-1\n", "--weights w", ["line 3, column 3 (w)", "negative weight"]),
        ("x,y,w\n1,1,0\n2,2,0\n", "--weights w", "every weight is zero"),
        ("carat,y\n1,1\n", "--columns carta", 'did you mean "carat"?'),
        ("carat,y\n1,1\n", "--columns depth", 'names "carat", "y"'),
        ("1,2\n3,4\n", "", "--header"),
        ("x,y\n1,1\n", "--columns x,y", "is the target"),
        ("y,x,y\n1,1,1\n", "", "columns 1 and 3"),
        ("x,x^2,y\n1,1,1\n", "--degree 2", 'named "x^2"'),
        ("x,,y\n1,1,1\n", "", "column 2 has no name"),
        (b"gr\xf6\xdfe,y\n1,1\n", "", "not UTF-8"),
        ("x,y\n1e200,1\n", "--degree 2", "x^2 overflows"),
        ("x,y\n1,\n2,NA\n", "", "all 2 have a missing value"),
        ("x,y\n", "", "no rows"),
        ("y\n1\n", "--no-intercept", "nothing to fit"),
    ],
)
def test_refusals(text, arguments, saying):
    refused("fit", write("t.csv", text), "--target", "y", *arguments.split(), saying=saying)


def test_large_units_are_not_dependence():
    i = np.arange(1000)
    save_table("t.csv", t=1.7e15 + 6e7 * i, y=5 + i / 4 + np.tile([1, -1, -1, 1], 250))
    found = fit()
    assert found["rank"] == 2
    np.testing.assert_allclose(
        [*values(found["coefficients"]), *values(found["standard_errors"]), found["residual_norm"]],
        [-7083328.333333, 1 / 2.4e8, 3106.925909678, 1.82757125718e-12, 1000**0.5],
        rtol=1e-8,
    )


def test_rows_of_weight_zero_do_not_count():
    save_table("t.csv", t=[0, 1, 2, 3, 4, 1e9], y=[1, 3, 4, 8, 1e12, -7], w=[1, 2, 2, 1, 0, 0])
    found = fit("--weights", "w")
    assert found["residual_df"] == 2
    assert_close(values(found["coefficients"]), [23 / 33, 23 / 11])
    assert_close(values(found["standard_errors"]), [0.895863363581, 0.503431749268], 1e-10)
    assert_close(
        [found["residual_norm"] ** 2, found["r_squared"]], [92 / 33, 1 - 92 / 33 * 6 / 161]
    )
