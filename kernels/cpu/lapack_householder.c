/* LAPACK's Householder QR, which the check compares ours with. */
#include <lapacke.h>
#include <string.h>

#include "common/blas_threads.h"
#include "cpu/state.h"

enum { WIDEST_PANEL = 32 };

/* These routines fail only on bad arguments. */
static skf_status reflect_in_panels(skf_device_state *state, skf_matrix m, int64_t columns) {
  int64_t panel = skf_min(WIDEST_PANEL, columns), rest = m.cols - columns;
  SKF_BLAS_THREADS_FOR(m.rows * m.cols * columns / SKF_LAPACK_STARTS);
  skf_matrix t, work;
  SKF_TRY(skf_cpu_matrix(state, panel, columns, m.dtype, &t));
  SKF_TRY(skf_cpu_matrix(state, panel, m.cols, m.dtype, &work));
  void *others = skf_cpu_column(m, columns);
  if (skf_is_complex(m.dtype)) {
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
  return SKF_OK;
}

/* LAPACK cannot be stopped, so it gets a band of whole panels at a time. */
skf_status skf_lapack_householder(skf_device_state *state, skf_matrix m, int64_t columns) {
  const int64_t band_work = 4000000000; /* in multiply-adds */
  SKF_TRY(skf_cpu_fits_blas(state, m));
  int64_t band = skf_round_up(skf_ceil_div(band_work, m.rows * m.cols), WIDEST_PANEL);
  for (int64_t first = 0; first < columns; first += band) {
    skf_mark mark = skf_cpu_mark(state);
    skf_matrix rest = skf_part(m, first, first, m.rows - first, m.cols - first);
    SKF_TRY(reflect_in_panels(state, rest, skf_min(band, columns - first)));
    skf_cpu_rewind(state, mark);
  }
  for (int64_t col = 0; col + 1 < columns; col++)
    memset(skf_address(m, col + 1, col), 0, (columns - col - 1) * skf_entry_bytes(m.dtype));
  return SKF_OK;
}

skf_status skf_lapack_reduce_block(skf_device_state *state, const skf_rows *rows,
                                   const double *scale, skf_matrix top, double *residuals) {
  int64_t n = top.rows, height = skf_max(rows->a.rows, n);
  skf_mark mark = skf_cpu_mark(state);
  skf_matrix m;
  SKF_TRY(skf_cpu_matrix(state, height, top.cols, top.dtype, &m));
  if (rows->a.rows < n) memset(m.data, 0, n * m.cols * skf_entry_bytes(m.dtype));
  SKF_TRY(skf_cpu_pack(state, rows, NULL, scale, skf_row_range(m, 0, rows->a.rows)));
  SKF_TRY(skf_lapack_householder(state, m, n));
  SKF_TRY(skf_cpu_copy(state, skf_row_range(m, 0, n), top));
  SKF_TRY(skf_cpu_column_norms(state, skf_part(m, n, n, height - n, m.cols - n), residuals));
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}
