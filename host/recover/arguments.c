/* Checks a recovery's model and options before any work is done. */
#include "core/arguments.h"

#include <inttypes.h>

#include "jobs/plan.h"
#include "recover/problem.h"

static skf_status check_numbers(skf_context *ctx, const skf_recover_options *options) {
  const struct {
    const char *name;
    double value, limit;
  } numbers[] = {{"noise", options->noise, INFINITY},
                 {"tolerance", options->tolerance, 1},
                 {"penalty", options->penalty, 1},
                 {"iterations", (double)options->iterations, INFINITY},
                 {"starts", (double)options->starts, INFINITY}};
  for (size_t at = 0; at < sizeof numbers / sizeof *numbers; at++)
    if (!(numbers[at].value >= 0 && numbers[at].value < numbers[at].limit))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is %g, but must be %s and not negative",
                      numbers[at].name, numbers[at].value,
                      numbers[at].limit == 1 ? "below 1" : "finite");
  if (options->penalty > 0 && options->noise > 0)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "give a penalty or a noise level, not both");
  return SKF_OK;
}

/* An option that would be ignored is more likely a mistake. */
static skf_status check_options_apply(const skf_recovery *self) {
  const skf_recover_options *options = &self->options;
  skf_model_class kind = self->model.kind;
  bool sparse = kind == SKF_MODEL_SPARSE || kind == SKF_MODEL_BLOCKS || kind == SKF_MODEL_LEVELS;
  bool parametric = kind <= SKF_MODEL_UNION || kind == SKF_MODEL_NETWORK || kind == SKF_MODEL_TONES;
  const struct {
    bool given, applies;
    const char *name, *needs;
  } uses[] = {
      {options->joint, sparse && !options->l1, "joint", "the model sparse, blocks or levels"},
      {options->l1, kind == SKF_MODEL_SPARSE && !self->model.sparsity, "l1",
       "the model sparse, with no sparsity"},
      {options->penalty > 0, options->l1, "a penalty", "l1"},
      {options->unweighted, options->l1, "unweighted", "l1"},
      {options->project, kind == SKF_MODEL_PROJECTION, "project", "the model projection"},
      {options->network, kind == SKF_MODEL_NETWORK, "a network", "the model network"},
      {options->starts, kind == SKF_MODEL_NETWORK, "starts", "the model network"},
      {self->model.vectors, kind <= SKF_MODEL_UNION || kind == SKF_MODEL_NETWORK, "vectors",
       "the model union or subspace"},
      {options->points, kind == SKF_MODEL_TONES, "points", "the model tones"},
      {options->parameters, parametric, "parameters", "the model union, network or tones"}};
  for (size_t at = 0; at < sizeof uses / sizeof *uses; at++)
    if (uses[at].given && !uses[at].applies)
      return skf_fail(self->ctx, SKF_INVALID_ARGUMENT, "%s needs %s", uses[at].name,
                      uses[at].needs);
  return SKF_OK;
}

static skf_status count_nonzeros(skf_context *ctx, skf_matrix column, int64_t *count) {
  SKF_TRY(skf_on_host(ctx, column, &column));
  const int64_t parts = skf_parts(column.dtype);
  const double *entry = column.data;
  *count = 0;
  for (int64_t row = 0; row < column.rows; row++, entry += parts)
    *count += entry[0] != 0 || entry[parts - 1] != 0;
  return SKF_OK;
}

/* A row of zeros says nothing of x, however small B is there. A product with a random vector shows
 * those rows, unless a matrix's first column has already ruled them out. */
static skf_status count_measurements(skf_recovery *self) {
  const skf_map *map = self->map;
  skf_mark mark = skf_scratch_mark(self->ctx);
  skf_matrix probe, column;
  SKF_TRY(skf_new_block(self->engine, map->rows, 1, map->dtype, &column));
  if (map->matrix.data) {
    SKF_TRY(skf_map_columns(map, &(int64_t){0}, column));
    SKF_TRY(count_nonzeros(self->ctx, column, &self->measurements));
  }
  if (self->measurements < map->rows) {
    SKF_TRY(skf_new_block(self->engine, map->cols, 1, map->dtype, &probe));
    SKF_TRY(skf_write_probe(self->engine, 0, probe));
    SKF_TRY(skf_map_apply(map, probe, column));
    SKF_TRY(count_nonzeros(self->ctx, column, &self->measurements));
  }
  skf_scratch_rewind(self->ctx, mark);
  return self->measurements ? SKF_OK : skf_fail(self->ctx, SKF_INVALID_ARGUMENT, "A is zero");
}

/* The entries in a member, and the unknowns that the measurements must at least match. */
static void count_unknowns(const skf_model *model, int64_t cols, double *entries,
                           double *unknowns) {
  double core = 1, spans = 0, sum = 0, product = 1, nonzeros = 0;
  bool has_parts = model->kind == SKF_MODEL_LEVELS || model->kind == SKF_MODEL_LOW_RANK;
  for (int64_t part = 0; has_parts && part < model->parts; part++) {
    double size = (double)model->sizes[part], rank = (double)model->ranks[part];
    core *= rank;
    spans += rank * (size - rank);
    sum += size;
    product *= size;
    nonzeros += rank;
  }
  *entries = (double)cols;
  switch (model->kind) {
  case SKF_MODEL_SPARSE:
  case SKF_MODEL_BLOCKS:
    *entries = (double)model->dimension;
    *unknowns = (double)skf_max(model->sparsity, 1) * (double)model->width;
    break;
  case SKF_MODEL_LEVELS:
    *entries = sum;
    *unknowns = nonzeros;
    break;
  case SKF_MODEL_LOW_RANK:
    *entries = product;
    *unknowns = core + spans;
    break;
  case SKF_MODEL_TONES: *unknowns = 1.5 * (double)model->sparsity; break;
  default: *unknowns = (double)model->dimension;
  }
}

static skf_status check_model(skf_recovery *self) {
  skf_model *model = &self->model;
  int64_t rows = self->measurements, cols = self->map->cols;
  bool sparse = model->kind == SKF_MODEL_SPARSE || model->kind == SKF_MODEL_BLOCKS;
  if (model->kind == SKF_MODEL_NETWORK) return SKF_OK; /* its sizes are those of its layers */
  if (model->kind == SKF_MODEL_SUBSPACE) model->pieces = 1;
  if (model->kind != SKF_MODEL_BLOCKS) model->width = 1;
  if (sparse && !model->dimension) model->dimension = cols;
  if (model->kind <= SKF_MODEL_UNION && !model->vectors)
    return skf_fail(self->ctx, SKF_INVALID_ARGUMENT, "the model %s needs its vectors",
                    skf_model_name(model->kind));
  if (model->kind <= SKF_MODEL_UNION && !model->dimension && model->pieces > 0)
    model->dimension = model->vectors->cols / model->pieces;

  /* The planner knows what makes a model sound, but needs the numbers that are optional here. */
  skf_model planned = *model;
  skf_plan plan;
  if (sparse && !planned.sparsity) planned.sparsity = 1;
  if (model->kind == SKF_MODEL_PROJECTION && !planned.dimension) planned.dimension = 1;
  SKF_TRY(skf_count_samples(self->ctx, &planned, &(skf_plan_options){0}, &plan));
  double entries, unknowns;
  count_unknowns(model, cols, &entries, &unknowns);
  if (entries != (double)cols)
    return skf_fail(self->ctx, SKF_INVALID_ARGUMENT,
                    "A has %" PRId64 " columns, but the model's members have %.0f entries", cols,
                    entries);
  if (unknowns <= (double)rows || model->kind == SKF_MODEL_PROJECTION) return SKF_OK;
  return skf_fail(self->ctx, SKF_INVALID_ARGUMENT,
                  "the model's %s leaves %.0f unknowns, but there are only %" PRId64
                  " measurements%s",
                  model->kind == SKF_MODEL_LOW_RANK ? "rank"
                  : model->kind <= SKF_MODEL_UNION  ? "dimension"
                                                    : "sparsity",
                  ceil(unknowns), rows, skf_note_on_zero_rows(self));
}

skf_status skf_check_recovery(skf_recovery *self) {
  skf_context *ctx = self->ctx;
  skf_recover_options *options = &self->options;
  if (self->b.rows != self->map->rows)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "A has %" PRId64 " rows, but B has %" PRId64,
                    self->map->rows, self->b.rows);
  SKF_TRY(skf_check_shape(ctx, "X", self->x, self->map->cols, self->b.cols, self->x.dtype));
  SKF_TRY(check_numbers(ctx, options));
  SKF_TRY(count_measurements(self));
  SKF_TRY(check_model(self));
  SKF_TRY(check_options_apply(self));
  if (options->parameters)
    SKF_TRY(skf_read_view(ctx, "parameters", options->parameters, &self->parameters));
  if (options->tolerance == 0) options->tolerance = skf_is_single(self->b.dtype) ? 1e-5 : 1e-10;
  self->joint = options->joint ? self->b.cols : 1;
  self->count = self->b.cols / self->joint;
  return SKF_OK;
}

skf_status skf_load_finite(skf_engine *engine, const char *name, const skf_matrix *given,
                           skf_dtype dtype, skf_matrix *block) {
  skf_matrix view;
  SKF_TRY(skf_read_view(engine->ctx, name, given, &view));
  SKF_TRY(skf_check_reachable(engine->ctx, name, view));
  if (!view.rows || !view.cols)
    return skf_fail(engine->ctx, SKF_INVALID_ARGUMENT, "%s must not be empty", name);
  if (skf_is_complex(view.dtype) && !skf_is_complex(dtype))
    return skf_fail(engine->ctx, SKF_INVALID_ARGUMENT, "%s must be real here", name);
  SKF_TRY(skf_new_block(engine, view.rows, view.cols, dtype, block));
  SKF_TRY(skf_transfer(engine, view, *block));
  return skf_check_finite(engine, name, *block, NULL);
}

skf_status skf_check_parameters(const skf_recovery *self, int64_t rows, bool complex_values) {
  skf_matrix wanted = self->parameters;
  if (!self->options.parameters) return SKF_OK;
  if (complex_values && !skf_is_complex(wanted.dtype))
    return skf_fail(self->ctx, SKF_INVALID_ARGUMENT, "parameters must be complex for this model");
  return skf_check_shape(self->ctx, "parameters", wanted, rows, self->count, wanted.dtype);
}
