/* Householder triangularisation, through LAPACK. */
#include <lapacke.h>
#include <string.h>

#include "common/blas_threads.h"
#include "common/stacked.h"
#include "cpu/state.h"

/* Narrow panels keep a matrix that fits the cache in BLAS's single-threaded routines for small
 * products. Anything larger, or with many columns to update, gains from wide ones. */
static int64_t panel_width(skf_matrix m, int64_t columns) {
  int64_t entries = m.rows * m.cols, width = entries < 500000 ? 32 : 64;
  bool is_complex = skf_is_complex(m.dtype);
  if (entries <= (is_complex ? 16000 : 135000) && m.cols <= skf_min(2 * columns, 255))
    width = is_complex || m.cols >= 128 ? 4 : 8;
  return skf_min(width, columns);
}

static skf_status reflect_in_panels(skf_device_state *state, skf_matrix m, int64_t columns) {
  int64_t panel = panel_width(m, columns), rest = m.cols - columns;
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
static skf_status reflect_in_bands(skf_device_state *state, skf_matrix m, int64_t columns) {
  const int64_t widest_panel = 64, band_work = 4000000000; /* in multiply-adds */
  int64_t band = skf_round_up(skf_ceil_div(band_work, m.rows * m.cols), widest_panel);
  for (int64_t first = 0; first < columns; first += band) {
    skf_mark mark = skf_cpu_mark(state);
    skf_matrix rest = skf_part(m, first, first, m.rows - first, m.cols - first);
    SKF_TRY(reflect_in_panels(state, rest, skf_min(band, columns - first)));
    skf_cpu_rewind(state, mark);
  }
  return SKF_OK;
}

/* Makes every column triangular, one at a time. */
static skf_status reflect_singly(skf_device_state *state, skf_matrix m) {
  skf_matrix room;
  SKF_TRY(skf_cpu_matrix(state, m.cols, 2, m.dtype, &room));
  void *work = skf_cpu_column(room, 1);
  if (skf_is_complex(m.dtype))
    LAPACKE_zgeqr2_work(LAPACK_COL_MAJOR, m.rows, m.cols, m.data, m.ld, room.data, work);
  else
    LAPACKE_dgeqr2_work(LAPACK_COL_MAJOR, m.rows, m.cols, m.data, m.ld, room.data, work);
  return SKF_OK;
}

/* Clears column `col` from below the diagonal to before row `end`. */
static void clear_below(skf_matrix m, int64_t col, int64_t end) {
  if (col + 1 < end)
    memset(skf_address(m, col + 1, col), 0, (end - col - 1) * skf_entry_bytes(m.dtype));
}

skf_status skf_cpu_householder(skf_device_state *state, skf_matrix m, int64_t columns) {
  SKF_SECURE_BLAS_THREADS;
  enum { TINY_ENTRIES = 4000 }; /* above which the unblocked routine starts threads */
  if (!columns) return SKF_OK;
  SKF_TRY(skf_cpu_fits_blas(state, m));
  skf_mark mark = skf_cpu_mark(state);
  bool tiny = m.rows * m.cols <= TINY_ENTRIES && m.cols <= columns + 2;
  SKF_TRY(tiny ? reflect_singly(state, m) : reflect_in_bands(state, m, columns));
  for (int64_t col = 0; col < (tiny ? m.cols : columns); col++)
    clear_below(m, col, col < columns ? columns : m.rows);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

/* Deals the rows of the upper and the lower half alternately. */
static skf_status interleave_halves(skf_device_state *state, skf_matrix m) {
  int64_t n = m.rows / 2, parts = skf_parts(m.dtype);
  double *old;
  SKF_TRY(skf_cpu_scratch(state, m.rows * parts * sizeof *old, &old));
  for (int64_t col = 0; col < m.cols; col++) {
    double *column = skf_cpu_column(m, col);
    memcpy(old, column, m.rows * parts * sizeof *old);
    for (int64_t part = 0; part < parts; part++)
      for (int64_t i = 0; i < n; i++) {
        column[2 * i * parts + part] = old[i * parts + part];
        column[(2 * i + 1) * parts + part] = old[(n + i) * parts + part];
      }
  }
  return SKF_OK;
}

/* Interleaved, column j is zero from row 2 j + 2. LAPACK's tpqrt has the same flops, but OpenBLAS
 * starts its threads for each column there. */
skf_status skf_cpu_reflect_stacked(skf_device_state *cpu, skf_matrix m) {
  const int64_t fewest_columns = 48;
  int64_t n = m.rows / 2, step = n <= 300 && !skf_is_complex(m.dtype) ? 4 : 32;
  if (n < fewest_columns) return skf_cpu_householder(cpu, m, n);
  SKF_SECURE_BLAS_THREADS;
  SKF_TRY(skf_cpu_fits_blas(cpu, m));
  skf_mark mark = skf_cpu_mark(cpu);
  SKF_TRY(interleave_halves(cpu, m));
  for (int64_t first = 0; first < n; first += step) {
    int64_t count = skf_min(step, n - first);
    skf_matrix stair = skf_part(m, first, first, first + 2 * count, m.cols - first);
    SKF_TRY(reflect_in_panels(cpu, stair, count));
    skf_cpu_rewind(cpu, mark);
  }
  for (int64_t col = 0; col < n; col++) clear_below(m, col, n);
  return SKF_OK;
}
