/* A pass in progress. Here all sizes count real columns: complex data is treated as twice as many,
 * and its products are put together again at the end. */
#ifndef SKF_CPU_PASS_H
#define SKF_CPU_PASS_H

#include "cpu/leaves.h"
#include "cpu/state.h"

/* The most tiles whose products go into one plain sum. */
enum { SKF_TILES_IN_A_SUM = 64 };

typedef struct skf_cpu_pass {
  skf_pass request;
  const skf_leaves *leaves;
  int64_t parts;
  skf_tile x, preconditioner; /* in real form; x is n x k */
  bool from_zero;             /* x is zero, and `gram` will show any entry that is not finite */

  /* A set of sums is one array of `sum_count`: the upper triangle of the Gram matrix unless the
   * pass has none, the gradient, and the squares. */
  int64_t sum_count, sum_ld, gram_columns;
  double *recent;       /* plain sums over the last `recent_tiles` */
  double *total, *lost; /* compensated sums over the others; unwritten until `has_total` */
  int64_t recent_tiles, used_rows;
  bool has_total;
} skf_cpu_pass;

static inline skf_tile skf_gram_sums(const skf_cpu_pass *pass, double *sums) {
  return (skf_tile){sums, pass->x.rows, pass->gram_columns, pass->sum_ld};
}
static inline skf_tile skf_gradient_sums(const skf_cpu_pass *pass, double *sums) {
  return skf_tile_columns(skf_gram_sums(pass, sums), pass->gram_columns, pass->x.cols);
}
static inline double *skf_square_sums(const skf_cpu_pass *pass, double *sums) {
  return sums + (pass->gram_columns + pass->x.cols) * pass->sum_ld;
}

/* A work matrix, or a scratch copy in which each complex factor z acts on the pair of columns
 * (real, imaginary) as [re z, im z; -im z, re z]. */
skf_status skf_real_form(skf_device_state *state, skf_matrix m, skf_tile *form);

/* Moves `sets` consecutive sets of sums into the total, in order, and leaves them zero. */
void skf_absorb_sums(skf_cpu_pass *pass, double *sums, int64_t sets);

#endif
