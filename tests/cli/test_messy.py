"""Totals, codes and labels that could make `fit` or `predict` silently wrong."""

import unicodedata

import numpy as np
import pytest
from program import assert_close, lapack, refused, report, run, write


def fit(text, *arguments):
    return report("fit", write("t.csv", text), "--target", "y", *arguments)


def refuse(text, *arguments, saying):
    refused("fit", write("t.csv", text), "--target", "y", *arguments, saying=saying)


def lines(label, rows):
    return "".join(f"{label},{x:.2f},{y:.2f}\n" for x, y in rows)


@pytest.mark.parametrize("rows", [3, 6, 40, 60000])
@pytest.mark.parametrize("mean", [0, 9])
def test_totals(rows, mean):
    data = np.random.default_rng(rows).normal(mean, 2, (rows, 2)).round(2)
    expected = lapack(np.column_stack([np.ones(rows), data[:, 0]]), data[:, 1])
    head, body, total = "name,x,y\n", lines("a", data), lines("合計", [data.sum(axis=0)])
    cases = {
        "--skip-last 1": head + body + total + "\n,,\n",
        "--skip-last 2": head + body + total + lines("mean", [data.mean(axis=0)]),
        "--header=2": head + total + body,
    }
    for option, text in cases.items():
        refuse(text, "--columns", "x", saying=["total", option, "--keep-totals"])
        found = fit(text, "--columns", "x", "--robust", *option.split())
        assert found["rows_used"] == rows
        assert_close(list(found["coefficients"].values()), expected, 1e-11)
    assert fit(text, "--columns", "x", "--keep-totals")["rows_used"] == rows + 1


def test_a_grand_total_under_subtotals():
    groups = np.random.default_rng(0).uniform(1, 2, (5, 4, 2)).round(2)
    body = "".join(lines("a", [*rows, rows.sum(axis=0)]) for rows in groups)
    refuse("g,x,y\n" + body + lines("a", [groups.sum(axis=(0, 1))]), saying="row 26 of 26")


@pytest.mark.parametrize(("order", "row"), [(1, 4), (-1, 15)])
def test_subtotals_alone(order, row):
    """Below their groups or above them, and with a group of one row."""
    random = np.random.default_rng(1)
    groups = [random.uniform(10, 90, (rows, 2)).round(2) for rows in (3, 1, 7, 2)]
    body = "".join(lines("a", [*rows, rows.sum(axis=0)][::order]) for rows in groups)
    refuse("g,x,y\n" + body, saying=["subtotals", f"row {row} of 17", "--keep-totals"])
    assert fit("g,x,y\n" + body, "--keep-totals")["rows_used"] == 17


def test_subtotals_that_are_dropped_do_no_harm():
    groups = np.random.default_rng(0).uniform(10, 90, (5, 4, 2)).round(2)
    body = "".join(lines("a", rows) + lines("", [rows.sum(axis=0)]) for rows in groups)
    assert fit("g,x,y\n" + body)["rows_dropped"] == 5


@pytest.mark.parametrize("y", [[1, 1, 2, 4, 8, 16], [0, 1, 0, 0, 0, 1], [1, -1, 2, -2, 0, 0]])
def test_a_chance_sum_is_no_total(y):
    assert fit("g,x,y\n" + lines("a", enumerate(y)))["rows_used"] == 6


def test_accents_in_either_encoding_are_one_level():
    joined, apart = (unicodedata.normalize(form, "Zürich") for form in ("NFC", "NFD"))
    text = f"{apart},y\n" + f"{apart},3\nBern,1\n{joined},5\n" * 20000
    found = fit(text, "--columns", joined.upper(), "--save", "m.json")
    assert found["levels"] == {apart: ["Bern", joined]}
    assert_close(list(found["coefficients"].values()), [1, 3])
    done = run("predict", "m.json", write("new.csv", f"{joined},n\n{apart},1\n{joined},2\n"))
    assert_close(done.stdout.split()[1:], [4, 4])


@pytest.mark.parametrize(
    "twins", [("Male", "male"), ("Öl", "öl."), ("a b", "a\xa0b"), ("a b", "a  b"), ("2", "2.0")]
)
def test_one_level_written_in_two_ways(twins):
    text = "g,y\n{},1\n{},2\nz,4\n".format(*twins)
    refuse(text, "--categorical", "g", saying=["two ways", "--keep-spellings"])
    assert fit(text, "--categorical", "g", "--keep-spellings")["rank"] == 3


def test_short_codes_and_names_are_levels():
    text = "g,y\nAa,1\naa,2\nNa,4\nNan,3\nNA,9\nnan,9\nNaN,9\n"
    assert fit(text)["levels"] == {"g": ["Aa", "Na", "Nan", "aa"]}
    assert '"Aa" and "aa"' in run("fit", "t.csv", "--target", "y").stderr


def test_codes_with_leading_zeros():
    text = "zip,month,y\n010,01,1\n020,02,2\n040,02,4\n"
    refuse(text, saying=["column 1 (zip)", "--categorical", "--numeric"])
    assert fit(text, "--categorical", "zip")["levels"] == {"zip": ["010", "020", "040"]}
    assert_close(list(fit(text, "--numeric", "zip")["coefficients"].values()), [0, 0.1, 0])


def test_codes_by_name():
    body = ",y\n12,1\n7,5\n30,2\n7,3\n"
    for name in ("zip", "store_id", "ProductCode", "customerID", "airlines_id"):
        refuse(name + body, saying=[f"column 1 ({name})", "--categorical", "--numeric"])
    assert fit("zip" + body, "--numeric", "zip")["rank"] == 2
    assert fit("zip" + body, "--categorical", "zip")["rank"] == 3
    for name in ("paid", "LIPID", "unicode", "lines_of_code", "YearsCode", "n_id", "id_length"):
        assert fit(name + body)["rank"] == 2
    assert fit("id" + body.replace("7,3", "8,3"))["rank"] == 2
    assert fit("sex_code,y\n1,1\n2,5\n1,2\n")["rank"] == 2


def test_predict_knows_a_number_in_another_spelling():
    long = "12345678901234567"
    fit(f"k,y\n1,5\n2,7\n{long}8,9\n", "--categorical", "k", "--save", "m.json")
    done = run("predict", "m.json", write("new.csv", f"k,n\n2.0,0\n1,0\n{long}9,0\n"))
    assert_close(done.stdout.replace('""', "nan").split()[1:], [7, 5, np.nan])


def test_labels_that_look_like_comments():
    found = fit("c,y\n#f00,1\n# a note\n#0f0,2\n#f00,3\n#0f0,8\n")
    assert found["coefficients"] == pytest.approx({"(intercept)": 5, "c=#f00": -3})


def test_columns_that_start_empty():
    text = "g,day,y\n" + ",,1\n" * 90000 + "a,1970-01-01,1\nb,1970-01-01,3\na,1970-01-03,2\n"
    found = report("fit", "-", "--target", "y", stdin=text.encode())
    assert found["coefficients"] == pytest.approx({"(intercept)": 1, "g=b": 2, "day": 0.5})
