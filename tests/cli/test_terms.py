"""Categories, dates, interactions and the summary of `fit`, against NumPy and SciPy."""

import gzip
import os
import xml.etree.ElementTree as xml

import numpy as np
import pytest
from program import assert_close, lapack, refused, report, run, save_table, write
from scipy import stats


def fit(*arguments, **options):
    return report("fit", "t.csv", "--target", "y", *arguments, **options)


def values(by_name):
    return list(by_name.values())


def csv(**columns):
    rows = (",".join(map(str, row)) for row in zip(*columns.values()))
    return "\n".join([",".join(columns), *rows, ""])


def mixed_table(rows=90):
    """The text, and the design of y ~ x + g + x:g."""
    random = np.random.default_rng(1)
    x, w = random.normal(size=rows), random.uniform(1, 3, rows)
    g = random.choice(["b", "Z", "é"], rows)
    y = x + (g == "b") + random.normal(size=rows) * (1 + x**2)
    a = np.column_stack([np.ones(rows), x, g == "b", g == "é", x * (g == "b"), x * (g == "é")])
    return csv(x=x, g=g, w=w, y=y), a, y, w


@pytest.mark.parametrize("errors", ["classical", "hc0", "hc1", "hc2", "hc3"])
def test_summary_from_a_pipe(errors):
    text, a, y, w = mixed_table()
    options = ["--weights", "w", "--interactions", "x:g", "--confidence", 0.9]
    options += [] if errors == "classical" else ["--robust=" + errors]
    found = report("fit", "-", "--target", "y", *options, stdin=gzip.compress(text.encode()))
    assert list(found["coefficients"]) == ["(intercept)", "x", "g=b", "g=é", "x:g=b", "x:g=é"]
    x, bread, df = lapack(a, y, w), np.linalg.inv(a.T * w @ a), 84
    squares, h = w * (y - a @ x) ** 2, w * np.sum(a @ bread * a, axis=1)
    by_kind = {"hc0": 1, "hc1": 90 / df, "hc2": 1 / (1 - h), "hc3": (1 - h) ** -2}
    noise = squares.sum() / df if errors == "classical" else squares * by_kind[errors]
    covariance = bread @ (a.T * (w * noise) @ a) @ bread
    error = np.sqrt(np.diag(covariance))
    assert_close(values(found["standard_errors"]), error)
    assert_close(values(found["t_values"]), x / error)
    np.testing.assert_allclose(values(found["p_values"]), 2 * stats.t.sf(abs(x / error), df), 1e-10)
    half = stats.t.ppf(0.95, df) * error
    assert_close(values(found["confidence_intervals"]), np.transpose([x - half, x + half]), 1e-9)
    f = x[1:] @ np.linalg.solve(covariance[1:, 1:], x[1:]) / 5
    assert_close(found["f_value"], f)
    assert_close(found["f_p_value"], stats.f.sf(f, 5, df), 1e-10)
    assert_close(found["adjusted_r_squared"], 1 - (1 - found["r_squared"]) * 89 / df)
    assert (found["errors"], found["reads"]) == (errors, 1 if errors == "classical" else 2)


def test_the_base_level_comes_last_in_a_long_stream():
    """One thread parses 4 MiB in a round."""
    rows = "m,1" + " " * 996 + "\nz,4\n"
    text = ("g,y\n" + rows * 9000 + "n,6\nb,NA\na,10\n").encode()
    found = report("fit", "-", "--target", "y", stdin=text, env={"OMP_NUM_THREADS": "1"})
    expected = {"(intercept)": 10, "g=m": -9, "g=n": -4, "g=z": -6}
    assert found["coefficients"] == pytest.approx(expected, rel=1e-11)
    assert (found["levels"], found["rows_dropped"]) == ({"g": ["a", "m", "n", "z"]}, 1)


def test_dates_are_days():
    days = ["2024-02-28", "2024-03-01T12:00:00Z", "", "2024-03-01 00:00+06:00", "1969-12-31"]
    write("t.csv", csv(day=days, y=[19781, 19783.5, 0, 19782.75, -1]))
    assert values(fit()["coefficients"]) == pytest.approx([0, 1], abs=1e-10)


def test_numbers_as_labels():
    write("t.csv", "k;y\n10;1\n2,5;3\n10;2\n9;7\n")
    expected = {"(intercept)": 1.5, "k=2.5": 1.5, "k=9": 5.5}
    assert fit("--categorical", "K")["coefficients"] == pytest.approx(expected)


@pytest.mark.parametrize("top", ["Report,,,\n,,,\n", "Report\n", "Report,,,\nRows,3,,\n", "# a\n"])
def test_titles_over_a_column_of_text(top):
    write("t.csv", top + "g,x,z,y\na,0,0,1\nb,1,0,5\na,1,0,3\n")
    assert values(fit("--exclude", "z")["coefficients"]) == pytest.approx([1, 2, 2])


def test_a_first_row_with_gaps_is_no_title():
    found = report("fit", write("t.csv", "a,,\na,0,1\nb,1,5\na,1,3\n"), "--target", 2)
    assert (found["rows_used"], found["rows_dropped"]) == (3, 1)


def test_dependent_terms_are_named_and_get_no_error():
    u, v, y = np.random.default_rng(0).normal(size=(3, 30))
    save_table("t.csv", u=u, twice=2 * u, none=0 * u, v=v, y=y)
    found, reduced = fit("--robust"), fit("--robust", "--exclude", "twice,none")
    assert (found["status"], found["rank"]) == ("rank_deficient", 3)
    assert found["dependent"] == ["u", "twice", "none"]
    for key in "standard_errors", "p_values", "confidence_intervals":
        assert [name for name in found[key] if found[key][name] is None] == found["dependent"]
        assert_close(found[key]["v"], reduced[key]["v"], 1e-11)
    assert_close(found["f_value"], reduced["f_value"], 1e-11)
    lines = run("fit", "t.csv", "--target", "y").stdout.splitlines()
    assert [line.split()[0] for line in lines if "not determined" in line] == found["dependent"]


def test_several_targets():
    a = np.random.default_rng(2).normal(size=(20, 3))
    save_table("t.csv", z=a[:, 0], x=a[:, 1], y=a[:, 2])
    both = report("fit", "t.csv", "--target", "y,z", "--robust")
    for name in both["targets"]:
        alone = report("fit", "t.csv", "--target", name, "--columns", "x", "--robust")
        for key in "coefficients", "standard_errors":
            assert both[key][name] == pytest.approx(alone[key], rel=1e-12)
        assert_close(both["r_squared"][name], alone["r_squared"])


@pytest.mark.parametrize("method", ["sketch", "sample"])
def test_approximate_methods(method):
    text, a, y, w = mixed_table(4000)
    options = "fit", "-", "--target", "y", "--weights", "w", "--interactions", "all"
    found = report(*options, "--method", method, "--count", 300, stdin=text.encode())
    squares = w @ (y - a @ values(found["coefficients"])) ** 2
    assert (found["method"], found["count"]) == (method, 300)
    assert_close(found["residual_norm"] ** 2, squares)
    assert_close(found["excess"], squares / (w @ (y - a @ lapack(a, y, w)) ** 2) - 1, 1e-9)
    assert 1e-4 < found["excess"] < 0.1
    cheaper = report(*options, "--method", method, stdin=text.encode())
    assert cheaper["method"] == "exact"
    for each in found, cheaper:
        assert set(values(each["standard_errors"]) + values(each["p_values"])) == {None}


NAMES = "größe;ΟΔΟΣ;y\n1,5;é;2\n2,5;ß;1\n4;é;7\n3;ß;4\n"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16be", "gb18030"])
def test_encodings_and_letter_case(encoding):
    text = NAMES + NAMES.split("\n", 1)[1] * 5000
    options = "--columns", "GRÖßE,οδος", "--robust"
    write("t.csv", text)
    expected = fit(*options)["standard_errors"]
    write("t.csv", text.encode(encoding))
    assert fit(*options, "--encoding", encoding)["standard_errors"] == pytest.approx(expected)
    assert list(expected) == ["(intercept)", "größe", "ΟΔΟΣ=é"]


def many(count):
    return csv(id=[f"k{i}" for i in range(count)], y=range(count))


REFUSALS = {
    "identifier": (many(3000), "", ['"id"', "limit of 1000", "--max-levels"]),
    "short identifier": (many(50), "", ['"id"', "each of the 50 rows", "--exclude"]),
    "late word": ("x,y\n" + "1,2\n" * 30000 + "n/a,3\n", "", "line 30002, column 1 (x)"),
    "mostly words": ("x,y\n?,1\n?,2\n?,3\n5,3\n", "", ["line 5, column 1", "--categorical"]),
    "money": ("x,y\n$1,1\n$2,2\n$1,3\n", "", ["line 2, column 1", "plainly"]),
    "other dates": ("d,y\n01/02/2024,1\n02/02/2024,2\n", "", ["line 2, column 1", "2024-02-29"]),
    "month names": ("d,y\n9 Mar 2024,1\n1 May 2024,2\n", "", ["line 2, column 1", "2024-02-29"]),
    "empty column": ("x,note,y\n1,,2\n,,3\n", "", '2 of them in "note"'),
    "no such day": ("d,y\n2023-02-28,1\n2023-02-29,2\n", "", "line 3, column 1"),
    "level's encoding": (b"g,y\na,1\n\xe9,2\n", "", ["line 3, column 1", "--encoding"]),
    "wrong encoding": (b"g,y\na,1\n\xe9,2\n", "--encoding ascii", "not text in the encoding"),
    "no encoding": ("x,y\n1,2\n", "--encoding klingon", "no encoding klingon"),
    "lone factor": ("x,y\n1,2\n", "--interactions x", "from 2 to 4 columns"),
    "repeated": ("x,z,y\n1,2,3\n", "--interactions x:z,z:x", "given twice"),
    "terms": (csv(**{f"x{i}": [1] for i in range(41)}, y=[1]), "--degree 100", "limit of 4000"),
    "robust ridge": ("x,y\n1,2\n", "--robust --ridge 1", "need an exact fit"),
    "leverage 1": ("g,y\na,1\na,2\nb,3\n", "--robust=hc3", ["row 2", "hc1"]),
    "plot's name": ("x,y\n1,2\n", "--plot p.png", ".svg"),
    "own input": ("x,y\n1,2\n", "--save t.csv", "is the input"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals(case):
    text, arguments, saying = REFUSALS[case]
    refused("fit", write("t.csv", text), "--target", "y", *arguments.split(), saying=saying)


def test_a_spool_leaves_nothing_and_can_fail():
    arguments, text = ("fit", "-", "--target", "y", "--robust"), b"x,y\n1,2\n2,3\n3,5\n"
    run(*arguments, stdin=text, env={"TMPDIR": "."})
    assert not os.listdir()
    refused(*arguments, stdin=text, env={"TMPDIR": "absent"}, status=1, saying="TMPDIR")


@pytest.mark.parametrize("rows", [40, 30000])
def test_plot(rows):
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    y[-1] = 1e3
    name = "<b>&\x1b]]>"
    save_table("t.csv", x=x, **{name: y})
    run("fit", "t.csv", "--target", name, "--plot", "p.svg")
    elements = list(xml.parse("p.svg").iter())
    assert {e.tag.split("}")[1] for e in elements} == {"svg", "rect", "text", "path", "circle"}
    assert r"fitted <b>&\x1b]]>" in [e.text for e in elements]
    heights = [float(e.get("cy")) for e in elements if e.get("cy")]
    assert min(heights) < 80 and 64 < min(heights) and max(heights) < 364  # the outlier is on top
    assert os.path.getsize("p.svg") < 100_000 and (rows > 40 or len(heights) > 2 * rows)


def test_the_manual_covers_every_option():
    page = run("--manual").stdout.replace("\\&", "").replace("\\-", "-")
    listed = run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    for command in (line.split()[0] for line in listed.splitlines()):
        section = page.split(f".SH SKETCHFIT {command.upper()}\n")[1].split("\n.SH")[0]
        options = run(command, "--help").stdout.split("Options:\n")[1].split("\n\n")[0]
        for word in (line.split()[0] for line in options.splitlines()):
            assert not word.startswith("--") or word.split("[")[0] in section
