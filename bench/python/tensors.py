"""Tall problems and batches in PyTorch tensors, beside PyTorch's own solvers."""

import argparse
import importlib
from typing import Any

import sketchfit
from dense import relative_gradient
from harness import Bench

torch: Any = importlib.import_module("torch")
TALL_COLUMNS = (16, 64, 256, 1024)
MEMBER_SHAPES = ((32, 8), (64, 16), (1024, 16), (128, 32), (1024, 32), (512, 64))


def cholesky(a: Any, b: Any) -> Any:
    factor = torch.linalg.cholesky_ex(a.mT @ a).L
    return torch.cholesky_solve(a.mT @ b[..., None], factor)[..., 0]


def compare(bench: Bench, shape: tuple[int, ...]) -> None:
    case, device = " x ".join(map(str, shape)), torch.device(bench.options.device)
    if not bench.wants(case):
        return
    a = torch.randn(shape, dtype=torch.float64, device=device)
    b = a.sum(-1) + 0.1 * shape[-1] ** 0.5 * torch.randn_like(a[..., 0])

    def finished(x: Any) -> Any:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return x

    def by_qr() -> Any:
        return torch.linalg.lstsq(a, b[..., None], driver="gels").solution[..., 0]

    entries = {
        "sketchfit": lambda: finished(sketchfit.lstsq(a, b, device=device).x),
        "normal equations": lambda: finished(cholesky(a, b)),
        "torch.linalg.lstsq": lambda: finished(by_qr()),
    }
    bench.compare(case, entries, lambda x: relative_gradient(a, b, x))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--device", default="cuda", help="where the tensors lie: cuda:N or cpu")
    parser.add_argument("--mebibytes", type=int, default=1024, help="in each A")
    bench = Bench("Solves on PyTorch tensors", parser)
    torch.manual_seed(0)
    entries = bench.sizes(quick=1, full=bench.options.mebibytes) * 2**17
    for cols in TALL_COLUMNS:
        if entries >= 2 * cols**2:
            compare(bench, (entries // cols, cols))
    for rows, cols in MEMBER_SHAPES:
        compare(bench, (entries // (rows * cols), rows, cols))
    bench.finish()


if __name__ == "__main__":
    main()
