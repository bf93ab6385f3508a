"""The commands mask and image."""

import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from program import DATA, needs_data, refused, report, run, save, write

AXES = (-2, -1)


def to_kspace(image):
    return np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(image, AXES), norm="ortho"), AXES)


def decibels(found, truth):
    return 10 * np.log10(abs(truth).max() ** 2 / np.mean(abs(found - truth) ** 2))


def phantom(rows, cols):
    y, x = np.mgrid[-1 : 1 : rows * 1j, -1 : 1 : cols * 1j]
    discs = [(1, 0, 0, 0.9), (-0.8, 0, 0, 0.8), (0.3, 0.3, 0.2, 0.25), (0.5, -0.3, -0.3, 0.1)]
    return sum(value * (np.hypot(x - a, y - b) < radius) for value, a, b, radius in discs)


def ring_of_coils(rows, cols, count):
    y, x = np.mgrid[-1 : 1 : rows * 1j, -1 : 1 : cols * 1j]
    centres = np.exp(2j * np.pi * np.arange(count) / count)[:, None, None]
    return np.exp(-(abs(x + 1j * y - centres) ** 2) + 1j * ((x + 1j * y) * centres).real)


def new_mask(rows, cols, *options):
    count = report("mask", "--shape", f"{rows}x{cols}", "-o", "mask.npy", *options)["count"]
    mask = np.load("mask.npy")
    assert mask.shape == (rows, cols) and mask.sum() == count
    return mask


def reconstruct(kspace, *options):
    found = report("image", save("k", kspace), "--mask", "mask.npy", "-o", "x.npy", *options)
    assert found["status"] == "ok" and found["iterations"] > 0
    return np.load("x.npy")


def write_bart(name, values):
    write(f"{name}.hdr", "# Dimensions\n" + " ".join(map(str, values.shape)) + "\n")
    return write(f"{name}.cfl", values.astype(np.complex64).tobytes("F"))


def read_bart(name):
    shape = [int(word) for word in Path(f"{name}.hdr").read_text().splitlines()[1].split()]
    return np.fromfile(f"{name}.cfl", np.complex64).reshape(shape[:4], order="F")


def read_png(path):
    """For 8-bit grey."""
    rest, chunks = Path(path).read_bytes().removeprefix(b"\x89PNG\r\n\x1a\n"), {}
    while rest:
        size, name = struct.unpack(">I4s", rest[:8])
        chunks[name] = chunks.get(name, b"") + rest[8 : 8 + size]
        rest = rest[12 + size :]
    width, height, *form = struct.unpack(">IIBB", chunks[b"IHDR"][:10])
    assert form == [8, 0] and b"IEND" in chunks
    data, rows = zlib.decompress(chunks[b"IDAT"]), [[0] * (width + 1)]
    for start in range(0, height * (width + 1), width + 1):
        row = [0]
        for value, corner, up in zip(data[start + 1 :], rows[-1], rows[-1][1:], strict=False):
            left, near = row[-1], (row[-1], up, corner)
            gaps = [abs(left + up - corner - pixel) for pixel in near]
            paeth = near[gaps.index(min(gaps))]
            row.append((value + (0, left, up, (left + up) // 2, paeth)[data[start]]) % 256)
        rows.append(row)
    return np.array(rows)[1:, 1:]


@needs_data
@pytest.mark.parametrize(
    ("coils", "noise", "floor"), [(1, 0, 39), (8, 0, 44), (1, 0.01, 37), (8, 0.01, 38)]
)
def test_an_mri_slice_with_the_defaults(coils, noise, floor):
    truth, mask = np.load(DATA / "image/mri_256.npy"), new_mask(256, 256)
    maps = ring_of_coils(256, 256, coils)
    maps /= np.linalg.norm(maps, axis=0)
    kspace = to_kspace(maps * truth if coils > 1 else truth)
    parts = np.random.default_rng(0).normal(0, noise * truth.max() / 2**0.5, (*kspace.shape, 2))
    kspace = (kspace + parts @ [1, 1j]).astype(np.complex64)
    options = ["--coils", save("maps", maps)] if coils > 1 else []
    assert decibels(reconstruct(mask * kspace, *options), truth) >= floor


def test_odd_sizes_in_any_order_and_scale():
    truth, maps, mask = (
        phantom(63, 75),
        ring_of_coils(63, 75, 3),
        new_mask(63, 75, "--fraction", 0.4),
    )
    kspace = to_kspace(maps * truth)
    found = reconstruct(mask * kspace, "--coils", save("maps", maps))
    assert found.dtype == np.complex128 and decibels(found, truth) > 40
    turned = save("maps", np.asfortranarray(maps * 2.0**200))
    again = reconstruct(np.asfortranarray(kspace * 2.0**-500), "--coils", turned)
    np.testing.assert_array_equal(again * 2.0**700, found)


@pytest.mark.parametrize("flat_axis", [0, 1, 2])
def test_barts_files_give_the_same_image(flat_axis):
    maps, mask = ring_of_coils(20, 27, 2).astype(np.complex64), new_mask(20, 27, "--fraction", 0.5)
    kspace = (mask * to_kspace(maps * phantom(20, 27))).astype(np.complex64)
    wanted = reconstruct(kspace, "--coils", save("maps", maps))
    for name, values in ("ksp", kspace), ("sens", maps):
        write_bart(name, np.expand_dims(np.moveaxis(values, 0, -1), flat_axis))
    run("mask", "--shape", "20x27", "--fraction", 0.5, "-o", "pattern.cfl")
    run("image", "ksp", "--coils", "sens.hdr", "--mask", "pattern.cfl", "-o", "out.cfl")
    np.testing.assert_array_equal(read_bart("out")[..., 0], np.expand_dims(wanted, flat_axis))


@pytest.mark.skipif(not shutil.which("bart"), reason="BART is not installed")
def test_bart_shares_the_conventions():
    def bart(words):
        return subprocess.run(["bart", *words.split()], check=True, capture_output=True).stdout

    write_bart("truth", phantom(30, 41))
    bart("fft -u 3 truth ksp")
    run("image", "ksp.cfl", "--penalty", 1e-6, "-o", "found.cfl")
    assert float(bart("nrmse truth found")) < 1e-4


def test_bart_data_may_start_as_gzip_does():
    kspace = to_kspace(phantom(16, 16)).astype(np.complex64, order="C")
    kspace.view(np.uint8)[0, :3] = 0x1F, 0x8B, 8
    run("image", write_bart("k", kspace), "-o", "pair.npy")
    run("image", save("k", kspace), "-o", "plain.npy")
    np.testing.assert_array_equal(np.load("pair.npy"), np.load("plain.npy"))


def test_the_plot_shows_mask_start_and_result():
    truth, mask = phantom(64, 128), new_mask(64, 128)
    found = reconstruct(mask * to_kspace(truth), "--plot", "x.png")
    pixels = read_png("x.png")
    assert pixels.shape == (128, 3 * 256 + 16)
    shown = [pixels[::2, left : left + 256 : 2] for left in (0, 264, 528)]
    start = np.fft.fftshift(np.fft.ifft2(np.fft.ifftshift(mask * to_kspace(truth)), norm="ortho"))
    peak = abs(found).max()
    for panel, wanted in zip(shown, (mask, abs(start) / peak, abs(found) / peak), strict=True):
        np.testing.assert_allclose(panel, 255 * np.minimum(wanted, 1), atol=0.51)


def test_an_unsettled_image_is_not_written():
    kspace = save("k", new_mask(32, 32) * to_kspace(phantom(32, 32)))
    found = report("image", kspace, "--max-iterations", 3, "-o", "x.npy", status=1)
    assert (found["status"], found["iterations"]) == ("not_converged", 3)
    assert not Path("x.npy").exists()


def test_maps_that_fade_across_the_image():
    truth, maps = phantom(48, 48), ring_of_coils(48, 48, 4) * np.geomspace(1, 30, 48)
    kspace = new_mask(48, 48, "--fraction", 0.4) * to_kspace(maps * truth)
    assert decibels(reconstruct(kspace, "--coils", save("maps", maps)), truth) > 33


def test_nan_may_mark_what_was_not_sampled():
    mask, kspace = new_mask(17, 24), to_kspace(phantom(17, 24))
    np.testing.assert_array_equal(
        reconstruct(np.where(mask, kspace, np.nan)), reconstruct(mask * kspace)
    )


def test_maps_that_do_not_fit_are_a_failure_but_noise_is_not():
    maps, mask = ring_of_coils(32, 32, 4), new_mask(32, 32, "--fraction", 0.5)
    kspace = mask * to_kspace(maps * phantom(32, 32))
    words = "image", save("k", kspace), "--coils", save("maps", maps[[1, 0, 3, 2]]), "-o", "x.npy"
    assert report(*words, status=1)["status"] == "not_converged"
    assert report(*words, "--penalty", 0.01)["status"] == "ok"
    noise = np.random.default_rng(0).normal(0, 0.3, (4, 32, 32, 2)) @ [1, 1j]
    reconstruct(kspace + noise, "--coils", save("maps", maps))


@pytest.mark.parametrize("scheme", ["uniform", "half-half", "multilevel"])
def test_a_mask_must_hold_the_centre_unless_the_image_is_of_points(scheme):
    mask = new_mask(32, 32, "--scheme", scheme)
    words = "image", save("k", mask * to_kspace(phantom(32, 32))), "-o", "x.npy"
    missed = scheme == "uniform"
    assert report(*words, status=int(missed))["status"] == ("not_converged" if missed else "ok")
    assert report(*words, "--allow-missing-centre")["status"] == "ok"
    points = np.zeros((32, 32))
    points[[3, 9, 20, 27], [17, 4, 29, 11]] = 1
    assert abs(reconstruct(mask * to_kspace(points)) - points).max() < 0.2


def test_one_coil_must_see_the_mean():
    kspace = to_kspace(phantom(32, 32))
    kspace[16, 16] = 0
    assert report("image", save("k", kspace), "-o", "x.npy", status=1)["status"] == "not_converged"


def test_bad_input_is_named():
    mask = new_mask(16, 24)
    kspace = mask * to_kspace(phantom(16, 24))

    def check(values, *options, saying):
        name = values if isinstance(values, str) else save("k", values)
        refused("image", name, "-o", "x.npy", *options, saying=saying)

    check(kspace, "--mask", save("m", mask.T), saying=["m.npy is (24, 16)", "(16, 24)"])
    check(kspace, "--mask", save("m", np.fft.ifftshift(mask)), saying="mask does not match")
    check(np.fft.ifftshift(kspace), saying="k-space is not centred")
    check(np.fft.ifftshift(kspace, 0), saying="first and last rows")
    check(np.fft.ifftshift(kspace, 1), saying="first and last columns")
    check(kspace, "--mask", save("m", np.stack([mask] * 2)), saying="all coils share one")
    check(np.stack([kspace] * 2), saying="--coils")
    check(np.stack([kspace] * 2), "--coils", save("s", np.ones((3, 16, 24))), saying="(3, 16, 24)")
    check(kspace[0], saying="must be (rows, cols)")
    check(kspace, "-o", "k.npy", saying="k.npy")
    check(kspace, "--plot", "x.svg", saying=".png")
    check(write_bart("volume", np.ones((2, 3, 4))), saying="it is a volume")
    check(write_bart("sets", np.ones((2, 3, 1, 2, 2))), saying="axis 4 has length 2")
    write("short.cfl", Path(write_bart("short", kspace)).read_bytes()[:-1])
    check("short", saying="short.cfl is shorter")
    for header in "", "# Dimensions\n", "# Dimensions\n16 -24\n", "# Dimensions\n16 0\n":
        check(write("short.hdr", header), saying="short.hdr")
    kspace[3, 5] = np.nan
    check(kspace, saying=["k.npy", "[3, 5] is NaN"])
    refused("mask", "--shape", "16", saying="two positive lengths")
    refused("mask", "--shape", "4x4", "--fraction", 2, saying="at most 1")
    refused("mask", "--shape", "4x4", "--scheme", "spiral", saying="half-half")
