"""Images from undersampled k-space, and masks to sample it with."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import COMPLEX64, DTYPE_CODES, FLOAT32, Array, common_dtype
from ._call import UNTRUSTED, Call
from ._context import device_name
from ._native import STATUSES, Names, ffi, lib
from ._operator import packed_view, read_shape

SCHEMES = Names("skf_mask_scheme", "SKF_MASK_", lib.skf_mask_scheme_name)


@dataclass(slots=True, eq=False)
class Image:
    """A reconstruction. "ok" says that the iteration settled, not that the samples sufficed."""

    image: Any = field(repr=False)  # complex, (rows, cols)
    zero_filled: Any = field(repr=False)  # where the iteration started
    status: str
    iterations: int
    samples: int  # of each coil
    taps: int
    penalty: float
    change: float  # relative, in the last iteration
    residual_norm: float
    device: str
    seconds: float

    @property
    def x(self) -> Any:
        """The image, under the name that other results use."""
        return self.image

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.image, dtype) if copy else np.asarray(self.image, dtype)


def _stacked(array: Array) -> Any:
    """A view of images one above the other, in a dtype that the library has."""
    if not array:
        return ffi.NULL
    dtype = array.dtype if array.dtype in DTYPE_CODES else common_dtype(array.dtype, FLOAT32)
    array.convert(dtype, contiguous=True)
    return packed_view(array, int(np.prod(array.shape[:-1])), array.shape[-1])


def image(
    kspace: Any,
    mask: Any = None,
    coils: Any = None,
    *,
    penalty: float = 0.0,
    tolerance: float = 0.0,
    max_iterations: int = 0,
    taps: int = 0,
    levels: int = 3,
    allow_zeros: bool = False,
    allow_missing_centre: bool = False,
    device: Any = "auto",
    memory: int | str | None = None,
) -> Image:
    """Finds an image that fits the samples and has few wavelet details.

    Args:
        kspace: (rows, cols) or (coils, rows, cols), centred and unitary:
            `fftshift(fft2(ifftshift(image), norm="ortho"))`. Its precision is that of the work.
        mask: (rows, cols), nonzero where sampled. By default, where k-space is not zero.
        coils: The sensitivities, in the shape of k-space.
        penalty: The threshold on details, as a fraction of the zero-filled image's peak. By
            default it follows the noise.
        tolerance, max_iterations: By default, stop at a relative change of 2e-4, or raise
            `sketchfit.Error`, which holds the result, after 2,000 iterations.
        taps, levels: Of the wavelets. 2 taps (Haar) suit flat regions and 4 texture; by default
            the image decides.
        allow_zeros: Accept k-space that is exactly zero at over a tenth of the mask.
        allow_missing_centre: Accept a mask that lacks the lowest frequencies, although the image
            is strongest there.
    """
    call = Call(kspace, coils, mask, device=device, memory=memory)
    kspace, mask = call.read(kspace, "kspace"), call.read(mask, "mask")
    coils = call.read(coils, "coils")
    shape = kspace.shape[-2:]
    if kspace.ndim not in (2, 3) or 0 in kspace.shape:
        raise ValueError(
            f"kspace has shape {kspace.shape}, but must be (rows, cols) or (coils, rows, cols)"
        )
    if mask and mask.shape != shape:
        raise ValueError(f"mask has shape {mask.shape}, but kspace's images have {shape}")
    if coils and coils.shape not in (kspace.shape, (1, *kspace.shape)):
        if kspace.shape != (1, *coils.shape):
            raise ValueError(f"coils has shape {coils.shape}, but kspace has {kspace.shape}")
    call.dtype = common_dtype(common_dtype(kspace.dtype), COMPLEX64)
    result, start = call.empty(shape), call.empty(shape)
    options = call.struct(
        "skf_image_options",
        mask=_stacked(mask),
        maps=_stacked(coils),
        zero_filled=start.view,
        penalty=penalty,
        tolerance=tolerance,
        max_iterations=max_iterations,
        taps=taps,
        levels=levels,
        allow_zeros=bool(allow_zeros),
        allow_missing_centre=bool(allow_missing_centre),
    )
    report = call.struct("skf_image_report")
    call.run(lib.skf_image, _stacked(kspace), options, result.view, report, allow=UNTRUSTED)
    return call.finish(
        Image(
            result.result(),
            start.result(),
            STATUSES[call.status],
            report.iterations,
            report.samples,
            report.taps,
            report.penalty,
            report.change,
            report.residual_norm,
            device_name(report.device, report.device_index),
            report.seconds,
        )
    )


def mask(
    shape: tuple[int, int],
    fraction: float = 0.25,
    scheme: str = "multilevel",
    *,
    decay: float = 0.0,
    lines: bool = False,
    seed: int = 0,
) -> NDArray[np.bool_]:
    """A centred mask that samples `fraction` of k-space on average, and always its centre.

    Args:
        scheme: "multilevel" makes each octave `decay` times sparser than the last, by default 4.
            "half-half" takes the lowest frequencies and as many uniform ones. Or "uniform".
        lines: Sample whole rows, as a Cartesian scanner does. The default decay is then 3.
    """
    sides = read_shape(shape)
    if len(sides) != 2 or not fraction > 0:
        raise ValueError(f"need a shape (rows, cols) and a fraction above 0: {shape}, {fraction}")
    call = Call(device="cpu")
    options = call.struct(
        "skf_mask_options",
        seed=seed,
        fraction=fraction,
        decay=decay,
        scheme=SCHEMES.code(scheme, "scheme"),
        lines=bool(lines),
    )
    ones = call.empty(sides, FLOAT32)
    call.run(lib.skf_mask, options, ones.view, ffi.NULL)
    return ones.numpy().astype(np.bool_)
