/* Householder triangularisation, through LAPACK. */
#include <lapacke.h>
#include <string.h>

#include "cpu/state.h"

enum { PANEL = 32 };

skf_status skf_cpu_householder(skf_device_state *state, skf_matrix m, int64_t columns) {
  if (!columns) return SKF_OK;
  SKF_TRY(skf_cpu_fits_blas(state, m));
  skf_mark mark = skf_cpu_mark(state);
  int64_t panel = skf_min(PANEL, columns), rest = m.cols - columns, parts = skf_parts(m.dtype);
  skf_matrix t, work;
  SKF_TRY(skf_cpu_matrix(state, panel, columns, m.dtype, &t));
  SKF_TRY(skf_cpu_matrix(state, panel, m.cols, m.dtype, &work));
  void *others = skf_cpu_column(m, columns);
  if (parts == 2) {
    LAPACKE_zgeqrt_work(LAPACK_COL_MAJOR, m.rows, columns, panel, m.data, m.ld, t.data, t.ld,
                        work.data);
    LAPACKE_zgemqrt_work(LAPACK_COL_MAJOR, 'L', 'C', m.rows, rest, columns, panel, m.data, m.ld,
                         t.data, t.ld, others, m.ld, work.data);
  } else {
    LAPACKE_dgeqrt_work(LAPACK_COL_MAJOR, m.rows, columns, panel, m.data, m.ld, t.data, t.ld,
                        work.data);
    LAPACKE_dgemqrt_work(LAPACK_COL_MAJOR, 'L', 'T', m.rows, rest, columns, panel, m.data, m.ld,
                         t.data, t.ld, others, m.ld, work.data);
  }
  for (int64_t col = 0; col < columns; col++)
    memset(skf_cpu_column(m, col) + (col + 1) * parts, 0,
           (columns - col - 1) * parts * sizeof(double));
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}
