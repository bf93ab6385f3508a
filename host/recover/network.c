/* The range of a generative network: Levenberg-Marquardt on the latent vector, from several starts.
 */
#include <inttypes.h>

#include "recover/generator.h"
#include "recover/marquardt.h"

enum { USUAL_STARTS = 10, STARTS_FOR_A_RIVAL = 3 };

typedef struct {
  const skf_recovery *problem;
  skf_generator generator;
  /* What the starts iterate on: that and A; or, if the last layer is affine, the other layers and
   * A times its weights. A times its bias is then the offset, whose data is otherwise NULL. */
  skf_generator inner;
  skf_map map;
  skf_matrix offset;
} inversion;

/* Whether two latent vectors give outputs that differ by more than this residual accounts for. */
static skf_status are_rivals(const inversion *self, const skf_parametric *run, skf_matrix best,
                             skf_matrix latent, bool *rivals) {
  const double margin = 3;
  const skf_recovery *problem = run->problem;
  skf_mark mark = skf_scratch_mark(problem->ctx);
  skf_matrix outputs;
  SKF_TRY(skf_new_block(problem->engine, problem->map->cols, 2, run->b.dtype, &outputs));
  skf_matrix x = skf_col_range(outputs, 0, 1), other = skf_col_range(outputs, 1, 1);
  SKF_TRY(skf_generate(&self->generator, best, x));
  SKF_TRY(skf_generate(&self->generator, latent, other));
  double fraction =
      fmax(sqrt(problem->options.tolerance), margin * run->residual / run->member->norm);
  SKF_TRY(skf_tell_apart(problem, x, other, fraction, rivals));
  skf_scratch_rewind(problem->ctx, mark);
  return SKF_OK;
}

/* Keeps the best start. The fit is unexplained unless another start does as well, and ambiguous if
 * one does so with another output. After an exact fit, a few more starts look for that. */
static skf_status try_starts(const inversion *self, skf_parametric *run, skf_case *member,
                             skf_matrix best, skf_evidence *evidence) {
  const double agreement = 1e-2;
  const skf_recovery *problem = run->problem;
  int64_t starts = problem->options.starts ? problem->options.starts : USUAL_STARTS;
  skf_matrix latent;
  SKF_TRY(skf_new_block(problem->engine, best.rows, 1, SKF_FLOAT64, &latent));
  member->residual = INFINITY;
  for (int64_t start = 0; start < starts; start++) {
    if (!start && member->norm == 0)
      SKF_TRY(skf_set_zero(problem->engine, latent));
    else
      SKF_TRY(SKF_RUN(problem->engine, draw_normals, problem->options.seed ^ SKF_INNER_SEED, start,
                      latent));
    SKF_TRY(skf_marquardt(run, latent));
    double worse = fmax(run->residual, member->residual),
           better = fmin(run->residual, member->residual);
    bool tied = skf_fits_exactly(problem, member, worse) || worse <= (1 + agreement) * better;
    bool rivals = false, improves = run->residual < member->residual;
    if (tied) SKF_TRY(are_rivals(self, run, best, latent, &rivals));
    if (tied || improves) {
      evidence->unexplained = !tied;
      evidence->ambiguous = tied && (evidence->ambiguous || rivals);
    }
    if (improves) {
      member->residual = run->residual;
      evidence->exhausted = run->exhausted;
      SKF_TRY(skf_copy(problem->ctx, latent, best));
    }
    if (skf_fits_exactly(problem, member, better))
      starts = skf_min(starts, start + 1 + (tied ? 0 : STARTS_FOR_A_RIVAL));
  }
  member->iterations = run->iterations;
  return SKF_OK;
}

static skf_status solve_member(void *solver, int64_t index, skf_matrix b, skf_matrix x) {
  /* Pieces for each latent variable, as a layer of about fifty kinks gives. */
  const double log_pieces = 4;
  const inversion *self = solver;
  const skf_recovery *problem = self->problem;
  skf_case *member = &problem->cases[index];
  skf_model model = {.kind = SKF_MODEL_NETWORK, .dimension = self->generator.network.latent};
  double dimension = (double)model.dimension;
  skf_evidence evidence =
      skf_first_evidence(problem, (skf_freedom){dimension, log_pieces * dimension});
  skf_parametric run = {.problem = problem,
                        .map = &self->map,
                        .generate = skf_generate,
                        .user = &self->inner,
                        .member = member,
                        .b = b,
                        .gain = member->scale};
  skf_matrix latent;
  SKF_TRY(skf_new_block(problem->engine, model.dimension, 1, SKF_FLOAT64, &latent));
  if (self->offset.data)
    SKF_TRY(skf_add_scaled(problem->engine, 1, b, -member->scale, self->offset, b));
  SKF_TRY(try_starts(self, &run, member, latent, &evidence));
  SKF_TRY(skf_find_scarcity(problem, &model, &evidence.scarce));
  skf_conclude(problem, member, &evidence);
  SKF_TRY(skf_generate(&self->generator, latent, x));
  return skf_write_parameters(problem, index, latent);
}

static skf_status measure_part(const skf_map *map, skf_matrix part, skf_matrix *image) {
  SKF_TRY(skf_new_block(map->engine, map->rows, part.cols, map->dtype, image));
  skf_mark mark = skf_scratch_mark(map->engine->ctx);
  SKF_TRY(skf_as_block(map->engine, part, map->dtype, &part));
  SKF_TRY(skf_map_apply(map, part, *image));
  skf_scratch_rewind(map->engine->ctx, mark);
  return SKF_OK;
}

/* That costs a product for each of the layer's inputs, where a step costs one for each latent
 * variable. */
static skf_status absorb_last_layer(inversion *self) {
  const int64_t usual_steps = 40;
  const skf_map *map = self->problem->map;
  const skf_network *network = &self->generator.network;
  self->inner = self->generator;
  self->map = *map;
  if (network->generate || network->layer_count < 2 || map->rows > map->cols) return SKF_OK;
  const skf_layer *last = &self->generator.layers[network->layer_count - 1];
  if (last->activation != SKF_ACTIVATION_NONE ||
      last->weights.cols > usual_steps * (network->latent + 2) * self->problem->count)
    return SKF_OK;
  skf_matrix weights;
  self->inner.network.layer_count--;
  if (last->bias.data) SKF_TRY(measure_part(map, last->bias, &self->offset));
  SKF_TRY(measure_part(map, last->weights, &weights));
  return skf_map_of_matrix(map->engine, weights, map->dtype, &self->map);
}

skf_status skf_recover_network(const skf_recovery *problem) {
  inversion self = {.problem = problem};
  const skf_map *map = problem->map;
  SKF_TRY(
      skf_open_generator(problem->engine, problem->options.network, map->cols, &self.generator));
  int64_t latent = self.generator.network.latent;
  if (latent > problem->measurements * skf_parts(map->dtype))
    return skf_fail(problem->ctx, SKF_INVALID_ARGUMENT,
                    "the network has %" PRId64 " latent variables, but there are only %" PRId64
                    " measurements%s",
                    latent, problem->measurements, skf_note_on_zero_rows(problem));
  SKF_TRY(skf_check_parameters(problem, latent, false));
  SKF_TRY(absorb_last_layer(&self));
  return skf_solve_members(problem, solve_member, &self);
}
