"""Checks that each folder includes only the layers below it (see docs/architecture.md)."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SEARCH_PATH = ("include", "base", "kernels", "host", "cli", "bench", ".")
SUFFIXES = {".c", ".h", ".inc", ".cpp", ".hpp", ".cu", ".cuh"}

# What each layer may include. Permissions are transitive.
BELOW: dict[str, tuple[str, ...]] = {
    "include": (),
    "base": (),
    "kernels/common": ("include",),
    "kernels/cpu": ("kernels/common",),
    "kernels/cuda": ("kernels/common",),
    "kernels/fftw": ("kernels/common",),
    "host/core": ("kernels/common", "base"),
    "host/draw": ("host/core",),
    "host/operator": ("host/core",),
    "host/lstsq": ("host/draw", "host/operator"),
    "host/jobs": ("host/lstsq",),
    "host/recover": ("host/jobs",),
    "host/model": ("host/recover",),
    "host/mpi": ("include",),
    "bindings": ("include",),
    "cli": ("include", "base"),
    "bench": ("cli",),
    "examples": ("include",),
}


def layer_of(path: Path) -> str | None:
    return next((layer for layer in BELOW if path.is_relative_to(ROOT / layer)), None)


def reachable(layer: str) -> set[str]:
    return {layer}.union(*(reachable(lower) for lower in BELOW[layer]))


def included_files(source: Path) -> Iterator[Path]:
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', source.read_text(), re.MULTILINE):
        folders = (source.relative_to(ROOT).parts[0], *SEARCH_PATH)
        candidates = [source.parent / name, *(ROOT / folder / name for folder in folders)]
        yield from [path.resolve() for path in candidates if path.is_file()][:1]


def faults() -> Iterator[str]:
    for top in sorted({layer.split("/")[0] for layer in BELOW}):
        for source in sorted(path for path in (ROOT / top).rglob("*") if path.suffix in SUFFIXES):
            layer, name = layer_of(source), source.relative_to(ROOT)
            if layer is None:
                yield f"{name} belongs to no layer"
                continue
            for header in included_files(source):
                if layer_of(header) not in reachable(layer):
                    yield f"{name} may not include {header.relative_to(ROOT)}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
