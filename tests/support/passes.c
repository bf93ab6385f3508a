#include "support/passes.h"

#include <float.h>
#include <math.h>

#include "support/harness.h"

/* Errors allowed, relative to the norms of the two columns in a product. */
static const double rounding = 32 * DBL_EPSILON, coarse_rounding = 1.0 / 512;

typedef struct {
  wide_complex *data;
  int64_t rows, cols;
} wide_matrix;

static wide_complex *at(wide_matrix m, int64_t row, int64_t col) {
  return &m.data[row + col * m.rows];
}

/* Zeros, which last as long as the test's other matrices. */
static wide_matrix new_wide(int64_t rows, int64_t cols) {
  int64_t doubles = sizeof(wide_complex) / sizeof(double);
  return (wide_matrix){zero_matrix(rows * doubles, cols, SKF_FLOAT64).data, rows, cols};
}

static wide_matrix widened(skf_matrix host) {
  wide_matrix m = new_wide(host.rows, host.cols);
  for (int64_t col = 0; col < m.cols; col++)
    for (int64_t row = 0; row < m.rows; row++) *at(m, row, col) = skf_get(host, row, col);
  return m;
}

/* a^H b */
static wide_matrix products(wide_matrix a, wide_matrix b) {
  wide_matrix c = new_wide(a.cols, b.cols);
  for (int64_t j = 0; j < b.cols; j++)
    for (int64_t i = 0; i < a.cols; i++) {
      const long double *left = (long double *)at(a, 0, i), *right = (long double *)at(b, 0, j);
      long double real = 0, imaginary = 0;
      for (int64_t part = 0; part < 2 * a.rows; part += 2) {
        real += left[part] * right[part] + left[part + 1] * right[part + 1];
        imaginary += left[part] * right[part + 1] - left[part + 1] * right[part];
      }
      *at(c, i, j) = __builtin_complex(real, imaginary);
    }
  return c;
}

static double *column_norms(wide_matrix m) {
  double *norms = new_matrix(m.cols, 1, SKF_FLOAT64).data;
  for (int64_t col = 0; col < m.cols; col++) {
    long double sum = 0;
    for (int64_t row = 0; row < m.rows; row++)
      sum += creall(*at(m, row, col) * conjl(*at(m, row, col)));
    norms[col] = (double)sqrtl(sum);
  }
  return norms;
}

/* The largest |got - wanted| / (left[row] right[col]), or NaN. */
static double worst_error(wide_matrix got, wide_matrix wanted, const double *left,
                          const double *right) {
  double worst = 0;
  for (int64_t col = 0; col < got.cols; col++)
    for (int64_t row = 0; row < got.rows; row++) {
      double error = cabs((double complex)(*at(got, row, col) - *at(wanted, row, col)));
      if (isnan(error)) return NAN;
      if (error > 0) worst = fmax(worst, error / left[row] / right[col]);
    }
  return worst;
}

pass_case random_pass(skf_pass_kind kind, bool preconditioned, const test_block *blocks,
                      int count) {
  const skf_rows *first = &blocks[0].host;
  skf_dtype dtype = skf_work_dtype(first->a.dtype);
  int64_t n = skf_unknowns(first), k = first->b.cols + (random_integer(0, 2) == 0);
  pass_case pass = {.kind = kind, .blocks = blocks, .block_count = count};
  pass.gap = random_integer(0, 2);
  pass.inputs_on_host = random_integer(0, 1);
  pass.outputs_on_host = random_integer(0, 1);
  pass.scale = random_integer(0, 1) ? random_scale(skf_width(first)) : NULL;
  pass.x = converted(random_matrix(n, k, dtype), dtype, SKF_COLUMN_MAJOR, pass.gap);
  if (!preconditioned) return pass;
  pass.preconditioner = padded_matrix(n, n, dtype, SKF_COLUMN_MAJOR, pass.gap);
  for (int64_t col = 0; col < n; col++)
    for (int64_t row = 0; row < n; row++) {
      double complex above = row < col ? random_normal(dtype) / (2 * sqrt((double)n)) : 0;
      double diagonal = (1 + random_uniform()) * (random_integer(0, 3) ? 1 : -1);
      skf_set(pass.preconditioner, row, col, row == col ? diagonal : above);
    }
  return pass;
}

static skf_matrix output(const pass_case *pass, int64_t rows, int64_t cols) {
  skf_matrix host = padded_matrix(rows, cols, pass->x.dtype, SKF_COLUMN_MAJOR, pass->gap);
  return pass->outputs_on_host ? host : placed(host);
}

/* Writing its own entries to a fresh matrix changes nothing unless the gaps were touched. */
static skf_matrix fetched_output(const pass_case *pass, skf_matrix m) {
  skf_matrix host = fetched(m);
  CHECK(same_bytes(host, converted(host, host.dtype, SKF_COLUMN_MAJOR, pass->gap)));
  return host;
}

pass_result run_pass(const pass_case *pass) {
  skf_engine *engine = test_engine();
  int64_t n = pass->x.rows, k = pass->x.cols, first_row = 0;
  pass_result result = {.squares = new_matrix(k, 1, SKF_FLOAT64), .used_rows = -1};
  skf_pass request = {.kind = pass->kind,
                      .unknowns = n,
                      .targets = pass->blocks[0].host.b.cols,
                      .scale = pass->scale,
                      .preconditioner = pass->inputs_on_host ? pass->preconditioner
                                                             : placed(pass->preconditioner),
                      .x = pass->inputs_on_host ? pass->x : placed(pass->x),
                      .budget = pass->budget ? pass->budget : context->tuning.budget,
                      .gradient = output(pass, n, k),
                      .squares = result.squares.data,
                      .used_rows = &result.used_rows};
  if (pass->kind != SKF_PASS_GRADIENT) request.gram = output(pass, n, n);
  skf_mark mark = skf_scratch_mark(context);
  bool running = CHECK_OK(SKF_RUN(engine, pass_begin, &request));
  for (int i = 0; running && i < pass->block_count; i++) {
    skf_rows rows = pass->blocks[i].placed;
    rows.first_row = first_row;
    first_row += rows.a.rows;
    running = CHECK_OK(SKF_RUN(engine, pass_rows, &rows));
  }
  if (running) CHECK_OK(engine->ops->pass_end(engine->state));
  skf_scratch_rewind(context, mark);
  if (request.gram.data) result.gram = fetched_output(pass, request.gram);
  result.gradient = fetched_output(pass, request.gradient);
  return result;
}

/* Columns `first` onwards of the blocks' [M T], with zeros past its width. */
static wide_matrix stacked(const pass_case *pass, int64_t first, int64_t cols) {
  int64_t rows = 0;
  for (int i = 0; i < pass->block_count; i++) rows += pass->blocks[i].host.a.rows;
  wide_matrix m = new_wide(rows, cols);
  for (int64_t i = 0, top = 0; i < pass->block_count; top += pass->blocks[i++].host.a.rows) {
    const skf_rows *host = &pass->blocks[i].host;
    for (int64_t col = 0; col < skf_min(cols, skf_width(host) - first); col++)
      for (int64_t row = 0; row < host->a.rows; row++)
        *at(m, top + row, col) = block_entry(host, pass->scale, row, first + col);
  }
  return m;
}

/* Column `to` of m -= factor times column `from` of `other`. */
static void subtract(wide_matrix m, int64_t to, wide_matrix other, int64_t from,
                     double complex factor) {
  for (int64_t row = 0; row < m.rows; row++) *at(m, row, to) -= *at(other, row, from) * factor;
}

/* Whatever the condition of P, Q P must reproduce M. An explicit inverse of P fails this. */
static void check_backward_error(wide_matrix p, wide_matrix m, wide_matrix e, const double *q_norms,
                                 const double *e_sizes, const pass_result *got) {
  double *sizes = zero_matrix(p.cols, 1, SKF_FLOAT64).data;
  for (int64_t col = 0; col < p.cols; col++)
    for (int64_t row = 0; row <= col; row++)
      sizes[col] += q_norms[row] * (double)cabsl(*at(p, row, col));
  wide_matrix gram = products(p, products(widened(got->gram), p));
  wide_matrix gradient = products(p, widened(got->gradient));
  CHECK_AT_MOST(worst_error(gram, products(m, m), sizes, sizes), rounding);
  CHECK_AT_MOST(worst_error(gradient, products(m, e), sizes, e_sizes), rounding);
}

pass_result check_pass(const pass_case *pass) {
  pass_result got = run_pass(pass);
  skf_matrix p = pass->preconditioner;
  int64_t n = pass->x.rows, k = pass->x.cols, used_rows = 0;
  wide_matrix m = stacked(pass, 0, n), q = stacked(pass, 0, n), e = stacked(pass, n, k);
  double *m_norms = column_norms(m), *e_sizes = column_norms(e);
  for (int64_t col = 0; col < k; col++)
    for (int64_t i = 0; i < n; i++) {
      subtract(e, col, m, i, skf_get(pass->x, i, col));
      e_sizes[col] = hypot(e_sizes[col], m_norms[i] * cabs(skf_get(pass->x, i, col)));
    }
  for (int64_t col = 0; p.data && col < n; col++) {
    for (int64_t i = 0; i < col; i++) subtract(q, col, q, i, skf_get(p, i, col));
    for (int64_t row = 0; row < q.rows; row++) *at(q, row, col) /= creal(skf_get(p, col, col));
  }

  /* Cancellation can leave a column of Q far shorter than those it was made from. */
  double *q_norms = column_norms(q), *q_sizes = column_norms(q), *e_norms = column_norms(e);
  for (int64_t col = 0; p.data && col < n; col++)
    for (int64_t i = 0; i < n; i++) q_sizes[col] = fmax(q_sizes[col], q_norms[i]);
  double allowed = rounding * fmax(pass->condition, 1);
  if (pass->kind != SKF_PASS_GRADIENT)
    CHECK_AT_MOST(worst_error(widened(got.gram), products(q, q), q_sizes, q_sizes),
                  pass->kind == SKF_PASS_COARSE ? coarse_rounding : allowed);
  CHECK_AT_MOST(worst_error(widened(got.gradient), products(q, e), q_sizes, e_sizes), allowed);
  if (p.data) check_backward_error(widened(p), m, e, q_norms, e_sizes, &got);

  wide_matrix squares = new_wide(k, 1);
  for (int64_t col = 0; col < k; col++) {
    *at(squares, col, 0) = (long double)e_norms[col] * e_norms[col];
    e_sizes[col] *= e_norms[col] + rounding * e_sizes[col];
  }
  CHECK_AT_MOST(worst_error(widened(got.squares), squares, e_sizes, &(double){1}), rounding);
  for (int i = 0; i < pass->block_count; i++) used_rows += block_used_rows(&pass->blocks[i].host);
  CHECK(got.used_rows == used_rows);
  return got;
}
