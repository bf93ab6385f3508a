"""The C library. `ffi` knows every type of the public headers, and `lib` every function and
constant. A call through `lib` releases the GIL."""

import importlib
import os
from pathlib import Path
from typing import Any

_declarations = importlib.import_module("._declarations", __package__)
ffi: Any = _declarations.ffi


def _find_libraries() -> Path:
    """A wheel puts them in libexec/sketchfit of the environment, where the command finds them
    too. A build tree has them in lib."""
    for parent in Path(str(_declarations.__file__)).parents:
        for folder in (parent / "libexec" / "sketchfit", parent / "lib"):
            if (folder / "libsketchfit.so.0").is_file():
                return folder
    raise ImportError("libsketchfit.so.0 is missing; reinstall sketchfit")


LIBRARIES = _find_libraries()


def load(name: str) -> Any:
    """Opens one of the package's libraries. It stays loaded, as its idle threads require."""
    return ffi.dlopen(str(LIBRARIES / name), ffi.RTLD_NOW | ffi.RTLD_NODELETE)


lib: Any = load("libsketchfit.so.0")


def text(string: Any) -> str:
    return str(ffi.string(string), "utf-8", "replace")


class Names:
    """The words for a C enumeration: the lower-case ends of its constants, or what `spell`, a
    function of the library's, calls them."""

    def __init__(self, enumeration: str, prefix: str, spell: Any = None) -> None:
        constants: dict[int, str] = ffi.typeof(enumeration).elements
        self.words = {
            code: text(spell(code)) if spell else constants[code].removeprefix(prefix).lower()
            for code in sorted(constants)
        }
        self.codes = {word: code for code, word in self.words.items()}

    def code(self, word: str, argument: str) -> int:
        try:
            return self.codes[word]
        except (KeyError, TypeError):
            choices = ", ".join(map(repr, self.codes))
            raise ValueError(f"{argument} is {word!r}, but must be one of {choices}") from None


STATUSES: tuple[str, ...] = tuple(Names("skf_status", "SKF_").words.values())


def c_path(path: str | os.PathLike[str]) -> bytes:
    """For the library, which would read a path only up to a null character."""
    name = os.fsencode(path)
    if b"\0" in name:
        raise ValueError("the path has a null character")
    return name
