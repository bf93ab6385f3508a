"""Measures where l1 recovery from Gaussian rows stops working, beside Donoho and Tanner's curve."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import sketchfit
from scipy.optimize import minimize
from scipy.special import expit, ndtr

SPREAD, ALLOWED = 0.15, 0.05  # about the curve: of the trials, and of the measured transition
LEFT, TOP, WIDTH, HEIGHT = 70, 70, 560, 360
BLUE, GREY, ORANGE, INK = "#1f6feb", "#59636e", "#d1690a", "#1f2328"


def curve(rows_share: float) -> float:
    """Nonzeros for each row, at the transition for signed vectors."""
    z = np.linspace(1e-3, 6, 6000)
    tail = (1 + z * z) * ndtr(-z) - z * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    return float(np.max((1 - 2 / rows_share * tail) / (1 + z * z - 2 * tail)))


def is_recovered(random: np.random.Generator, rows: int, cols: int, nonzeros: int) -> bool:
    a, x = random.normal(size=(rows, cols)), np.zeros((cols, 1))
    x[random.choice(cols, nonzeros, replace=False), 0] = random.normal(size=nonzeros)
    found = sketchfit.recover(a, a @ x, "l1", unweighted=True).x
    return bool(np.linalg.norm(found - x) < 1e-6 * np.linalg.norm(x))


def half_way(shares: Any, recovered: Any) -> float:
    """Where a logistic law fitted to the trials gives an even chance."""

    def cost(law: Any) -> float:
        chance = expit((law[0] - shares) * np.exp(law[1]))
        return -float(np.log(np.where(recovered, chance, 1 - chance) + 1e-12).sum())

    return float(minimize(cost, [shares.mean(), 3.0], method="Nelder-Mead").x[0])


def place(across: float, up: float) -> tuple[float, float]:
    return round(LEFT + WIDTH * across, 1), round(TOP + HEIGHT * (1 - up), 1)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{words}</text>'


def marks(points: list[tuple[float, float]], colour: str, size: float) -> str:
    dots = "".join(f"M{x} {y}h0" for x, y in points)
    return f'<path d="{dots}" stroke="{colour}" stroke-width="{size}" stroke-linecap="round"/>'


def draw(trials: list[tuple[float, float, bool]], found: dict[float, float], cols: int) -> str:
    shares = np.linspace(0.02, 0.98, 49)
    line = " ".join("{},{}".format(*place(share, curve(share))) for share in shares)
    middle = 'text-anchor="middle"'
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" width="660" height="485" font-size="12" '
        f'font-family="Helvetica, Arial, sans-serif" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(20, 28, "Basis pursuit with Gaussian rows", 'font-size="16" font-weight="bold"'),
        text(20, 47, f"{cols} columns, {len(trials)} trials", f'fill="{GREY}"'),
        text(LEFT + WIDTH / 2, 472, "rows / columns", middle),
        text(-TOP - HEIGHT / 2, 26, "nonzeros / rows", f'{middle} transform="rotate(-90)"'),
    ]
    for tick in np.linspace(0, 1, 6):
        x, y = place(tick, tick)
        parts.append(f'<path d="M{x} {TOP}v{HEIGHT}M{LEFT} {y}h{WIDTH}" stroke="#e4e8ec"/>')
        parts.append(text(x, TOP + HEIGHT + 18, f"{tick:.1f}", middle))
        parts.append(text(LEFT - 8, y + 4, f"{tick:.1f}", 'text-anchor="end"'))
    parts.append(f'<polyline points="{line}" fill="none" stroke="{GREY}" stroke-width="1.5"/>')
    parts.append(f'<path d="M88 90h18" stroke="{GREY}" stroke-width="1.5"/>')
    parts.append(text(114, 94, "Donoho-Tanner curve"))
    series = [
        ("recovered", BLUE, 3, [place(x - 0.008, y) for x, y, hit in trials if hit]),
        ("not recovered", ORANGE, 3, [place(x + 0.008, y) for x, y, hit in trials if not hit]),
        ("measured even chance", INK, 8, [place(x, y) for x, y in found.items()]),
    ]
    for index, (name, colour, size, points) in enumerate(series):
        y = 110 + 20 * index
        parts += marks([*points, (97, y)], colour, size), text(114, y + 4, name)
    return "\n".join([*parts, "</svg>", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cols", type=int, default=400)
    parser.add_argument("--trials", type=int, default=60, help="for each number of rows")
    parser.add_argument("--plot", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    random, trials, found = np.random.default_rng(0), [], {}
    print("rows/cols  curve  measured")
    for share in np.arange(1, 10) / 10:
        rows = round(share * options.cols)
        around = curve(share) + np.linspace(-SPREAD, SPREAD, options.trials)
        counts = np.maximum(np.round(rows * around), 1).astype(int)
        hits = np.array([is_recovered(random, rows, options.cols, count) for count in counts])
        trials += [(share, count / rows, hit) for count, hit in zip(counts, hits, strict=True)]
        found[share] = half_way(counts / rows, hits)
        print(f"{share:9.1f}  {curve(share):.3f}  {found[share]:8.3f}", flush=True)
    if options.plot:
        options.plot.write_text(draw(trials, found, options.cols))
    worst = max(abs(measured - curve(share)) for share, measured in found.items())
    print(f"The largest gap is {worst:.3f}.")
    sys.exit(worst > ALLOWED)


if __name__ == "__main__":
    main()
