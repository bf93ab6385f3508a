/* Sample counts from a model class's sizes and its variation. */
#include <inttypes.h>
#include <math.h>

#include "core/arguments.h"
#include "jobs/plan.h"

const char *skf_model_name(skf_model_class kind) {
  static const char *const names[] = {"subspace", "union",   "sparse", "blocks",    "levels",
                                      "lowrank",  "network", "tones",  "projection"};
  return (unsigned)kind <= SKF_MODEL_PROJECTION ? names[kind] : "unknown";
}

/* What the counts need to know about a class. */
typedef struct {
  double dimension,
      log_pieces;  /* of the subspaces that hold its differences; NaN: there are none */
  double nonzeros; /* in a member of a sparse class; 0 in the others */
  double ambient;  /* entries in a member; NaN if unknown */
  double measured; /* the practical count, where that is not a formula in the variation */
} shape;

static skf_status check_within(skf_context *ctx, const char *field, int64_t value, int64_t most) {
  if (value >= 1 && value <= most) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "the model's %s is %" PRId64 ", but must be at %s %" PRId64, field, value,
                  value < 1 ? "least" : "most", value < 1 ? 1 : most);
}

double skf_log_binomial(double n, double k) {
  /* Past this, a difference of lgammas has lost its digits. The bound is then nearly tight. */
  int sign;
  if (n > 0x1p32) return k * log(n) - lgamma_r(k + 1, &sign);
  return fmax(lgamma_r(n + 1, &sign) - lgamma_r(k + 1, &sign) - lgamma_r(n - k + 1, &sign), 0);
}

/* Adds `kept` nonzero blocks among `blocks`. A difference has twice as many. */
static void add_sparse(shape *found, double blocks, double kept, double width, bool in_blocks) {
  double both = fmin(2 * kept, blocks);
  found->dimension += both * width;
  found->log_pieces += skf_log_binomial(blocks, both);
  found->nonzeros += kept * width;
  found->ambient += blocks * width;
  if (kept > 0) found->measured += 2 * kept * ((in_blocks ? width : 0) + 1 + log(blocks / kept));
}

static skf_status sparse_shape(skf_context *ctx, const skf_model *model, shape *found) {
  bool in_blocks = model->kind == SKF_MODEL_BLOCKS;
  int64_t width = in_blocks ? model->width : 1;
  SKF_TRY(check_within(ctx, "width", width, model->dimension));
  if (model->dimension % width)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the model's width, %" PRId64 ", does not divide its dimension, %" PRId64,
                    width, model->dimension);
  int64_t blocks = model->dimension / width;
  SKF_TRY(check_within(ctx, "sparsity", model->sparsity, blocks));
  add_sparse(found, (double)blocks, (double)model->sparsity, (double)width, in_blocks);
  return SKF_OK;
}

static skf_status check_parts(skf_context *ctx, const skf_model *model) {
  bool levels = model->kind == SKF_MODEL_LEVELS;
  if (model->parts < (levels ? 1 : 2) || !model->sizes || !model->ranks)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the model needs sizes and ranks for at least %s",
                    levels ? "one level" : "two sides");
  for (int64_t part = 0; part < model->parts; part++)
    if (model->sizes[part] < 1 || model->ranks[part] < !levels ||
        model->ranks[part] > model->sizes[part])
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "the model's %s %" PRId64 " cannot have size %" PRId64 " and %s %" PRId64,
                      levels ? "level" : "side", part, model->sizes[part],
                      levels ? "sparsity" : "rank", model->ranks[part]);
  return SKF_OK;
}

static skf_status levels_shape(skf_context *ctx, const skf_model *model, shape *found) {
  SKF_TRY(check_parts(ctx, model));
  for (int64_t level = 0; level < model->parts; level++)
    add_sparse(found, (double)model->sizes[level], (double)model->ranks[level], 1, false);
  return check_within(ctx, "sparsity", found->nonzeros > 0, 1);
}

/* A core, and for each side a subspace. For a matrix that makes r (rows + cols - r). */
static skf_status low_rank_shape(skf_context *ctx, const skf_model *model, bool entries,
                                 shape *found) {
  SKF_TRY(check_parts(ctx, model));
  if (model->parts == 2 && model->ranks[0] != model->ranks[1])
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the two sides of a matrix have the same rank");
  double core = 1, subspaces = 0, ambient = 1;
  for (int64_t side = 0; side < model->parts; side++) {
    double size = (double)model->sizes[side], rank = (double)model->ranks[side];
    core *= rank;
    subspaces += rank * (size - rank);
    ambient *= size;
  }
  *found = (shape){NAN, NAN, 0, ambient, (entries ? 6 : 4) * (core + subspaces)};
  return SKF_OK;
}

static skf_status find_shape(skf_context *ctx, const skf_model *model, bool entries, shape *found) {
  *found = (shape){0};
  if ((unsigned)model->kind > SKF_MODEL_PROJECTION)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_model_class", (int)model->kind);
  if (model->kind == SKF_MODEL_LEVELS) return levels_shape(ctx, model, found);
  if (model->kind == SKF_MODEL_LOW_RANK) return low_rank_shape(ctx, model, entries, found);
  if (model->kind == SKF_MODEL_TONES) {
    *found = (shape){NAN, NAN, 0, NAN, 10 * (double)model->sparsity};
    return check_within(ctx, "sparsity", model->sparsity, INT64_MAX);
  }
  SKF_TRY(check_within(ctx, "dimension", model->dimension, INT64_MAX));
  double dimension = (double)model->dimension, pieces = (double)model->pieces;
  switch (model->kind) {
  case SKF_MODEL_SUBSPACE: *found = (shape){dimension, 0, 0, NAN, NAN}; return SKF_OK;
  case SKF_MODEL_NETWORK: *found = (shape){NAN, NAN, 0, NAN, 6 * dimension}; return SKF_OK;
  case SKF_MODEL_UNION:
    *found = pieces > 1 ? (shape){2 * dimension, skf_log_binomial(pieces, 2), 0, NAN, NAN}
                        : (shape){dimension, 0, 0, NAN, NAN};
    return check_within(ctx, "pieces", model->pieces, INT64_MAX);
  case SKF_MODEL_PROJECTION:
    *found = (shape){dimension, model->log_pieces, 0, NAN, NAN};
    if (isfinite(model->log_pieces) && model->log_pieces >= 0) return SKF_OK;
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the model's log_pieces must be finite and not negative");
  default: return sparse_shape(ctx, model, found);
  }
}

static skf_status read_numbers(skf_context *ctx, const skf_model *model,
                               skf_plan_options *options) {
  const struct {
    const char *name;
    double value;
  } numbers[] = {{"epsilon", options->epsilon},
                 {"failure", options->failure},
                 {"variation", options->variation},
                 {"coherence", options->coherence},
                 {"alpha", options->alpha},
                 {"beta", options->beta},
                 {"outcomes", (double)options->outcomes}};
  for (size_t at = 0; at < sizeof numbers / sizeof *numbers; at++)
    if (!(isfinite(numbers[at].value) && numbers[at].value >= 0))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is %g, but must be finite and not negative",
                      numbers[at].name, numbers[at].value);
  if (options->failure >= 1)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "failure is %g, but must be below 1",
                    options->failure);
  if ((unsigned)options->measurement > SKF_MEASURE_ENTRIES)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_measurement",
                    (int)options->measurement);
  if (model->kind != SKF_MODEL_SUBSPACE) options->epsilon = 0;
  if (options->failure == 0) options->failure = 0.05;
  if (options->alpha == 0) options->alpha = options->beta > 0 ? options->beta : 1;
  if (options->beta == 0) options->beta = options->alpha;
  if (options->alpha > options->beta)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "alpha, %g, is above beta, %g", options->alpha,
                    options->beta);
  return SKF_OK;
}

/* Before rounding. NaN: there is none. */
typedef struct {
  double guaranteed, two_sided, practical;
  const char *note;
} counts;

static double log_events(shape class, double failure) {
  return log(class.dimension / failure) + class.log_pieces;
}

/* Matrix Chernoff on each subspace, a union bound over them, and Markov for the residual. */
static counts bounded_counts(shape class, double variation, const skf_plan_options *options) {
  double phi = variation / options->alpha, events = log_events(class, options->failure);
  counts found = {6.52 * phi * events, 9.25 * phi * (events + M_LN2), NAN, ""};
  if (options->epsilon > 0)
    found.guaranteed =
        fmax(6.52 * phi * (events + M_LN2), 8 * phi / (options->epsilon * options->failure));
  return found;
}

/* The extreme singular values of a Gaussian matrix on each subspace. */
static counts gaussian_counts(shape class, const skf_plan_options *options) {
  double events = class.log_pieces - log(options->failure), root = sqrt(class.dimension);
  double one = root + sqrt(2 * events), both = root + sqrt(2 * (events + M_LN2));
  counts found = {11.7 * one * one, 19.8 * both * both, NAN, ""};
  /* Markov's bound needs only the mean square of a row's part in the subspace. */
  if (options->epsilon > 0)
    found.guaranteed =
        fmax(11.7 * both * both, 8 * class.dimension / (options->epsilon * options->failure));
  return found;
}

static double practical_count(shape class, double phi, const skf_plan_options *options) {
  double stable = 2 * phi * log_events(class, options->failure);
  if (options->epsilon == 0) return stable;
  double n = class.dimension, tail = -log(options->failure);
  return fmax(stable, phi / n * (n + (n + 2 * sqrt(n * tail) + 2 * tail) / options->epsilon));
}

/* Fills in the variation and coherence, where the caller has not. */
static skf_status find_variation(skf_context *ctx, shape class, const skf_plan_options *options,
                                 skf_plan *plan) {
  bool entries = options->measurement == SKF_MEASURE_ENTRIES;
  double spike = options->alpha;
  if (entries) spike *= isnan(class.ambient) ? (double)options->outcomes : class.ambient;
  double coherence = options->coherence, variation = options->variation;
  if (entries && spike == 0 && variation == 0)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "sampling entries needs their number as outcomes, or the variation");
  /* Either follows from the other if the entries of a row are equally large. */
  if (coherence == 0)
    coherence = variation > 0 && !entries ? fmax(variation / class.dimension, spike) : spike;
  if (variation == 0) variation = entries ? spike : coherence * class.dimension;
  plan->variation = variation;
  plan->coherence = class.nonzeros > 0 ? coherence : NAN;
  return SKF_OK;
}

static counts find_counts(shape class, const skf_plan_options *options, skf_plan *plan) {
  counts found = bounded_counts(class, plan->variation, options);
  found.practical =
      isnan(class.measured)
          ? practical_count(class, plan->variation / options->alpha, options)
          : class.measured * (class.nonzeros > 0 ? plan->coherence / options->alpha : 1);
  double practical = found.practical;
  if (options->measurement == SKF_MEASURE_GAUSSIAN) {
    found = gaussian_counts(class, options);
    plan->variation = INFINITY;
  } else if (options->measurement == SKF_MEASURE_SUBGAUSSIAN && options->variation == 0) {
    found = (counts){NAN, NAN, NAN,
                     "no count is guaranteed for subgaussian rows unless their variation is given"};
    plan->variation = NAN;
  }
  found.practical = practical;
  if (isnan(class.dimension))
    found.note = "no count is guaranteed: this class does not lie in finitely many small subspaces";
  return found;
}

/* Rounds up, but not on account of the formulas' own rounding. */
static int64_t whole_count(double count, int64_t outcomes, const char **note) {
  if (isnan(count)) return 0;
  count = fmax(ceil(count * (1 - 0x1p-46)), 1);
  if (outcomes && count >= (double)outcomes) {
    if (!**note) *note = "a count has reached the number of outcomes: take each of them once";
    return outcomes;
  }
  if (count < 0x1p63) return (int64_t)count;
  *note = "a count is beyond 2^63";
  return 0;
}

skf_status skf_count_samples(skf_context *ctx, const skf_model *model,
                             const skf_plan_options *given, skf_plan *plan) {
  skf_plan_options options = *given;
  shape class;
  SKF_TRY(find_shape(ctx, model, options.measurement == SKF_MEASURE_ENTRIES, &class));
  SKF_TRY(read_numbers(ctx, model, &options));
  if (options.measurement == SKF_MEASURE_ENTRIES && !options.outcomes && class.ambient < 0x1p63)
    options.outcomes = (int64_t) class.ambient;
  *plan = (skf_plan){.size = sizeof *plan,
                     .best_variation = NAN,
                     .alpha = options.alpha,
                     .beta = options.beta,
                     .dimension = class.dimension,
                     .log_pieces = class.log_pieces};
  SKF_TRY(find_variation(ctx, class, &options, plan));
  counts found = find_counts(class, &options, plan);
  plan->note = found.note;
  plan->guaranteed = whole_count(found.guaranteed, options.outcomes, &plan->note);
  plan->practical = whole_count(found.practical, options.outcomes, &plan->note);
  plan->two_sided = whole_count(found.two_sided, options.outcomes, &plan->note);
  return SKF_OK;
}

skf_status skf_read_plan_arguments(skf_context *ctx, const skf_model *given_model, skf_model *model,
                                   const skf_plan_options *given_options, skf_plan_options *options,
                                   const skf_plan *plan) {
  if (!given_model || !plan)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the model or the plan is NULL");
  SKF_TRY(skf_read_options(ctx, "skf_model", given_model, model, sizeof *model));
  SKF_TRY(skf_read_options(ctx, "skf_plan_options", given_options, options, sizeof *options));
  return skf_check_size(ctx, "skf_plan", plan);
}

/* Over single rows, the mean of the variation on a subspace is at least alpha times its dimension.
 * The subspaces of the caller's own class need not be filled. */
static void note_low_variation(const skf_model *model, skf_plan *plan) {
  double dimension = model->kind == SKF_MODEL_UNION ? (double)model->dimension : plan->dimension;
  if (model->kind != SKF_MODEL_PROJECTION && plan->variation < plan->alpha * dimension)
    plan->note = "single rows cannot have a variation below alpha times the dimension: these "
                 "counts hold only for blocks of rows";
}

skf_status skf_plan_counts(skf_context *ctx, const skf_model *given_model,
                           const skf_plan_options *given_options, skf_plan *plan) {
  SKF_TRY(skf_call_begin(ctx));
  skf_model model;
  skf_plan_options options;
  skf_plan found;
  SKF_TRY(skf_read_plan_arguments(ctx, given_model, &model, given_options, &options, plan));
  SKF_TRY(skf_count_samples(ctx, &model, &options, &found));
  note_low_variation(&model, &found);
  skf_write_report(&found, sizeof found, plan);
  return SKF_OK;
}
