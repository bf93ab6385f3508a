#include "common/extended.h"

#include "cpu/state.h"
#include "cpu/tasks.h"

/* What one product in extended precision costs, in multiply-adds. */
enum { EXTENDED_WORK = 16 };

/* Subtracts conj(factor) times a row of `from` from a row of `to`, from column `first` on. Sparse
 * data leaves many factors zero. */
static void subtract_row(const skf_leaves *leaves, const skf_extended factor[2],
                         skf_extended_matrix from, int64_t from_row, skf_extended_matrix to,
                         int64_t to_row, int64_t first) {
  for (int64_t kind = 0; kind < (from.parts > 1 ? 2 : 1); kind++)
    for (int64_t part = 0; part < from.parts && factor[kind].high != 0; part++) {
      double sign = kind && !part ? 1 : -1;
      const double *in = skf_high_word(from, from_row, first, part);
      double *out = skf_high_word(to, to_row, first, part ^ kind);
      leaves->add_extended(sign * factor[kind].high, sign * factor[kind].low, in, in + from.cols,
                           out, out + to.cols, to.cols - first);
    }
}

typedef struct {
  const skf_leaves *leaves;
  skf_extended_matrix m;
  int64_t first, end; /* the finished rows that are yet to be taken from the rest */
} panel;

static void update_row(const panel *done, int64_t row) {
  for (int64_t pivot = done->first; pivot < done->end; pivot++) {
    skf_extended factor[2] = {{0, 0}, {0, 0}};
    for (int64_t part = 0; part < done->m.parts; part++)
      factor[part] = skf_extended_entry(done->m, pivot, row, part);
    subtract_row(done->leaves, factor, done->m, pivot, done->m, row, row);
  }
}

static void update_later_row(void *user, int64_t index, int thread) {
  (void)thread;
  const panel *done = user;
  update_row(done, done->end + index);
}

/* Two steps of Newton's method. */
static skf_extended inverse_root(skf_extended value) {
  skf_extended root = {1 / sqrt(value.high), 0};
  for (int step = 0; step < 2; step++) {
    skf_extended near_one = skf_extended_product(skf_extended_product(value, root), root);
    double miss = (1 - near_one.high) - near_one.low;
    root = skf_extended_sum(root, (skf_extended){root.high * miss / 2, 0});
  }
  return root;
}

static void finish_row(skf_extended_matrix m, int64_t row) {
  const skf_extended zero = {0, 0};
  skf_extended factor = inverse_root(skf_extended_entry(m, row, row, 0));
  for (int64_t part = 0; part < m.parts; part++)
    for (int64_t col = row; col < m.cols; col++) {
      skf_extended entry = skf_extended_product(factor, skf_extended_entry(m, row, col, part));
      skf_set_extended(m, row, col, part,
                       part && col == row ? zero : skf_extended_sum(entry, zero));
    }
}

skf_status skf_cpu_extended_cholesky(skf_device_state *cpu, skf_extended_matrix m, double shift,
                                     bool *factored) {
  const int64_t panel_rows = 16;
  skf_mark mark = skf_cpu_mark(cpu);
  double *shifts;
  SKF_TRY(skf_cpu_scratch(cpu, m.rows * sizeof *shifts, &shifts));
  for (int64_t row = 0; row < m.rows; row++) {
    skf_extended diagonal = skf_extended_entry(m, row, row, 0);
    shifts[row] = shift * diagonal.high;
    skf_set_extended(m, row, row, 0, skf_extended_sum(diagonal, (skf_extended){shifts[row], 0}));
  }
  *factored = true;
  panel done = {.leaves = cpu->leaves, .m = m};
  while (done.end < m.rows) {
    update_row(&done, done.end);
    *factored = *skf_high_word(m, done.end, done.end, 0) > shifts[done.end] / 4;
    if (!*factored) break;
    finish_row(m, done.end++);
    if (done.end - done.first < panel_rows) continue;
    int64_t left = m.rows - done.end;
    skf_run_tasks(update_later_row, &done, left,
                  skf_threads_for(EXTENDED_WORK * panel_rows * left * (m.cols - done.end) / 2));
    done.first = done.end;
  }
  skf_cpu_rewind(cpu, mark);
  return SKF_OK;
}

typedef struct {
  const skf_leaves *leaves;
  skf_matrix x;
  skf_extended_matrix m, to;
} subtraction;

static void subtract_column(void *user, int64_t col, int thread) {
  (void)thread;
  const subtraction *job = user;
  const double *x = skf_cpu_column(job->x, col);
  for (int64_t row = 0; row < job->m.rows; row++) {
    skf_extended factor[2] = {{0, 0}, {0, 0}};
    for (int64_t part = 0; part < job->m.parts; part++)
      factor[part].high = x[row * job->m.parts + part];
    subtract_row(job->leaves, factor, job->m, row, job->to, col, 0);
  }
}

void skf_cpu_extended_subtract(skf_device_state *cpu, skf_matrix x, skf_extended_matrix m,
                               skf_extended_matrix to) {
  subtraction job = {cpu->leaves, x, m, to};
  skf_run_tasks(subtract_column, &job, x.cols,
                skf_threads_for(EXTENDED_WORK * x.cols * m.rows * to.cols));
}
