"""What the package adds to a call: tiny problems, beside the bare C call on prepared arguments."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np
import sketchfit
from harness import Bench
from sketchfit._batch import describe
from sketchfit._call import Call
from sketchfit._context import Context
from sketchfit._native import ffi, lib


def bare_call(a: Any, b: Any) -> Callable[[], Any]:
    call = Call()
    a, b = call.inputs(a=a, b=b)
    context, x = Context(call.target), call.empty((*a.shape[:-2], a.shape[-1]))
    if a.ndim == 2:
        solver, arguments = lib.skf_lstsq, [a.view, b.view, ffi.NULL, x.view]
        report = call.struct("skf_lstsq_report")
    else:
        solver = lib.skf_lstsq_batched
        arguments = [a.shape[0], describe(a), describe(b), ffi.NULL, describe(x)]
        report = call.struct("skf_batched_report")
    return lambda: (solver(context.pointer, *arguments, report), call)


def compare(bench: Bench, case: str, a: Any, b: Any) -> None:
    entries = {"C": bare_call(a, b), "NumPy arrays": lambda: sketchfit.lstsq(a, b)}
    if importlib.util.find_spec("torch"):
        tensors = [importlib.import_module("torch").from_numpy(array) for array in (a, b)]
        entries["PyTorch tensors"] = lambda: sketchfit.lstsq(*tensors)
    if a.ndim == 2:
        ones = np.ones(len(b))
        entries["weights, statistics"] = lambda: sketchfit.lstsq(a, b, ones, statistics=True)
        entries["numpy.linalg.lstsq"] = lambda: np.linalg.lstsq(a, b, rcond=None)
    bench.compare(case, entries)


def main() -> None:
    bench = Bench("The cost of a call from Python")
    random = np.random.default_rng(0)
    compare(bench, "8 x 3", random.normal(size=(8, 3)), random.normal(size=8))
    compare(bench, "2 of 8 x 3", random.normal(size=(2, 8, 3)), random.normal(size=(2, 8)))
    bench.finish()


if __name__ == "__main__":
    main()
