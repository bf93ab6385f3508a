#include "model/basis/evaluator.h"

#include <cblas.h>
#include <limits.h>
#include <string.h>

#include "common/blas_threads.h"
#include "core/arguments.h"
#include "core/callbacks.h"
#include "lstsq/algebra.h"

skf_status skf_engine_for_terms(skf_context *ctx, const skf_terms *terms, const char *const *names,
                                const skf_matrix *views, int inputs, int count, double flops,
                                skf_engine **engine) {
  double bytes = 0;
  for (int i = 0; i < count; i++)
    bytes += (double)views[i].rows * (double)(views[i].cols * skf_entry_bytes(views[i].dtype));
  if (terms->space.kind == SKF_BASIS_FUNCTION && terms->space.function_memory == SKF_DEVICE)
    SKF_TRY(skf_choose_engine(ctx, true, flops, bytes, engine));
  SKF_TRY(skf_engine_for_views(ctx, names, views, inputs, count, flops, bytes, engine));
  if (ctx->cuda_entered) *engine = &ctx->cuda;
  return SKF_OK;
}

skf_status skf_share_array(skf_engine *engine, const void *host, int64_t count, size_t item_bytes,
                           void *shared) {
  int64_t words = count * (int64_t)(item_bytes / sizeof(float));
  skf_matrix view = {0};
  if (words)
    SKF_TRY(skf_in_memory(engine->ctx, engine->ops->memory,
                          skf_view(host, words, 1, SKF_COLUMN_MAJOR, SKF_FLOAT32), &view));
  memcpy(shared, (const void *)&view.data, sizeof view.data);
  return SKF_OK;
}

/* A derivative is zero unless the term has a factor in every input that it is taken by. */
static bool survives(const skf_evaluator *self, int32_t term, int derived_inputs) {
  const skf_terms *terms = self->terms;
  for (int32_t at = terms->starts[term]; derived_inputs && at < terms->starts[term + 1]; at++)
    derived_inputs -= self->orders[terms->input_of[terms->factors[at]]] > 0;
  return !derived_inputs;
}

static skf_status program_products(skf_evaluator *self) {
  const skf_terms *terms = self->terms;
  skf_context *ctx = self->engine->ctx;
  int derived_inputs = 0;
  for (int j = 0; self->orders && j < terms->inputs; j++) derived_inputs += self->orders[j] > 0;
  int64_t live = 0, factors = 0;
  for (int32_t term = 0; term < terms->count; term++) {
    if (!survives(self, term, derived_inputs)) continue;
    live++;
    factors += terms->starts[term + 1] - terms->starts[term];
  }
  skf_term_group *groups, end = {0, 0};
  skf_group_member *members;
  int32_t *shared, count = 0;
  SKF_TRY(SKF_TAKE(ctx, live + 1, &groups));
  SKF_TRY(SKF_TAKE(ctx, live, &members));
  SKF_TRY(SKF_TAKE(ctx, factors, &shared));
  for (int32_t term = 0; term < terms->count; term++) {
    if (!survives(self, term, derived_inputs)) continue;
    const int32_t *entries = terms->factors + terms->starts[term];
    int32_t length = terms->starts[term + 1] - terms->starts[term];
    int32_t leading = length ? length - 1 : 0;
    bool joins = count && end.first_shared - groups[count - 1].first_shared == leading &&
                 !memcmp(shared + end.first_shared - leading, entries, leading * sizeof *shared);
    if (!joins) {
      groups[count++] = end;
      memcpy(shared + end.first_shared, entries, leading * sizeof *shared);
      end.first_shared += leading;
    }
    members[end.first_member++] = (skf_group_member){length ? entries[leading] : 0, term};
  }
  groups[count] = end;
  self->program.groups = count;
  SKF_TRY(SKF_SHARE(self->engine, groups, count + 1, &self->program.group));
  SKF_TRY(SKF_SHARE(self->engine, shared, end.first_shared, &self->program.shared));
  return SKF_SHARE(self->engine, members, end.first_member, &self->program.members);
}

/* Each derivative multiplies a wave by its frequency, and advances it by a quarter turn. */
static skf_status program_waves(skf_evaluator *self) {
  const skf_terms *terms = self->terms;
  int64_t width = SKF_WAVE_FREQUENCIES + terms->inputs;
  double *waves;
  SKF_TRY(SKF_TAKE(self->engine->ctx, terms->count * width, &waves));
  for (int64_t term = 0; term < terms->count; term++) {
    const double *given = terms->space.waves + term * (1 + terms->inputs);
    double *wave = waves + term * width;
    wave[SKF_WAVE_AMPLITUDE] = M_SQRT2;
    wave[SKF_WAVE_PHASE] = given[0] / (2 * M_PI);
    for (int j = 0; j < terms->inputs; j++) {
      wave[SKF_WAVE_FREQUENCIES + j] = given[1 + j] / (2 * M_PI);
      for (int s = 0; self->orders && s < self->orders[j]; s++) {
        wave[SKF_WAVE_AMPLITUDE] *= given[1 + j];
        wave[SKF_WAVE_PHASE] += 0.25;
      }
    }
  }
  self->program.groups = terms->count;
  return SKF_SHARE(self->engine, waves, terms->count * width, &self->program.waves);
}

static skf_status write_program(skf_evaluator *self) {
  if (self->terms->space.kind == SKF_BASIS_FUNCTION) return SKF_OK;
  return self->terms->space.kind == SKF_BASIS_PRODUCT ? program_products(self)
                                                      : program_waves(self);
}

skf_status skf_open_evaluator(skf_engine *engine, const skf_terms *terms,
                              skf_evaluator *evaluator) {
  skf_basis_program program = {
      .inputs = terms->inputs, .entries = terms->entries, .terms = terms->count};
  bool total = skf_has_degree(&terms->space) && terms->space.index_set == SKF_INDICES_TOTAL;
  for (int j = 0; j < terms->inputs; j++) total &= !terms->axes[j].periodic;
  if (total && !terms->picked && !terms->most_factors)
    program.total_degree = (int32_t)terms->space.degree;
  SKF_TRY(SKF_SHARE(engine, terms->axes, terms->inputs, &program.axes));
  SKF_TRY(SKF_SHARE(engine, terms->steps, terms->entries, &program.steps));
  *evaluator = (skf_evaluator){.engine = engine, .terms = terms, .program = program};
  return write_program(evaluator);
}

skf_status skf_derive_evaluator(const skf_evaluator *plain, const int32_t *orders,
                                skf_evaluator *derived) {
  *derived = *plain;
  if (!orders) return SKF_OK;
  derived->orders = orders;
  SKF_TRY(SKF_SHARE(derived->engine, orders, derived->terms->inputs, &derived->program.orders));
  return write_program(derived);
}

static skf_status call_function(const skf_evaluator *self, skf_matrix points, const double *factors,
                                bool add, skf_matrix to) {
  const skf_space *space = &self->terms->space;
  skf_context *ctx = self->engine->ctx;
  skf_memory memory = space->function_memory == SKF_DEVICE ? SKF_DEVICE : SKF_HOST;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix values, roots = skf_view(factors, to.rows, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  SKF_TRY(skf_in_memory(ctx, memory, points, &points));
  SKF_TRY(skf_scratch_matrix(ctx, memory, to.rows, space->terms, SKF_FLOAT64, &values));
  skf_before_callback(ctx);
  int result = space->function(space->user, &points, self->orders, &values, ctx->options.stream);
  skf_after_callback(ctx);
  if (result) return skf_fail(ctx, SKF_CALLBACK_FAILED, "the basis's function returned %d", result);
  for (int64_t col = 0; self->terms->picked && col < to.cols; col++)
    if (self->terms->picked[col] != col)
      SKF_TRY(skf_copy(ctx, skf_col_range(values, self->terms->picked[col], 1),
                       skf_col_range(values, col, 1)));
  SKF_TRY(skf_in_memory(ctx, to.memory, skf_col_range(values, 0, to.cols), &values));
  roots.memory = to.memory;
  if (factors) SKF_TRY(skf_on_host(ctx, roots, &roots));
  SKF_TRY(SKF_RUN(self->engine, rescale, roots.data, values, NULL, NULL, add ? values : to));
  if (add) SKF_TRY(SKF_RUN(self->engine, add, 1, values, to));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_evaluate_terms(const skf_evaluator *self, skf_matrix points, const double *factors,
                              bool add, skf_matrix to) {
  if (self->terms->space.kind == SKF_BASIS_FUNCTION)
    return call_function(self, points, factors, add, to);
  if (self->orders && !add) SKF_TRY(skf_set_zero(self->engine, to));
  return SKF_BASES(self->engine, evaluate, &self->program, points, factors, add, to);
}

int64_t skf_points_at_once(const skf_engine *engine, int64_t rows, int64_t width) {
  const int64_t cached_bytes = 8 << 20, efficient_rows = 512, aligned_rows = 64;
  int64_t row_bytes = skf_max(width, 1) * (int64_t)sizeof(double);
  int64_t fitting = engine->ctx->tuning.budget / 2 / row_bytes;
  if (engine->ops->memory == SKF_HOST)
    fitting = skf_min(fitting, skf_max(cached_bytes / row_bytes, efficient_rows));
  /* An odd number of cache lines keeps the columns out of each other's cache sets. */
  if (fitting > 2 * aligned_rows) fitting = ((fitting / aligned_rows - 1) | 1) * aligned_rows;
  return skf_max(skf_min(fitting, rows), 1);
}

skf_real_columns skf_real_columns_of(skf_matrix view, int64_t first, int64_t every) {
  int64_t parts = skf_parts(view.dtype);
  return (skf_real_columns){.data = skf_address(view, 0, first),
                            .row_step = parts * skf_row_step(view),
                            .output_step = parts * every * skf_col_step(view),
                            .parts = (int32_t)parts,
                            .single = skf_is_single(view.dtype)};
}

/* With more columns than these, a matrix product is the faster way. */
static bool is_fused(const skf_terms *terms, skf_combination how) {
  int64_t most = terms->space.kind == SKF_BASIS_PRODUCT ? 8 : 1;
  return how.coefficients.data && (how.squared || how.coefficients.cols <= most) &&
         terms->space.kind != SKF_BASIS_FUNCTION;
}

/* On the host, BLAS can write real outputs in double precision where they lie, in either layout. */
static bool multiply_in_place(skf_matrix block, skf_matrix coefficients, skf_real_columns to) {
  SKF_BLAS_THREADS_FOR(block.rows * block.cols * coefficients.cols);
  int rows = (int)block.rows, terms = (int)block.cols, outputs = (int)coefficients.cols;
  bool by_rows = to.output_step == 1 && to.row_step >= outputs;
  bool by_columns = to.row_step == 1 && to.output_step >= rows;
  int64_t ld = by_rows ? to.row_step : to.output_step;
  if (block.memory != SKF_HOST || to.parts != 1 || to.single) return false;
  if (!(by_rows || by_columns) || ld > INT_MAX) return false;
  CBLAS_TRANSPOSE form = by_rows ? CblasTrans : CblasNoTrans;
  cblas_dgemm(by_rows ? CblasRowMajor : CblasColMajor, form, form, rows, outputs, terms, 1,
              block.data, (int)block.ld, coefficients.data, (int)coefficients.ld, 0, to.data,
              (int)ld);
  return true;
}

static skf_status combine_block(const skf_evaluator *self, skf_matrix points, skf_combination how,
                                skf_real_columns to) {
  skf_engine *engine = self->engine;
  if (is_fused(self->terms, how))
    return SKF_BASES(engine, combine, &self->program, points, how.coefficients, how.squared, to);
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_matrix block, product;
  SKF_TRY(skf_work_matrix(engine, points.rows, self->terms->count, SKF_FLOAT64, &block));
  SKF_TRY(skf_evaluate_terms(self, points, NULL, false, block));
  if (!how.coefficients.data) {
    SKF_TRY(SKF_BASES(engine, store, block, to));
  } else if (!multiply_in_place(block, how.coefficients, to)) {
    SKF_TRY(skf_work_matrix(engine, points.rows, how.coefficients.cols, SKF_FLOAT64, &product));
    SKF_TRY(SKF_RUN(engine, multiply, 1, block, false, how.coefficients, 0, product));
    SKF_TRY(SKF_BASES(engine, store, product, to));
  }
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

static skf_status name_outside_point(const skf_evaluator *self, skf_matrix points) {
  skf_context *ctx = self->engine->ctx;
  int64_t height = skf_points_at_once(&ctx->cpu, points.rows, points.cols);
  for (int64_t first = 0; first < points.rows; first += height) {
    skf_mark mark = skf_scratch_mark(ctx);
    skf_matrix host = skf_row_range(points, first, skf_min(height, points.rows - first));
    SKF_TRY(skf_on_host(ctx, host, &host));
    SKF_TRY(skf_check_points(ctx, self->terms, "the points", host, first, true));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

skf_status skf_combine_terms(skf_evaluator *evaluators, int64_t count, skf_matrix points,
                             skf_combination how, skf_matrix to) {
  skf_engine *engine = evaluators->engine;
  skf_context *ctx = engine->ctx;
  const skf_terms *terms = evaluators->terms;
  skf_memory memory = engine->ops->memory;
  /* The kernels only raise a flag; the host then looks for the point. */
  int outside = 0;
  skf_matrix host_flag = skf_view(&outside, 1, 1, SKF_COLUMN_MAJOR, SKF_FLOAT32), flag;
  SKF_TRY(skf_in_memory(ctx, memory, host_flag, &flag));
  evaluators->program.outside = how.check_range ? flag.data : NULL;
  if (how.check_range && terms->space.kind == SKF_BASIS_FUNCTION)
    SKF_TRY(name_outside_point(evaluators, points));

  int64_t width = is_fused(terms, how) ? 0 : terms->count + how.coefficients.cols;
  if (points.memory != memory) width += points.cols;
  if (to.memory != memory) width += to.cols * skf_parts(to.dtype);
  int64_t height = width ? skf_points_at_once(engine, points.rows, width) : points.rows;
  for (int64_t first = 0; first < points.rows; first += height) {
    skf_mark mark = skf_scratch_mark(ctx);
    int64_t rows = skf_min(height, points.rows - first);
    skf_matrix block, target = skf_row_range(to, first, rows), near = target;
    SKF_TRY(skf_in_memory(ctx, memory, skf_row_range(points, first, rows), &block));
    if (to.memory != memory) SKF_TRY(skf_scratch_like(ctx, memory, target, &near));
    for (int64_t e = 0; e < count; e++)
      SKF_TRY(combine_block(&evaluators[e], block, how, skf_real_columns_of(near, e, count)));
    if (to.memory != memory) SKF_TRY(skf_copy(ctx, near, target));
    skf_scratch_rewind(ctx, mark);
  }
  evaluators->program.outside = NULL;
  if (how.check_range) SKF_TRY(skf_copy(ctx, flag, host_flag));
  return outside ? name_outside_point(evaluators, points) : SKF_OK;
}

static skf_status evaluate_basis(skf_context *ctx, const skf_space *space, const skf_matrix *points,
                                 const int32_t *orders, const skf_matrix *values) {
  static const char *const names[] = {"points", "values"};
  skf_terms terms;
  skf_matrix views[2];
  SKF_TRY(skf_open_terms(ctx, space, &terms));
  SKF_TRY(skf_read_orders(ctx, &terms, &orders));
  SKF_TRY(skf_read_points(ctx, &terms, names[0], points, &views[0]));
  SKF_TRY(skf_read_view(ctx, names[1], values, &views[1]));
  SKF_TRY(skf_check_shape(ctx, names[1], views[1], views[0].rows, terms.count,
                          skf_real_dtype(views[1].dtype)));
  skf_engine *engine;
  skf_evaluator plain, derived;
  double flops = 4.0 * (double)views[0].rows * terms.count;
  SKF_TRY(skf_engine_for_terms(ctx, &terms, names, views, 1, 2, flops, &engine));
  SKF_TRY(skf_open_evaluator(engine, &terms, &plain));
  SKF_TRY(skf_derive_evaluator(&plain, orders, &derived));
  return skf_combine_terms(&derived, 1, views[0], (skf_combination){.check_range = true}, views[1]);
}

skf_status skf_evaluate_basis(skf_context *ctx, const skf_space *space, const skf_matrix *points,
                              const int32_t *orders, skf_matrix *values) {
  SKF_TRY(skf_call_begin(ctx));
  skf_status status;
  SKF_RETRY(ctx, status, evaluate_basis(ctx, space, points, orders, values));
  return skf_call_end(ctx, status, true);
}
