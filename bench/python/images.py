"""Image reconstruction beside BART and SigPy, or on a GPU beside the same iteration in PyTorch.

Errors are root mean squares over the true image's peak: 1e-2 is 40 dB. The peers get the penalty
that is best against the true image, and sketchfit its defaults.
"""

import argparse
import functools
import importlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import sketchfit
from harness import Bench
from numpy.fft import fft2, fftshift, ifftshift

AXES = (-2, -1)
PENALTIES = (3e-5, 1e-4, 3e-4, 1e-3, 3e-3)


def grid(shape: tuple[int, int]) -> Any:
    return np.meshgrid(*[np.linspace(-1, 1, side) for side in shape], indexing="ij")


def phantom(shape: tuple[int, int]) -> Any:
    y, x = grid(shape)
    discs = [(1, 0, 0, 0.9), (-0.8, 0, 0, 0.8), (0.3, 0.3, 0.2, 0.25), (0.5, -0.3, -0.3, 0.1)]
    return sum(value * (np.hypot(x - a, y - b) < radius) for value, a, b, radius in discs)


class Scan:
    """A quarter of k-space, from coils in a ring whose squared magnitudes add up to 1."""

    def __init__(self, truth: Any, coils: int) -> None:
        self.truth = truth / abs(truth).max()
        self.mask = sketchfit.mask(truth.shape)
        y, x = grid(truth.shape)
        centres = np.exp(2j * np.pi * np.arange(coils) / coils)[:, None, None] * (coils > 1)
        maps = np.exp(-(abs(x + 1j * y - centres) ** 2) + 1j * ((x + 1j * y) * centres).real)
        self.maps = (maps / np.linalg.norm(maps, axis=0)).astype(np.complex64)
        kspace = fftshift(fft2(ifftshift(self.maps * self.truth, AXES), norm="ortho"), AXES)
        self.kspace = (self.mask * kspace).astype(np.complex64)
        self.needed_maps = self.maps if coils > 1 else None

    def error(self, image: Any) -> float:
        image = image.cpu() if hasattr(image, "cpu") else image
        return float(np.sqrt(np.mean(abs(np.asarray(image) - self.truth) ** 2)))

    def tuned(self, solve: Callable[[float], Any], penalty: float | None) -> Callable[[], Any]:
        best = penalty or min(PENALTIES, key=lambda tried: self.error(solve(tried)))
        return functools.partial(solve, best)


def peer_settings(options: argparse.Namespace) -> list[tuple[int, float | None]]:
    penalties = options.penalties or [None] * len(options.iterations)
    return list(zip(options.iterations, penalties, strict=True))


def command_entries(scan: Scan, folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    """Both programs start, read the same files, and write one."""
    for name, values in ("kspace", scan.kspace), ("maps", scan.maps):
        stored = np.moveaxis(values, 0, -1)[:, :, None]
        (folder / f"{name}.hdr").write_text(f"# Dimensions\n{' '.join(map(str, stored.shape))}\n")
        (folder / f"{name}.cfl").write_bytes(stored.tobytes("F"))

    def run(program: str, words: str) -> Any:
        subprocess.run([program, *words.split()], cwd=folder, check=True, capture_output=True)
        return np.fromfile(folder / "out.cfl", np.complex64).reshape(scan.truth.shape, order="F")

    def bart(iterations: int, penalty: float) -> Any:
        return run("bart", f"pics -S -l1 -r {penalty} -i {iterations} kspace maps out")

    program = os.path.abspath(options.program)
    words = f"image kspace --coils maps -o out.cfl --device {options.device}"
    entries = {"sketchfit image": lambda: run(program, words)}
    for iterations, penalty in peer_settings(options) if shutil.which("bart") else ():
        solve = functools.partial(bart, iterations)
        entries[f"bart pics -i {iterations}"] = scan.tuned(solve, penalty)
    return entries


def python_entries(scan: Scan, options: argparse.Namespace) -> dict[str, Any]:
    from sigpy.mri.app import L1WaveletRecon

    def sigpy(iterations: int, penalty: float) -> Any:
        fixed = {"alpha": 1, "max_iter": iterations, "show_pbar": False}  # no power iteration
        return L1WaveletRecon(scan.kspace, scan.maps, penalty, **fixed).run()

    def ours() -> Any:
        return sketchfit.image(
            scan.kspace, scan.mask, scan.needed_maps, device=options.device
        ).image

    entries: dict[str, Any] = {"sketchfit": ours}
    for iterations, penalty in peer_settings(options):
        solve = functools.partial(sigpy, iterations)
        entries[f"SigPy, {iterations} steps"] = scan.tuned(solve, penalty)
    return entries


def torch_image(kspace: Any, mask: Any, maps: Any, like: sketchfit.Image) -> Any:
    """The library's iteration, given its wavelet, penalty and number of steps. Each level of the
    shrinkage is one convolution and its transpose."""
    torch: Any = importlib.import_module("torch")
    layers = torch.nn.functional

    root = 3**0.5
    low = torch.tensor([1 + root, 3 + root, 3 - root, 1 - root] if like.taps == 4 else [4.0, 4.0])
    pair = torch.stack([low, low.flip(0) * (-1) ** torch.arange(like.taps)]).to(mask.device) / 8
    bank = torch.einsum("ai,bj->abij", pair, pair).reshape(4, 1, like.taps, like.taps)

    def shrink(parts: Any, threshold: Any, gap: int) -> Any:
        reach = (like.taps - 1) * gap
        bands = layers.conv2d(
            layers.pad(parts, (0, reach, 0, reach), "circular"), bank, dilation=gap
        )
        size = torch.hypot(bands[0, 1:], bands[1, 1:])
        bands[:, 1:] *= 1 - threshold / torch.maximum(size, threshold)
        if gap < 4:
            bands[:, :1] = shrink(bands[:, :1], threshold / 2, 2 * gap)
        bands = layers.pad(bands, (reach, 0, reach, 0), "circular")
        return layers.conv_transpose2d(bands, bank, padding=reach, dilation=gap)

    fft, pattern = torch.fft, torch.fft.ifftshift(mask)
    start = fft.fftshift(fft.ifft2(fft.ifftshift(kspace, AXES), norm="ortho"), AXES)
    x = previous = start = start[0] if maps is None else (maps.conj() * start).sum(0)
    peak = torch.view_as_real(start).abs().max()
    falling = np.ceil(np.log(like.penalty / 2e-2) / np.log(0.88))
    for step in range(like.iterations):
        ahead = x + step / (step + 3) * (x - previous)
        seen = fft.ifft2(pattern * fft.fft2(ahead if maps is None else maps * ahead))
        moved = ahead + start - (seen if maps is None else (maps.conj() * seen).sum(0))
        threshold = peak * min(like.penalty / 0.88 ** max(falling - step, 0), 2e-2)
        parts = shrink(torch.stack([moved.real, moved.imag])[:, None], threshold / 2, 1)
        previous, x = x, torch.complex(parts[0, 0], parts[1, 0])
    if x.is_cuda:
        torch.cuda.synchronize()
    return x


def torch_entries(scan: Scan, device: str) -> dict[str, Any]:
    torch: Any = importlib.import_module("torch")
    torch.backends.cudnn.allow_tf32 = False  # its rounding is above the threshold
    arrays = scan.kspace, scan.mask.astype(np.float32), scan.needed_maps
    given = [None if array is None else torch.from_numpy(array).to(device) for array in arrays]
    chosen = sketchfit.image(*given, device=device)
    ours = functools.partial(
        sketchfit.image, *given, taps=chosen.taps, penalty=chosen.penalty, device=device
    )
    like = ours()
    return {
        "sketchfit": lambda: ours().image,
        "PyTorch": functools.partial(torch_image, given[0], given[1], given[2], like),
    }


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--image", help="a true image in a .npy file (default: a phantom)")
    parser.add_argument("--program", default=shutil.which("sketchfit") or "build/bin/sketchfit")
    parser.add_argument("--iterations", type=int, nargs="+", default=[30, 100], help="of the peers")
    parser.add_argument("--penalties", type=float, nargs="+", help="one each (default: the best)")
    parser.add_argument("--device", default="cpu", help="of sketchfit, beside BART and SigPy")
    parser.add_argument("--torch", metavar="DEVICE", help="compare with PyTorch on cuda or cpu")
    bench = Bench("Images from a quarter of k-space", parser)
    options = bench.options
    side = bench.sizes(quick=32, full=256)
    truth = np.load(options.image) if options.image else phantom((side, side))
    with tempfile.TemporaryDirectory() as folder:
        for coils in 1, 8:
            scan, case = Scan(truth, coils), f"{coils} coil{'s' * (coils > 1)}"
            kinds: dict[str, Callable[[], dict[str, Any]]] = {
                "commands": functools.partial(command_entries, scan, Path(folder), options),
                "Python": functools.partial(python_entries, scan, options),
            }
            if options.torch:
                kinds = {options.torch: functools.partial(torch_entries, scan, options.torch)}
            for kind, entries in kinds.items():
                if bench.wants(f"{case}, {kind}"):
                    bench.compare(f"{case}, {kind}", entries(), error=scan.error)
    bench.finish()


if __name__ == "__main__":
    main()
