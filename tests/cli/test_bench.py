"""sketchfit-bench on tiny sizes, on the GPU if there is one. Nothing here depends on speed."""

import json
import os
import re
import subprocess
from xml.etree import ElementTree

import pytest

EPSILON = {"float64": 2**-52, "complex128": 2**-52, "float32": 2**-23, "complex64": 2**-23}


def run(arguments, *more, status=0):
    command = [os.environ["SKETCHFIT_PROGRAM"] + "-bench", *arguments.split(), *more]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    assert done.returncode == status, done.stderr
    return done


def measure(arguments):
    return json.loads(run(f"{arguments} --seconds 0 --json").stdout)


@pytest.mark.parametrize("dtype", EPSILON)
@pytest.mark.parametrize(
    "options", ["--qr", "--rhs 3 --weights", "--batch 9", "--batch 20 --mixed --rhs 2 --weights"]
)
def test_every_solver_finds_the_known_answer(dtype, options):
    cases = measure(f"--shape 61x7,5x5,2x1 --layout both --dtype {dtype} {options}")["cases"]
    assert [(case["rows"], case["cols"], case["layout"]) for case in cases] == [
        (*shape, layout) for shape in [(61, 7), (5, 5), (2, 1)] for layout in ["column", "row"]
    ]
    for case in cases:
        methods = case["methods"]
        assert methods["read"]["outcome"] == "timed"
        for key in ["sketchfit", "normal", "qr"] + ["sketchfit_qr"] * (options == "--qr"):
            assert methods[key]["outcome"] == "answered"
            assert methods[key]["error"] < 32 * EPSILON[dtype]
            assert methods[key]["backward_error"] < 16 * EPSILON[dtype]


def test_errors_follow_the_condition_number_and_the_residual():
    def methods(residual):
        return measure(f"--shape 500x12 --condition 1e6 --residual {residual}")["cases"][0][
            "methods"
        ]

    exact, noisy = methods(0), methods(0.5)
    epsilon = EPSILON["float64"]
    for key in ["sketchfit", "qr"]:
        assert 1e3 * epsilon < exact[key]["error"] < 1e7 * epsilon
        assert 1e7 * epsilon < noisy[key]["error"] < 1e12 * epsilon
        assert exact[key]["backward_error"] < 16 * epsilon
        assert noisy[key]["backward_error"] < 16 * epsilon
    assert exact["normal"]["error"] > 1e9 * epsilon
    assert exact["normal"]["backward_error"] > 1e3 * epsilon
    assert exact["sketchfit"]["reads"] >= 1


def test_only_sketchfit_finds_the_shortest_answer_of_deficient_members():
    methods = measure("--shape 32x8 --batch 100 --deficient 0.1")["cases"][0]["methods"]
    assert methods["sketchfit"]["error"] < 1e-14
    assert methods["qr"]["outcome"] == "failed" or methods["qr"]["error"] > 1e-3


def test_a_peer_that_breaks_down_keeps_its_time_and_has_no_error():
    normal = measure("--shape 300x60 --condition 1e12")["cases"][0]["methods"]["normal"]
    assert (normal["outcome"], normal["error"]) == ("failed", None)
    assert normal["seconds"] is not None


def test_verdicts_agree_with_the_times(monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    report = measure("well uneven --bytes 64K --device cpu")
    assert report["environment"]["OMP_WAIT_POLICY"] == "passive"
    assert report["hardware"]["cpu"]["threads"] >= 1
    assert report["hardware"]["blas"]["kernel"]
    cases, compared = report["cases"], set()
    for index, case in enumerate(cases):
        assert case["bytes"] == 64 * 1024
        for target in case["targets"]:
            compared.add(target["versus"])
            others = {**case["methods"], "previous": cases[index - 1]["methods"]["sketchfit"]}
            speedup = others[target["versus"]]["seconds"] / case["methods"]["sketchfit"]["seconds"]
            least, most = target["least_speedup"], target["most_cost"]
            assert target["measured"] == pytest.approx(speedup if least else 1 / speedup)
            is_met = target["measured"] >= least if least else target["measured"] <= most
            assert target["verdict"] == ("met" if is_met else "missed")
    assert compared == {"normal", "previous"}


def test_leverage_matches_the_known_basis():
    for case in measure("--work leverage --shape 2001x7,40x40 --layout both")["cases"]:
        methods = case["methods"]
        assert methods["sketchfit"]["error"] < 1e-13
        assert methods["sketchfit"]["reads"] >= 2
        assert "geqrf" in methods or methods["qr"]["error"] < 1e-13


@pytest.mark.parametrize(("count", "nonzeros"), [(16, 1), (29, 8), (5, 5), (700, 3)])
def test_sketches_match_their_explicit_matrix(count, nonzeros):
    options = f"--count {count} --nonzeros {nonzeros} --seed 12345678901 --layout both"
    for case in measure(f"--work sketch --shape 3001x5,9x2 {options}")["cases"]:
        assert (case["count"], case["nonzeros"]) == (count, nonzeros)
        for key in case["methods"].keys() - {"read"}:
            assert case["methods"][key]["error"] < 1e-14


def test_draws_follow_their_scores():
    for case in measure("--work draws --shape 1x1,7x1,5000x1 --count 40000")["cases"]:
        for key in ["sketchfit", "search"]:
            # By the Dvoretzky-Kiefer-Wolfowitz bound, a larger gap has a chance of 3e-8.
            assert case["methods"][key]["error"] < 3 / 200


def test_jobs_and_their_peer_solve_the_same_draws():
    options = "--count 200 --replicates 30 --layout both"
    for case in measure(f"--work jobs --shape 3000x5 {options}")["cases"]:
        ours, peer = case["methods"]["sketchfit"], case["methods"]["qr"]
        assert ours["error"] == pytest.approx(peer["error"], rel=1e-9)
        assert 5 / 200 < ours["excess"] < 40 / 200


@pytest.mark.parametrize("method", ["sketch", "sample"])
@pytest.mark.parametrize("options", ["", "--count 600 --dtype complex64 --weights --rhs 2"])
def test_a_forced_count_gives_an_approximate_answer(method, options):
    case = measure(f"--work {method}-solve --shape 4000x12 --epsilon 0.2 {options}")["cases"][0]
    methods = case["methods"]
    assert methods["sketchfit"]["form"] == method
    assert 1 / case["count"] < methods["sketchfit"]["excess"] < 0.2
    assert methods["sketchfit_unforced"]["form"] == "exact"
    for key in ["sketchfit_exact", "sketchfit_unforced", "normal"]:
        assert methods[key]["excess"] < 1e-9


def test_the_sampling_suites_have_their_baselines():
    cases = measure("leverage sketch draws jobs --bytes 64K")["cases"]
    assert {case["work"] for case in cases} == {"leverage", "sketch", "draws", "jobs"}
    for case in cases:
        assert len(case["methods"]) >= 2
        assert all(target["measured"] for target in case["targets"])


def test_the_default_suite_prints_a_table():
    table = run("--bytes 32K --seconds 0").stdout
    assert (
        len(re.findall(r"^  sketchfit +[\d.]+ [um]?s +1.00x +[\d.]+x +\S+ +\S+", table, re.M)) == 6
    )


def test_markdown_and_chart(tmp_path):
    chart = tmp_path / "chart.svg"
    chart.write_text("an older chart")
    text = run("well --bytes 32K --seconds 0 --device cpu --markdown --chart", chart).stdout
    rows = [line for line in text.splitlines() if line.startswith("|")]
    assert len(rows) == 2 + 6
    assert len({row.count("|") for row in rows}) == 1
    labels = [label.text for label in ElementTree.parse(chart).findall(".//{*}text")]
    assert labels.count("sketchfit") == 6
    assert "256 x 16, row-major" in labels


def test_demo():
    text = run("demo --bytes 256K").stdout
    assert re.findall(r"^(\w+):", text, re.M) == ["Device", "Problem", "Time", "Error", "Check"]
    assert float(re.search(r"Error: +(\S+)", text)[1]) < 1e-8
    assert float(re.search(r"within (\S+) of LAPACK", text)[1]) < 1e-8


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--shape 10x0", 2, "whole numbers from 1"),
        ("--shape 10x2x3", 2, "not '2x3'"),
        ("--shape 3x8", 2, "fewer rows than columns"),
        ("--shape 8 --batch 4", 2, "ROWSxCOLS"),
        ("--shape 8 --mixed", 2, "need --batch"),
        ("--shape 8 --dtype float16", 2, "float64|float32"),
        ("--shape 8 --condition nan", 2, "--condition takes a number"),
        ("--shape 8 --data pinned --device cpu", 2, "needs a GPU"),
        ("--weights", 2, "needs --shape"),
        ("--shape 8 --work sort", 2, "solve|sketch-solve"),
        ("--shape 8 --count 9", 2, "--count needs --work"),
        ("--shape 8 --work jobs --epsilon 1", 2, "--epsilon needs"),
        ("--shape 8 --work leverage --weights", 2, "takes no"),
        ("--shape 9x8 --work sketch --batch 2", 2, "need --work solve"),
        ("--shape 9x8 --work draws", 2, "ROWSx1"),
        ("--shape 9x8 --work sketch --count 3 --nonzeros 4", 2, "above the sketch's 3 rows"),
        ("--shape 9x8 --work jobs --count 7", 2, "below the columns"),
        ("--shape 9x8 --work jobs --count 2e9 --replicates 2e9", 1, "too little memory"),
        ("--bytes 12X", 2, "such as 512M"),
        ("--json --markdown", 2, "choose one"),
        ("--frobnicate", 2, "--help"),
        ("--device cuda:999", 2, "no GPU"),
        ("--chart .", 2, "cannot write ."),
        ("quick", 2, "no suite 'quick'"),
        ("host --device cpu", 2, "needs a GPU"),
        ("--shape 2000000000x2000000000", 1, "too little memory"),
        ("--shape 1000x1000 --batch 2000000000", 1, "too little memory"),
    ],
)
def test_mistakes_are_named(arguments, status, message):
    assert message in run(arguments, status=status).stderr
