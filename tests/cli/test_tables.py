"""Delimited text as people save it: read rightly, or refused with the place and the way out."""

import csv
import gzip
import io
import random

import numpy as np
import pytest
from program import assert_close, lapack, read_back, refused, report, run, save, write

VALUES = [[1.5, -2, 30], [4, 0.25, 6]]
ROWS = "1.5,-2,30\n4,0.25,6\n"
PLAIN = "a,b,c\n" + ROWS
GERMAN = PLAIN.replace(",", ";").replace(".", ",")

FORMS = {
    "no header": ROWS,
    "no final line end": PLAIN.strip(),
    "byte-order mark": "\ufeff" + ROWS,
    "numbered names": "Var 1,Var 2,PM2.5\n" + ROWS,
    "CR LF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "semicolons": PLAIN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas, no header": GERMAN[6:],
    "tabs, decimal commas": GERMAN.replace(";", "\t"),
    "spaces, decimal commas": GERMAN.replace(";", " "),
    "bars": PLAIN.replace(",", " | "),
    "aligned": '   a  "b b"\tc\n 1.5 \t  -2  30 \n   4\t0.25   6\n',
    "quotes": '"a, ""A""","b\nB","c"\n"1.5","-2", "30" \n4,"0.25",6\n',
    "quoted decimal commas": 'a,b,c\n"1,5",-2,30\n4,"0,25",6\n',
    "stray spaces": PLAIN.replace(",", " , ").replace("30", "30\u00a0"),
    "trailing delimiters": PLAIN.replace("\n", ",\n"),
    "blank rows": "\n" + PLAIN.replace("\n", "\n \n,,\n"),
    "title": 'Results, "final" run 2\n\n' + PLAIN,
    "padded title": "Results,,\nRows,2,\n,,\n" + PLAIN,
    "title, no header": "Results\n\n" + ROWS,
    "comments": "# it's \"1,2\n#3,4,5\n" + PLAIN + "# 7,8,9\n#end\n",
    "separator line": "sep=;\n" + GERMAN[6:],
    "spellings": "+1.5,-2.,3D+01\n4e0,.25,0.6E1\n",
    "row labels": '"","a","b","c"\n"r1",1.5,-2,30\n"r2",4,0.25,6\n',
    "R's write.table": '"a" "b" "c"\n"r1" 1.5 -2 30\n"r2" 4 0.25 6\n',
    "long preamble": "# a line of notes\n" * 20000 + PLAIN,
}


@pytest.mark.parametrize("form", FORMS)
def test_same_values(form):
    assert read_back(write("b.csv", FORMS[form]), 2).tolist() == VALUES


DOUBTS = {
    "mistyped first row": ("1.5,-2x,30\n" + ROWS, "line 1, column 2", "--skip 1"),
    "numbers as names": ("a,2019,2020\n" + ROWS, "line 1, column 1", "--header"),
    "pandas' names": ("0,1,2\n1.5,-2.0,30.0\n4,0.25,6\n", "line 1", "--header"),
    "pandas' names and labels": (",0,1,2\n0,1.5,-2,30\n1,4,0.25,6\n", "line 1", "--header"),
    "short first row": ("1.5,-2\n" + ROWS, "line 1 has 2 fields", "--skip 1"),
    "title on the data": ("Results\n" + ROWS, "line 1 has 1 field", "--skip 1"),
    "units": ("a,b,c\nm,kg,s\n" + ROWS, "line 1 and the next", "--header=2"),
    "signs as units": ("a,b,c\n%,-,\n" + ROWS, "line 2, column 1", "--header=2"),
    "groups": ("left,left,right\n" + PLAIN, "line 1 and the next", "--skip 1"),
    "notes below": (PLAIN + "\nSource: us\r\n,,\nand them", "line 5", "--skip-last 2"),
    "other delimiter": (ROWS.replace(",", ":"), "line ", "--delimiter :"),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_an_option_settles_it(doubt):
    text, place, option = DOUBTS[doubt]
    saying = [place] if "delimiter" in option else [place, option.replace("last 2", "last")]
    refused("solve", save("a", np.eye(2)), write("b.csv", text), saying=saying)
    assert read_back("b.csv", 2, *option.split()).tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "place", "mark", "expected"),
    [
        ("a;b\n1;1.234\n2;3\n", "line 2, column 2 (b)", ".", [[1, 1.234], [2, 3]]),
        ("a\tb\n1\t1.230\n2\t3\n", "line 2, column 2 (b)", ".", [[1, 1.23], [2, 3]]),
        ("1\t1.830\n2\t3.000\n", "line 1, column 2", ".", [[1, 1.83], [2, 3]]),
        ("1;1,234\n2;3\n", "line 1, column 2", ",", [[1, 1.234], [2, 3]]),
        ("b\n1,5\n2,25\n", "line 1", ",", [1.5, 2.25]),
    ],
)
def test_doubtful_marks(text, place, mark, expected):
    refused("solve", save("a", np.eye(2)), write("b.csv", text), saying=[place, "--decimal"])
    assert read_back("b.csv", 2, "--decimal", mark).tolist() == expected


def test_one_clear_decimal_settles_the_others():
    assert read_back(write("b.tsv", "1\t1.230\n2\t0.300\n"), 2).tolist() == [[1, 1.23], [2, 0.3]]


def test_one_column_beside_decimal_commas():
    files = write("a.csv", "0,5;0\n0;0,5\n"), write("b.csv", "1,5\n2,25\n")
    refused("solve", *files, saying="--decimal ,")
    assert_close(report("solve", *files, "--decimal", ",")["x"], [3, 4.5])


@pytest.mark.parametrize(
    "typed", ["1.5x", "O.5", "1..5", "about 3", "\u22121", "#N/A", "?", "12kg"]
)
def test_mistyped_first_value_is_no_header(typed):
    refused("solve", save("a", np.eye(2)), write("b.txt", typed + "\n1\n2\n"), saying="line 1")


FAULTS = {
    "word": (PLAIN + "7,eight,9\n", 'line 4, column 2 (b): "eight"'),
    "word under the header": ("a,b,c\n1,two,3\n" + ROWS, "line 2, column 2"),
    "short row under the header": ("a,b,c\n1,2\n" + ROWS, "line 2 has 2 fields"),
    "two signs": (PLAIN + "7,+-8,9\n", "line 4, column 2"),
    "long row": (PLAIN + "7,8,9,5\n", "line 4 has 4 fields"),
    "gap": ("a,b,c\n1,2,3\n\n4,,6\n", "line 4, column 2 is missing"),
    "infinity": ("1e999,2\n3,4\n", "line 1, column 1"),
    "open quote": (PLAIN + '7,"8,9\n' + ROWS, "line 4: a quoted field"),
    "text after a quote": (PLAIN + '7,"8"0,9\n', "line 4: a quoted field"),
    "mixed marks": (GERMAN + "7;8.5;9\n", "line 4, column 2"),
    "thousands": (PLAIN + '7,"8,000",9\n', "thousands"),
    "thousands throughout": ('"1,234.5"\n"2,345.5"\n"3,456.5"\n', "line 1, column 1"),
    "thousands points": ("1,5;1.234,5\n2,5;2.345,5\n", 'column 2: "1.234,5"'),
    "spreadsheet error": (PLAIN + "#DIV/0!,8,9\n", "line 4, column 1"),
    "header only": ("a,b,c\n", "no rows"),
    "comments only": ("# nothing\n\n", "no data"),
    "UTF-16": (PLAIN.encode("utf-16"), "not UTF-8"),
    "controls": (PLAIN.encode() + b"7,\x1b[2J\xc2\x9b\xff,9\n", r"\x1b[2J\xc2\x9b\xff"),
    "wide": ("1," * 100001, "limit of 100000"),
    "endless first line": ("1" * (17 << 20), "limit of 16 MiB"),
    "endless quote": (PLAIN + ROWS * 9999 + '"' + ROWS * 10**6, "line 20002: the row is longer"),
    "rows after gzip": (gzip.compress(ROWS.encode()) + ROWS.encode(), "not gzip follows"),
    "cut gzip": (gzip.compress((ROWS * 10**5).encode())[:-99], "truncated"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_fault(fault):
    text, saying = FAULTS[fault]
    refused("solve", write("a.csv", text), save("b", np.ones(2)), saying=["a.csv: ", saying])


def test_short_decimals_are_rounded_correctly():
    draw = random.Random(0)

    def digits(least, most):
        return "".join(draw.choices("0123456789", k=draw.randint(least, most)))

    def number():
        return draw.choice(["", "-"]) + digits(1, 9) + draw.choice(["", "." + digits(0, 15)])

    rows = [[number() for _ in range(100)] for _ in range(100)]
    text = "\n".join(map(",".join, rows))
    assert read_back(write("b.csv", text), 100).tolist() == [list(map(float, r)) for r in rows]


@pytest.mark.parametrize("typed", ["1.2.3", "12345678x", "1.23456789x", "1:5", "-", "1-", "1 2"])
def test_nearly_a_decimal(typed):
    text = PLAIN + f"7,{typed},9\n"
    refused("solve", write("a.csv", text), save("b", np.ones(3)), saying="line 4, column 2")


@pytest.mark.parametrize("rows", [3, 4, 300])
def test_padded_blank_rows_do_not_hide_the_delimiter(rows):
    text = "Results,\n,\na,b\n" + "1.5,31\n" * rows
    assert read_back(write("b.csv", text), rows).tolist() == [[1.5, 31]] * rows


def test_vector_on_one_line():
    assert read_back("-", 3, stdin=b"1 2 3\n").tolist() == [1, 2, 3]


def test_rows_longer_than_a_block():
    values = np.random.default_rng(0).normal(size=(2, 30000))
    np.savetxt("b.txt", values)
    np.testing.assert_array_equal(read_back("b.txt", 2), values)


def test_names_in_a_comment():
    np.savetxt("t.txt", [[0, 1], [1, 3], [2, 5]], header="made today\nx y")
    assert report("fit", "t.txt", "--target", "y")["coefficients"]["x"] == pytest.approx(2)


@pytest.mark.parametrize(
    "text",
    [
        "x  note  y\n0,5  one  2,0\n1,5  two  4,0\n",
        "note,x,y\n12345 Main Street,0.5,2\n23456 High Street,1.5,4\n",
        "Sales of 2024\n\nnote\tx\ty\n\t0.5\t2\n\t1.5\t4\n",
    ],
)
def test_text_does_not_mislead_about_the_delimiter(text):
    found = report("fit", write("t.csv", text), "--target", "y", "--columns", "x")
    assert found["coefficients"] == pytest.approx({"(intercept)": 1, "x": 2})


def test_labels_are_not_comments_or_quotes():
    write("t.csv", 'item,x,y\n#1,0,1\n12" pipe,1,3\n# of nails,2,5\n8" pipe,3,7\n')
    assert report("fit", "t.csv", "--target", "y", "--columns", "x")["rows_used"] == 4


@pytest.mark.parametrize(("delimiter", "ending"), [(",", "\n"), (";", "\r\n"), ("\t", "\r")])
def test_many_blocks_against_python(delimiter, ending):
    """Quoted line breaks and line endings fall on the boundaries between blocks."""
    draw = random.Random(1)
    pieces = ["word", " ", '"', delimiter, ending, "\u00e9", "1,2;3", "a longer piece of text"]
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, lineterminator=ending)
    writer.writerow(["x", "note", "y"])
    kept = []
    for _ in range(40000):
        x, y = draw.random(), draw.choice([draw.random()] * 9 + ["", "NA"])
        writer.writerow([x, "".join(draw.choices(pieces, k=draw.randrange(9))), y])
        kept += [] if isinstance(y, str) else [(1, x, y)]
    text, kept = file.getvalue(), np.array(kept)
    arguments = "fit", "-", "--target", "y", "--columns", "x"
    found = report(*arguments, stdin=gzip.compress(text.encode(), 1))
    assert (found["rows_used"], found["rows_dropped"]) == (len(kept), 40000 - len(kept))
    assert_close(list(found["coefficients"].values()), lapack(kept[:, :2], kept[:, 2]))
    spoilt = text + delimiter.join(["1", "", "oops"])
    refused(*arguments, stdin=spoilt.encode(), saying=f"line {text.count(ending) + 1}, column 3")


def test_several_rounds_of_blocks():
    """One thread parses 4 MiB in a round."""
    text = b"x,y\n" + (b"0,1" + b" " * 996 + b"\n1,3\n") * 20000
    arguments, one = ("fit", "-", "--target", "y"), {"OMP_NUM_THREADS": "1"}
    assert report(*arguments, stdin=text, env=one)["rows_used"] == 40000
    refused(*arguments, stdin=text + b"1\n", env=one, saying="line 40002 has 1 field")


def test_controls_in_names():
    name = "\x1b[31m\x7f\x9b\u202e<b>\u4ef7"
    write("t.csv", f"{name},y\n0,1\n1,3\n2,4\n")
    assert name in report("fit", "t.csv", "--target", "y")["coefficients"]
    assert "<b>\u4ef7" in run("fit", "t.csv", "--target", "y", env={"LC_ALL": "C"}).stdout
    refused("fit", "t.csv", "--target", "price", saying=r"\x1b[31m")
