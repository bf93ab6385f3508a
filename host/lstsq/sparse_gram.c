#include "lstsq/sparse_gram.h"

#include "lstsq/algebra.h"

static skf_extended exactly(double value) { return (skf_extended){value, 0}; }

/* The coarse sum falls short of the true one by less than 2^127, which the other words then give
 * exactly. The four pieces are doubles, and any cancellation among them is exact. */
static skf_extended value_of(skf_cell cell) {
  const int split = 64 + SKF_COARSE_BITS;
  const uint64_t low_bits = (UINT64_C(1) << 48) - 1;
  if (!(cell.low | cell.high | (uint64_t)cell.coarse)) return exactly(0);
  unsigned __int128 rest = ((unsigned __int128)cell.high << 64 | cell.low) -
                           ((unsigned __int128)(uint64_t)cell.coarse << split);
  int64_t coarse = cell.coarse + (int64_t)(rest >> split);
  uint64_t middle = (uint64_t)(rest >> 48) & low_bits >> 1;
  skf_extended sum = skf_extended_sum(exactly((double)(coarse >> 32) * 0x1p127),
                                      exactly((double)(uint32_t)coarse * 0x1p95));
  sum = skf_extended_sum(sum, exactly((double)middle * 0x1p48));
  return skf_extended_sum(sum, exactly((double)((uint64_t)rest & low_bits)));
}

static const skf_sparse_rows *rows_of(const skf_exact_gram *gram) {
  return &skf_sparse_behind(gram->source)->rows;
}

/* From a column's integers to its scaled entries. */
static double column_factor(const skf_exact_gram *gram, int64_t column) {
  return (gram->scale ? gram->scale[column] : 1) / gram->units[column] /
         (double)(INT64_C(1) << SKF_FIXED_BITS);
}

static void restore_row(const skf_exact_gram *gram, int64_t i) {
  skf_extended_matrix sums = gram->sums;
  const skf_cell *line = gram->cells + skf_cell_row(rows_of(gram), i);
  double factor = column_factor(gram, i);
  for (int64_t j = i; j < (i < sums.rows ? sums.cols : i + 1); j++)
    for (int64_t part = 0; part < sums.parts; part++) {
      skf_extended entry = skf_extended_times(value_of(line[j * sums.parts + part]), factor);
      entry = skf_extended_times(entry, column_factor(gram, j));
      if (i < sums.rows)
        skf_set_extended(sums, i, j, part, entry);
      else if (!part)
        gram->target_sums[i - sums.rows] = entry;
    }
}

/* In tiles, to stay in the cache. */
static void mirror(skf_extended_matrix sums) {
  const int64_t tile = 32;
  for (int64_t part = 0; part < sums.parts; part++)
    for (int64_t first = 0; first < sums.rows; first += tile)
      for (int64_t j = first + 1; j < sums.rows; j++)
        for (int64_t i = first; i < skf_min(first + tile, j); i++)
          skf_set_extended(sums, j, i, part,
                           skf_extended_times(skf_extended_entry(sums, i, j, part), part ? -1 : 1));
}

void skf_restore_sums(const skf_exact_gram *gram) {
  skf_extended_matrix sums = gram->sums;
  for (int64_t i = 0; i < sums.cols; i++) restore_row(gram, i);
  mirror(sums);
  const skf_ridge_source *ridged = skf_as_ridge_source(gram->source);
  for (int64_t i = rows_of(gram)->dense.lead != SKF_LEAD_NONE; ridged && i < sums.rows; i++) {
    skf_extended root = exactly(sqrt(ridged->ridge) * (gram->scale ? gram->scale[i] : 1));
    skf_set_extended(
        sums, i, i, 0,
        skf_extended_sum(skf_extended_entry(sums, i, i, 0), skf_extended_product(root, root)));
  }
}

static skf_status new_extended(skf_context *ctx, int64_t rows, int64_t cols, skf_dtype dtype,
                               skf_extended_matrix *m) {
  *m = (skf_extended_matrix){.rows = rows, .cols = cols, .parts = skf_parts(dtype)};
  return skf_scratch(ctx, SKF_HOST, rows * cols * m->parts * sizeof(skf_extended),
                     (void **)&m->data);
}

skf_status skf_sum_exact_gram(skf_source *source, const double *scale, skf_exact_gram *gram) {
  skf_context *ctx = source->engine->ctx;
  const skf_sparse_source *sparse = skf_sparse_behind(source);
  int64_t n = source->unknowns, width = n + source->targets;
  *gram = (skf_exact_gram){.source = source, .scale = scale, .used_rows = sparse->used_rows};
  SKF_TRY(skf_scratch_doubles(ctx, width, &gram->units));
  for (int64_t j = 0; j < width; j++)
    gram->units[j] =
        sparse->maxima[j] > 0 ? ldexp(1, -(int)skf_max(ilogb(sparse->maxima[j]), -1020)) : 1;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, skf_cell_count(&sparse->rows) * sizeof(skf_cell),
                      (void **)&gram->cells));
  SKF_TRY(
      SKF_SPARSE(source->engine, gram, &sparse->rows, gram->units, source->budget, gram->cells));
  SKF_TRY(new_extended(ctx, n, width, source->dtype, &gram->sums));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, source->targets * sizeof(skf_extended),
                      (void **)&gram->target_sums));
  skf_restore_sums(gram);
  return SKF_OK;
}

double skf_fixed_point_error(const skf_exact_gram *gram) {
  skf_extended_matrix sums = gram->sums;
  double worst = 0, roundings = (double)gram->source->rows * (double)sums.parts;
  for (int64_t j = 0; j < sums.cols; j++) {
    double squares = j < sums.rows ? skf_extended_entry(sums, j, j, 0).high
                                   : gram->target_sums[j - sums.rows].high;
    if (squares > 0) worst = fmax(worst, column_factor(gram, j) / sqrt(squares));
  }
  return sqrt(roundings) * worst / 2;
}

/* With c = M^H t and the gradient g = c - M^H M x, the squares are t^H t - x^H (c + g). */
skf_status skf_exact_gradient(const skf_exact_gram *gram, skf_matrix x, skf_matrix gradient,
                              double *squares) {
  skf_context *ctx = gram->source->engine->ctx;
  skf_extended_matrix sums = gram->sums, adjoint;
  skf_matrix rounded;
  skf_mark mark = skf_scratch_mark(ctx);
  SKF_TRY(skf_on_host(ctx, x, &x));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, x, &rounded));
  SKF_TRY(new_extended(ctx, x.cols, x.rows, x.dtype, &adjoint));
  for (int64_t j = 0; j < x.cols; j++)
    for (int64_t part = 0; part < sums.parts; part++)
      for (int64_t i = 0; i < x.rows; i++) {
        skf_extended c = skf_extended_entry(sums, i, x.rows + j, part);
        skf_set_extended(adjoint, j, i, part, skf_extended_times(c, part ? -1 : 1));
      }
  skf_cpu_extended_subtract(ctx->cpu.state, x, sums, adjoint);
  for (int64_t j = 0; j < x.cols; j++) {
    skf_extended left = gram->target_sums[j];
    for (int64_t part = 0; part < sums.parts; part++)
      for (int64_t i = 0; i < x.rows; i++) {
        skf_extended g = skf_extended_times(skf_extended_entry(adjoint, j, i, part), part ? -1 : 1);
        skf_extended both = skf_extended_sum(skf_extended_entry(sums, i, x.rows + j, part), g);
        double unknown = ((const double *)skf_address(x, i, j))[part];
        left = skf_extended_sum(left, skf_extended_product(exactly(-unknown), both));
        ((double *)skf_address(rounded, i, j))[part] = g.high;
      }
    squares[j] = left.high < 0 ? 0 : left.high;
  }
  SKF_TRY(skf_copy(ctx, rounded, gradient));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_sparse_gradient_pass(skf_source *source, const skf_pass *pass) {
  skf_context *ctx = source->engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_columns columns;
  skf_exact_gram gram;
  SKF_TRY(skf_open_columns(source, &columns));
  SKF_TRY(skf_survey_sparse(source, &columns));
  SKF_TRY(skf_sum_exact_gram(source, pass->scale, &gram));
  SKF_TRY(skf_exact_gradient(&gram, pass->x, pass->gradient, pass->squares));
  if (pass->used_rows) *pass->used_rows = gram.used_rows;
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
