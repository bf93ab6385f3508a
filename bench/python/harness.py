"""Times sketchfit beside its peers in one run, and prints a table or JSON.

bench = Bench("What is measured")
for rows in bench.sizes(quick=[1000], full=[10**6]):
    bench.compare(f"{rows} x 50", {"sketchfit": ours, "numpy": theirs}, error=distance)
bench.finish()
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Size = TypeVar("Size")
SHORTEST_SAMPLE = 0.002  # seconds; quicker calls are repeated within a sample
FEWEST_SAMPLES = 3
LONG_CALL = 1.0  # seconds, beside which loading a library or collecting garbage is nothing


class Bench:
    """Reads the command line. `parser` may bring options of the benchmark's own."""

    def __init__(self, title: str, parser: argparse.ArgumentParser | None = None) -> None:
        parser = parser or argparse.ArgumentParser()
        parser.description = title
        parser.add_argument("--quick", action="store_true", help="small sizes, to try it out")
        parser.add_argument("--json", action="store_true", help="print one JSON object")
        parser.add_argument("--only", default="", help="the cases whose names contain this")
        parser.add_argument("--seconds", type=float, default=0.5, help="to spend on each entry")
        self.options = parser.parse_args()
        self.title = title
        self.rows: list[dict[str, Any]] = []

    def sizes(self, quick: Size, full: Size) -> Size:
        return quick if self.options.quick else full

    def wants(self, case: str) -> bool:
        return self.options.only in case

    def compare(
        self,
        case: str,
        entries: Mapping[str, Callable[[], Any]],
        error: Callable[[Any], float] | None = None,
    ) -> dict[str, float]:
        """Returns each entry's median seconds. The first is the one that the rest are compared
        with. `error` judges what an entry returns. Work on a GPU must be complete by then."""
        medians: dict[str, float] = {}
        for name, entry in entries.items() if self.wants(case) else ():
            samples, result = measure(entry, self.options.seconds, self.options.quick)
            medians[name] = statistics.median(samples)
            self.rows.append(
                {
                    "case": case,
                    "entry": name,
                    "seconds": medians[name],
                    "fastest": min(samples),
                    "samples": len(samples),
                    "ratio": medians[name] / next(iter(medians.values())),
                    "error": float(error(result)) if error else None,
                }
            )
        return medians

    def finish(self) -> None:
        threads = os.environ.get("OMP_NUM_THREADS", str(len(os.sched_getaffinity(0))))
        if self.options.json:
            json.dump({"title": self.title, "threads": threads, "rows": self.rows}, sys.stdout)
            print()
            return
        table = [("case", "entry", "median", "ratio", "error")]
        for row in self.rows:
            error = "" if row["error"] is None else f"{row['error']:.1e}"
            times = (duration(row["seconds"]), f"{row['ratio']:.2f}")
            table.append((row["case"], row["entry"], *times, error))
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        print(f"{self.title} ({threads} threads)")
        for cells in table:
            aligned = zip(cells, "<<>>>", widths, strict=True)
            print("  ".join(f"{cell:{side}{width}}" for cell, side, width in aligned).rstrip())


def measure(entry: Callable[[], Any], seconds: float, quick: bool) -> tuple[list[float], Any]:
    """The times of a call, and its result. The first call only warms up, unless it is very long."""
    budget = 0 if quick else seconds
    start = time.perf_counter()
    result = entry()
    first = time.perf_counter() - start
    if first > max(2 * seconds, LONG_CALL):
        return [first], result
    fewest = 1 if first > 2 * seconds else FEWEST_SAMPLES
    repeats = max(1, int(SHORTEST_SAMPLE / first))
    samples: list[float] = []
    while len(samples) < fewest or sum(samples) * repeats < budget:
        start = time.perf_counter()
        for _ in range(repeats):
            entry()
        samples.append((time.perf_counter() - start) / repeats)
    return samples, result


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} us"
    return f"{seconds * 1e3:.2f} ms" if seconds < 1 else f"{seconds:.2f} s"
