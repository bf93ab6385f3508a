"""A fitted regression."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._call import Call
from ._columns import Column, Table, c_table, convert
from ._context import Handle
from ._fit import Fit
from ._models import KINDS, SavedModel
from ._native import Names, ffi, lib, text

ERRORS = Names("skf_error_kind", "SKF_ERRORS_")
_INTERVALS = Names("skf_interval_kind", "SKF_INTERVAL_")


class Prediction(NamedTuple):
    prediction: Any
    lower: Any
    upper: Any


class Diagnostics(NamedTuple):
    fitted: Any
    residuals: Any  # times the root of the weight
    standardised: Any  # those, over residual_sd sqrt(1 - leverage)
    leverage: Any


def _texts(pointer: Any, count: int) -> list[str]:
    return [text(pointer[i]) for i in range(count)]


class Regression(SavedModel):
    """What `fit` and `load` return. Its attributes have the names of the command line's JSON keys.

    `coefficients`, `standard_errors`, `t_values`, `p_values` and `confidence_intervals` are dicts
    by term. With several targets, they and the statistics of the fit are dicts by target first.
    What is undefined is NaN.
    """

    def __init__(self, pointer: Any, solve: Fit | None = None) -> None:
        self._handle = Handle(pointer, lib.skf_regression_destroy)
        summary = lib.skf_regression_summarise(pointer)
        targets = [summary.targets[k] for k in range(summary.target_count)]
        predictors = [summary.predictors[i] for i in range(summary.predictor_count)]
        self.solve = solve  # how the fit went; None for a model that was loaded
        self.terms = _texts(summary.terms, summary.term_count)
        self.targets = [text(target.name) for target in targets]
        self.weights = text(summary.weights) if summary.weights else None
        self._types = {text(column.name): column.type for column in predictors}
        self.columns = list(self._types)
        self.levels = {
            text(column.name): _texts(column.levels, column.level_count)
            for column in predictors
            if column.level_count
        }
        self.dependent = [term for i, term in enumerate(self.terms) if not summary.determined[i]]
        self.rows_used: int = summary.rows_used
        self.rows_dropped: int = summary.rows_dropped
        self.rank: int = summary.rank
        self.residual_df: int = summary.residual_df
        self.model_df: int = summary.model_df
        self.confidence: float = summary.confidence
        self.errors = ERRORS.words[summary.errors] if summary.has_inference else None
        deficient = self.rank < min(len(self.terms), self.rank + self.residual_df)
        self.status = solve.status if solve else "rank_deficient" if deficient else "ok"

        def each(read: Callable[[Any], Any]) -> Any:
            found = dict(zip(self.targets, map(read, targets), strict=True))
            return found if len(found) > 1 else found[self.targets[0]]

        def by_term(*arrays: Any) -> dict[str, Any]:
            lists = [ffi.unpack(array, len(self.terms)) for array in arrays]
            values = zip(*lists, strict=True) if len(lists) > 1 else lists[0]
            return dict(zip(self.terms, values, strict=True))

        self.coefficients = each(lambda target: by_term(target.coefficients))
        self.standard_errors = each(lambda target: by_term(target.standard_errors))
        self.t_values = each(lambda target: by_term(target.t_values))
        self.p_values = each(lambda target: by_term(target.p_values))
        self.confidence_intervals = each(lambda target: by_term(target.lower, target.upper))
        self.r_squared = each(lambda target: target.r_squared)
        self.adjusted_r_squared = each(lambda target: target.adjusted_r_squared)
        self.f_value = each(lambda target: target.f_value)
        self.f_p_value = each(lambda target: target.f_p_value)
        self.residual_sd = each(lambda target: target.residual_sd)
        self.residual_norm = each(lambda target: target.residual_norm)

    def _to_file(self, call: Call, made: Any) -> None:
        call.run(lib.skf_regression_to_file, self._handle.pointer, made)

    def table(self) -> dict[str, list[Any]]:
        """The coefficients as columns, with a row for each target and term, for a data frame."""

        def listed(results: Any) -> list[Any]:
            by_target = results.values() if len(self.targets) > 1 else [results]
            return [value for by_term in by_target for value in by_term.values()]

        return {
            "target": [target for target in self.targets for _ in self.terms],
            "term": self.terms * len(self.targets),
            "coefficient": listed(self.coefficients),
            "standard_error": listed(self.standard_errors),
            "t": listed(self.t_values),
            "p": listed(self.p_values),
            "lower": [lower for lower, _ in listed(self.confidence_intervals)],
            "upper": [upper for _, upper in listed(self.confidence_intervals)],
        }

    def __repr__(self) -> str:
        shown = ("targets", "status", "rows_used", "rows_dropped", "r_squared", "coefficients")
        return f"Regression({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def __str__(self) -> str:
        rows = [list(self.table())]
        for target, term, *numbers in zip(*self.table().values(), strict=True):
            names = [name if name.isprintable() else repr(name) for name in (target, term)]
            cells = ["-" if np.isnan(number) else f"{number:.6g}" for number in numbers]
            rows.append([*names, *cells, *["not determined"] * (term in self.dependent)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=False)] + [0]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        facts = ("rows_used", "rows_dropped", "r_squared", "f_value", "residual_sd", "errors")
        return "\n".join([*lines, "", *(f"{name}: {getattr(self, name)}" for name in facts)])

    def _table(self, data: Any) -> Table:
        """If the model has both `t` and `T`, neither may stand in for the other."""
        return Table(data, {*self.columns, *self.targets, self.weights})

    def _evaluate(
        self, table: Table, further: list[str], wanted: tuple[str, ...], **fields: Any
    ) -> list[Any]:
        call = Call(device="cpu")
        columns: dict[str, Column] = {
            name: convert(table.raw(name), name, column_type, self.levels.get(name, ()))
            for name, column_type in self._types.items()
        }
        columns |= {name: Column(table.numbers(name), lib.SKF_NUMBERS) for name in further}
        rows = len(next(iter(columns.values())).values) if columns else table.row_count()
        shape = (rows, len(self.targets)) if len(self.targets) > 1 else (rows,)
        arrays = {name: call.empty((rows,) if name == "leverage" else shape) for name in wanted}
        views = {name: array.view for name, array in arrays.items()}
        outputs = call.struct("skf_prediction_outputs", **views, **fields)
        report = call.struct("skf_prediction_report")
        described = c_table(columns, rows, call.kept)
        call.run(lib.skf_regression_predict, self._handle.pointer, described, outputs, report)
        if report.unseen:
            level, column = text(report.unseen_level), text(report.unseen_column)
            cause = f"the fit never saw the level {level!r} of {column!r}"
            warnings.warn(f"{cause}; unseen levels leave {report.unseen} rows NaN", stacklevel=3)
        if report.undetermined:
            cause = f"the fit has dependent terms, and does not determine {report.undetermined}"
            warnings.warn(f"{cause} rows, which are NaN", stacklevel=3)
        return [array.result() for array in arrays.values()]

    def predict(
        self, data: Any, *, interval: str | None = None, confidence: float | None = None
    ) -> Any:
        """Gives an array with a row for each of the data's, and with several targets a column for
        each. Columns are matched by name. A row with a missing value is NaN, and so, with a
        warning, is one with an unseen level.

        With `interval`, it gives a `Prediction`: "prediction" for a new observation, whose weight
        is 1 unless the data has the weights, or "confidence" for the mean.
        """
        table = self._table(data)
        if interval is None:
            return self._evaluate(table, [], ("values",))[0]
        kind = _INTERVALS.code(interval, "interval")
        weights = [self.weights] if self.weights and table.matches(self.weights) else []
        fields = {"interval": kind, "confidence": check_confidence(confidence)}
        return Prediction(*self._evaluate(table, weights, ("values", "lower", "upper"), **fields))

    def diagnose(self, data: Any) -> Diagnostics:
        """For rows of the fitted data: what the command line's `--plot` draws."""
        observed = [*self.targets, *filter(None, [self.weights])]
        wanted = ("values", "residuals", "standardised", "leverage")
        return Diagnostics(*self._evaluate(self._table(data), observed, wanted))


def check_confidence(confidence: float | None) -> float:
    """The library takes 0 for its default."""
    if confidence is not None and not 0 < confidence < 1:
        raise ValueError(f"confidence is {confidence!r}, but must lie between 0 and 1")
    return confidence or 0


def _from_file(file: Any) -> Regression:
    made = ffi.new("skf_regression **")
    Call(device="cpu").run(lib.skf_regression_from_file, file, made)
    return Regression(made[0])


KINDS["regression"] = _from_file
