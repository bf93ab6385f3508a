"""Whole processes that regress one column of a CSV file on the others.

python bench/python/regression.py --program build/bin/sketchfit [--megabytes 1000] [--table t.csv]
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import Bench

PANDAS = """
import numpy as np, pandas as pd
table = pd.read_csv(sys.argv[1]).dropna()
y = table.pop("y").to_numpy()
a = np.column_stack([np.ones(len(y)), pd.get_dummies(table, drop_first=True, dtype=float)])
"""
POLARS = """
import numpy as np, polars as pl
table = pl.read_csv(sys.argv[1]).drop_nulls()
y = table["y"].to_numpy()
text = [name for name, kind in table.schema.items() if kind == pl.String]
table = table.to_dummies(text, drop_first=True) if text else table
a = table.select(pl.lit(1.0), pl.exclude("y").cast(pl.Float64)).to_numpy()
"""
LSTSQ = "x = np.linalg.lstsq(a, y, rcond=None)[0]"
PEERS = {
    "pandas + statsmodels": PANDAS
    + "import statsmodels.api as sm; fit = sm.OLS(y, a).fit(); x, _ = fit.params, fit.bse",
    "pandas + lstsq": PANDAS + LSTSQ,
    "Polars + lstsq": POLARS + LSTSQ,
    "Polars + normal equations": POLARS + "x = np.linalg.solve(a.T @ a, a.T @ y)",
}


def write_table(
    path: Path, megabytes: float, predictors: int, digits: int, text_columns: int
) -> None:
    """One random stretch of rows, repeated. The coefficient of x0 is about 1."""
    random = np.random.default_rng(0)
    rows = max(min(800_000, int(megabytes * 1.6e5)) // predictors, 4 * predictors)
    a = random.normal(size=(rows, predictors))
    y = a.sum(axis=1) + random.normal(size=rows)
    words = random.choice(["north", "south", "east", "west", "centre"], (rows, text_columns))
    names = [*(f"x{j}" for j in range(predictors)), "y", *(f"g{j}" for j in range(text_columns))]
    row = ",".join([f"%.{digits}f"] * (predictors + 1) + ["%s"] * text_columns) + "\n"
    cells = zip(a.tolist(), y.tolist(), words.tolist(), strict=True)
    stretch = "".join(row % (*x, target, *labels) for x, target, labels in cells)
    with path.open("w") as file:
        file.write(",".join(names) + "\n")
        for _ in range(max(round(megabytes * 1e6 / len(stretch)), 1)):
            file.write(stretch)


def run(name: str, command: list[str], peaks: dict[str, float]) -> float:
    """Gives the coefficient of x0, and notes the peak of resident memory."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    peaks[name] = usage.ru_maxrss * 1024 / 1e6
    return float(json.loads(output)["coefficients"]["x0"])


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--program", default="sketchfit")
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--predictors", type=int, default=16, help="columns of numbers")
    parser.add_argument("--digits", type=int, default=6, help="after the decimal point")
    parser.add_argument("--text-columns", type=int, default=0, help="of five levels each")
    parser.add_argument("--table", type=Path, help="keep the table here, and use it if it exists")
    parser.add_argument("--peer", default="", help="the peers whose names contain this")
    bench = Bench("A regression from a CSV file, whole process", parser)
    options = bench.options
    with tempfile.TemporaryDirectory() as folder:
        table = options.table or Path(folder) / "table.csv"
        if not table.exists():
            megabytes = bench.sizes(quick=1, full=options.megabytes)
            write_table(table, megabytes, options.predictors, options.digits, options.text_columns)
        commands = {"sketchfit": [options.program, "fit", str(table), "--target", "y", "--json"]}
        for name, script in PEERS.items():
            ending = 'print(json.dumps({"coefficients": {"x0": x[1]}}))'
            if options.peer in name:
                source = f"import json, sys\n{script}\n{ending}"
                commands[name] = [sys.executable, "-c", source, str(table)]
        peaks: dict[str, float] = {}
        entries = {name: functools.partial(run, name, commands[name], peaks) for name in commands}
        ours = entries["sketchfit"]()
        case = f"{table.stat().st_size / 1e6:.0f} MB"
        bench.compare(case, entries, error=lambda x0: abs(x0 - ours))
    for row in bench.rows:
        row["peak_megabytes"] = peaks[row["entry"]]
    bench.finish()
    for name, peak in () if options.json else peaks.items():
        print(f"{name}: at most {peak:.0f} MB resident")


if __name__ == "__main__":
    main()
