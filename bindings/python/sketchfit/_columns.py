"""Turns the columns of a data frame, or of a dict, into the library's."""

import collections
import datetime
import difflib
import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._native import ffi, lib

_MISSING = {"", "na", "nan", "null"}
_NAMES = {"Na", "Nan"}
# Numbers and dates that pandas leaves as text, and that must not pass for labels: $1,200, 2,5, 12%,
# 1.5kg, 01/02/2024 and so on.
_UNREAD = re.compile(
    r"[-+\u2212($\u20ac\xa3\xa5 ]*\d[\d.,'\s]*[%)$\u20ac\xa3]?"
    r"|[-+]?\d+[.,]\d+ ?[a-zA-Z]+"
    r"|(\d\d?([-/])\d\d?\2(\d\d){1,2}|\d{4}/\d\d?/\d\d?)([ T].*)?"
)
_FEW_ROWS = 5000  # Python numbers their labels in less time than Polars takes to start
_DAY = np.timedelta64(1, "D")


class Column(NamedTuple):
    values: Any  # float64, with NaN for what is missing
    type: int  # an skf_column_type
    levels: Sequence[str] = ()


def is_table(data: Any) -> bool:
    structured = isinstance(data, np.ndarray) and data.dtype.names is not None
    return structured or isinstance(data, Mapping) or hasattr(data, "columns")


def check_alignment(data: Any) -> None:
    """Rows are paired by position, where pandas would pair a dict's series by their labels."""
    columns = data.items() if isinstance(data, dict) else ()
    labelled = [(key, raw.index) for key, raw in columns if _offers(raw, "reindex_like")]
    for (one, labels), (other, others) in itertools.pairwise(labelled):
        if len(labels) == len(others) and not labels.equals(others):
            raise ValueError(
                f"the series {one!r} and {other!r} have different indexes; pair their rows by "
                "label with pandas.DataFrame(data), or by position with .to_numpy()"
            )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


class Table:
    """Finds columns by name: in pandas, Polars, Arrow, a structured array or a mapping. A column
    with a `reserved` name answers to no other."""

    def __init__(self, data: Any, reserved: Collection[str | None] = ()) -> None:
        if not is_table(data):
            raise ValueError(f"data must be a data frame or a dict of columns, not {type(data)}")
        if isinstance(data, np.ndarray):
            keys = list(data.dtype.names or ())
        else:
            keys = list(getattr(data, "column_names", getattr(data, "columns", data)))
        check_alignment(data)
        self.data = data
        self._reserved = reserved
        self.keys = keys
        self.names = [str(key) for key in keys]
        self._keys: dict[str, list[Any]] = {}
        for name, key in zip(self.names, keys, strict=True):
            self._keys.setdefault(name, []).append(key)

    def matches(self, name: Any) -> list[str]:
        """An exact match wins; failing that, letter case is ignored."""
        wanted = str(name)
        if wanted in self._keys:
            return [wanted] * len(self._keys[wanted])
        alike = (known for known in self.names if _folded(known) == _folded(wanted))
        return [known for known in alike if known not in self._reserved]

    def find(self, name: Any) -> str:
        found = self.matches(name)
        if len(found) > 1:
            raise ValueError(f"two columns are named {found[0]!r}; rename one")
        if not found:
            close = difflib.get_close_matches(str(name), self.names, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"there are {self.names[:20]}"
            raise ValueError(f"there is no column {str(name)!r}; {hint}")
        return found[0]

    def raw(self, name: Any) -> Any:
        return self.data[self._keys[self.find(name)][0]]

    def row_count(self) -> int:
        return len(self.data[self.keys[0]]) if self.keys else len(self.data)

    def numbers(self, name: Any) -> Any:
        """A column that must hold numbers, as float64."""
        return convert(self.raw(name), str(name), lib.SKF_NUMBERS).values


def _offers(raw: Any, method: str) -> bool:
    """A series is slow to say that it lacks an attribute, so its class is asked."""
    return hasattr(type(raw), method)


def _as_array(raw: Any, name: str) -> Any:
    kind = getattr(getattr(raw, "dtype", None), "kind", "")
    if _offers(raw, "isna") and not isinstance(raw.dtype, np.dtype) and kind in tuple("iufM"):
        if kind == "M":
            return raw.to_numpy(dtype="datetime64[us]")
        return raw.to_numpy(dtype=np.float64, na_value=np.nan)
    if isinstance(raw, np.ma.MaskedArray) and kind in tuple("iuf"):
        raw = np.ma.filled(raw.astype(np.float64), np.nan)
    elif isinstance(raw, np.ma.MaskedArray):
        raw = np.array(raw.tolist(), dtype=object)
    series = _offers(raw, "isna") or _offers(raw, "replace_strict")
    array = np.asarray(raw.to_numpy() if series else raw)
    if array.ndim != 1 or array.dtype.kind in "cV":
        raise ValueError(f"the column {name!r} must be a vector of real numbers, text or dates")
    return array


def _is_polars_text(raw: Any) -> bool:
    return _offers(raw, "replace_strict") and str(raw.dtype).startswith(("String", "Cat", "Enum"))


def _distinct(raw: Any, name: str) -> tuple[Any, list[Any]]:
    """The distinct values, and each row's index among them, which may be -1 if it is missing."""
    if _offers(raw, "factorize") and getattr(raw, "ndim", 1) == 1:
        codes, values = raw.factorize()
        return codes, values.tolist()
    # Gaps would turn whole numbers into floats, in which long codes merge.
    gapped = _offers(raw, "replace_strict") and raw.dtype.is_integer() and raw.null_count()
    if gapped or (_is_polars_text(raw) and len(raw) > _FEW_ROWS):
        text = raw.cast(str)
        values = text.drop_nulls().unique().to_list()
        codes = text.replace_strict(values, list(range(len(values))), default=-1, return_dtype=int)
        return codes.to_numpy(), values
    array = _as_array(raw, name)
    if array.dtype.kind in "Mm":
        array = np.where(np.isnat(array), "", array.astype(str))
    if array.dtype.kind in "biuf":
        values, codes = np.unique(array, return_inverse=True)
        return codes, values.tolist()
    cells = array.tolist()
    indices = {value: index for index, value in enumerate(dict.fromkeys(cells))}
    return np.fromiter(map(indices.__getitem__, cells), np.intp, len(cells)), list(indices)


def _label(value: Any) -> str | None:
    """How a value would stand in a file. None if it is missing."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, datetime.date):
        value = value.isoformat().removesuffix("T00:00:00")
    label = (value.decode() if isinstance(value, bytes) else str(value)).strip()
    missing = label.lower() in _MISSING and label not in _NAMES
    return None if missing else unicodedata.normalize("NFC", label)


def _number(label: str) -> float:
    try:
        return math.nan if "_" in label else float(label)
    except ValueError:
        return math.nan


def _date(label: str) -> float:
    return float(lib.skf_parse_date(label.encode(), len(label.encode())))


def _spread(values: Iterable[float], codes: Any) -> Any:
    return np.array([*values, math.nan])[codes]


def _categories(codes: Any, labels: list[str | None], known: Sequence[str]) -> Column:
    """A number that a double holds takes its one spelling among the `known` levels."""
    numbers = {level: value for level in known if not math.isnan(value := _number(level))}
    counts = collections.Counter(numbers.values())
    spellings = {value: level for level, value in numbers.items() if counts[value] == 1}
    exact = set(known)
    levels = [
        label if label in exact or len(label) > 15 else spellings.get(_number(label), label)
        for label in (label or "" for label in labels)
    ]
    indices = (math.nan if label is None else index for index, label in enumerate(labels))
    return Column(_spread(indices, codes), lib.SKF_CATEGORIES, levels)


def _check_unambiguous(labels: list[str], name: str) -> None:
    """Refuses text that is neither plainly labels nor plainly numbers."""
    digits = all(label.isdigit() and len(label) == len(labels[0]) > 2 for label in labels)
    if digits and any(label.startswith("0") for label in labels):
        fault = f"{name!r} has leading zeros, as codes do"
    elif any(math.isfinite(_number(label)) or math.isfinite(_date(label)) for label in labels):
        return
    elif 2 * len(unread := list(filter(_UNREAD.fullmatch, labels))) > len(labels):
        fault = f"{name!r} holds {unread[0]!r}, which is not a plain number or an ISO date"
    else:
        return
    raise ValueError(f"{fault}; convert the column, or name it in `categorical`")


def _from_text(codes: Any, labels: list[str | None], name: str, wanted: int | None) -> Column:
    """A single number or date settles the type, so a stray word never makes categories."""
    if wanted is None:
        _check_unambiguous([label for label in labels if label], name)
    present = np.array([label is not None for label in labels], bool)
    readers = ((lib.SKF_NUMBERS, _number, "a number"), (lib.SKF_DATES, _date, "an ISO date"))
    for column_type, read, what in readers:
        if wanted not in (None, column_type):
            continue
        values = np.array([math.nan if label is None else read(label) for label in labels])
        if wanted is None and present.any() and not np.isfinite(values).any():
            continue
        if (unread := present & np.isnan(values)).any():
            row = np.append(unread, False)[codes].argmax()
            advice = ", or name the column in `categorical`" if wanted is None else ""
            fault = f"row {row} of {name!r}: {labels[codes[row]]!r} is not {what}"
            raise ValueError(f"{fault}; correct it{advice}")
        return Column(_spread(values, codes), column_type)
    return _categories(codes, labels, ())


def convert(raw: Any, name: str, wanted: int | None = None, known: Sequence[str] = ()) -> Column:
    """Without a `wanted` skf_column_type, the data decides."""
    dtype = getattr(raw, "dtype", None)
    if (
        wanted is None
        and not isinstance(dtype, np.dtype)
        and str(dtype).lower().startswith(("categor", "enum"))
    ):
        wanted = lib.SKF_CATEGORIES
    holds_objects = _offers(raw, "factorize") and getattr(dtype, "kind", "") == "O"
    if wanted != lib.SKF_CATEGORIES and not holds_objects and not _is_polars_text(raw):
        raw = _as_array(raw, name)
        kind = raw.dtype.kind
        if kind == "M" and wanted == lib.SKF_NUMBERS:
            raise ValueError(f"the column {name!r} must hold numbers, not dates")
        if kind in "iuf" and wanted == lib.SKF_DATES and not np.isnan(raw).all():
            raise ValueError(f"the column {name!r} must hold dates, not numbers")
        if kind == "M":
            if np.datetime_data(raw.dtype)[0] in "YM":
                raw = raw.astype("datetime64[D]")
            return Column((raw - np.datetime64(0, "D")) / _DAY, lib.SKF_DATES)
        if kind in "iufm" or (kind == "b" and wanted is not None):
            values = raw / _DAY if kind == "m" else raw.astype(np.float64, copy=False)
            return Column(values, lib.SKF_NUMBERS if wanted is None else wanted)
    codes, distinct = _distinct(raw, name)
    labels = [_label(value) for value in distinct]
    if wanted == lib.SKF_CATEGORIES:
        return _categories(codes, labels, known)
    return _from_text(codes, labels, name, wanted)


def c_texts(texts: Iterable[str], kept: list[Any]) -> Any:
    """A `const char **`, which lasts as long as `kept`."""
    encoded = [text.encode() for text in texts]
    for text in encoded:
        if b"\0" in text:
            raise ValueError(f"{text!r} has a NUL in it, which a name or level may not")
    strings = [ffi.new("char[]", text) for text in encoded]
    array = ffi.new("const char *[]", strings)
    kept += strings, array
    return array


def c_table(columns: Mapping[str, Column], rows: int, kept: list[Any]) -> Any:
    """An `skf_table *` that reads float64 columns in place, and lasts as long as `kept`."""
    described = ffi.new("skf_column[]", len(columns))
    names = c_texts(columns, kept)
    for i, (name, (values, column_type, levels)) in enumerate(columns.items()):
        if len(values) != rows:
            raise ValueError(f"the column {name!r} has {len(values)} rows, but another has {rows}")
        if values.strides[0] <= 0 or values.strides[0] % 8 or not values.flags.aligned:
            values = values.copy()
        kept.append(values)
        pointer = ffi.cast("const double *", values.ctypes.data)
        step = values.strides[0] // 8
        texts = c_texts(levels, kept) if levels else ffi.NULL
        described[i] = (names[i], pointer, step, texts, len(levels), column_type)
    table = ffi.new("skf_table *", (described, len(columns), rows))
    kept += described, table
    return table
