"""One case of the survey: what it draws its problem from, and how it is timed and judged."""

import json
import math
import statistics
import subprocess
import sys
import time
import zlib
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from harness import measure

Item = TypeVar("Item")
Entry = Callable[[], Any]
SCALES = ("tiny", "ragged", "large")
DTYPES = ("float64", "float32", "complex128", "complex64")
ORDERS: tuple[Literal["C", "F"], ...] = ("C", "F")
SETTLE = 0.03  # seconds, for the last entry's threads to stop spinning


@dataclass
class Timing:
    name: str
    seconds: float
    error: float


@dataclass
class Outcome:
    """An answer is accurate if its error is within `tolerance`. A floor is a time that no method
    can beat, such as one read of the data."""

    problem: str
    ours: Timing
    peers: list[Timing]
    tolerance: float
    floor: float | None = None


class Trial:
    """Trial `index` of a feature. Twelve in a row cover every scale in every dtype."""

    def __init__(self, options: Namespace, feature: str, index: int, folder: Path) -> None:
        self.options = options
        self.device: str = options.device
        self.folder = folder  # for files, and emptied afterwards
        self.random = np.random.default_rng([options.seed, zlib.crc32(feature.encode()), index])
        self.scale = SCALES[0 if options.quick else index % len(SCALES)]
        self.dtype = np.dtype(DTYPES[index % len(DTYPES)])
        self.real = np.finfo(self.dtype).dtype
        self.eps = float(np.finfo(self.dtype).eps)
        self.order = self.choose(ORDERS)

    def choose(self, items: Sequence[Item]) -> Item:
        return items[int(self.random.integers(len(items)))]

    def chance(self, probability: float) -> bool:
        return bool(self.random.random() < probability)

    def between(self, least: float, most: float) -> int:
        """A whole number, spread evenly over the decades."""
        return int(math.exp(self.random.uniform(math.log(least), math.log(most + 1))))

    def size(self, **ranges: tuple[float, float]) -> int:
        """A number from the range that is named as this trial's scale is."""
        return self.between(*ranges[self.scale])

    def normal(self, *shape: int, dtype: Any = None) -> Any:
        """Normal entries in this trial's order, and by default in its dtype."""
        dtype = np.dtype(dtype or self.dtype)
        stored = shape if self.order == "C" else shape[::-1]
        parts = (*stored, 2 if dtype.kind == "c" else 1)
        values = self.random.standard_normal(parts, np.finfo(dtype).dtype).view(dtype)[..., 0]
        return values if self.order == "C" else values.T

    def program(self, name: str, *words: object) -> str:
        """Runs one of sketchfit's programs in the folder, and returns what it printed."""
        return self._run(self.options.programs / name, *words)

    def command(self, *words: object) -> str:
        return self.program("sketchfit", *words, "--device", self.device)

    def script(self, source: str) -> str:
        """Runs Python in the folder: a command's peer is a whole process too."""
        return self._run(sys.executable, "-c", source)

    def _run(self, *words: object) -> str:
        command = [str(word) for word in words]
        return subprocess.check_output(command, cwd=self.folder, text=True)

    def race(
        self,
        problem: str,
        ours: Entry,
        peers: Mapping[str, Entry],
        error: Callable[[Any], Any],
        tolerance: float,
        floor: Entry | None = None,
    ) -> Outcome:
        """Times the entries. `error` judges what each returns, before the next one runs."""

        def timed(name: str, entry: Entry, judge: Callable[[Any], Any]) -> Timing:
            time.sleep(0 if self.options.quick else SETTLE)
            samples, result = measure(entry, self.options.seconds, self.options.quick)
            return Timing(name, statistics.median(samples), float(judge(result)))

        return Outcome(
            problem,
            timed("sketchfit", ours, error),
            [timed(name, entry, error) for name, entry in peers.items()],
            tolerance,
            timed("floor", floor, lambda _: 0).seconds if floor else None,
        )

    def in_c(self, problem: str, words: Sequence[object], error: str, tolerance: float) -> Outcome:
        """Times a case of sketchfit-bench, and judges each method by its field `error`. The normal
        equations are no peer here, since they are accurate only at a small condition number."""
        shared = ["--device", self.device, "--seconds", self.options.seconds, "--json"]
        printed = self.program("sketchfit-bench", *words, *shared)
        methods = json.loads(printed)["cases"][0]["methods"]
        timings = {
            key: Timing(method["name"], method["seconds"], method[error])
            for key, method in methods.items()
            if method["outcome"] == "answered" and key != "normal"
        }
        ours = timings.pop("sketchfit")
        floor = methods["read"]["seconds"] if "read" in methods else None
        return Outcome(problem, ours, list(timings.values()), tolerance, floor)
