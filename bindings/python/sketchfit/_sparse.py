"""Sparse matrices of SciPy, CuPy and PyTorch, as compressed rows."""

from typing import Any, NamedTuple

import numpy as np

from ._arrays import DTYPE_CODES, INT32, INT64, Array
from ._call import Call
from ._native import lib


class Pattern(NamedTuple):
    """All of a sparse matrix but its values, which are read and promoted as any other input."""

    shape: tuple[int, ...]
    offsets: Any
    columns: Any

    def describe(self, call: Call, values: Array) -> Any:
        """An `skf_csr *`. The library checks what the indices hold."""
        offsets = call.read(self.offsets, "the row offsets")
        columns = call.read(self.columns, "the column indices")
        if values.ndim != 1 or columns.shape != values.shape:
            raise ValueError(
                f"the sparse matrix has values of shape {values.shape}, "
                f"but column indices of shape {columns.shape}"
            )
        if offsets.shape != (self.shape[0] + 1,):
            raise ValueError(
                f"the sparse matrix has {self.shape[0]} rows, but offsets of shape {offsets.shape}"
            )
        narrow = offsets.dtype == columns.dtype == INT32
        index = INT32 if narrow else INT64
        return call.struct(
            "skf_csr",
            offsets=offsets.convert(index, contiguous=True).pointer,
            columns=columns.convert(index, contiguous=True).pointer,
            values=values.convert(values.dtype, contiguous=True).pointer,
            rows=self.shape[0],
            cols=self.shape[1],
            entries=values.shape[0],
            dtype=DTYPE_CODES[values.dtype],
            index_type=lib.SKF_INDEX32 if narrow else lib.SKF_INDEX64,
            memory=values.memory,
        )


def split_sparse(a: Any) -> tuple[Pattern | None, Any]:
    """A sparse matrix as its pattern and values, copied only if it is in another format than CSR.
    Anything else comes back as it is, with no pattern."""
    if type(a) is np.ndarray:
        return None, a
    is_tensor = hasattr(type(a), "to_sparse_csr") and str(a.layout) != "torch.strided"
    if not is_tensor and not hasattr(type(a), "tocsr"):
        return None, a
    shape = tuple(map(int, a.shape))
    if len(shape) != 2:
        raise ValueError(f"a is sparse with shape {shape}, but must be a matrix")
    if is_tensor:
        a = a.to_sparse_csr()
        return Pattern(shape, a.crow_indices(), a.col_indices()), a.values()
    a = a.tocsr()
    # SciPy's arrays may have room beyond the entries.
    return Pattern(shape, a.indptr, a.indices[: a.nnz]), a.data[: a.nnz]
