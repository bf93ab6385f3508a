"""The benchmarks run, and their answers are right."""

import json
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
