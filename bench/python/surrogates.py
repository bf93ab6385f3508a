"""Surrogates, beside NumPy or PyTorch building the design matrix and solving with it."""

import argparse
import importlib
from typing import Any

import numpy as np
import sketchfit
from harness import Bench
from polynomials import design_matrix, smooth, total_indices


def space_of(inputs: int) -> sketchfit.Space:
    return sketchfit.Space(["uniform:-1:1"] * inputs, 4)


def compare_fits(bench: Bench, outputs: int) -> None:
    space = space_of(bench.sizes(quick=3, full=8))
    points, weights = sketchfit.design(space, count=bench.sizes(quick=200, full=5000))
    values, indices = smooth(points, outputs), space.indices

    def by_numpy() -> Any:
        return total_indices(points, values, weights, indices)

    def by_sketchfit() -> Any:
        return sketchfit.surrogate(points, values, space, weights=weights, device="cpu").sobol_total

    case = f"fit, {space.terms} terms, {len(points)} samples, {outputs} outputs"
    if bench.wants(case):
        wanted = by_numpy()
        entries = {"sketchfit": by_sketchfit, "numpy": by_numpy}
        bench.compare(case, entries, error=lambda found: np.abs(found - wanted).max())


def compare_sampling(bench: Bench) -> None:
    space, count = space_of(10), bench.sizes(quick=2000, full=10**6)
    case = f"{count} points, {space.terms} terms"
    if not bench.wants(case):
        return
    points, weights = sketchfit.design(space, count=count, device="cpu")
    model = sketchfit.surrogate(points[:3000], smooth(points[:3000], 1), space, device="cpu")
    entries = {
        "predict": lambda: model.predict(points, device="cpu"),
        "christoffel sampling": lambda: sketchfit.design(space, count=count, device="cpu"),
    }
    bench.compare(case, entries)


def compare_torch(bench: Bench, name: str) -> None:
    torch: Any = importlib.import_module("torch")
    device, space = torch.device(name), space_of(bench.sizes(quick=3, full=10))
    count = bench.sizes(quick=500, full=10**6 if device.type == "cuda" else 10**4)
    indices = torch.as_tensor(space.indices, device=device).long()
    fresh = 2 * torch.rand(10 * count, len(space.names), dtype=torch.float64, device=device) - 1
    points = fresh[:count]
    values = (0.2 * points.sum(1)).exp()

    def finished(result: Any) -> Any:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return result

    def fit_by_torch() -> Any:
        matrix = design_matrix(torch, points, indices)
        return finished(torch.linalg.lstsq(matrix, values[:, None], driver="gels").solution[:, 0])

    def fit_by_sketchfit() -> Any:
        return sketchfit.surrogate(points, values, space, device=device)

    def predict_by_torch() -> Any:
        """In parts, since the whole matrix would fill the GPU."""
        parts = [design_matrix(torch, part, indices) @ x for part in fresh.split(count // 4)]
        return finished(torch.cat(parts))

    if device.type == "cuda":
        torch.cuda.empty_cache()
        free = torch.cuda.mem_get_info(device)[0]
        fit_by_sketchfit()  # its context keeps all the scratch that it took
        ours = free - torch.cuda.mem_get_info(device)[0]
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        fit_by_torch()
        theirs = torch.cuda.max_memory_allocated(device) - before
        bench.title += f"; a fit takes {ours >> 20} MiB of the GPU, and {theirs >> 20} with PyTorch"
    model, x = fit_by_sketchfit(), fit_by_torch()
    bench.compare(
        f"{name} fit, {space.terms} terms, {count} samples",
        {"sketchfit": lambda: fit_by_sketchfit().coefficients, "torch": fit_by_torch},
        error=lambda found: float((torch.as_tensor(found, device=device) - x).norm() / x.norm()),
    )
    wanted = design_matrix(torch, fresh[-100:], indices) @ x
    bench.compare(
        f"{name} predict, {space.terms} terms, {len(fresh)} points",
        {"sketchfit": lambda: model.predict(fresh, device=device), "torch": predict_by_torch},
        error=lambda found: float((found[-100:] - wanted).norm() / wanted.norm()),
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--torch", metavar="DEVICE", help="compare with PyTorch: cuda or cpu")
    bench = Bench("Surrogates", parser)
    if bench.options.torch:
        compare_torch(bench, bench.options.torch)
    else:
        for outputs in (1, bench.sizes(quick=20, full=1000)):
            compare_fits(bench, outputs)
        compare_sampling(bench)
    bench.finish()


if __name__ == "__main__":
    main()
