"""Times every feature on problems drawn from a seed, beside its peers, and ranks the results.

A case's ratio is sketchfit's time over that of the fastest peer whose answer is accurate, so below
1 is faster. The exit status is 1 if one of sketchfit's own answers is not accurate.
"""

import argparse
import importlib
import json
import pkgutil
import secrets
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cases
from harness import duration
from trial import Outcome, Trial

Row = dict[str, Any]


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=secrets.randbelow(10**6), help="by default, a fresh one")
    add("--only", nargs="+", default=[""], help="modules, or words in the features' names")
    add("--trials", type=int, default=12, help="of each feature")
    add("--trial", type=int, nargs="+", help="only these of them")
    add("--seconds", type=float, default=0.05, help="to spend on each entry")
    add("--device", default="cpu", help="cpu or cuda[:N]")
    add("--programs", type=Path, default="build/bin", help="the folder of sketchfit-bench")
    add("--quick", action="store_true", help="tiny problems only, to try it out")
    add("--cases", action="store_true", help="list every case, not each feature's worst")
    add("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    options.programs = options.programs.resolve()
    return options


def features(only: list[str]) -> Iterator[tuple[str, Callable[[Trial], Outcome | None]]]:
    """Naming modules leaves the others, and the peers that they need, unloaded."""
    modules = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    named = [module for module in modules if module in only]
    for module in named or modules:
        for name, run in importlib.import_module(f"cases.{module}").FEATURES.items():
            if named or any(word in name for word in only):
                yield name, run


def judge(feature: str, index: int, outcome: Outcome) -> Row:
    """If no peer is accurate, the one that comes nearest is the rival."""
    accurate = [peer for peer in outcome.peers if peer.error <= outcome.tolerance]
    if accurate:
        rival = min(accurate, key=lambda peer: peer.seconds)
    else:
        rival = min(outcome.peers, key=lambda peer: peer.error)
    ours = outcome.ours
    return {
        "feature": feature,
        "trial": index,
        "problem": outcome.problem,
        "seconds": ours.seconds,
        "error": ours.error,
        "accurate": bool(ours.error <= outcome.tolerance),
        "peer": rival.name + ("" if accurate else " (inaccurate)"),
        "ratio": ours.seconds / rival.seconds,
        "over_floor": ours.seconds / outcome.floor if outcome.floor else None,
        "peers": [vars(peer) for peer in outcome.peers],
    }


def describe(row: Row) -> list[str]:
    floor = f"{row['over_floor']:.1f}" if row["over_floor"] else ""
    problem = row["problem"] + ("" if row["accurate"] else f": WRONG by {row['error']:.1e}")
    return [f"{row['ratio']:.2f}", problem, duration(row["seconds"]), row["peer"], floor]


def table(rows: list[Row], each_case: bool) -> Iterator[list[str]]:
    """`rows` come worst first."""
    of_a_case = ["Problem", "Time", "Peer", "Over the floor"]
    if each_case:
        yield ["Feature", "Trial", "Ratio", *of_a_case]
        yield from ([row["feature"], str(row["trial"]), *describe(row)] for row in rows)
        return
    yield ["Feature", "Slower in", "Median", "Worst", *of_a_case]
    for feature in dict.fromkeys(row["feature"] for row in rows):
        own = [row for row in rows if row["feature"] == feature]
        slower = f"{sum(row['ratio'] > 1 for row in own)} of {len(own)}"
        median = statistics.median(row["ratio"] for row in own)
        yield [feature, slower, f"{median:.2f}", *describe(own[0])]


def main() -> int:
    options = read_options()
    rows = []
    for feature, run in features(options.only):
        for index in options.trial or range(options.trials):
            with tempfile.TemporaryDirectory() as folder:
                outcome = run(Trial(options, feature, index, Path(folder)))
            if outcome:  # otherwise this build lacks the feature
                rows.append(judge(feature, index, outcome))
    rows.sort(key=lambda row: (row["accurate"], -row["ratio"]))
    if options.json:
        print(json.dumps({"seed": options.seed, "device": options.device, "rows": rows}))
    else:
        head, *body = table(rows, options.cases)
        print(f"Seed {options.seed}, on {options.device}.\n")
        for cells in [head, ["---"] * len(head), *body]:
            print("| " + " | ".join(cells) + " |")
    return 0 if all(row["accurate"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
