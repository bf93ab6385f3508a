/* A surrogate's life, and its predictions. */
#include "model/surrogate/surrogate.h"

#include <stdlib.h>
#include <string.h>

#include "core/arguments.h"
#include "core/matrix.h"
#include "model/basis/evaluator.h"

struct skf_owned_block {
  struct skf_owned_block *next;
  double data[];
};

/* A copy, or zeros for NULL, that lasts as long as the surrogate. Failure clears *whole. */
static void *own(skf_surrogate *self, const void *from, int64_t count, size_t bytes, bool *whole) {
  struct skf_owned_block *block = calloc(1, sizeof *block + count * bytes);
  if (!block) {
    *whole = false;
    return NULL;
  }
  block->next = self->blocks;
  self->blocks = block;
  return from ? memcpy(block->data, from, count * bytes) : block->data;
}

static char *own_text(skf_surrogate *self, const char *text, bool *whole) {
  return own(self, text, (int64_t)strlen(text) + 1, 1, whole);
}

static void copy_space(skf_surrogate *self, const skf_terms *terms, bool *whole) {
  skf_space *space = &self->summary.space;
  *space = (skf_space){.size = sizeof *space,
                       .input_count = terms->inputs,
                       .kind = terms->space.kind,
                       .terms = terms->count};
  if (terms->has_laws) {
    skf_input *inputs = own(self, terms->space.inputs, terms->inputs, sizeof *inputs, whole);
    for (int j = 0; inputs && j < terms->inputs; j++)
      inputs[j].name = own_text(self, terms->space.inputs[j].name, whole);
    space->inputs = inputs;
  }
  int64_t count = terms->count;
  if (space->kind == SKF_BASIS_PRODUCT) {
    int32_t *indices = own(self, NULL, count * terms->inputs, sizeof *indices, whole);
    if (indices) skf_write_indices(terms, indices);
    space->indices = indices;
    space->index_set = SKF_INDICES_CUSTOM;
  } else if (space->kind == SKF_BASIS_FEATURES) {
    space->waves =
        own(self, terms->space.waves, count * (1 + terms->inputs), sizeof *space->waves, whole);
  } else {
    space->function = terms->space.function;
    space->user = terms->space.user;
    space->function_memory = terms->space.function_memory;
  }
}

skf_status skf_new_surrogate(skf_context *ctx, const skf_terms *terms, int64_t outputs,
                             int64_t parts, const char *const *names, skf_surrogate **surrogate) {
  skf_surrogate *self = *surrogate = calloc(1, sizeof *self);
  if (!self) return skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of host memory for the surrogate");
  skf_surrogate_summary *summary = &self->summary;
  bool whole = true;
  int64_t inputs = terms->inputs, numbers = terms->count * outputs * parts;
  copy_space(self, terms, &whole);
  self->parts = parts;
  self->columns = skf_view(own(self, NULL, numbers, sizeof(double), &whole), terms->count,
                           outputs * parts, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  summary->coefficients = self->columns;
  if (parts == 2)
    summary->coefficients = skf_view(own(self, NULL, numbers, sizeof(double), &whole), terms->count,
                                     outputs, SKF_COLUMN_MAJOR, SKF_COMPLEX128);
  summary->output_count = outputs;
  summary->outputs = self->outputs = own(self, NULL, outputs, sizeof *self->outputs, &whole);
  const double *indices = own(self, NULL, 2 * inputs * (outputs + 1), sizeof *indices, &whole);
  for (int64_t output = 0; whole && output <= outputs; output++) {
    skf_output_summary *entry = output < outputs ? &self->outputs[output] : &summary->whole;
    entry->name = output < outputs ? own_text(self, names[output], &whole) : "";
    entry->sobol_first = indices + 2 * output * inputs;
    entry->sobol_total = entry->sobol_first + inputs;
  }
  return whole ? SKF_OK : skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of host memory for the surrogate");
}

void skf_publish_coefficients(skf_surrogate *self) {
  skf_real_columns to = skf_real_columns_of(self->summary.coefficients, 0, 1);
  for (int64_t col = 0; self->parts == 2 && col < self->columns.cols; col++)
    for (int64_t term = 0; term < self->columns.rows; term++)
      skf_put_real(to, skf_real_place(to, term, col), skf_real_entry(self->columns, term, col));
}

skf_status skf_deliver_surrogate(skf_context *ctx, skf_status status, skf_surrogate **surrogate) {
  status = skf_call_end(ctx, status, true);
  if (skf_has_answer(status)) return status;
  skf_surrogate_destroy(*surrogate);
  *surrogate = NULL;
  return status;
}

void skf_surrogate_destroy(skf_surrogate *self) {
  while (self && self->blocks) {
    struct skf_owned_block *block = self->blocks;
    self->blocks = block->next;
    free(block);
  }
  free(self);
}

skf_status skf_surrogate_describe(skf_context *ctx, const skf_surrogate *self,
                                  skf_surrogate_summary *summary) {
  SKF_TRY(skf_call_begin(ctx));
  if (!self || !summary)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the surrogate or the summary is NULL");
  SKF_TRY(skf_check_size(ctx, "skf_surrogate_summary", summary));
  skf_write_report(&self->summary, sizeof self->summary, summary);
  return SKF_OK;
}

static skf_status read_output(skf_context *ctx, const skf_surrogate *self, const char *name,
                              const skf_matrix *given, int64_t rows, int64_t cols,
                              skf_matrix *view) {
  *view = (skf_matrix){0};
  if (!given) return SKF_OK;
  SKF_TRY(skf_read_view(ctx, name, given, view));
  if (skf_parts(view->dtype) == self->parts)
    return skf_check_shape(ctx, name, *view, rows, cols, view->dtype);
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s must be %s, as the surrogate is", name,
                  self->parts == 2 ? "complex" : "real");
}

static skf_status predict_gradients(const skf_evaluator *plain, skf_matrix points,
                                    skf_combination how, skf_matrix gradients) {
  skf_context *ctx = plain->engine->ctx;
  int64_t inputs = plain->terms->inputs;
  skf_evaluator *derived;
  int32_t *orders; /* one unit vector after another, overlapping */
  SKF_TRY(SKF_TAKE(ctx, inputs, &derived));
  SKF_TRY(SKF_TAKE(ctx, 2 * inputs - 1, &orders));
  for (int64_t at = 0; at < 2 * inputs - 1; at++) orders[at] = at == inputs - 1;
  for (int64_t j = 0; j < inputs; j++)
    SKF_TRY(skf_derive_evaluator(plain, orders + inputs - 1 - j, &derived[j]));
  return skf_combine_terms(derived, inputs, points, how, gradients);
}

static skf_status predict(skf_context *ctx, const skf_surrogate *self, const skf_matrix *points,
                          bool extrapolate, const skf_matrix *values, const skf_matrix *gradients) {
  enum { POINTS, VALUES, GRADIENTS, VIEWS };
  static const char *const names[VIEWS] = {"points", "values", "gradients"};
  if (!self) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the surrogate is NULL");
  skf_terms terms;
  skf_matrix views[VIEWS];
  SKF_TRY(skf_reopen_terms(ctx, &self->summary.space, &terms));
  SKF_TRY(skf_read_points(ctx, &terms, names[POINTS], points, &views[POINTS]));
  int64_t rows = views[POINTS].rows, outputs = self->summary.output_count;
  SKF_TRY(read_output(ctx, self, names[VALUES], values, rows, outputs, &views[VALUES]));
  SKF_TRY(read_output(ctx, self, names[GRADIENTS], gradients, rows, outputs * terms.inputs,
                      &views[GRADIENTS]));
  skf_engine *engine;
  double flops = (double)rows * terms.count * (double)(views[VALUES].cols + views[GRADIENTS].cols);
  SKF_TRY(skf_engine_for_terms(ctx, &terms, names, views, 1, VIEWS, 4 * flops, &engine));
  skf_evaluator plain;
  skf_combination how = {.check_range = !extrapolate};
  SKF_TRY(skf_open_evaluator(engine, &terms, &plain));
  SKF_TRY(skf_in_memory(ctx, engine->ops->memory, self->columns, &how.coefficients));
  if (values) SKF_TRY(skf_combine_terms(&plain, 1, views[POINTS], how, views[VALUES]));
  return gradients ? predict_gradients(&plain, views[POINTS], how, views[GRADIENTS]) : SKF_OK;
}

skf_status skf_surrogate_predict(skf_context *ctx, const skf_surrogate *surrogate,
                                 const skf_matrix *points, int extrapolate, skf_matrix *values,
                                 skf_matrix *gradients) {
  SKF_TRY(skf_call_begin(ctx));
  skf_status status;
  SKF_RETRY(ctx, status, predict(ctx, surrogate, points, extrapolate, values, gradients));
  return skf_call_end(ctx, status, true);
}
