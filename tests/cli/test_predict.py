"""Saved models, and `predict`."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from program import ROOT, assert_close, lapack, refused, report, run, save_table, write
from scipy import stats

FIXTURE = ROOT / "tests/fixtures/regression-1.json"


def predict(model, text, *arguments):
    done = run("predict", model, write("new.csv", text), "-o", "out.csv", *arguments)
    header, *rows = Path("out.csv").read_text().splitlines()
    cells = [[float(cell.strip('"') or "nan") for cell in row.split(",")] for row in rows]
    return header, np.array(cells), done


def test_version_1_still_loads():
    """It is the fit of 0.8 + 1.8 x in the group a, and of 3.5 + 2 x in b."""
    text = "note;G;X\nu;b;2\nv;a;0,5\nw;c;1\n;;\nx;a;NA\ny;b;inf\n"
    header, found, done = predict(FIXTURE, text, "--json")
    assert header == "prediction"
    assert_close(found[:, 0], [7.5, 1.7, *[np.nan] * 4])
    facts = json.loads(done.stdout)
    assert (facts["rows"], facts["rows_blank"], facts["unseen_levels"]) == (6, 4, {"G": ["c"]})
    assert 'level "c" of "G"' in done.stderr
    _, bounds, _ = predict(FIXTURE, "x,g\n1.5,a\n", "--interval=confidence")
    assert_close(bounds[0], 3.5 + np.array([0, -1, 1]) * 2.7764451051977987 * (0.45 / 4) ** 0.5)


def test_intervals_with_weights_and_several_targets():
    x, y, z, w = np.random.default_rng(0).uniform(1, 2, size=(4, 25))
    save_table("t.csv", x=x, y=y, z=z, w=w)
    run("fit", "t.csv", "--target=y,z", "--degree=2", "--weights=w", "--save", "m.json.gz")
    header, found, _ = predict("m.json.gz", "w,x\n4,3\n", "--interval", "--confidence", 0.8)
    assert header == "prediction_y,prediction_z,lower_y,lower_z,upper_y,upper_z"
    a, b, new = np.vander(x, 3, True), np.column_stack([y, z]), np.array([1, 3, 9])
    variance = w @ (b - a @ lapack(a, b, w)) ** 2 / 22
    half = stats.t.ppf(0.9, 22) * np.sqrt(
        variance * (new @ np.linalg.solve(a.T * w @ a, new) + 0.25)
    )
    centre = new @ lapack(a, b, w)
    assert_close(found[0], [*centre, *(centre - half), *(centre + half)], 1e-9)


def test_doubles_are_exact_and_names_stay_text():
    x, y = np.random.default_rng(0).normal(size=(2, 9))
    save_table("t.csv", **{"=SUM(A1)": x, "@a\x1b\x7f": y, "b": x * y})
    options = "--target", "@a\x1b\x7f,b", "--no-intercept", "--save", "m.json"
    coefficients = report("fit", "t.csv", *options)["coefficients"]
    assert Path("m.json").read_text().rstrip("\n").isprintable()
    header, found, _ = predict("m.json", "'=SUM(A1)\n1\n")
    assert header == r"prediction_@a\x1b\x7f,prediction_b"
    assert found[0].tolist() == [by_term["=SUM(A1)"] for by_term in coefficients.values()]


def test_what_the_fit_does_not_determine_is_blank():
    write("t.csv", "u,v,zero,y\n1,2,0,3\n2,4,0,5\n3,6,0,7\n4,8,0,9\n")
    run("fit", "t.csv", "--target", "y", "--save", "m.json")
    _, found, done = predict("m.json", "u,v,zero\n10,20,0\n10,21,0\n1,2,1\n")
    assert_close(found[:, 0], [21, np.nan, np.nan])
    assert "does not determine 2 rows" in done.stderr


def blanks(fitted, new, *options):
    """Which new rows get no prediction. Every fitted row must get one."""
    save_table("t.csv", **fitted)
    save_table("other.csv", **dict(zip(fitted, np.transpose(new))))
    found = report("fit", "t.csv", "--target", "y", "--save", "m.json", *options)
    assert np.isfinite(predict("m.json", Path("t.csv").read_text())[1]).all()
    _, values, _ = predict("m.json", Path("other.csv").read_text())
    return found["dependent"], np.isnan(values[:, 0]).tolist()


@pytest.mark.parametrize("gap", [1e-8, 1e-12])
@pytest.mark.parametrize("weights", [(0, 0), (-40, -37), (30, 70)])
def test_nearly_parallel_terms_hide_no_other_dependency(gap, weights):
    random = np.random.default_rng(0)
    p, apart, u, y = random.normal(size=(4, 200))
    w = 10 ** random.uniform(*weights, 200)
    w[:20] = w.max()
    fitted = {"p": p, "q": p + gap * apart, "u": u, "v": 3 * u, "w": w, "y": y}
    new = [[1, 1, 1, 3], [1, 1, 1, 3 + 1e-6], [1, 1, 1, 3.01], [1, 1 + 1e4 * gap, 1e9, 3e9]]
    assert blanks(fitted, new, "--weights", "w") == (["u", "v"], [False, True, True, False])


def test_a_large_offset_hides_no_dependency():
    random = np.random.default_rng(0)
    start, taken = 1.7e9 + random.uniform(0, 86400, 200), random.uniform(1, 60, 200)
    fitted = {"start": start, "taken": taken, "end": start + taken, "y": random.normal(size=200)}
    new = [[1.8e9, 30, 1.8e9 + 30], [1.7e9, 30, 1.7e9 + 31]]
    assert blanks(fitted, new) == (["start", "taken", "end"], [False, True])


@pytest.mark.parametrize("weight", [1, 1e-6])
def test_a_fitted_row_that_bends_a_dependency_without_raising_the_rank(weight):
    u, y = np.random.default_rng(0).normal(size=(2, 2000))
    v, w = u.copy(), np.ones(2000)
    u[0], v[0], w[0] = 0, 5e-13 / np.sqrt(weight), weight
    fitted, new = {"u": u, "v": v, "w": w, "y": y}, [[1, 1], [1, 1 + 1e-7]]
    assert blanks(fitted, new, "--weights", "w", "--no-intercept") == (["u", "v"], [False, True])


def test_many_unseen_levels_and_standard_output():
    text = "x,g\n" + "".join(f"0,k{i}\n" for i in range(3000)) + "0,b\n"
    lines = run("predict", FIXTURE, "-", stdin=text.encode()).stdout.splitlines()
    assert lines[1:-1] == ['""'] * 3000 and float(lines[-1]) == pytest.approx(3.5)


def test_a_model_with_no_predictors():
    run("fit", write("t.csv", "y\n1\n3\n"), "--target", "y", "--save", "m.json")
    assert_close(predict("m.json", "other\na\nb\nc\n")[1], [[2]] * 3)


def test_a_late_fault_keeps_the_old_output():
    write("new.csv", "x,g\n" + "1,a\n" * 100000 + "one,a\n")
    refused("predict", FIXTURE, "new.csv", "-o", write("out.csv", "old"), saying="line 100002")
    assert Path("out.csv").read_text() == "old" and sorted(os.listdir()) == ["new.csv", "out.csv"]


SAVED = FIXTURE.read_text()
DAMAGE = {
    "cut short": (SAVED[:-40], "damaged: line 1"),
    "newer": (SAVED.replace('"version": 1', '"version": 2'), "version 2"),
    "other kind": (SAVED.replace('"regression"', '"forest"'), 'kind "forest"'),
    "other JSON": ('{"a": 1}', "not a model"),
    "the table": ("x,g\n1,a\n", "the model comes first"),
    "deep": ("[" * 40 + "]" * 40, "limit of 32"),
    "endless": ("[" * 100000, "limit of 32"),
    "levels out of order": (SAVED.replace('["a", "b"]', '["b", "a"]'), '"levels"'),
    "renamed term": (SAVED.replace('"g=b"', '"g=a"'), '"terms"'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_models(damage):
    text, saying = DAMAGE[damage]
    refused("predict", write("m.json", text), write("new.csv", "x,g\n1,a\n"), saying=saying)


def test_refusals():
    refused("predict", FIXTURE, write("new.csv", "xx,g\n1,a\n"), saying='no column "x"')
    refused("predict", FIXTURE, "new.csv", "-o", "new.csv", saying="is the input")
    run("fit", write("t.csv", "x,y\n1,1\n2,3\n"), "--target=y", "--ridge=1", "--save=m.json")
    refused("predict", "m.json", "t.csv", "--interval", saying="no intervals")
    os.truncate("m.json", 513 << 20)
    refused("predict", "m.json", "t.csv", saying="limit of 512 MiB")
