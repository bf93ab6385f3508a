"""What a solve returns."""

from dataclasses import dataclass
from math import nan
from typing import Any

from ._context import device_name
from ._native import STATUSES, Names, lib

METHODS = Names("skf_method", "SKF_METHOD_", lib.skf_method_name)


@dataclass(slots=True, eq=False, repr=False)
class Fit:
    """The answer, and what is known about it.

    In a batch, `status`, `rank`, `condition`, `residual_norm` and `minimum_norm` are arrays with
    an entry for each member, and `status` holds indices into `STATUSES`. A member with fewer rows
    than unknowns has a `condition` that covers the error of unscaled x, and `minimum_norm` is
    false if that leaves no digit. What a solver does not find is None or NaN. "Scaled" means with
    the weighted columns of A at unit length.
    """

    x: Any
    status: Any  # "ok" or "rank_deficient"
    rank: Any  # -1 if LSMR does not know it
    condition: Any  # scaled, of the part that was kept
    residual_norm: Any  # the root of the sum of w |r|^2, without ridge
    minimum_norm: Any  # false if scaled x was minimised, since minimising |x| spoilt the fit
    standard_errors: Any  # with `statistics`; NaN where there is none
    rows: int
    cols: int  # counts the intercept
    method: str  # that ran
    device: str
    seconds: float  # without the check
    check_difference: float  # relative, in scaled x, from LAPACK's answer
    check_backward_error: float
    reads: int | None = None  # of A
    residual_df: int | None = None
    error_estimate: Any = None  # relative, in scaled x
    count: int = 0  # rows in the sketch or sample
    excess: float = 0.0  # estimates (squared residual / the best one) - 1
    check_excess: float = nan
    members: int | None = None  # None for a single problem
    members_deficient: int | None = None
    members_failed: int | None = None
    message: str = ""  # why the first member to fail did
    r: Any = None  # with `factor`: each member's R, where R^H R = A^H W A + ridge I
    iterations: int | None = None  # if "lsmr" was asked for, or for an operator

    def __repr__(self) -> str:
        shown: tuple[str, ...] = ("status", "rank", "condition", "residual_norm", "reads")
        if self.members is not None:
            shown = ("members", "members_deficient", "members_failed")
        shown += ("method", "device", "x")
        return f"Fit({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


def fit_from_report(report: Any, x: Any, standard_errors: Any = None) -> Fit:
    """Reads an skf_lstsq_report."""
    return Fit(
        x,
        STATUSES[report.status],
        report.rank,
        report.condition,
        report.residual_norm,
        report.minimum_norm != 0,
        standard_errors,
        report.rows,
        report.cols,
        METHODS.words[report.method],
        device_name(report.device, report.device_index),
        report.seconds,
        report.check_difference,
        report.check_backward_error,
        report.reads,
        report.residual_df,
        report.error_estimate,
        report.count,
        report.excess,
        report.check_excess,
    )
