"""Regression on data frames and dicts of columns."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ._call import UNTRUSTED, Call
from ._columns import Table, c_table, c_texts, convert, is_table
from ._fit import METHODS, fit_from_report
from ._native import ffi, lib
from ._regression import ERRORS, Regression, check_confidence


def _listed(names: Any) -> list[Any]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


class _Reader:
    """An skf_table_reader over tables. A column keeps the type that its first values give it."""

    def __init__(self, data: Any) -> None:
        if isinstance(data, str | bytes) or not (is_table(data) or isinstance(data, Iterable)):
            raise ValueError("data must be a data frame, a dict of columns, or several of them")
        self.single = is_table(data)
        self.blocks = [data] if self.single else data
        rest = iter(self.blocks)
        first = next(rest, None)
        if first is None:
            raise ValueError("data has no tables")
        self.first = Table(first)
        self.rest: Iterator[Any] = itertools.chain([first], rest)
        self.repeatable = not isinstance(data, Iterator)
        self.passes = 0
        self.types: dict[str, int | None] = {}
        self.kept: list[Any] = []
        self.described: Any = None

    def __call__(self, user: Any, index: int, block: Any) -> int:
        if index == 0:
            self.rest = iter(self.blocks) if self.passes else self.rest
            self.passes += 1
        for data in self.rest:
            if self.single and self.passes > 1:
                block[0] = self.described
                break
            table = Table(data)
            columns = {
                name: convert(table.raw(name), name, wanted) for name, wanted in self.types.items()
            }
            self.types = {name: column.type for name, column in columns.items()}
            self.kept = []
            rows = len(next(iter(columns.values())).values)
            block[0] = self.described = c_table(columns, rows, self.kept)[0]
            break
        return 0


def _factors(table: Table, interactions: Any, predictors: list[str]) -> list[list[str]]:
    if isinstance(interactions, str) and interactions == "all":
        return [list(pair) for pair in itertools.combinations(predictors, 2)]
    named = (each.split(":") if isinstance(each, str) else each for each in _listed(interactions))
    return [[table.find(name) for name in factors] for factors in named]


def fit(
    data: Any,
    target: Any,
    *,
    columns: Any = None,
    exclude: Any = (),
    categorical: Any = (),
    degree: int = 1,
    interactions: str | Sequence[Any] = (),
    intercept: bool = True,
    weights: Any = None,
    ridge: float = 0.0,
    robust: bool | str = False,
    confidence: float = 0.95,
    max_levels: int | None = None,
    keep_totals: bool = False,
    method: str = "exact",
    count: int = 0,
    seed: int = 0,
    check: bool = False,
    device: Any = "auto",
    memory: int | str | None = None,
) -> Regression:
    """Regresses the column `target`, or a list of them, on `columns`: by default all the others.

    `data` is a pandas or Polars data frame, an Arrow table, a structured array or a dict of
    columns. It may also be several of these, such as `pandas.read_csv(path, chunksize=...)`, which
    are taken one at a time. Text, booleans and what `categorical` names are coded against their
    first level in byte order. Dates become days from 1970. A row with a missing value is dropped.
    Rows that hold the totals of others are refused, unless `keep_totals` says that they are data.

    `degree` adds powers of each numeric column. `interactions` is a list such as ["a:b", ("a", "b",
    "c")], or "all" for every pair. `weights` names a column. `robust` is "hc0" to "hc3", or True
    for "hc1". The rest is as in `lstsq`; a sketch or sample is drawn only if `count` is given.
    """
    call = Call(device=device, memory=memory)
    reader = _Reader(data)
    table = reader.first
    targets = [table.find(name) for name in _listed(target)]
    observed = targets if weights is None else [*targets, table.find(weights)]
    left_out = {*observed, *map(table.find, _listed(exclude))}
    labels = set(map(table.find, _listed(categorical)))
    if columns is None:
        predictors = [table.find(name) for name in table.names if name not in left_out]
    else:
        predictors = [table.find(name) for name in _listed(columns)]
    factors = _factors(table, interactions, predictors)
    predictors += itertools.chain.from_iterable(factors)
    for name in left_out.intersection(predictors) | labels.intersection(observed):
        raise ValueError(f"{name!r} is a target, the weights or excluded, and so no predictor")
    reader.types = {name: lib.SKF_CATEGORIES if name in labels else None for name in predictors}
    reader.types |= dict.fromkeys(observed, lib.SKF_NUMBERS)
    if not reader.repeatable and (robust or check or count):
        raise ValueError("robust, check and count read the data twice; pass a list of tables")
    if degree == 0:
        raise ValueError("degree is 0, but must be 1 or more")

    errors = robust.lower() if isinstance(robust, str) else "hc1" if robust else "classical"
    products = [(c_texts(names, call.kept), len(names)) for names in factors]
    options = call.struct(
        "skf_regression_options",
        targets=c_texts(targets, call.kept),
        target_count=len(targets),
        weights=ffi.NULL if weights is None else c_texts(observed[-1:], call.kept)[0],
        interactions=ffi.new("skf_interaction[]", products),
        interaction_count=len(products),
        degree=degree,
        most_levels=max_levels or 0,
        ridge=ridge,
        confidence=check_confidence(confidence),
        no_intercept=not intercept,
        errors=ERRORS.code(errors, "robust"),
        method=METHODS.code(method, "method"),
        check=bool(check),
        seed=seed,
        count=count,
        keep_totals=bool(keep_totals),
    )
    if not targets:
        raise ValueError("target names no column")
    made = ffi.new("skf_regression **")
    report = call.struct("skf_lstsq_report")
    read = call.callback("skf_table_reader", reader)
    call.run(lib.skf_regress_blocks, read, ffi.NULL, options, made, report, allow=UNTRUSTED)
    summary = lib.skf_regression_summarise(made[0])
    found = [summary.targets[k].coefficients for k in range(len(targets))]
    x = np.array([ffi.unpack(values, summary.term_count) for values in found]).T
    solve = fit_from_report(report, x if len(targets) > 1 else x[:, 0])
    return call.finish(Regression(made[0], solve))
