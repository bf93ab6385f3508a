"""design, surrogate and predict, as an engineer would chain them."""

import json
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import pytest
from program import assert_close, refused, report, run, save, save_table, write
from scipy import io, sparse

INPUTS = ["--input", "a=uniform:1:3", "--input", "b=normal:-1:0.5"]
SAVED = Path(__file__).resolve().parents[1] / "fixtures" / "surrogate-1.json"


def read(path):
    table = np.genfromtxt(path, delimiter=",", names=True, deletechars="")
    return {name: np.atleast_1d(table[name]) for name in table.dtype.names}


def simulate(count, degree=3, *options):
    """y has mean 8.5, and variances 4.25^2 / 3 from a, 4.5 from b and 0.375 from both."""
    run("design", *INPUTS, "--degree", degree, "--count", count, "-o", "points.csv", *options)
    runs = read("points.csv")
    a, b = runs["a"], runs["b"]
    return runs | {"y": a * b**2 + 3 * a, "z": b, "dyda": b**2 + 3, "dydb": 2 * a * b}


def fit(runs, *options, degree=3, target="y"):
    table = save_table("runs.csv", **runs)
    return report("surrogate", table, "--target", target, *INPUTS, "--degree", degree, *options)


def check_cubic(found):
    parts = np.array([4.25**2 / 3, 4.5])
    assert_close([found["mean"], found["variance"]], [8.5, parts.sum() + 0.375])
    for key, wanted in ("sobol_first", parts), ("sobol_total", parts + 0.375):
        assert_close([found[key]["a"], found[key]["b"]], wanted / found["variance"])


def test_from_design_to_predict():
    planned = report("design", *INPUTS, "--degree", 3, "-o", "points.csv")
    assert (planned["terms"], planned["count"]) == (10, 106)
    assert list(read("points.csv")) == ["a", "b", "weight"]
    found = fit(simulate(60), "--save", "model.json", degree="auto", target="y,z")
    assert (found["degree"], found["terms"], found["rank"]) == (3, 10, 10)
    assert found["weights"] == "weight" and 0.1 < found["stability"] < 1
    check_cubic(found["outputs"]["y"])
    assert found["outputs"]["z"]["sobol_total"]["a"] == 0
    text = run("surrogate", "runs.csv", "--target", "y", *INPUTS, "--degree", 3)
    assert "using the column weight" in text.stderr and "0.5526   0.5870" in text.stdout

    write("new.csv", "note,b,a\nfirst,-1.5,2.5\nblank,0,\n")
    for model in "model.json", SAVED:
        run("predict", model, "new.csv", "-o", "out.csv", "--gradient")
        wanted = {"prediction_y": 13.125, "prediction_z": -1.5, "gradient_y_a": 5.25}
        wanted |= {"gradient_y_b": -7.5, "gradient_z_a": 0, "gradient_z_b": 1}
        assert list(read("out.csv")) == list(wanted)
        assert_close(list(read("out.csv").values()), [[value, np.nan] for value in wanted.values()])
    write("far.csv", "a,b\n2,0\n4,0\n")
    refused("predict", SAVED, "far.csv", "-o", "out.csv", saying=["row 1", "a = 4, outside"])
    run("predict", SAVED, "far.csv", "-o", "out.csv", "--extrapolate")
    assert_close(read("out.csv")["prediction_y"], [6, 12])


def test_gradients_at_some_points_for_some_outputs():
    runs = simulate(12, 3)
    runs["dydb"][::2] = np.nan
    options = "--gradient", "y:a=dyda", "--gradient", "y:b=dydb"
    check_cubic(fit(runs, *options, target="z,y")["outputs"]["y"])
    few = {name: column[:6] for name, column in runs.items()}
    check_cubic(fit(few, "--gradient", "a=dyda", "--gradient", "b=dydb")["outputs"]["y"])
    arguments = "surrogate", "runs.csv", *INPUTS, "--degree", 3
    refused(*arguments, "--target=y,z", "--gradient", "a=dyda", saying="OUTPUT:INPUT=COLUMN")
    refused(*arguments, "--target=y", saying="too few samples: 6 points cannot determine 10 terms")


def test_a_sparse_fit_has_more_terms_than_runs():
    found = fit(simulate(40, 9), "--sparse", degree=9)
    assert (found["terms"], found["terms_kept"]) == (55, 6)
    check_cubic(found["outputs"]["y"])
    runs, noises = simulate(40, 9), np.random.default_rng(0).normal(size=(9, 40))
    kept = [fit(runs | {"y": noise}, "--sparse", degree=9)["terms_kept"] for noise in noises]
    assert np.median(kept) == 1  # by chance, some term may predict one draw of noise


def test_a_mass_matrix_in_any_form():
    runs = simulate(30)
    runs |= {f"u{i}": i * runs["y"] for i in (1, 2, 3)}
    mass = sparse.diags([1.0, 4, 1], [-1, 0, 1], shape=(3, 3))
    io.mmwrite("mass.mtx", mass.tocoo(), symmetry="symmetric")
    forms = {"mass.mtx": 72, save("dense", mass.toarray()): 72, write("w.csv", "1,1,2\n"): 23}
    for path, square in forms.items():
        found = fit(runs, "--mass", path, target="u*")
        assert list(found["outputs"]) == ["u1", "u2", "u3"]
        assert_close(found["whole"]["variance"], square * found["outputs"]["u1"]["variance"])
    arguments = "surrogate", "runs.csv", "--target=u*", *INPUTS, "--degree=3", "--mass"
    refused(*arguments, save("bad", mass.toarray() - 3 * np.eye(3)), saying="not positive definite")
    refused(*arguments, save("bad", np.eye(2)), saying="is 2 x 2, but there are 3 outputs")


def test_failed_runs_and_data_with_no_design():
    runs = simulate(30)
    runs["y"][[3, 7]] = np.nan
    write("runs.csv", Path(save_table("runs.csv", **runs)).read_text().replace("nan", ""))
    done = run("surrogate", "runs.csv", "--target=y", *INPUTS, "--degree=3", "--json")
    assert "left out 2 failed runs" in done.stderr and "rows 3, 7" in done.stderr
    assert json.loads(done.stdout)["rows_dropped"] == 2
    check_cubic(json.loads(done.stdout)["outputs"]["y"])

    table = save_table("own.csv", x=np.linspace(2, 6, 9), y=np.linspace(2, 6, 9), c=np.full(9, 0.1))
    found = report("surrogate", table, "--target=y,c", "--input=x", "--degree=2")
    assert_close(found["outputs"]["y"]["variance"], 4 / 3)
    assert found["outputs"]["c"]["variance"] == 0
    assert found["outputs"]["c"]["sobol_total"] == {"x": None}
    arguments = "surrogate", table, "--target=y", "--degree=2", "--input"
    refused(*arguments, "x=uniform:2:5", saying="row 7 of the samples has x = 5.5, outside")
    assert "barely cover" in run(*arguments, "x=uniform:0:100").stderr


def test_a_design_grows_and_keeps_its_results():
    runs = simulate(30)
    save_table("runs.csv", **runs)
    run("design", *INPUTS, "--degree=3", "--count=50", "--extend=runs.csv", "-o", "more.csv")
    more, whole = read("more.csv"), simulate(50)
    assert_close(more["y"], np.r_[runs["y"], np.full(20, np.nan)])
    assert_close([more["a"], more["weight"]], [whole["a"], whole["weight"]])
    refused("design", *INPUTS, "--degree=3", "--extend=runs.csv", "-o", "runs.csv", saying="runs")


def test_a_pool_of_dependent_inputs():
    a = np.linspace(1, 3, 400)
    pool = save_table("pool.csv", b=np.sin(9 * a) / 4 - a / 2, a=a)
    runs = simulate(60, 2, "--pool", pool)
    assert set(runs["a"]) < set(a) and len(set(runs["a"])) == len(runs["a"])
    found = fit(runs, "--pool", pool, degree=2, target="z")["outputs"]["z"]
    assert_close(found["variance"], read(pool)["b"].var())
    assert found["sobol_first"] == {"a": None, "b": None}


def test_other_spaces():
    runs = simulate(80, 5)
    assert fit(runs, "--index-set=tensor", degree=2)["terms"] == 9
    check_cubic(fit(runs, "--index-set=hyperbolic", degree=5)["outputs"]["y"])
    arguments = "surrogate", "runs.csv", "--target=y", *INPUTS
    indices = write("indices.txt", "0 0\n1 0\n0 1\n1 1\n0 2\n1 2\n")
    check_cubic(report(*arguments, "--indices", indices)["outputs"]["y"])
    found = report(*arguments, "--features=30", "--length-scale=4")
    assert found["terms"] == 30 and found["outputs"]["y"]["loo_error"] < 0.01


def test_the_plot_keeps_names_as_text():
    runs = simulate(30)
    fit(runs | {"<y&>": runs["y"]}, "--plot", "plot.svg", degree=2, target="<y&>")
    root = ElementTree.parse("plot.svg").getroot()
    assert "Sobol indices of <y&>" in "".join(root.itertext())
    assert len([node for node in root.iter() if node.tag.endswith("circle")]) == 30


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--degree=2"], "name each input"),
        (INPUTS, "give --degree"),
        (["--input=a=uniform:1", "--degree=2"], "uniform:LOW:HIGH"),
        (["--input=a=cauchy:0:1", "--degree=2"], "the law must be"),
        (["--input=a=uniform:2:1", "--degree=2"], "low end must be below"),
        (["--input=a", "--degree=2"], "a needs a law"),
        ([*INPUTS, "--degree=auto"], "needs a degree"),
        ([*INPUTS, "--degree=2", "--sampling=arcsine"], "b is normal"),
        ([f"--input=x{j}=uniform:0:1" for j in range(60)] + ["--degree=6"], "limit of 1000000"),
    ],
)
def test_bad_designs_are_refused(options, words):
    refused("design", *options, "-o", "points.csv", saying=words)


def test_damaged_models_are_refused():
    write("new.csv", "a,b\n2,0\n")
    for key, value in [
        ("products", [[2, 1]] * 10),
        ("products", [[0, 1]] * 10),
        ("products", [[]]),
        ("inputs", [{"name": "a", "law": "uniform", "parameters": [1, 1]}] * 2),
        ("outputs", [{"name": "y"}]),
        ("whole", None),
    ]:
        model = json.loads(SAVED.read_text())
        model["model"][key] = value
        refused("predict", write("bad.json", json.dumps(model)), "new.csv", saying="bad.json")


def test_a_misnamed_weight_or_a_misread_law_is_pointed_out():
    runs = simulate(200, 8)
    runs["weights"] = runs.pop("weight")
    done = run("surrogate", save_table("runs.csv", **runs), "--target=y", *INPUTS, "--degree=3")
    assert "the column weights is not used" in done.stderr
    assert "warning: the samples of b" in done.stderr and "has -1 and 0.5;" in done.stderr
    done = run("design", "--input", "k=lognormal:2:0.3", "--degree", 1)
    assert "so it has mean 7.7292 and deviation 2.37" in done.stderr


def test_no_input_is_overwritten():
    table, indices = save_table("runs.csv", **simulate(20)), write("indices.csv", "0,0\n1,0\n")
    space = *INPUTS, "--indices", indices
    refused("design", *space, "-o", indices, saying="would be lost")
    for kept in indices, "points.csv":
        options = "--target=y", "--pool=points.csv", "--save", kept
        refused("surrogate", table, *space, *options, saying="would be lost")


def test_a_word_in_place_of_an_output_is_explained():
    write("runs.csv", "a,b,y\n" + "2,0,failed\n" * 3)
    saying = "is not a number; leave the outputs of a failed run blank"
    refused("surrogate", "runs.csv", "--target=y", *INPUTS, "--degree=0", saying=saying)
