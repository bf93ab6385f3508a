"""Least squares on GPUs and CPUs: QR's accuracy in about one read of the data."""

import importlib
from typing import Any

from . import operators
from ._context import release_memory
from ._design import Distribution, Group
from ._devices import Device, devices
from ._draws import Distortion, Sample, draw, expected_draws, measure_draws, sample
from ._errors import Error, NoDeviceError
from ._fit import Fit
from ._image import Image, image, mask
from ._jobs import Job, JobResult, run
from ._models import load
from ._native import STATUSES, lib, text
from ._network import Network
from ._operator import Operator
from ._plan import Plan, plan
from ._ragged import lstsq_ragged
from ._recover import STOPS, Recovery, recover
from ._regress import fit
from ._regression import Diagnostics, Prediction, Regression
from ._scores import Scores, leverage, scores
from ._sketch import SketchSize, plan_sketch, sketch
from ._solve import lstsq, lstsq_groups
from ._space import Design, Space, design
from ._surrogate import Equations, Surrogate, surrogate
from .stream import Accumulator

__version__ = text(lib.skf_version())
del lib, text

__all__ = [
    "Accumulator",
    "Design",
    "Device",
    "Diagnostics",
    "Distortion",
    "Distribution",
    "Equations",
    "Error",
    "Fit",
    "Group",
    "Image",
    "Job",
    "JobResult",
    "Network",
    "NoDeviceError",
    "Operator",
    "Plan",
    "Prediction",
    "Recovery",
    "Regression",
    "STATUSES",
    "STOPS",
    "Sample",
    "Scores",
    "SketchSize",
    "Space",
    "Surrogate",
    "design",
    "devices",
    "draw",
    "expected_draws",
    "fit",
    "image",
    "leverage",
    "load",
    "lstsq",
    "lstsq_groups",
    "lstsq_ragged",
    "mask",
    "measure_draws",
    "operators",
    "plan",
    "plan_sketch",
    "recover",
    "release_memory",
    "run",
    "sample",
    "scores",
    "sketch",
    "surrogate",
]


def __getattr__(name: str) -> Any:
    """scikit-learn is imported only for those who ask for the regressor."""
    if name == "SketchfitRegressor":
        return importlib.import_module(".sklearn", __name__).SketchfitRegressor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
