"""`sketchfit solve --memory` on a large .npy file, beside a plain read of it."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench

BLOCK_BYTES = 4 << 20
READ_BYTES = 256 << 10


def write_problem(paths: list[Path], rows: int, cols: int, fortran: bool, gap: float) -> None:
    """Each block is one random block with new signs on its rows, so that x is all ones."""
    random = np.random.default_rng(0)
    block = random.normal(size=(BLOCK_BYTES // (8 * cols), cols))
    block[:, 1] = block[:, 0] + gap * block[:, 1]
    with paths[0].open("wb") as a, paths[1].open("wb") as b:
        for file, shape in (a, (rows, cols)), (b, (rows,)):
            header = {"descr": "<f8", "fortran_order": fortran, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
        start = a.tell()
        for first in range(0, rows, len(block)):
            part = block[: rows - first]
            part *= random.choice([-1.0, 1.0], (len(part), 1))
            b.write(part.sum(axis=1).data)
            for col in range(cols if fortran else 0):
                a.seek(start + 8 * (col * rows + first))
                a.write(part[:, col].tobytes())
            if not fortran:
                a.write(part.data)
        for file in a, b:
            file.flush()
            os.fsync(file.fileno())


def measure(bench: Bench, paths: list[Path], cols: int) -> None:
    options = bench.options
    rows = int(bench.sizes(quick=0.002, full=options.gigabytes) * 1e9 / (8 * cols))
    write_problem(paths, rows, cols, options.fortran, 2 / options.condition)
    peaks = []

    def forget_if_cold() -> None:
        for path in paths if options.cold else ():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def read() -> None:
        forget_if_cold()
        room = bytearray(READ_BYTES)
        for path in paths:
            with path.open("rb", buffering=0) as file:
                while file.readinto(room):
                    pass

    def solve() -> Any:
        forget_if_cold()
        command = [options.program, "solve", *paths, "--device=cpu", "--json"]
        with subprocess.Popen(
            [*command, "--memory", options.memory], stdout=subprocess.PIPE
        ) as run:
            assert run.stdout
            text = run.stdout.read()
            peaks.append(os.wait4(run.pid, 0)[2].ru_maxrss * 1024)
        return np.array(json.loads(text)["x"])

    bench.compare(
        f"{rows} x {cols}",
        {"read": read, "solve": solve},
        error=lambda x: np.nan if x is None else float(abs(x - 1).max()),
    )
    if peaks:
        bench.rows[-2]["error"] = None
        bench.rows[-1]["entry"] += f", peak {max(peaks) / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--program", default=os.environ.get("SKETCHFIT_PROGRAM", "sketchfit"))
    parser.add_argument("--gigabytes", type=float, default=1, help="of A, in TMPDIR")
    parser.add_argument("--cols", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--condition", type=float, default=2, help="roughly (2)")
    parser.add_argument("--memory", default="128M")
    parser.add_argument("--fortran", action="store_true", help="store A by columns")
    parser.add_argument("--cold", action="store_true", help="drop the files from the page cache")
    bench = Bench("A streamed file", parser)
    for cols in bench.options.cols:
        with tempfile.TemporaryDirectory() as folder:
            measure(bench, [Path(folder, "a.npy"), Path(folder, "b.npy")], cols)
    bench.finish()


if __name__ == "__main__":
    main()
