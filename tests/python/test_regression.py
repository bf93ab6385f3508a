"""`fit` on frames and dicts, against LAPACK and statsmodels."""

import datetime
import pickle
from pathlib import Path

import numpy as np
import pytest
import sketchfit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

FIXTURE = Path(__file__).parents[1] / "fixtures" / "regression-1.json"


def make_data(rows=120):
    random = np.random.default_rng(rows)
    x, g = random.normal(size=rows), random.choice(["b", "c", "a"], rows)
    y = 1 + x + (g == "c") * x + random.normal(size=rows) * (1 + x**2)
    return {"x": x, "g": g, "w": random.uniform(1, 3, rows), "y": y}


def design(data):
    x, g = data["x"], data["g"]
    return np.column_stack([np.ones(len(x)), x, g == "b", g == "c", x * (g == "b"), x * (g == "c")])


def values(by_name):
    return list(by_name.values())


def test_terms_against_lapack():
    data = make_data()
    fit = sketchfit.fit(data, "Y", weights="w", interactions=["x:g"], check=True)
    assert fit.terms == ["(intercept)", "x", "g=b", "g=c", "x:g=b", "x:g=c"]
    root = np.sqrt(data["w"])
    expected = np.linalg.lstsq(design(data) * root[:, None], data["y"] * root, rcond=None)[0]
    assert_allclose(values(fit.coefficients), expected, 1e-12)
    assert_allclose(fit.predict(data), design(data) @ expected, 1e-11)
    assert (fit.status, fit.solve.reads, fit.levels) == ("ok", 1, {"g": ["a", "b", "c"]})
    assert fit.table()["coefficient"] == fit.solve.x.tolist() and "x:g=c" in str(fit)


@pytest.mark.parametrize("errors", ["classical", "hc0", "hc1", "hc2", "hc3"])
def test_summary_against_statsmodels(errors):
    linear = pytest.importorskip("statsmodels.regression.linear_model")
    data = make_data()
    a, root = design(data), np.sqrt(data["w"])
    kind = "nonrobust" if errors == "classical" else errors.upper()
    theirs = linear.WLS(data["y"], a, data["w"]).fit(cov_type=kind, use_t=True)
    fit = sketchfit.fit(data, "y", weights="w", interactions="all", robust=errors, confidence=0.9)
    assert_allclose(values(fit.standard_errors), theirs.bse, 1e-11)
    assert_allclose(values(fit.p_values), theirs.pvalues, 1e-10)
    assert_allclose(values(fit.confidence_intervals), theirs.conf_int(0.1), 1e-9)
    assert_allclose([fit.f_value, fit.f_p_value], [theirs.fvalue, theirs.f_pvalue], 1e-10)
    assert_allclose(fit.adjusted_r_squared, theirs.rsquared_adj, 1e-12)
    expected = theirs.get_prediction(a, weights=data["w"])
    for interval in "prediction", "confidence":
        bounds = expected.conf_int(obs=interval == "prediction", alpha=0.1)
        assert_allclose(fit.predict(data, interval=interval)[1:], bounds.T, 1e-9)
    influence = linear.OLS(data["y"] * root, a * root[:, None]).fit().get_influence()
    assert_allclose(fit.diagnose(data).leverage, influence.hat_matrix_diag, 1e-11)
    assert_allclose(fit.diagnose(data).standardised, influence.resid_studentized_internal, 1e-9)


PLAIN = {
    "n": [1, None, 3, 4, 8, 2, 7, 5, 9],
    "g": ["u", "v", None, "v", "u", "u", "v", "u", "v"],
    "day": [datetime.date(2024, 2, 20 + i * i % 10) for i in range(9)],
    "flag": [True, False, True, True, False, False, False, True, True],
    "y": [3.0, 1, 4, 1, 5, 9, 2, 6, 5],
}


def as_pandas():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(PLAIN).astype({"n": "Int64", "g": "category", "flag": "boolean"})
    return frame.assign(day=pandas.to_datetime(frame["day"], utc=True))


FORMS = {
    "lists": lambda: PLAIN,
    "text": lambda: {name: ["NA" if v is None else str(v) for v in PLAIN[name]] for name in PLAIN},
    "masked": lambda: {**PLAIN, "n": np.ma.masked_equal([n or 0 for n in PLAIN["n"]], 0)},
    "datetime64": lambda: {**PLAIN, "day": np.array(PLAIN["day"], "datetime64[D]")},
    "pandas": lambda: pytest.importorskip("pandas").DataFrame(PLAIN),
    "pandas, typed": as_pandas,
    "polars": lambda: pytest.importorskip("polars").DataFrame(PLAIN),
    "blocks": lambda: ({name: PLAIN[name][i : i + 4] for name in PLAIN} for i in (0, 4, 8)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_one_answer(form):
    rows = [row for row in zip(*PLAIN.values()) if None not in row]
    a = [[1, n, g == "v", (day - datetime.date(1970, 1, 1)).days, f] for n, g, day, f, _ in rows]
    expected = np.linalg.lstsq(np.array(a, float), [row[-1] for row in rows], rcond=None)[0]
    fit = sketchfit.fit(FORMS[form](), "y")
    assert [term.lower() for term in fit.terms] == ["(intercept)", "n", "g=v", "day", "flag=true"]
    assert (fit.rows_used, fit.rows_dropped) == (7, 2)
    assert_allclose(values(fit.coefficients), expected, 1e-9)


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_many_levels_in_blocks(order):
    """One category is fitted through its means, while another gains its base level late."""
    random, rows = np.random.default_rng(0), 6000
    g = random.integers(0, 60, rows)
    g = -np.sort(-g) if order == "sorted" else np.where(np.arange(rows) < 3000, g % 30 + 30, g)
    h = np.where(np.arange(rows) > 5000, random.integers(0, 3, rows), random.integers(1, 3, rows))
    x, w = random.normal(size=rows), random.choice([0, 0.3, 7.1], rows)
    y = 1e6 + x + g + h + random.normal(size=rows)
    data = {"h": h, "g": g + 10, "x": x, "w": w, "y": np.where(np.arange(rows) % 50, y, np.nan)}
    blocks = [{name: data[name][i : i + 700] for name in data} for i in range(0, rows, 700)]
    options = {"categorical": ["g", "h"], "weights": "w", "interactions": "x:h", "check": True}
    fit = sketchfit.fit(blocks, "y", **options)
    a = np.column_stack([h >= 0, h == 1, h == 2, np.eye(60)[g, 1:], x, x * (h == 1), x * (h == 2)])
    root = np.sqrt(w) * ~np.isnan(data["y"])
    expected, squares, *_ = np.linalg.lstsq(a * root[:, None], (y - 1e6) * root, rcond=None)
    assert_allclose(values(fit.coefficients)[1:], expected[1:], rtol=0, atol=1e-11)
    assert_allclose(fit.coefficients["(intercept)"], 1e6 + expected[0], 1e-15)
    assert_allclose(fit.residual_norm**2, squares[0], 1e-12)


def test_means_do_not_drift_from_a_dependency():
    random, rows = np.random.default_rng(0), 400_000
    g, x = np.arange(rows) * 2 // rows, random.integers(0, 100, rows) / 8
    data = {"g": g, "x": x, "shifted": 3 * x + 1000, "of_g": g / 3, "y": random.normal(size=rows)}
    fit = sketchfit.fit(data, "y", categorical="g")
    assert (fit.rank, fit.dependent) == (3, fit.terms)


def test_a_light_outlier_comes_first():
    data = {"y": [1e15, 0.1, 0.3, 0.7, 0.9], "w": [1e-40, 1, 1, 1, 1]}
    plain = sketchfit.fit(data, "y", weights="w")
    grouped = sketchfit.fit({**data, "g": list("aaabb")}, "y", weights="w")
    assert_allclose(
        values(plain.coefficients) + values(grouped.coefficients), [0.5, 0.2, 0.6], 1e-14
    )


def test_strided_columns_and_several_targets():
    a = np.random.default_rng(0).normal(size=(50, 4))
    data = {0: a[::-1, 0], 1: a[:, 1].astype(np.float32), "y": a[:, 2], "z": a[:, 3]}
    fit = sketchfit.fit(data, ["z", "y"], intercept=False)
    x = np.column_stack([data[0], data[1]])
    expected = np.linalg.lstsq(x, a[:, [3, 2]], rcond=None)[0]
    assert_allclose(values(fit.coefficients["y"]), expected[:, 1], 1e-12)
    assert_allclose(fit.predict(data), x @ expected, 1e-11)
    assert fit.predict({0: [], 1: []}).shape == (0, 2)


def test_saving_and_pickling_are_exact():
    data = make_data()
    fit = sketchfit.fit(data, "y", degree=3, robust="HC3")
    fit.save(Path("m.json"))
    for copy in sketchfit.load("m.json"), pickle.loads(pickle.dumps(fit)):
        assert copy.table() == fit.table() and copy.f_p_value == fit.f_p_value
        assert_array_equal(*(m.predict(data, interval="prediction") for m in (copy, fit)))
    assert sketchfit.load(FIXTURE).predict({"x": [2], "g": ["b"]}) == pytest.approx([7.5])
    Path("m.json").write_text(Path("m.json").read_text()[:-99])
    with pytest.raises(ValueError, match="damaged"):
        sketchfit.load("m.json")
    with pytest.raises(OSError, match="absent.json"):
        sketchfit.load("absent.json")
    for use in fit.save, sketchfit.load:
        with pytest.raises(ValueError, match="null character"):
            use("m.json\0.new")


def test_rows_that_cannot_be_predicted():
    data = {"k": ["1.0", "2.0", "1.0", "2.0"], "y": [1, 5, 3, 7]}
    fit = sketchfit.fit(data, "y", categorical="k")
    with pytest.warns(UserWarning, match="level '3' of 'k'"):
        assert_allclose(fit.predict({"k": [2, None, 3, 1]}), [6, np.nan, np.nan, 2])


@pytest.mark.parametrize(
    ("data", "options", "saying"),
    [
        ({"x": ["1", "2", "ten"]}, {}, "row 2 of 'x': 'ten' is not a number"),
        ({"x": ["2024-01-01", "soon", None]}, {}, "row 1 of 'x': 'soon' is not an ISO date"),
        ({"x": [1, np.inf, 2]}, {}, 'row 1 of "x" is infinite'),
        ({"x": [1, 2]}, {}, "has 3 rows, but another has 2"),
        ({"x": [1j, 2, 3]}, {}, "real numbers"),
        ({"carat": [1, 2, 3]}, {"columns": "carta"}, "did you mean 'carat'"),
        ({"x": [1, 2, 3]}, {"columns": ["x", "y"]}, "is a target"),
        ({"id": ["p", "q", "r"]}, {"max_levels": 2}, '"id" has more levels'),
        ({"w": [1, -1, 1]}, {"weights": "w"}, "negative weight"),
        ({"x": [1, 2, 4]}, {"robust": True, "ridge": 1}, "robust errors need an exact fit"),
        ({"x": [1, 2, 4]}, {"confidence": 95}, "between 0 and 1"),
    ],
)
def test_refusals(data, options, saying):
    with pytest.raises(ValueError, match=saying):
        sketchfit.fit({**data, "y": [1, 2, 3]}, "y", **options)


def test_an_iterator_cannot_be_read_twice():
    with pytest.raises(ValueError, match="twice"):
        sketchfit.fit(iter([make_data()]), "y", robust=True)
    assert sketchfit.fit([make_data()] * 2, "y", robust=True).solve.reads == 2


@pytest.mark.parametrize(
    "texts",
    [
        ["2,5", "3,5"],
        ["$1,200", "$900"],
        ["01/02/2024", "1/3/2024"],
        ["02138", "90210"],
        ["1.5kg", "2.5kg"],
    ],
)
def test_unread_numbers_and_codes_are_no_silent_guess(texts):
    data = {"x": texts * 2, "y": [1.0, 3.0, 1.0, 3.0]}
    with pytest.raises(ValueError, match="categorical"):
        sketchfit.fit(data, "y")
    assert sorted(sketchfit.fit(data, "y", categorical="x").levels["x"]) == sorted(texts)


def test_accents_in_either_encoding_are_one_level():
    fit = sketchfit.fit({"g": ["\xe9", "e\u0301", "Na", "NA"], "y": [3.0, 5.0, 1.0, 9.0]}, "y")
    assert fit.coefficients == pytest.approx({"(intercept)": 1, "g=\xe9": 3})
    assert_allclose(fit.predict({"g": ["e\u0301"]}), [4])


@pytest.mark.parametrize("dtype", ["String", "Categorical"])
@pytest.mark.parametrize("copies", [1, 2000])
def test_polars_text_with_gaps(dtype, copies):
    polars = pytest.importorskip("polars")
    g = polars.Series(["b", None, "a", "b"] * copies, dtype=getattr(polars, dtype))
    fit = sketchfit.fit(polars.DataFrame({"g": g, "y": [3.0, 9.0, 1.0, 5.0] * copies}), "y")
    assert fit.coefficients == pytest.approx({"(intercept)": 1, "g=b": 3})
    assert np.isnan(fit.predict(polars.DataFrame({"g": g[1:2]}))).all()


def test_dates_and_numbers_do_not_stand_for_each_other():
    days, numbers = np.array(["2024-01-01", "2024-01-03"], "datetime64[D]"), [20240101, 20240103]
    for fitted, given in (days, numbers), (numbers, days):
        fit = sketchfit.fit({"x": fitted, "y": [1.0, 3.0]}, "y")
        assert_allclose(fit.predict({"x": fitted}), [1, 3], 1e-7)
        with pytest.raises(ValueError, match="must hold"):
            fit.predict({"x": given})


def test_totals_are_refused_in_any_blocks():
    groups = np.random.default_rng(0).uniform(10, 90, (4, 5, 2))
    plain = groups.reshape(-1, 2)
    tables = {
        "row 21 of 21": np.vstack([plain, plain.sum(0)]),
        "the first row": np.vstack([plain.sum(0), plain]),
        "subtotals.* row 6 of 24": np.vstack([[*rows, rows.sum(0)] for rows in groups]),
    }
    for place, rows in tables.items():
        for count in (1, 5, len(rows)):
            blocks = [{"x": part[:, 0], "y": part[:, 1]} for part in np.array_split(rows, count)]
            with pytest.raises(ValueError, match=f"{place}.*keep_totals"):
                sketchfit.fit(blocks, "y")
        assert sketchfit.fit(blocks, "y", keep_totals=True).rows_used == len(rows)


def test_honest_data_has_no_totals():
    random = np.random.default_rng(0)
    fibonacci = np.round(((1 + 5**0.5) / 2) ** np.arange(1, 40) / 5**0.5)
    columns = [fibonacci, fibonacci[::-1], 2.0 ** np.arange(40), np.tile([15, 30, 45], 20)]
    columns.append(np.array([1, 2, 3, 6]))
    for rows in [8, 30, 3000] * 20:
        columns += random.choice([-1, 1], rows) / 2**0.5, random.integers(1, 6, rows) / 3
        columns += random.normal(size=rows), random.lognormal(size=rows).round(2)
    for x in columns:
        assert sketchfit.fit({"x": x, "y": 2 * x}, "y").coefficients["x"] == pytest.approx(2)


def test_series_and_heavy_tails_have_no_totals():
    random = np.random.default_rng(1)
    lucas = np.round(((1 + 5**0.5) / 2) ** np.arange(2, 29))
    waves = [np.sin(np.arange(18) * np.pi / 3), np.cos(np.arange(50) * np.pi / 6).round(2)]
    columns = [*waves, lucas, 3 * 2.0 ** np.arange(10), 1000 / 2.0 ** np.arange(11)] * 10
    columns += [np.sort(random.lognormal(3, 2, 8).round(2)) for _ in range(100)]
    columns += [(100 * random.pareto(1, 12)).round() for _ in range(100)]
    columns += [(2 ** np.arange(12) * random.lognormal(3, 0.001, 12)).round(1) for _ in range(20)]
    for x in columns:
        y = (2.5 * x * random.lognormal(0, 0.002, len(x))).round(2)
        assert sketchfit.fit({"x": x, "y": y}, "y").rows_used == len(x)


@pytest.mark.parametrize("rows", [12, 50, 20000])
def test_a_total_beside_means_is_refused(rows):
    counts = np.random.default_rng(rows).poisson(30, (4, rows))
    data = {f"x{j}": np.append(counts[j], counts[j].mean()) for j in range(3)}
    with pytest.raises(ValueError, match='total of "y"'):
        sketchfit.fit(data | {"y": np.append(counts[3], counts[3].sum())}, "y")


def test_a_column_does_not_stand_in_for_its_twin_in_case():
    t, hot, y = np.random.default_rng(0).uniform(1, 2, (3, 9))
    with pytest.raises(ValueError, match="no column 'T'"):
        sketchfit.fit({"t": t, "T": hot, "y": y}, "y").predict({"t": t})
    with pytest.raises(ValueError, match="no column 't'"):
        sketchfit.fit({"t": t, "T": hot}, "T").predict({"T": hot})
    fit = sketchfit.fit({"W": t, "w": hot, "y": y}, "y", weights="w")
    expected = fit.predict({"W": t, "w": np.ones(9)}, interval="prediction")
    assert_allclose(fit.predict({"W": t}, interval="prediction"), expected)


def test_series_in_different_orders_are_refused():
    x = pytest.importorskip("pandas").Series([3.0, 1.0, 2.0, 7.0])
    fit = sketchfit.fit({"x": x, "y": 2 * x}, "y")
    assert fit.coefficients["x"] == pytest.approx(2)
    with pytest.raises(ValueError, match="'x' and 'y' have different indexes"):
        sketchfit.fit({"x": x, "y": 2 * x.sort_values()}, "y")


@pytest.mark.parametrize("targets", [1, 3, 9])
def test_predictions_with_and_without_intervals(targets):
    """They take different routes, and both leave a row with an unseen word blank."""
    data = make_data(700)
    data |= {f"y{k}": data["y"] * (k + 1) + data["w"] for k in range(targets)}
    names = [f"y{k}" for k in range(targets)]
    fit = sketchfit.fit(data, names, columns=["x", "g"], degree=3, interactions=["x:g"])
    a = np.column_stack([design(data), data["x"] ** 2, data["x"] ** 3])
    expected = a @ np.linalg.lstsq(a, np.transpose([data[name] for name in names]), rcond=None)[0]
    data["x"][[1, 300, 699]], data["g"][[2, 301]] = (np.nan, np.inf, 1e200), ("", "z")
    expected[[1, 2, 300, 301, 699]] = np.nan
    for interval in (None, "confidence"):
        with pytest.warns(UserWarning, match="'z' of 'g'.* 1 rows"):
            found = fit.predict(data, interval=interval)
        assert_allclose(found[0] if interval else found, expected.squeeze(), 0, 1e-11)


@pytest.mark.parametrize("rows", [2, 3, 12, 5000])
def test_intervals_have_students_width(rows):
    y = np.random.default_rng(rows).normal(size=rows)
    for confidence in (0.01, 0.5, 0.95, 1 - 1e-9):
        fit = sketchfit.fit({"y": y}, "y", confidence=confidence)
        lower, upper = fit.confidence_intervals["(intercept)"]
        width = (upper - lower) / 2 / fit.standard_errors["(intercept)"]
        assert 2 * stats.t.sf(width, rows - 1) == pytest.approx(1 - confidence, 1e-10, 0)


def test_a_number_finds_its_level_unless_two_have_that_value():
    data = {"g": ["1.1", "1.10", "2", "2", "a"], "y": [1.0, 2.0, 3.0, 5.0, 9.0]}
    fit = sketchfit.fit(data, "y", categorical="g")
    with pytest.warns(UserWarning, match="leave 2 rows NaN"):
        found = fit.predict({"g": ["1.10", "2.0", "1.100", "b"]})
    assert_allclose(found, [2, 4, np.nan, np.nan])


def test_long_codes_with_gaps_stay_apart():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"g": [2**60, 2**60 + 1, None, 2**60], "y": [1.0, 5.0, 9.0, 3.0]})
    assert_allclose(values(sketchfit.fit(frame, "y", categorical="g").coefficients), [2, 3])
