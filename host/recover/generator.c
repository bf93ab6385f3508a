#include "recover/generator.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/arguments.h"
#include "core/callbacks.h"

bool skf_network_on_device(const skf_network *network) {
  if (!network || network->size < sizeof *network) return false;
  bool found = network->memory == SKF_DEVICE;
  for (int64_t at = 0; network->layers && at < network->layer_count; at++)
    found |= network->layers[at].weights.memory == SKF_DEVICE ||
             network->layers[at].bias.memory == SKF_DEVICE;
  return found;
}

static skf_status open_layer(skf_generator *self, int64_t at) {
  skf_context *ctx = self->engine->ctx;
  const skf_layer *given = &self->network.layers[at];
  skf_layer *layer = &self->layers[at];
  char name[64];
  *layer = (skf_layer){.activation = given->activation};
  if ((unsigned)given->activation > SKF_ACTIVATION_SIGMOID)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "layer %" PRId64 " has an unknown activation", at);
  snprintf(name, sizeof name, "layer %" PRId64 "'s matrix", at);
  SKF_TRY(skf_load_finite(self->engine, name, &given->weights, SKF_FLOAT64, &layer->weights));
  if (at && layer->weights.cols != layer[-1].weights.rows)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "%s has %" PRId64 " columns, but the layer before has %" PRId64
                    " outputs; a matrix is outputs x inputs",
                    name, layer->weights.cols, layer[-1].weights.rows);
  if (!given->bias.data) return SKF_OK;
  snprintf(name, sizeof name, "layer %" PRId64 "'s bias", at);
  SKF_TRY(skf_load_finite(self->engine, name, &given->bias, SKF_FLOAT64, &layer->bias));
  return skf_check_shape(ctx, name, layer->bias, layer->weights.rows, 1, SKF_FLOAT64);
}

skf_status skf_open_generator(skf_engine *engine, const skf_network *given, int64_t outputs,
                              skf_generator *self) {
  skf_context *ctx = engine->ctx;
  skf_network *network = &self->network;
  self->engine = engine;
  SKF_TRY(skf_read_options(ctx, "skf_network", given, network, sizeof *network));
  bool has_layers = network->layers && network->layer_count > 0;
  if (has_layers == (network->generate != NULL))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "a network needs layers or a callback, but not both");
  if (!has_layers && network->latent < 1)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "a network's callback needs latent variables");
  if (!has_layers) return SKF_OK;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, network->layer_count * sizeof *self->layers,
                      (void **)&self->layers));
  for (int64_t at = 0; at < network->layer_count; at++) SKF_TRY(open_layer(self, at));
  network->latent = self->layers[0].weights.cols;
  int64_t last = self->layers[network->layer_count - 1].weights.rows;
  if (last == outputs) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "the network has %" PRId64 " outputs, but must have %" PRId64, last, outputs);
}

/* The derivatives ride along as further columns. Those of the first layer are its weights. */
static skf_status run_layers(const skf_generator *self, skf_matrix latent, int64_t cols,
                             skf_matrix *values) {
  skf_engine *engine = self->engine;
  skf_matrix input = latent;
  for (int64_t at = 0; at < self->network.layer_count; at++) {
    const skf_layer *layer = &self->layers[at];
    SKF_TRY(skf_new_block(engine, layer->weights.rows, cols, SKF_FLOAT64, values));
    SKF_TRY(SKF_RUN(engine, multiply, 1, layer->weights, false, input, 0,
                    skf_col_range(*values, 0, input.cols)));
    if (input.cols < cols)
      SKF_TRY(skf_copy(engine->ctx, layer->weights, skf_col_range(*values, 1, cols - 1)));
    SKF_TRY(SKF_SELECT(engine, activate, layer->activation, layer->bias.data, *values));
    input = *values;
  }
  return SKF_OK;
}

static skf_status call_generator(const skf_generator *self, skf_matrix latent, skf_matrix values) {
  skf_context *ctx = self->engine->ctx;
  const skf_network *network = &self->network;
  skf_matrix lent;
  SKF_TRY(skf_lend_block(self->engine, network->memory, latent, true, &latent));
  SKF_TRY(skf_lend_block(self->engine, network->memory, values, false, &lent));
  skf_matrix output = skf_col_range(lent, 0, 1), jacobian = skf_col_range(lent, 1, lent.cols - 1);
  skf_before_callback(ctx);
  int code = network->generate(network->user, &latent, &output, jacobian.cols ? &jacobian : NULL,
                               ctx->options.stream);
  skf_after_callback(ctx);
  if (code) return skf_fail(ctx, SKF_CALLBACK_FAILED, "the network's callback returned %d", code);
  return lent.data == values.data ? SKF_OK : skf_copy(ctx, lent, values);
}

/* The step suits latent variables near 1, also if the callback works in single precision. */
static skf_status take_differences(const skf_generator *self, skf_matrix latent,
                                   skf_matrix values) {
  const double step = 0x1p-14;
  skf_engine *engine = self->engine;
  skf_matrix moved, output = skf_col_range(values, 0, 1);
  const double *steps;
  SKF_TRY(call_generator(self, latent, output));
  SKF_TRY(skf_new_block(engine, latent.rows, 1, SKF_FLOAT64, &moved));
  SKF_TRY(skf_place_array(engine, &step, sizeof step, &steps));
  skf_matrix nudge = skf_row_range(moved, 0, 1);
  nudge.data = (void *)steps;
  for (int64_t j = 0; j + 1 < values.cols; j++) {
    skf_matrix entry = skf_row_range(moved, j, 1), slope = skf_col_range(values, j + 1, 1);
    SKF_TRY(skf_copy(engine->ctx, latent, moved));
    SKF_TRY(skf_add_scaled(engine, 1, entry, 1, nudge, entry));
    SKF_TRY(call_generator(self, moved, slope));
    SKF_TRY(skf_add_scaled(engine, 1 / step, slope, -1 / step, output, slope));
  }
  return SKF_OK;
}

skf_status skf_generate(const void *generator, skf_matrix latent, skf_matrix to) {
  const skf_generator *self = generator;
  skf_mark mark = skf_scratch_mark(self->engine->ctx);
  skf_matrix values = {0};
  if (self->network.generate) {
    SKF_TRY(skf_new_block(self->engine, to.rows, to.cols, SKF_FLOAT64, &values));
    SKF_TRY((self->network.differences ? take_differences : call_generator)(self, latent, values));
  } else {
    SKF_TRY(run_layers(self, latent, to.cols, &values));
  }
  SKF_TRY(SKF_VECTORS(self->engine, convert, values, false, to));
  skf_scratch_rewind(self->engine->ctx, mark);
  return SKF_OK;
}

static skf_status find_differences(skf_context *ctx, const skf_network *network, uint64_t seed,
                                   const skf_matrix *given) {
  skf_matrix vectors, latents, pair;
  skf_engine *engine;
  skf_generator generator;
  SKF_TRY(skf_read_view(ctx, "vectors", given, &vectors));
  if (!vectors.rows) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "vectors has no rows");
  SKF_TRY(skf_choose_engine(ctx, vectors.memory == SKF_DEVICE || skf_network_on_device(network), 0,
                            0, &engine));
  SKF_TRY(skf_check_reachable(ctx, "vectors", vectors));
  SKF_TRY(skf_open_generator(engine, network, vectors.rows, &generator));
  SKF_TRY(skf_new_block(engine, generator.network.latent, 2, SKF_FLOAT64, &latents));
  SKF_TRY(skf_new_block(engine, vectors.rows, 2, SKF_FLOAT64, &pair));
  skf_matrix first = skf_col_range(pair, 0, 1), second = skf_col_range(pair, 1, 1);
  for (int64_t col = 0; col < vectors.cols; col++) {
    SKF_TRY(SKF_RUN(engine, draw_normals, seed ^ SKF_INNER_SEED, 2 * col, latents));
    SKF_TRY(skf_generate(&generator, skf_col_range(latents, 0, 1), first));
    SKF_TRY(skf_generate(&generator, skf_col_range(latents, 1, 1), second));
    SKF_TRY(skf_add_scaled(engine, 1, first, -1, second, first));
    SKF_TRY(skf_transfer(engine, first, skf_col_range(vectors, col, 1)));
  }
  return SKF_OK;
}

skf_status skf_network_differences(skf_context *ctx, const skf_network *network, uint64_t seed,
                                   skf_matrix *vectors) {
  SKF_TRY(skf_call_begin(ctx));
  return skf_call_end(ctx, find_differences(ctx, network, seed, vectors), true);
}
