/* The start and end of a pass, and its running totals. */
#include "cpu/pass.h"

#include <string.h>

#include "cpu/tasks.h"

skf_status skf_real_form(skf_device_state *state, skf_matrix m, skf_tile *form) {
  *form = (skf_tile){m.data, m.rows, m.cols, m.ld};
  if (!skf_is_complex(m.dtype) || !m.data) return SKF_OK;
  *form = (skf_tile){NULL, 2 * m.rows, 2 * m.cols, 2 * m.rows};
  SKF_TRY(skf_cpu_scratch(state, form->rows * form->cols * sizeof(double), &form->data));
  for (int64_t col = 0; col < m.cols; col++) {
    const double *in = skf_cpu_column(m, col);
    double *real = form->data + 2 * col * form->ld, *imaginary = real + form->ld;
    for (int64_t i = 0; i < form->rows; i += 2) {
      real[i] = imaginary[i + 1] = in[i];
      imaginary[i] = in[i + 1];
      real[i + 1] = -in[i + 1];
    }
  }
  return SKF_OK;
}

skf_status skf_cpu_pass_begin(skf_device_state *state, const skf_pass *request) {
  SKF_TRY(skf_cpu_scratch(state, sizeof *state->pass, &state->pass));
  skf_cpu_pass *pass = state->pass;
  *pass = (skf_cpu_pass){
      .request = *request, .leaves = state->leaves, .parts = skf_parts(request->x.dtype)};
  SKF_TRY(skf_real_form(state, request->x, &pass->x));
  if (request->kind == SKF_PASS_GRAM)
    SKF_TRY(skf_real_form(state, request->preconditioner, &pass->preconditioner));
  int64_t n = pass->x.rows = request->unknowns * pass->parts;
  int64_t k = pass->x.cols = request->x.cols * pass->parts;
  pass->gram_columns = request->kind == SKF_PASS_GRADIENT ? 0 : n;
  /* With few targets the saving is small, and the pace of prefetching counts on that work. */
  pass->from_zero = request->kind == SKF_PASS_GRAM && k > SKF_STRIP;
  for (int64_t col = 0; col < k && pass->from_zero; col++)
    for (int64_t row = 0; row < n; row++)
      pass->from_zero &= pass->x.data[row + col * pass->x.ld] == 0;
  pass->sum_ld = skf_round_up(n, SKF_GROUP);
  if (pass->sum_ld % 128 == 0) pass->sum_ld += 8; /* or its columns would share cache sets */
  pass->sum_count = skf_round_up((pass->gram_columns + k) * pass->sum_ld + k + 1, 16);
  SKF_TRY(skf_cpu_scratch(state, 3 * pass->sum_count * sizeof(double), &pass->recent));
  pass->total = pass->recent + pass->sum_count;
  pass->lost = pass->total + pass->sum_count;
  memset(pass->recent, 0, pass->sum_count * sizeof(double));
  return SKF_OK;
}

enum { STRETCH = 1024 }; /* sums in one task */

typedef struct {
  skf_cpu_pass *pass;
  double *sums;
  int64_t sets;
} absorption;

static void absorb_stretch(void *shared, int64_t index, int thread) {
  (void)thread;
  const absorption *job = shared;
  const skf_cpu_pass *pass = job->pass;
  int64_t first = index * STRETCH, count = skf_min(STRETCH, pass->sum_count - first);
  if (!pass->has_total) {
    memset(pass->total + first, 0, count * sizeof(double));
    memset(pass->lost + first, 0, count * sizeof(double));
  }
  for (int64_t set = 0; set < job->sets; set++)
    pass->leaves->absorb(job->sums + set * pass->sum_count + first, pass->total + first,
                         pass->lost + first, count);
}

void skf_absorb_sums(skf_cpu_pass *pass, double *sums, int64_t sets) {
  skf_run_tasks(absorb_stretch, &(absorption){pass, sums, sets},
                skf_ceil_div(pass->sum_count, STRETCH),
                skf_threads_for(sets * pass->sum_count * SKF_WORK_TO_LOAD));
  pass->has_total = true;
}

/* The first `rows` of one column of products, from those of real columns. */
static void write_column(skf_tile sums, int64_t col, int64_t rows, skf_matrix to) {
  double *out = skf_cpu_column(to, col);
  if (!skf_is_complex(to.dtype)) {
    memcpy(out, sums.data + col * sums.ld, rows * sizeof *out);
    return;
  }
  const double *real = sums.data + 2 * col * sums.ld, *imaginary = real + sums.ld;
  for (int64_t i = 0; i < 2 * rows; i += 2) {
    out[i] = real[i] + imaginary[i + 1];
    out[i + 1] = imaginary[i] - real[i + 1];
  }
}

/* Makes a matrix Hermitian from its upper triangle, in bands that stay in the cache. */
static void mirror(skf_matrix gram) {
  enum { BAND = 8 };
  bool is_complex = skf_is_complex(gram.dtype);
  for (int64_t band = 0; band < gram.cols; band += BAND)
    for (int64_t row = band; row < gram.rows; row++)
      for (int64_t col = band; col < skf_min(band + BAND, row + 1); col++) {
        const double *above = skf_cpu_column(gram, row) + (col << is_complex);
        double *below = skf_cpu_column(gram, col) + (row << is_complex);
        below[0] = above[0];
        if (is_complex) below[1] = row == col ? 0 : -above[1];
      }
}

skf_status skf_cpu_pass_end(skf_device_state *state) {
  skf_cpu_pass *pass = state->pass;
  const skf_pass *request = &pass->request;
  if (pass->has_total && pass->recent_tiles) skf_absorb_sums(pass, pass->recent, 1);
  double *sums = pass->has_total ? pass->total : pass->recent;
  int64_t n = request->unknowns;
  if (pass->gram_columns) {
    for (int64_t col = 0; col < n; col++)
      write_column(skf_gram_sums(pass, sums), col, col + 1, request->gram);
    mirror(request->gram);
  }
  const double *squares = skf_square_sums(pass, sums);
  for (int64_t col = 0; col < request->x.cols; col++) {
    if (n) write_column(skf_gradient_sums(pass, sums), col, n, request->gradient);
    request->squares[col] =
        pass->parts == 2 ? squares[2 * col] + squares[2 * col + 1] : squares[col];
  }
  if (request->used_rows) *request->used_rows = pass->used_rows;
  return SKF_OK;
}
