"""The examples in the manual, and the benchmarks."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def test_examples_run():
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        if "SketchfitRegressor" not in example:
            exec(example, names)
    assert abs(names["result"].x - [1, 2, 3, 4, 5]).max() < 0.02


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
