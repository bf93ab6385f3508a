/* The public call: picks the device and the class's solver, and fills in the report. */
#include "core/arguments.h"
#include "recover/generator.h"

/* Estimated lengths that differ by no more than their own errors are better taken as equal. */
static void level_estimates(double *lengths, int64_t count) {
  const double widest_error = 2;
  double mean = 0;
  for (int64_t j = 0; j < count; j++) mean += lengths[j] / (double)count;
  for (int64_t j = 0; j < count; j++)
    if (lengths[j] > widest_error * mean || lengths[j] < mean / widest_error) return;
  for (int64_t j = 0; j < count; j++) lengths[j] = mean;
}

static skf_status find_bad_entry(const skf_recovery *self) {
  skf_matrix entries;
  if (!self->map->matrix.data) return SKF_OK;
  SKF_TRY(skf_as_block(self->engine, self->map->matrix, self->map->dtype, &entries));
  return skf_check_finite(self->engine, "A", entries, NULL);
}

static bool needs_lengths(const skf_model *model) {
  return model->kind > SKF_MODEL_UNION && model->kind != SKF_MODEL_NETWORK;
}

static skf_status measure_columns(skf_recovery *self) {
  int64_t n = self->map->cols, bytes = n * (int64_t)sizeof(double);
  double *reciprocals;
  bool exact = true;
  SKF_TRY(skf_scratch_doubles(self->ctx, n, &self->lengths));
  SKF_TRY(skf_scratch_doubles(self->ctx, n, &reciprocals));
  SKF_TRY(skf_map_column_norms(self->map, self->lengths, &exact));
  if (!exact) level_estimates(self->lengths, n);
  for (int64_t j = 0; j < n; j++) {
    reciprocals[j] = isnormal(self->lengths[j]) ? 1 / self->lengths[j] : 0;
    if (reciprocals[j] > 0) self->longest = fmax(self->longest, self->lengths[j]);
  }
  if (self->longest == 0) return skf_fail(self->ctx, SKF_INVALID_ARGUMENT, "A is zero");
  self->gain = ldexp(1, -ilogb(self->longest));
  SKF_TRY(skf_place_array(self->engine, self->lengths, bytes, &self->placed_lengths));
  return skf_place_array(self->engine, reciprocals, bytes, &self->placed_reciprocals);
}

static skf_status solve_class(const skf_recovery *self) {
  switch (self->model.kind) {
  case SKF_MODEL_SUBSPACE:
  case SKF_MODEL_UNION: return skf_recover_union(self);
  case SKF_MODEL_LOW_RANK: return skf_recover_low_rank(self);
  case SKF_MODEL_NETWORK: return skf_recover_network(self);
  case SKF_MODEL_TONES: return skf_recover_tones(self);
  case SKF_MODEL_PROJECTION: return skf_recover_projection(self);
  default: return self->options.l1 ? skf_recover_l1(self) : skf_recover_sparse(self);
  }
}

static void report_member(const skf_recovery *self, int64_t index, skf_recover_report *report) {
  const skf_recover_options *options = &self->options;
  const skf_case *member = &self->cases[index];
  skf_status status = skf_stop_status(member->stop);
  double residual = status == SKF_NON_FINITE ? NAN : member->residual / member->scale;
  if (options->statuses) options->statuses[index] = status;
  if (options->stops) options->stops[index] = member->stop;
  if (options->iteration_counts) options->iteration_counts[index] = member->iterations;
  if (options->sparsities) options->sparsities[index] = member->sparsity;
  if (options->residual_norms) options->residual_norms[index] = residual;
  if (options->error_estimates) options->error_estimates[index] = member->error;
  if (!(member->error <= report->error_estimate) && !isnan(report->error_estimate))
    report->error_estimate = member->error;
  report->iterations = skf_max(report->iterations, member->iterations);
  report->sparsity = skf_max(report->sparsity, member->sparsity);
  if (status != SKF_NON_FINITE) report->residual_norm = hypot(report->residual_norm, residual);
  if (!report->failed && member->stop > report->stop) report->stop = member->stop;
  if (status != SKF_OK && !report->failed++) report->first_failed = index;
}

static skf_status solve(skf_recovery *self, skf_recover_report *report) {
  SKF_TRY(skf_check_recovery(self));
  SKF_TRY(
      skf_scratch(self->ctx, SKF_HOST, self->count * sizeof *self->cases, (void **)&self->cases));
  skf_status status = needs_lengths(&self->model) ? measure_columns(self) : SKF_OK;
  if (status == SKF_OK) status = solve_class(self);
  if (status == SKF_NON_FINITE) SKF_TRY(find_bad_entry(self));
  SKF_TRY(status);
  *report = (skf_recover_report){.size = sizeof *report, .count = self->count, .first_failed = -1};
  for (int64_t index = 0; index < self->count; index++) report_member(self, index, report);
  if (report->failed) return skf_explain_stop(self, report);
  self->ctx->message[0] = '\0';
  return SKF_OK;
}

skf_status skf_recover_with_map(const skf_map *map, skf_matrix b, const skf_model *model,
                                const skf_recover_options *options, skf_matrix x,
                                skf_recover_report *report) {
  skf_recovery self = {.ctx = map->engine->ctx,
                       .engine = map->engine,
                       .map = map,
                       .model = *model,
                       .options = *options,
                       .b = b,
                       .x = x};
  skf_mark mark = skf_scratch_mark(self.ctx);
  skf_status status = solve(&self, report);
  skf_scratch_rewind(self.ctx, mark);
  return status;
}

static bool on_device(const skf_matrix *view) { return view && view->memory == SKF_DEVICE; }

/* Whether the model has data or a callback that only a GPU can use. */
static bool model_on_device(const skf_model *model, const skf_recover_options *options) {
  return on_device(model->vectors) || on_device(options->points) ||
         options->projection_memory == SKF_DEVICE || skf_network_on_device(options->network);
}

/* Whether the solver's products with A are bound by reading it. */
static bool takes_few_vectors(const skf_model *model, skf_matrix b) {
  const int64_t few = 4;
  return b.cols <= few && needs_lengths(model) && model->kind != SKF_MODEL_TONES;
}

/* Tones may come with no operator: B then holds the signal itself. */
static skf_status make_identity(skf_context *ctx, int64_t size, skf_operator **identity) {
  int64_t *indices;
  SKF_TRY(skf_count_up(ctx, size, &indices));
  return skf_operator_entries(ctx, size, size, indices, NULL, identity);
}

static skf_status recover(skf_context *ctx, const skf_operator *a, const skf_matrix *given_b,
                          const skf_model *given_model, const skf_recover_options *given_options,
                          const skf_matrix *given_x, skf_operator **identity,
                          skf_recover_report *report) {
  enum { B, X, PARAMETERS, VIEWS, PRODUCTS_FOR_A_MEMBER = 50 };
  const char *names[VIEWS] = {"B", "X", "parameters"};
  skf_matrix views[VIEWS] = {0};
  skf_model model;
  skf_recover_options options;
  if (!given_model) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the model is NULL");
  SKF_TRY(skf_read_options(ctx, "skf_model", given_model, &model, sizeof model));
  SKF_TRY(skf_read_options(ctx, "skf_recover_options", given_options, &options, sizeof options));
  SKF_TRY(skf_read_view(ctx, "B", given_b, &views[B]));
  SKF_TRY(skf_read_view(ctx, "X", given_x, &views[X]));
  SKF_TRY(skf_check_shape(ctx, "X", views[X], views[X].rows, views[X].cols, views[B].dtype));
  if (options.parameters)
    SKF_TRY(skf_read_view(ctx, "parameters", options.parameters, &views[PARAMETERS]));
  if (!views[B].rows || !views[B].cols) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "B is empty");
  if (!a && model.kind == SKF_MODEL_TONES) {
    if (!*identity) SKF_TRY(make_identity(ctx, views[B].rows, identity));
    a = *identity;
  }

  skf_engine *engine;
  skf_map map;
  SKF_TRY(skf_engine_for_operator(ctx, a, PRODUCTS_FOR_A_MEMBER * (double)views[B].cols, names,
                                  views, X, VIEWS, &engine));
  if (model_on_device(&model, &options)) SKF_TRY(skf_choose_engine(ctx, true, 0, 0, &engine));
  const skf_dtype dtype = skf_work_dtype(views[B].dtype);
  SKF_TRY(takes_few_vectors(&model, views[B]) ? skf_map_open_narrow(engine, a, dtype, &map)
                                              : skf_map_open(engine, a, dtype, &map));
  skf_status status = skf_recover_with_map(&map, views[B], &model, &options, views[X], report);
  report->device = engine == &ctx->cpu ? SKF_DEVICE_CPU : SKF_DEVICE_CUDA;
  report->device_index = engine == &ctx->cpu ? 0 : ctx->options.device_index;
  return status;
}

skf_status skf_recover(skf_context *ctx, const skf_operator *a, const skf_matrix *b,
                       const skf_model *model, const skf_recover_options *options, skf_matrix *x,
                       skf_recover_report *report) {
  SKF_TRY(skf_call_begin(ctx));
  SKF_TRY(skf_check_size(ctx, "skf_recover_report", report));
  double start = skf_now();
  skf_operator *identity = NULL;
  skf_recover_report filled;
  skf_status status;
  do {
    filled = (skf_recover_report){.first_failed = -1,
                                  .residual_norm = NAN,
                                  .error_estimate = NAN,
                                  .stop = SKF_RECOVER_STALLED};
    status = recover(ctx, a, b, model, options, x, &identity, &filled);
  } while (skf_should_retry(ctx, status));
  filled.status = skf_call_end(ctx, status, true);
  filled.seconds = skf_now() - start;
  if (filled.status == SKF_DEVICE_ERROR) filled.count = 0;
  skf_operator_destroy(identity);
  skf_write_report(&filled, sizeof filled, report);
  return filled.status;
}
