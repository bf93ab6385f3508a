"""Sparse recovery beside scikit-learn, spgl1, and the same algorithm in PyTorch."""

import argparse
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import sketchfit
from harness import Bench
from sketchfit import operators

ROWS, COLS, NONZEROS = 128, 512, 16
TOLERANCE, LEAST_PROGRESS, MOST_ROUNDS = 1e-10, 1e-6, 100


def distance_from(truth: Any) -> Callable[[Any], float]:
    return lambda x: float(np.linalg.norm(x - truth) / np.linalg.norm(truth))


def make_batch(count: int) -> tuple[Any, Any]:
    """Unit columns, which scikit-learn assumes, and a signal in each column of x."""
    random = np.random.default_rng(0)
    a = random.normal(size=(ROWS, COLS))
    x = np.zeros((COLS, count))
    for signal in x.T:
        signal[random.choice(COLS, NONZEROS, replace=False)] = random.normal(size=NONZEROS)
    return a / np.linalg.norm(a, axis=0), x


def compare_with_sklearn(bench: Bench, case: str, count: int) -> None:
    pursue = importlib.import_module("sklearn.linear_model").orthogonal_mp_gram
    a, x = make_batch(count)
    b = a @ x
    entries = {
        "sketchfit": lambda: sketchfit.recover(a, b, sparsity=NONZEROS, device="cpu").x,
        "orthogonal_mp_gram": lambda: pursue(a.T @ a, a.T @ b, n_nonzero_coefs=NONZEROS),
    }
    bench.compare(case, entries, distance_from(x))


def torch_pursuit(torch: Any, a: Any, b: Any) -> Any:
    """Subspace pursuit on unit columns, fitting by batched Cholesky factors, which is PyTorch's
    quickest way. It waits for the device once a round, to drop the members that have finished."""
    columns, targets = a.T.contiguous(), b.T.contiguous()

    def fit(support: Any, target: Any) -> tuple[Any, Any]:
        taken = columns[support]
        factor = torch.linalg.cholesky_ex(taken @ taken.mT).L
        values = torch.cholesky_solve(taken @ target[..., None], factor)
        return values[..., 0], target - (taken.mT @ values)[..., 0]

    supports = (targets @ a).abs().topk(NONZEROS, sorted=False).indices
    values, residual = fit(supports, targets)
    norms, goals = residual.norm(dim=1), TOLERANCE * targets.norm(dim=1)
    active = torch.arange(len(targets), device=a.device)
    for _ in range(MOST_ROUNDS):
        sizes = (residual @ a).abs().scatter_(1, supports[active], torch.inf)
        wide, target = sizes.topk(2 * NONZEROS, sorted=False).indices, targets[active]
        narrow = wide.gather(1, fit(wide, target)[0].abs().topk(NONZEROS, sorted=False).indices)
        trial, residual = fit(narrow, target)
        before, after = norms[active], residual.norm(dim=1)
        better = (after < before)[:, None]
        supports[active] = torch.where(better, narrow, supports[active])
        values[active] = torch.where(better, trial, values[active])
        norms[active] = after
        going = ((after > goals[active]) & (after < (1 - LEAST_PROGRESS) * before)).nonzero()[:, 0]
        active, residual = active[going], residual[going]
        if not len(active):
            break
    return a.new_zeros((len(targets), COLS)).scatter_(1, supports, values).T


def compare_with_torch(bench: Bench, case: str, count: int) -> None:
    torch = importlib.import_module("torch")
    device = torch.device(bench.options.device)
    a, x = (torch.from_numpy(array).to(device) for array in make_batch(count))
    b = a @ x

    def finished(found: Any) -> Any:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return found

    entries = {
        "sketchfit": lambda: finished(sketchfit.recover(a, b, sparsity=NONZEROS, device=device).x),
        "PyTorch": lambda: finished(torch_pursuit(torch, a, b)),
    }
    bench.compare(case, entries, lambda found: float((found - x).norm() / x.norm()))


def compare_with_spgl1(bench: Bench, case: str, size: int, noise: float) -> None:
    """A quarter of the frequencies, and a nonzero for every 16 of those."""
    spgl1, fft = importlib.import_module("spgl1"), importlib.import_module("scipy.fft")
    linalg = importlib.import_module("scipy.sparse.linalg")
    random = np.random.default_rng(0)
    rows, x = np.sort(random.choice(size, size // 4, replace=False)), np.zeros(size, complex)
    x[random.choice(size, size // 64, replace=False)] = random.normal(size=size // 32).view(complex)
    b, errors = fft.fft(x, norm="ortho")[rows], random.normal(size=size // 2).view(complex)
    level = noise * float(np.linalg.norm(b))
    b += level * errors / np.linalg.norm(errors)

    def adjoint(y: Any) -> Any:
        spectrum = np.zeros(size, complex)
        spectrum[rows] = y
        return fft.ifft(spectrum, norm="ortho")

    theirs = linalg.LinearOperator(
        (len(rows), size), lambda v: fft.fft(v, norm="ortho")[rows], adjoint, dtype=complex
    )

    def ours(model: str) -> Any:
        return sketchfit.recover(
            operators.fourier(size)[rows], b, model, noise=level, device="cpu"
        ).x

    entries = {
        "sketchfit l1": lambda: ours("l1"),
        "spgl1": lambda: spgl1.spgl1(theirs, b, sigma=level, iscomplex=True)[0],
        "sketchfit sparse:S": lambda: ours(f"sparse:{size // 64}"),
        "sketchfit sparse": lambda: ours("sparse"),
    }
    bench.compare(case, entries, distance_from(x))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--device", default="cpu", help="for the case torch: cpu or cuda:N")
    parser.add_argument("--signals", type=int, default=10_000, help="in a batch")
    bench = Bench("Sparse recovery", parser)
    count = bench.sizes(quick=50, full=bench.options.signals)
    size = bench.sizes(quick=2**10, full=2**16)
    if bench.wants(case := f"sklearn: {count} signals"):
        compare_with_sklearn(bench, case, count)
    for noise in (0, 0.01):
        if bench.wants(case := f"fourier: {size} points, noise {noise}"):
            compare_with_spgl1(bench, case, size, noise)
    if bench.wants(case := f"torch: {count} signals"):
        compare_with_torch(bench, case, count)
    bench.finish()


if __name__ == "__main__":
    main()
