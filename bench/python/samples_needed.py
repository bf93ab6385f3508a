"""How many samples each rule needs for an error within twice the best that the space allows."""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import sketchfit

RULES = ("christoffel", "arcsine", "inputs")
UNIFORM, NORMAL = "uniform:-1:1", "normal:0:1"


def peak(points: Any) -> Any:
    return 1 / (1 + 8 * (points**2).mean(1))


def ridge(points: Any) -> Any:
    return np.exp(0.6 * points.mean(1) * np.sqrt(points.shape[1]))


CASES = (
    (UNIFORM, 1, 39, peak),
    (UNIFORM, 2, 15, peak),
    (UNIFORM, 8, 3, ridge),
    (NORMAL, 1, 10, ridge),
    (NORMAL, 3, 6, ridge),
)


def samples_needed(
    space: sketchfit.Space, function: Callable[[Any], Any], rule: str, trials: int, most: int
) -> int | None:
    """The first count, in steps of a tenth, at which nine trials in ten succeed. Errors are
    distances from the best coefficients, which a large optimal design stands in for."""

    def fit(count: int, sampling: str, seed: int) -> sketchfit.Surrogate:
        points, weights = sketchfit.design(space, count=count, sampling=sampling, seed=seed)
        return sketchfit.surrogate(points, function(points), space, weights=weights)

    best = fit(300 * space.terms, "christoffel", trials)
    allowed = np.sqrt(3) * best.loo_error
    count = space.terms
    while (count := count + 1 + count // 10) <= most:
        failures = 0
        for seed in range(trials):
            distance = np.linalg.norm(fit(count, rule, seed).coefficients - best.coefficients)
            failures += int(distance > allowed)
            if failures > trials // 10:
                break
        else:
            return count
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to try it out")
    quick = parser.parse_args().quick
    warnings.simplefilter("ignore", RuntimeWarning)  # most of these fits have too few samples
    trials, most = (2, 200) if quick else (50, 100_000)
    print("| Inputs | Degree | Terms |", " | ".join(f"`{rule}`" for rule in RULES), "| Planner |")
    print("|---" * 7 + "|")
    for law, inputs, degree, function in CASES[:1] if quick else CASES:
        space = sketchfit.Space([law] * inputs, degree)
        cells = [f"{inputs} {law.split(':')[0]}", str(degree), str(space.terms)]
        for rule in RULES:
            if law == NORMAL and rule == "arcsine":
                cells.append("")
                continue
            count = samples_needed(space, function, rule, trials, most)
            cells.append(f"{count:,}" if count else f"over {most:,}")
        print("|", " | ".join(cells), f"| {len(sketchfit.design(space).points):,} |", flush=True)


if __name__ == "__main__":
    main()
