/* Checks spaces, and the points and derivatives that go with them. */
#include "model/basis/terms.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/arguments.h"

_Static_assert((int)SKF_MOST_DERIVATIVE == (int)SKF_MOST_ORDER, "the kernels' limit is public");

static skf_status read_inputs(skf_context *ctx, skf_terms *terms) {
  enum { NAME_BYTES = 16 };
  skf_input *inputs;
  char *names;
  SKF_TRY(SKF_TAKE(ctx, terms->inputs, &inputs));
  SKF_TRY(SKF_TAKE(ctx, terms->inputs * NAME_BYTES, &names));
  for (int j = 0; j < terms->inputs; j++, names += NAME_BYTES) {
    skf_input placeholder = {.law = SKF_LAW_NORMAL, .parameters = {0, 1}};
    inputs[j] = terms->has_laws ? terms->space.inputs[j] : placeholder;
    if (!inputs[j].name) {
      snprintf(names, NAME_BYTES, "x%d", j);
      inputs[j].name = names;
    }
    SKF_TRY(skf_read_law(ctx, &inputs[j]));
    for (int earlier = 0; earlier < j; earlier++)
      if (!strcmp(inputs[earlier].name, inputs[j].name))
        return skf_fail(ctx, SKF_INVALID_ARGUMENT, "two inputs are named %s", inputs[j].name);
  }
  terms->space.inputs = inputs;
  return SKF_OK;
}

static skf_status check_form(skf_context *ctx, const skf_space *space) {
  if ((unsigned)space->kind > SKF_BASIS_FUNCTION)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_basis_kind", (int)space->kind);
  if ((unsigned)space->index_set > SKF_INDICES_CUSTOM)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_index_set", (int)space->index_set);
  if (space->input_count < 1 || space->input_count > SKF_MOST_BASIS_INPUTS)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the space has %" PRId64 " inputs, but must have from 1 to %d",
                    space->input_count, SKF_MOST_BASIS_INPUTS);
  if (space->kind == SKF_BASIS_FUNCTION ? !space->function : !space->inputs)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the space has no %s",
                    space->kind == SKF_BASIS_FUNCTION ? "function" : "inputs");
  if (skf_has_degree(space) && space->degree < 0)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the degree is negative: %" PRId64, space->degree);
  if (skf_has_degree(space)) return SKF_OK;
  if (space->kind == SKF_BASIS_PRODUCT && !space->indices)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "a custom index set needs its indices");
  if (space->terms < 1 || space->terms > SKF_MOST_BASIS_TERMS)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the space has %" PRId64 " terms, but must have from 1 to %d", space->terms,
                    SKF_MOST_BASIS_TERMS);
  return SKF_OK;
}

static skf_status draw_waves(skf_context *ctx, skf_terms *terms) {
  skf_space *space = &terms->space;
  double length = space->length_scale == 0 ? sqrt(terms->inputs) : space->length_scale;
  if (!(length > 0 && isfinite(length)))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the length scale is %g, but must be positive",
                    length);
  /* The sketches' normal numbers serve, under another key. Two more give a phase. */
  skf_matrix normals;
  double *waves;
  int64_t width = 1 + terms->inputs;
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, width + 1, terms->count, SKF_FLOAT64, &normals));
  SKF_TRY(SKF_RUN(&ctx->cpu, draw_normals, ~space->seed, 0, normals));
  SKF_TRY(skf_scratch_doubles(ctx, terms->count * width, &waves));
  waves[0] = M_PI_4;
  for (int64_t term = 1; term < terms->count; term++) {
    const double *drawn = skf_address(normals, 0, term);
    waves[term * width] = atan2(drawn[0], drawn[width]);
    for (int64_t j = 1; j < width; j++) waves[term * width + j] = drawn[j] / length;
  }
  space->waves = waves;
  return SKF_OK;
}

static skf_status list_features(skf_context *ctx, skf_terms *terms) {
  if (!terms->space.waves) SKF_TRY(draw_waves(ctx, terms));
  for (int32_t term = 0; term < terms->count; term++) {
    const double *wave = terms->space.waves + (int64_t)term * (1 + terms->inputs);
    bool constant = wave[0] == M_PI_4;
    for (int j = 0; j <= terms->inputs; j++) {
      if (!isfinite(wave[j]))
        return skf_fail(ctx, SKF_NON_FINITE, "row %d of the waves is not finite", term);
      constant &= !j || wave[j] == 0;
    }
    if (constant) terms->constant = term;
  }
  for (int j = 0; j < terms->inputs; j++) {
    terms->axes[j].first = terms->entries++;
    terms->axes[j].count = 1;
    if (!terms->axes[j].periodic) continue;
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "random features are not periodic: make %s uniform instead",
                    terms->space.inputs[j].name);
  }
  return SKF_OK;
}

/* The first input that cannot take the space's degree, or NULL. */
static const skf_input *input_past_limit(const skf_terms *terms) {
  for (int j = 0; skf_has_degree(&terms->space) && j < terms->inputs; j++)
    if (terms->space.degree > skf_most_degree(terms->space.inputs[j].law))
      return &terms->space.inputs[j];
  return NULL;
}

static skf_status list_terms(skf_context *ctx, int64_t most, skf_terms *terms) {
  const skf_input *inputs = terms->space.inputs;
  terms->count = 0;
  terms->constant = -1;
  terms->entries = 1;
  if (input_past_limit(terms)) return SKF_OK;
  SKF_TRY(SKF_TAKE(ctx, terms->inputs, &terms->axes));
  for (int j = 0; j < terms->inputs; j++)
    terms->axes[j] = terms->has_laws ? skf_axis_of(&inputs[j])
                                     : (skf_axis){.gain = 1, .least = -DBL_MAX, .most = DBL_MAX};
  terms->count = (int32_t)terms->space.terms;
  if (terms->space.kind == SKF_BASIS_PRODUCT) SKF_TRY(skf_list_products(ctx, most, terms));
  if (terms->space.kind == SKF_BASIS_FEATURES) SKF_TRY(list_features(ctx, terms));
  if (!terms->count) return SKF_OK;

  SKF_TRY(SKF_TAKE(ctx, terms->entries, &terms->steps));
  SKF_TRY(SKF_TAKE(ctx, terms->entries, &terms->input_of));
  terms->steps[0] = (skf_recurrence){0};
  terms->input_of[0] = 0;
  for (int j = 0; j < terms->inputs; j++)
    for (int k = 0; k < terms->axes[j].count; k++) {
      terms->steps[terms->axes[j].first + k] = skf_recurrence_of(&inputs[j], k);
      terms->input_of[terms->axes[j].first + k] = j;
    }
  return SKF_OK;
}

skf_status skf_reopen_terms(skf_context *ctx, const skf_space *given, skf_terms *terms) {
  *terms = (skf_terms){0};
  skf_space *space = &terms->space;
  if (!given) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the space is NULL");
  SKF_TRY(skf_read_options(ctx, "skf_space", given, space, sizeof *space));
  SKF_TRY(check_form(ctx, space));
  terms->inputs = (int32_t)space->input_count;
  terms->has_laws = space->inputs != NULL;
  SKF_TRY(read_inputs(ctx, terms));
  const skf_input *input = input_past_limit(terms);
  if (input)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the degree is %" PRId64 ", but the %s input %s allows at most %d",
                    space->degree, skf_law_name(input->law), input->name,
                    skf_most_degree(input->law));
  SKF_TRY(list_terms(ctx, SKF_MOST_BASIS_TERMS, terms));
  if (terms->count) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "the %s index set of degree %" PRId64 " in %d inputs has more terms than the "
                  "limit of %d: lower the degree%s",
                  skf_index_set_name(space->index_set), space->degree, terms->inputs,
                  SKF_MOST_BASIS_TERMS,
                  space->index_set == SKF_INDICES_HYPERBOLIC ? "" : ", or use the hyperbolic set");
}

skf_status skf_open_terms(skf_context *ctx, const skf_space *given, skf_terms *terms) {
  SKF_TRY(skf_reopen_terms(ctx, given, terms));
  bool listed = terms->space.kind == SKF_BASIS_PRODUCT && !skf_has_degree(&terms->space);
  return listed ? skf_refuse_repeats(ctx, terms) : SKF_OK;
}

skf_status skf_terms_of_degree(skf_context *ctx, const skf_terms *terms, int64_t degree,
                               int64_t most, skf_terms *other) {
  *other = *terms;
  other->space.degree = degree;
  return list_terms(ctx, most, other);
}

skf_status skf_read_points(skf_context *ctx, const skf_terms *terms, const char *name,
                           const skf_matrix *given, skf_matrix *points) {
  SKF_TRY(skf_read_view(ctx, name, given, points));
  if (skf_is_complex(points->dtype))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s must be real", name);
  if (points->cols == terms->inputs) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "%s has %" PRId64 " columns, but must have one for each of the %d inputs", name,
                  points->cols, terms->inputs);
}

/* The first row at fault in one column, or the number of rows. */
static int64_t first_fault(skf_matrix points, int input, skf_axis axis, bool allow_blanks) {
  for (int64_t row = 0; row < points.rows; row++) {
    double x = skf_real_entry(points, row, input);
    if (!(x >= axis.least && x <= axis.most) && !(allow_blanks && isnan(x))) return row;
  }
  return points.rows;
}

skf_status skf_check_points(skf_context *ctx, const skf_terms *terms, const char *name,
                            skf_matrix points, int64_t first, bool allow_blanks) {
  enum { CHECKED_ROWS = 128 }; /* few enough to stay in the cache, in either layout */
  int64_t earliest = INT64_MAX;
#pragma omp parallel for reduction(min : earliest) if (points.rows * points.cols > 1 << 16)
  for (int64_t start = 0; start < points.rows; start += CHECKED_ROWS) {
    skf_matrix block = skf_row_range(points, start, skf_min(CHECKED_ROWS, points.rows - start));
    for (int j = 0; j < terms->inputs; j++) {
      int64_t row = first_fault(block, j, terms->axes[j], allow_blanks);
      if (row < block.rows) earliest = skf_min(earliest, (start + row) * terms->inputs + j);
    }
  }
  if (earliest == INT64_MAX) return SKF_OK;
  int64_t row = earliest / terms->inputs, j = earliest % terms->inputs;
  double x = skf_real_entry(points, row, j);
  const skf_input *input = &terms->space.inputs[j];
  if (!isfinite(x))
    return skf_fail(ctx, SKF_NON_FINITE, "row %" PRId64 " of %s has %s for the input %s",
                    first + row, name, isnan(x) ? "no value" : "infinity", input->name);
  skf_standard_law law = skf_standard_law_of(input);
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "row %" PRId64 " of %s has %s = %.9g, outside the range of that %s input, "
                  "%.9g to %.9g",
                  first + row, name, input->name, x, skf_law_name(input->law), law.lowest,
                  law.highest);
}

skf_status skf_read_orders(skf_context *ctx, const skf_terms *terms, const int32_t **orders) {
  bool any = false;
  for (int j = 0; *orders && j < terms->inputs; j++) {
    bool chained = terms->space.kind == SKF_BASIS_FEATURES && terms->axes[j].logarithmic;
    int order = (*orders)[j], most = chained ? 1 : SKF_MOST_DERIVATIVE;
    if (order < 0 || order > most)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "a derivative by %s has order %d, but this space allows 0 to %d",
                      terms->space.inputs[j].name, order, most);
    any |= order > 0;
  }
  if (!any) *orders = NULL;
  return SKF_OK;
}

static skf_status describe_space(skf_context *ctx, const skf_space *space, int64_t *count,
                                 int32_t *indices) {
  skf_terms terms;
  if (!count && !indices) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the output is NULL");
  SKF_TRY(skf_open_terms(ctx, space, &terms));
  if (count) *count = terms.count;
  if (!indices) return SKF_OK;
  if (terms.space.kind != SKF_BASIS_PRODUCT)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "only a product basis has indices");
  skf_write_indices(&terms, indices);
  return SKF_OK;
}

skf_status skf_space_terms(skf_context *ctx, const skf_space *space, int64_t *terms) {
  SKF_TRY(skf_call_begin(ctx));
  return skf_call_end(ctx, describe_space(ctx, space, terms, NULL), false);
}

skf_status skf_space_indices(skf_context *ctx, const skf_space *space, int32_t *indices) {
  SKF_TRY(skf_call_begin(ctx));
  return skf_call_end(ctx, describe_space(ctx, space, NULL, indices), false);
}
