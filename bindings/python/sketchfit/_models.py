"""Model files, whatever their kind."""

import os
from collections.abc import Callable
from typing import Any

from ._call import Call
from ._context import Handle
from ._native import c_path, ffi, lib, text

# For each kind, what makes a model of an `skf_model_file *`. Each kind's module adds its own.
KINDS: dict[str, Callable[[Any], Any]] = {}


def _model_from(read: Any, *source: Any) -> Any:
    made = ffi.new("skf_model_file **")
    Call(device="cpu").run(read, *source, made)
    file = Handle(made[0], lib.skf_model_file_destroy)
    kind = text(lib.skf_model_file_kind(file.pointer))
    if kind not in KINDS:
        raise ValueError(f"this sketchfit knows no model of the kind {kind!r}; use a newer one")
    return KINDS[kind](file.pointer)


def load(path: "str | os.PathLike[str]") -> Any:
    """Reads a model that `save`, or the command line's `--save`, wrote."""
    return _model_from(lib.skf_model_file_read, c_path(path))


def from_json(document: str) -> Any:
    """The same for the text of such a file."""
    encoded = document.encode()
    return _model_from(lib.skf_model_file_parse, encoded, len(encoded))


class SavedModel:
    """Saving and pickling, for a model that a function of the library's turns into a file."""

    def _to_file(self, call: Call, made: Any) -> None:
        """Fills in `made`, an `skf_model_file **`."""
        raise NotImplementedError

    def _run_on_file(self, function: Any, argument: Any) -> Handle:
        call = Call(device="cpu")
        made = ffi.new("skf_model_file **")
        self._to_file(call, made)
        file = Handle(made[0], lib.skf_model_file_destroy)
        call.run(function, file.pointer, argument)
        return file

    def save(self, path: "str | os.PathLike[str]") -> None:
        """Writes versioned JSON, which `load` and `sketchfit predict` read. An old file is
        replaced only once the new one is whole."""
        self._run_on_file(lib.skf_model_file_write, c_path(path))

    def __reduce__(self) -> Any:
        written = ffi.new("const char **")
        file = self._run_on_file(lib.skf_model_file_text, written)
        document = text(written[0])
        file.close()
        return from_json, (document,)
