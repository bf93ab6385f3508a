"""The benchmarks run, and their answers are right."""

import json
import os
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("name", ["dense", "overhead", "tensors", "surrogates"])
def test_benchmark_runs(name, monkeypatch, capsys):
    options = ["--quick", "--json"]
    if name == "tensors":
        pytest.importorskip("torch")
        options += ["--device", "cpu"]
    monkeypatch.syspath_prepend(ROOT / "bench/python")
    monkeypatch.setattr(sys, "argv", [name, *options])
    runpy.run_module(name, run_name="__main__")
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert len(rows) > 3 and all((row["error"] or 0) < 1e-12 for row in rows)


def test_survey_ranks_accurate_answers(monkeypatch, capsys):
    programs = Path(os.environ.get("SKETCHFIT_PROGRAM", "")).parent
    if not (programs / "sketchfit-bench").is_file():
        pytest.skip("no sketchfit-bench")
    options = ["--quick", "--json", "--trials=1", "--seed=1", "--seconds=0.001"]
    modules = ["batches", "sampling", "solves", "sparse_solves", "streams"]
    monkeypatch.syspath_prepend(ROOT / "bench/python")
    monkeypatch.setattr(os, "environ", os.environ.copy())
    arguments = ["survey", *options, f"--programs={programs}", "--only", *modules]
    monkeypatch.setattr(sys, "argv", arguments)
    assert runpy.run_module("survey")["main"]() == 0
    ratios = [row["ratio"] for row in json.loads(capsys.readouterr().out)["rows"]]
    assert len(ratios) > 30 and ratios == sorted(ratios, reverse=True)


def test_survey_passes_over_inaccurate_peers(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench/python")
    monkeypatch.setattr(os, "environ", os.environ.copy())
    survey, trial = map(runpy.run_module, ["survey", "trial"])
    timing = trial["Timing"]
    peers = [timing("rough", 1, 0.5), timing("good", 4, 0.01), timing("slow", 8, 0)]
    row = survey["judge"]("", 0, trial["Outcome"]("", timing("ours", 2, 0.2), peers, 0.1))
    assert (row["peer"], row["ratio"], row["accurate"]) == ("good", 0.5, False)
