"""Writes the package's cffi module from the public headers, so that no struct is mirrored by hand.

usage: declare.py HEADER_FOLDER OUTPUT
"""

import re
import sys
from pathlib import Path

from cffi import FFI, recompiler

# What the package calls beside the library, and the start of both DLPack structs, whose layouts
# the standard fixes.
FOREIGN = """
int omp_pause_resource_all(int kind);

typedef struct {
  char *data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} DLTensor;

typedef struct {
  uint32_t major, minor;
  void *manager, *deleter;
  uint64_t flags;
  DLTensor tensor;
} DLManagedTensorVersioned;

typedef int MPI_Fint;
"""


def declarations(header: Path, seen: set[Path]) -> str:
    """The header as plain C, after those that it includes."""
    if header in seen:
        return ""
    seen.add(header)
    text = re.sub(r"/\*.*?\*/", "", header.read_text(encoding="utf-8"), flags=re.DOTALL)
    included = re.findall(r"#include <sketchfit/(.+?)>", text)
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", text, flags=re.DOTALL)
    text = re.sub(r"^#(?!define SKF_\w+ +\d+ *$).*|\bSKF_API\b", "", text, flags=re.MULTILINE)
    # The type of a communicator depends on the MPI in use. Its Fortran handle does not.
    text = re.sub(r"[^;]*\bMPI_Comm\b[^;]*;", "", text)
    return "".join(declarations(header.with_name(name), seen) for name in included) + text


def main(folder: str, output: str) -> None:
    seen: set[Path] = set()
    headers = sorted(Path(folder).glob("*.h"))
    ffi = FFI()
    ffi.cdef(FOREIGN + "".join(declarations(header, seen) for header in headers))
    recompiler.make_py_source(ffi, "sketchfit._declarations", output)
    Path(output).touch()


if __name__ == "__main__":
    main(*sys.argv[1:])
