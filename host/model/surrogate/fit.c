/* skf_surrogate_fit, from the caller's arguments to the result. */
#include <inttypes.h>
#include <stdio.h>

#include "common/blas_threads.h"
#include "core/arguments.h"
#include "core/matrix.h"
#include "model/surrogate/study.h"
#include "model/surrogate/surrogate.h"

static skf_status open_terms(skf_context *ctx, const skf_space *given,
                             const skf_surrogate_options *options, skf_terms *terms) {
  if (options->most_degree < 0 || options->sparsity < 0)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "most_degree and sparsity may not be negative");
  if (options->sparsity && !options->sparse)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "a sparsity is only for a sparse fit");
  if (!options->auto_degree || !given) return skf_open_terms(ctx, given, terms);
  skf_space space;
  SKF_TRY(skf_read_options(ctx, "skf_space", given, &space, sizeof space));
  if (!skf_has_degree(&space))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "only a total, hyperbolic or tensor index set has a degree to choose");
  space.size = sizeof space;
  space.degree = 0;
  return skf_open_terms(ctx, &space, terms);
}

static skf_status name_outputs(skf_study *study) {
  enum { NAME_BYTES = 24 };
  const char *const *given = study->options.output_names, **names;
  char *text;
  SKF_TRY(SKF_TAKE(study->ctx, study->runs.outputs, &names));
  SKF_TRY(SKF_TAKE(study->ctx, study->runs.outputs * NAME_BYTES, &text));
  for (int64_t output = 0; output < study->runs.outputs; output++, text += NAME_BYTES) {
    snprintf(text, NAME_BYTES, "y%" PRId64, output);
    names[output] = given && given[output] ? given[output] : text;
  }
  study->options.output_names = names;
  return SKF_OK;
}

/* Reads the options' views, and sets *left_out to the caller's. */
static skf_status choose_engine(skf_study *study, const skf_terms *terms, skf_matrix *left_out) {
  static const char *const names[] = {"points",    "values",   "weights",
                                      "gradients", "the pool", "left_out"};
  skf_context *ctx = study->ctx;
  const skf_samples *given = &study->runs.given;
  *left_out = (skf_matrix){0};
  if (study->options.pool)
    SKF_TRY(skf_read_points(ctx, terms, "the pool", study->options.pool, &study->pool));
  if (study->options.pool && !study->pool.rows)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the pool is empty");
  if (study->options.left_out) {
    SKF_TRY(skf_read_view(ctx, "left_out", study->options.left_out, left_out));
    skf_dtype dtype =
        skf_parts(left_out->dtype) == study->runs.parts ? left_out->dtype : given->values.dtype;
    SKF_TRY(
        skf_check_shape(ctx, "left_out", *left_out, given->values.rows, given->values.cols, dtype));
  }
  skf_matrix views[] = {given->points,    given->values, given->weights,
                        given->gradients, study->pool,   *left_out};
  double rows = (double)(given->points.rows + study->pool.rows);
  if (given->gradients.data) rows *= 1 + terms->inputs;
  double count = study->options.auto_degree ? fmin(rows / 4, 1000) : terms->count;
  double flops = 2 * rows * count * (count + 2 * (double)study->runs.columns);
  return skf_engine_for_terms(ctx, terms, names, views, 5, 6, flops, &study->engine);
}

static skf_status prepare(skf_study *study, const skf_terms *terms) {
  skf_context *ctx = study->ctx;
  const skf_surrogate_options *options = &study->options;
  SKF_TRY(name_outputs(study));
  SKF_TRY(skf_on_host(ctx, study->pool, &study->pool));
  SKF_TRY(skf_check_points(ctx, terms, "the pool", study->pool, 0, false));
  SKF_TRY(
      skf_examine_samples(ctx, terms, options->drop_failed, options->output_names, &study->runs));
  SKF_TRY(skf_open_mass(ctx, options, &study->runs, &study->mass));
  SKF_TRY(
      skf_build_systems(study->engine, terms, &study->runs, &study->systems, &study->system_count));
  SKF_TRY(skf_examine_coverage(ctx, terms, &study->runs, study->systems, study->system_count,
                               study->pool, &study->coverage));
  if (!study->mass.given || study->system_count == 1) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "with a mass matrix, all outputs must have their gradients at the same points");
}

static skf_status keep_result(const skf_study *study, const skf_terms *terms,
                              const skf_trial *trial, skf_surrogate **surrogate) {
  skf_context *ctx = study->ctx;
  const skf_runs *runs = &study->runs;
  skf_terms kept = *terms;
  bool all = !study->options.sparse || terms->space.kind == SKF_BASIS_FUNCTION;
  if (!all) SKF_TRY(skf_select_terms(ctx, terms, trial->kept, &kept));
  SKF_TRY(skf_new_surrogate(ctx, &kept, runs->outputs, runs->parts, study->options.output_names,
                            surrogate));
  skf_surrogate *self = *surrogate;
  for (int64_t column = 0; column < runs->columns; column++) {
    const double *from = skf_address(trial->coefficients, 0, column);
    double *to = skf_address(self->columns, 0, column);
    for (int32_t term = 0; term < terms->count; term++) {
      if (!all && !trial->kept[term]) continue;
      *to = from[term] / runs->scale[column] + (term == terms->constant ? runs->shift[column] : 0);
      if (!isfinite(*to++))
        return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the coefficients of %s overflow: rescale it",
                        study->options.output_names[column / runs->parts]);
    }
  }
  skf_publish_coefficients(self);
  skf_surrogate_summary *summary = &self->summary;
  summary->degree = skf_has_degree(&terms->space) ? terms->space.degree : -1;
  summary->terms = terms->count;
  summary->rank = trial->rank;
  summary->rows_used = runs->used;
  summary->rows_dropped = runs->dropped;
  summary->stability = trial->stability;
  summary->distortion = trial->distortion;
  summary->status = trial->deficient ? SKF_RANK_DEFICIENT : SKF_OK;
  summary->device = study->engine == &ctx->cpu ? SKF_DEVICE_CPU : SKF_DEVICE_CUDA;
  summary->device_index = study->engine == &ctx->cpu ? 0 : ctx->options.device_index;
  SKF_TRY(skf_summarise(study, terms, trial, self));
  skf_write_warnings(study, terms, self);
  return SKF_OK;
}

/* A fit that chooses its terms is offered only those that the samples can tell apart. It may then
 * have full rank although some input's effect is unknown. */
static skf_status fit_chosen_terms(skf_study *study, skf_terms *terms, skf_trial *trial) {
  if (study->coverage.most_factors && skf_has_degree(&terms->space)) {
    skf_terms given = *terms;
    given.most_factors = study->coverage.most_factors;
    SKF_TRY(skf_terms_of_degree(study->ctx, &given, given.space.degree, given.count, terms));
  }
  SKF_TRY(study->options.auto_degree ? skf_fit_best_degree(study, terms, trial)
                                     : skf_try_terms(study, terms, true, trial));
  if (!study->coverage.confounded) return SKF_OK;
  trial->deficient = true;
  trial->stability = 0;
  for (int64_t column = 0; column < study->runs.columns; column++) trial->gains[column] = NAN;
  return SKF_OK;
}

static skf_status fit(skf_context *ctx, const skf_space *space, const skf_samples *samples,
                      const skf_surrogate_options *given, skf_surrogate **surrogate) {
  SKF_SECURE_BLAS_THREADS;
  skf_study study = {.ctx = ctx};
  skf_surrogate_options *options = &study.options;
  skf_terms terms;
  skf_matrix left_out;
  SKF_TRY(skf_read_options(ctx, "skf_surrogate_options", given, options, sizeof *options));
  SKF_TRY(open_terms(ctx, space, options, &terms));
  SKF_TRY(skf_read_samples(ctx, &terms, samples, &study.runs));
  SKF_TRY(choose_engine(&study, &terms, &left_out));
  double start = skf_now();
  study.left_out = left_out;
  if (left_out.memory != SKF_HOST)
    SKF_TRY(skf_scratch_like(ctx, SKF_HOST, left_out, &study.left_out));
  SKF_TRY(prepare(&study, &terms));
  skf_trial trial;
  SKF_TRY(options->auto_degree || options->sparse ? fit_chosen_terms(&study, &terms, &trial)
                                                  : skf_try_terms(&study, &terms, true, &trial));
  if (left_out.memory != SKF_HOST) SKF_TRY(skf_copy(ctx, study.left_out, left_out));
  SKF_TRY(keep_result(&study, &terms, &trial, surrogate));
  (*surrogate)->summary.seconds = skf_now() - start;
  return (*surrogate)->summary.status;
}

skf_status skf_surrogate_fit(skf_context *ctx, const skf_space *space, const skf_samples *samples,
                             const skf_surrogate_options *options, skf_surrogate **surrogate) {
  if (surrogate) *surrogate = NULL;
  SKF_TRY(skf_call_begin(ctx));
  if (!surrogate) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the place for the result is NULL");
  skf_status status;
  do {
    skf_surrogate_destroy(*surrogate);
    *surrogate = NULL;
    status = fit(ctx, space, samples, options, surrogate);
  } while (skf_should_retry(ctx, status));
  return skf_deliver_surrogate(ctx, status, surrogate);
}
