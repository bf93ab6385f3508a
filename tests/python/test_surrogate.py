"""Designs and surrogates, against SciPy's polynomials and closed forms."""

import importlib.util
import json
import pickle
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import sketchfit
from scipy import sparse, special, stats

INPUTS = {"a": "uniform:1:3", "b": ("normal", -1, 0.5)}
SAVED = Path(__file__).resolve().parents[1] / "fixtures" / "surrogate-1.json"


def cubic(points):
    """Its mean is 2 * 1.25 + 3 * 2, since E b^2 = 1.25."""
    a, b = points.T
    return a * b**2 + 3 * a


def cubic_gradient(points):
    a, b = points.T
    return np.column_stack([b**2 + 3, 2 * a * b])


def close(found, wanted, tolerance=1e-12):
    assert np.shape(found) == np.shape(wanted)
    np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


@pytest.mark.parametrize(
    ("law", "rule", "frozen"),
    [
        ("uniform:-1:1", lambda n: special.roots_legendre(n), stats.uniform(-1, 2)),
        ("arcsine:-1:1", lambda n: special.roots_chebyt(n), stats.arcsine(-1, 2)),
        ("normal:0:1", lambda n: special.roots_hermitenorm(n), stats.norm()),
        ("gamma:0.4:1", lambda n: special.roots_genlaguerre(n, -0.6), stats.gamma(0.4)),
        ("beta:5:0.3:-1:1", lambda n: special.roots_jacobi(n, -0.7, 4), stats.beta(5, 0.3, -1, 2)),
    ],
)
def test_bases_and_draws_follow_their_laws(law, rule, frozen):
    nodes, weights = rule(21)
    matrix = sketchfit.Space(law, 20).evaluate(nodes)
    close(matrix.T * weights / weights.sum() @ matrix, np.eye(21))
    points = sketchfit.design(law, 0, 50000, sampling="inputs").points
    assert stats.kstest(points[:, 0], frozen.cdf).pvalue > 1e-3


@pytest.mark.parametrize("index", [1, 3, 12, 40])
def test_one_term_is_drawn_by_its_square(index):
    points = sketchfit.design("uniform:-1:1", indices=[[index]], count=300000).points
    square = (np.polynomial.Legendre.basis(index) ** 2 * (index + 0.5)).integ(lbnd=-1)
    assert stats.kstest(points[:, 0], square).pvalue > 1e-3


def test_a_design_and_its_fit():
    points, weights = sketchfit.design(INPUTS, 3)
    assert points.shape == (106, 2) and abs(weights.sum() - 1) < 0.3
    model = sketchfit.surrogate(points, cubic(points), INPUTS, "auto", weights=weights)
    assert (model.degree, model.terms, model.rank, model.status) == (3, 10, 10, "ok")
    by_a, by_b, both = 4.25**2 / 3, 4 * 1.125, 1.125 / 3
    close(model.mean, 8.5)
    close(model.variance, by_a + by_b + both)
    close(model.sobol_first * model.variance, [by_a, by_b])
    close(model.sobol_total * model.variance, [by_a + both, by_b + both])
    fresh = np.array([[1.5, 0.2], [3, -2]])
    close(model.predict({"b": fresh[:, 1], "a": fresh[:, 0]}), cubic(fresh))
    close(model.gradient(fresh), cubic_gradient(fresh))
    space = sketchfit.Space(INPUTS, indices=model.indices)
    close(space.evaluate(fresh) @ model.coefficients, cubic(fresh))
    with pytest.raises(ValueError, match="row 1 of the points has a = 4, outside"):
        model.predict([[2, 0], [4, 0]])
    close(model.predict([[4, 0]], extrapolate=True), [12])

    more = sketchfit.design(INPUTS, 3, 150, extend=sketchfit.Design(points, weights))
    close(more.weights, sketchfit.design(INPUTS, 3, 150).weights)


def test_complex_traces_with_some_gradients_and_a_mass_matrix():
    points, weights = sketchfit.design(INPUTS, 3, 8)
    shape = np.exp(1j * np.arange(6)).reshape(2, 3)
    values = cubic(points)[:, None, None] * shape
    gradients = cubic_gradient(points)[:, None, None, :] * shape[..., None]
    gradients[::2] = np.nan
    mass = sparse.diags([1.0, 4, 1], [-1, 0, 1], shape=(6, 6))
    for form in mass, mass.toarray(), np.arange(1, 7):
        model = sketchfit.surrogate(
            points, values, INPUTS, 3, weights=weights, gradients=gradients, mass=form
        )
        close(model.mean, 8.5 * shape)
        flat = shape.ravel()
        square = flat.conj() @ (form @ flat if form.ndim == 2 else form * flat)
        close(model.whole.mean_norm, 8.5 * np.sqrt(square.real))
        close(model.whole.sobol_total, model.sobol_total[1, 2])
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy.gradient(points), model.gradient(points))
    close(copy.gradient(points)[1::2], gradients[1::2])


def test_a_boundary_value_problem_is_solved_from_its_equation():
    inside = sketchfit.design("uniform:0:2", 16, 60).points
    equation = sketchfit.Equations(inside, {2: 1, 0: 1 + inside[:, 0]}, inside * np.sin(inside))
    model = sketchfit.surrogate([0, 2], [0, np.sin(2)], "uniform:0:2", 16, equations=equation)
    close(model.predict(inside), np.sin(inside[:, 0]))


def test_a_basis_of_the_callers():
    def decays(points, orders=(0,)):
        return (-np.arange(3.0)) ** orders[0] * np.exp(-points * np.arange(3))

    space = sketchfit.Space(1, function=decays, terms=3)
    points, weights = sketchfit.design(space, count=30, pool=np.linspace(0, 5, 500))
    model = sketchfit.surrogate(points, 2 - np.exp(-2 * points[:, 0]), space, weights=weights)
    close(model.coefficients, [2, 0, -1])
    close(model.gradient([0.0]), [[2]])
    with pytest.raises(ValueError, match="cannot be saved"):
        model.save("model.json")
    with pytest.raises(ZeroDivisionError):
        sketchfit.surrogate(points, weights, 1, function=lambda points: 1 / 0, terms=3)


def test_features_and_sparse_fits_learn_a_smooth_function():
    laws = ["uniform:-1:1"] * 6
    points, fresh = np.random.default_rng(0).uniform(-1, 1, (2, 150, 6))

    def function(x):
        return np.exp(x[:, 0] * x[:, 3] / 2) + np.sin(x[:, 5])

    for options, limit in ({"degree": 6, "sparse": True}, 2e-3), ({"features": 70}, 0.2):
        model = sketchfit.surrogate(points, function(points), laws, left_out=True, **options)
        error = np.sqrt(np.mean((model.predict(fresh) - function(fresh)) ** 2))
        assert error < limit and 0.4 < model.loo_error / error < 4
    close(np.sqrt(np.mean((model.left_out - function(points)) ** 2)), model.loo_error)


def test_faults_are_named():
    points = sketchfit.design(INPUTS, 3, 12).points
    values = cubic(points)
    values[[2, 5]] = np.nan
    with pytest.warns(RuntimeWarning) as caught:
        assert sketchfit.surrogate(points, values, INPUTS, 3).loo_error == np.inf
    assert "2 failed runs" in str(caught[0].message)
    assert "no sample can be spared" in str(caught[-1].message)
    for arguments, words in [
        ({"degree": 4}, "too few samples: 10 points, without the failed runs, cannot determine 15"),
        ({"degree": 1, "mass": [-1]}, "not positive definite"),
        ({"degree": 1, "gradients": np.zeros((12, 3))}, "must have \\(2,\\)"),
        ({"degree": 1, "weights": np.ones(3)}, "weights is 3 x 1, but must be 12 x 1"),
        ({"degree": 1, "index_set": "full"}, "must be one of"),
        ({}, "give a degree"),
    ]:
        with pytest.raises(ValueError, match=words):
            sketchfit.surrogate(points, values, INPUTS, **arguments)
    with pytest.raises(ValueError, match="the law of a is 'uniform:1'"):
        sketchfit.design({"a": "uniform:1"}, 2)


def test_a_version_1_file_loads():
    model = sketchfit.load(SAVED)
    assert (model.inputs, model.outputs) == (["a", "b"], ["y", "z"])
    close(model.predict([[2.5, -1.5]]), [[2.5 * 1.5**2 + 7.5, -1.5]])


def test_arrays_on_a_gpu_stay_there(gpu):
    points, weights = sketchfit.design(INPUTS, 3, 40)
    there = [gpu.asarray(array) for array in (points, cubic(points), weights)]
    model = sketchfit.surrogate(there[0], there[1], INPUTS, 3, weights=there[2])
    assert model.device == "cuda:0"
    close(model.predict(there[0]).get(), cubic(points))


def test_the_manual_and_the_benchmarks_run(monkeypatch, capsys):
    root = Path(__file__).resolve().parents[2]
    names = {}
    manual = (root / "docs/surrogates.md").read_text()
    for example in re.findall(r"```python\n(.*?)```", manual, re.S):
        exec(example, names)
    close(names["sine"].predict([1.0]), [np.sin(1)], 1e-10)

    monkeypatch.syspath_prepend(root / "bench/python")
    monkeypatch.setattr(sys, "argv", ["samples_needed", "--quick"])
    runpy.run_module("samples_needed", run_name="__main__")
    assert "| 1 uniform | 39 | 40 |" in capsys.readouterr().out
    if importlib.util.find_spec("torch"):
        monkeypatch.setattr(sys, "argv", ["surrogates", "--quick", "--json", "--torch", "cpu"])
        runpy.run_module("surrogates", run_name="__main__")
        assert max(row["error"] for row in json.loads(capsys.readouterr().out)["rows"]) < 1e-12


def test_the_search_for_a_degree_ends_with_the_fit_of_that_degree():
    inputs = ["uniform:-1:1"] * 3
    points, weights = sketchfit.design(inputs, 12, 900)
    values = np.exp(points.sum(1)) + 1e-6 * np.sin(1e5 * points[:, 0])
    for left_out in False, True:
        options = {"weights": weights, "left_out": left_out}
        chosen = sketchfit.surrogate(points, values, inputs, "auto", **options)
        fits = [sketchfit.surrogate(points, values, inputs, d, **options) for d in range(9, 13)]
        fixed = min(fits, key=lambda model: model.loo_error)
        assert chosen.degree == fixed.degree
        for name in ["coefficients", "loo_error", "stability", "sobol_total"]:
            close(getattr(chosen, name), getattr(fixed, name))
    close(chosen.left_out, fixed.left_out)


def test_a_sparse_search_reaches_the_interactions_of_a_hundred_inputs():
    points = np.random.default_rng(0).uniform(-1, 1, (120, 100))
    values = points[:, 3] + 3 * points[:, 7] * points[:, 50]
    model = sketchfit.surrogate(points, values, ["uniform:-1:1"] * 100, "auto", sparse=True)
    assert (model.degree, model.terms_kept) == (2, 3)
    close(model.sobol_total[[3, 7, 50]], [0.25, 0.75, 0.75])
    with pytest.warns(RuntimeWarning, match="still falling at degree 1"):
        many = np.random.default_rng(0).uniform(-1, 1, (5200, 100))
        sketchfit.surrogate(many, many[:, 0] + many[:, 1] ** 2 / 9, ["uniform:-1:1"] * 100, "auto")


def test_numbers_that_may_mislead_come_with_a_warning():
    points, weights = sketchfit.design("normal:0:1", 6, 200)
    assert not sketchfit.surrogate(points, points**2, "normal:0:1", 6, weights=weights).warnings
    with pytest.warns(RuntimeWarning, match="no weights were lost"):
        sketchfit.surrogate(points, points**2, "normal:0:1", 6)
    with pytest.warns(RuntimeWarning, match="explains none of that"):
        sketchfit.surrogate(points, points, "normal:0:1", 0, weights=weights)


def test_an_input_without_a_law_is_uniform_over_its_points():
    x = np.linspace(2, 8, 9)
    close(sketchfit.surrogate({"x": x}, x, {"x": None}, 2).variance, 3.0)
    with pytest.raises(ValueError, match="x0 never varies"):
        sketchfit.surrogate(0 * x, x, [None], 2)
    with pytest.raises(ValueError, match="must be a list of laws"):
        sketchfit.surrogate(x, x, None, 2)


@pytest.mark.parametrize("gap", [1, 1e-11])
@pytest.mark.parametrize("degree", [1, 3])
def test_a_pool_must_keep_the_dependencies_of_the_samples(gap, degree):
    """However nearly parallel two other inputs are."""
    p, apart, u = np.random.default_rng(0).uniform(-1, 1, (3, 400))
    x, laws = np.column_stack([p, 0.9 * p + 0.1 * gap * apart, u, u]), ["uniform:-1:1"] * 4

    def fit(pool):
        with pytest.warns(RuntimeWarning):
            return sketchfit.surrogate(x[:200], (p + u)[:200], laws, degree, pool=pool)

    alike = fit(x[200:])
    close([alike.mean, alike.variance], [np.mean((p + u)[200:]), np.var((p + u)[200:])])
    for pool in None, x[200:] * [1, 1, 1, -1], x[200:] * [1, 1, 1, 1 - 1e-6]:
        model = fit(pool)
        assert np.isnan([model.mean, model.variance, *model.sobol_total]).all()


def test_a_pool_must_not_vary_a_term_that_is_zero_in_the_samples():
    x, laws = np.linspace(-1, 1, 20)[:, None], ["uniform:-1:1"] * 2
    with pytest.warns(RuntimeWarning):
        alike = sketchfit.surrogate(x * [1, 0], x[:, 0], laws, 1, pool=x * [0.5, 0])
        other = sketchfit.surrogate(x * [1, 0], x[:, 0], laws, 1, pool=x * [0, 1])
    close(alike.variance, np.var(x / 2))
    assert np.isnan(other.variance)


def test_extending_from_a_pool_repeats_no_run():
    pool = np.linspace(-1, 1, 40)
    first = sketchfit.design("uniform:-1:1", 4, 20, pool=pool)
    more = sketchfit.design("uniform:-1:1", 4, 45, pool=pool, extend=first)
    assert len(first.points) < len(np.unique(more.points)) == len(more.points)
    close(more.points[: len(first.points)], first.points)
    whole = sketchfit.design("uniform:-1:1", 4, 100, pool=pool, extend=more)
    share = len(more.points) / 100
    close(
        whole.weights, np.pad(share * more.weights, (0, 40 - len(more.points))) + (1 - share) / 40
    )
    assert len(sketchfit.design("uniform:-1:1", 4, 50, pool=pool, extend=whole).points) == 40


@pytest.mark.parametrize("distinct", [70_000, 900])
def test_many_runs_are_merged_as_numpy_merges_them(distinct):
    random = np.random.default_rng(0)
    which = random.permutation(70_000) % distinct
    x, y = random.uniform(-1, 1, distinct)[which], random.normal(size=70_000)
    y += 9 * x
    model = sketchfit.surrogate(x, y, "uniform:-1:1", 1, left_out=True)
    others = which != which[-1]
    close(model.left_out[-1], np.polyval(np.polyfit(x[others], y[others], 1), x[-1]), 1e-11)
    x[[69_001, 69_900]] = 2
    with pytest.raises(ValueError, match="row 69001 of the samples"):
        sketchfit.surrogate(x, y, "uniform:-1:1", 1)


@pytest.mark.parametrize("count", [True, 12])
def test_noisy_sparse_fit_matches_a_fit_on_the_true_terms(count):
    random = np.random.default_rng(3)
    space, points = sketchfit.Space(["uniform:-1:1"] * 8, 4), random.uniform(-1, 1, (200, 8))
    used = [0, *np.sort(1 + random.choice(space.terms - 1, 12, replace=False))]
    a = space.evaluate(points)[:, used]
    values = a @ random.uniform(1, 2, (13, 3)) + random.normal(0, 0.01, (200, 3))
    model = sketchfit.surrogate(points, values, space, sparse=count)
    assert model.indices.tolist() == space.indices[used].tolist()
    np.testing.assert_allclose(model.coefficients, np.linalg.lstsq(a, values, rcond=None)[0], 1e-10)
    np.testing.assert_allclose(model.loo_error, 0.01, 0.2)


def test_sparse_fit_of_many_equal_terms():
    """Steps alone go astray here."""
    random = np.random.default_rng(5)
    space, points = sketchfit.Space(["uniform:-1:1"] * 8, 4), random.uniform(-1, 1, (100, 8))
    used = [0, *np.sort(1 + random.choice(space.terms - 1, 20, replace=False))]
    model = sketchfit.surrogate(points, space.evaluate(points)[:, used].sum(1), space, sparse=True)
    np.testing.assert_allclose(model.coefficients, np.ones(21), 1e-12)


@pytest.mark.parametrize("known", [0, 40, 900])
def test_sparse_fit_of_many_samples(known):
    """The folds are reduced to triangles: of the values alone, or of the derivatives too."""
    random = np.random.default_rng(known)
    space, points = sketchfit.Space(["uniform:-1:1"] * 3, 4), random.uniform(-1, 1, (900, 3))
    truth = np.zeros(space.terms)
    truth[[0, 2, 11, 30]] = 1, -2, 0.5, 0.1
    gradients = np.transpose(
        [space.evaluate(points, orders) @ truth for orders in np.eye(3, dtype=int)]
    )
    gradients[known:] = np.nan
    for noise in (0, 0.01):
        values = space.evaluate(points) @ truth + random.normal(0, noise, 900)
        model = sketchfit.surrogate(points, values, space, gradients=gradients, sparse=True)
        assert model.indices.tolist() == space.indices[truth != 0].tolist()
        np.testing.assert_allclose(model.coefficients, truth[truth != 0], 0, 1e-13 + noise / 5)
        assert model.loo_error == pytest.approx(noise, 0.1, 1e-13)


@pytest.mark.filterwarnings("ignore:the error of")
@pytest.mark.parametrize("options", [{"degree": "auto"}, {"degree": 3, "sparse": True}])
def test_many_samples_show_a_faint_signal(options):
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (30000, 2))
    values = 0.1 * 3**0.5 * points[:, 1] + random.normal(size=30000)
    model = sketchfit.surrogate(points, values, ["uniform:-1:1"] * 2, **options)
    assert model.variance == pytest.approx(0.01, 0.3) and model.terms_kept <= 3


@pytest.mark.parametrize("law", ["uniform:0:1", None])
def test_unnamed_inputs_take_the_names_of_a_frame(law):
    points = np.random.default_rng(0).random((200, 2))
    frame = pytest.importorskip("pandas").DataFrame(points, columns=["a", "b"])
    model = sketchfit.surrogate(frame, points @ [1, 10], [law, law], 1)
    np.testing.assert_allclose(model.predict(frame[["b", "a"]]), points @ [1, 10])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("choice", [False, True])
def test_a_lucky_fit_of_noise_has_a_warning(choice):
    random, lucky = np.random.default_rng(3), 0
    for _ in range(150):
        points, values = random.uniform(-1, 1, 8), random.normal(size=8)
        model = sketchfit.surrogate(
            points, values, "uniform:-1:1", "auto", sparse=choice, most_degree=6
        )
        if np.sqrt(1 + model.mean**2 + model.variance) > 4 * model.loo_error:
            lucky += 1
            assert model.warnings
    assert lucky


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_far_higher_degree_does_not_win_by_luck():
    random = np.random.default_rng(0)
    for _ in range(200):
        points, noise = random.uniform(-1, 1, 40), random.normal(0, 0.01, 40)
        model = sketchfit.surrogate(points, points + noise, "uniform:-1:1", "auto", most_degree=16)
        assert model.degree < 10
