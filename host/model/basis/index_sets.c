/* Lists the products of an index set. Terms that differ only in their last factor come together
 * where they can, because the kernels then multiply the other factors once. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "model/basis/terms.h"

const char *skf_index_set_name(skf_index_set index_set) {
  static const char *const names[] = {"total", "hyperbolic", "tensor", "custom"};
  return (unsigned)index_set <= SKF_INDICES_CUSTOM ? names[index_set] : "unknown";
}

static int64_t degree_of(const skf_axis *axis, int64_t k) {
  return axis->periodic ? (k + 1) / 2 : k;
}

/* The level of a term after a factor of this degree joins it. */
static int64_t raised_level(skf_index_set set, int64_t level, int64_t degree) {
  if (set == SKF_INDICES_HYPERBOLIC) return (level + 1) * (degree + 1) - 1;
  return set == SKF_INDICES_TENSOR ? skf_max(level, degree) : level + degree;
}

static void number_entries(skf_terms *terms) {
  terms->entries = 1;
  for (int input = 0; input < terms->inputs; input++) {
    terms->axes[input].first = terms->entries;
    terms->entries += terms->axes[input].count;
  }
}

static skf_status take_lists(skf_context *ctx, int64_t count, int64_t factors, skf_terms *terms) {
  terms->count = (int32_t)count;
  SKF_TRY(SKF_TAKE(ctx, count + 1, &terms->starts));
  SKF_TRY(SKF_TAKE(ctx, count, &terms->levels));
  terms->starts[count] = (int32_t)factors;
  return SKF_TAKE(ctx, factors, &terms->factors);
}

/* A first walk counts the terms and factors of each level, and a second puts them in place. */
typedef struct {
  skf_terms *terms;
  bool placing;
  int64_t seen, most;
  int64_t next_term[SKF_MOST_BASIS_DEGREE + 1], next_factor[SKF_MOST_BASIS_DEGREE + 1];
  int32_t path[SKF_MOST_BASIS_INPUTS];
} walk;

static void visit(walk *self, int depth, int64_t level) {
  if (self->placing) {
    int64_t term = self->next_term[level];
    self->terms->starts[term] = (int32_t)self->next_factor[level];
    self->terms->levels[term] = (int32_t)level;
    memcpy(self->terms->factors + self->next_factor[level], self->path, depth * sizeof(int32_t));
  }
  self->next_term[level]++;
  self->next_factor[level] += depth;
  self->seen++;
}

/* Visits all terms that add one factor to the path, and only then their own extensions. */
static void extend(walk *self, int depth, int first_input, int64_t level) {
  const skf_terms *terms = self->terms;
  skf_index_set set = terms->space.index_set;
  if (raised_level(set, level, 1) > terms->space.degree) return;
  for (int deeper = 0; deeper < 2; deeper++)
    for (int input = first_input; input < terms->inputs && self->seen <= self->most; input++) {
      const skf_axis *axis = &terms->axes[input];
      for (int k = 1; k <= axis->count; k++) {
        int64_t raised = raised_level(set, level, degree_of(axis, k));
        if (raised > terms->space.degree) break;
        self->path[depth] = axis->first + k - 1;
        if (deeper)
          extend(self, depth + 1, input + 1, raised);
        else
          visit(self, depth + 1, raised);
      }
    }
}

static void walk_all(walk *self) {
  self->seen = 0;
  visit(self, 0, 0);
  extend(self, 0, 0, 0);
}

static skf_status list_by_degree(skf_context *ctx, int64_t most, skf_terms *terms) {
  int32_t degree = (int32_t)terms->space.degree;
  for (int input = 0; input < terms->inputs; input++) {
    skf_axis *axis = &terms->axes[input];
    axis->count = axis->periodic ? 2 * degree : degree;
    if (terms->most_factors)
      axis->count = (int32_t)skf_min(axis->count, terms->most_factors[input]);
  }
  number_entries(terms);
  walk *self;
  SKF_TRY(SKF_TAKE(ctx, 1, &self));
  *self = (walk){.terms = terms, .most = most};
  walk_all(self);
  terms->count = 0;
  if (self->seen > most) return SKF_OK;
  int64_t count = 0, factors = 0;
  for (int level = 0; level <= degree; level++) {
    int64_t level_terms = self->next_term[level], level_factors = self->next_factor[level];
    self->next_term[level] = count;
    self->next_factor[level] = factors;
    count += level_terms;
    factors += level_factors;
  }
  SKF_TRY(take_lists(ctx, count, factors, terms));
  self->placing = true;
  walk_all(self);
  terms->constant = 0;
  return SKF_OK;
}

static int compare_terms(const void *first, const void *second, void *of) {
  const skf_terms *terms = of;
  const int32_t *a = terms->starts + *(const int32_t *)first;
  const int32_t *b = terms->starts + *(const int32_t *)second;
  int32_t length = a[1] - a[0], other = b[1] - b[0];
  if (length != other) return length - other;
  return memcmp(terms->factors + a[0], terms->factors + b[0], length * sizeof(int32_t));
}

skf_status skf_refuse_repeats(skf_context *ctx, skf_terms *terms) {
  int32_t *order;
  SKF_TRY(SKF_TAKE(ctx, terms->count, &order));
  for (int32_t term = 0; term < terms->count; term++) order[term] = term;
  qsort_r(order, terms->count, sizeof *order, compare_terms, terms);
  for (int32_t at = 1; at < terms->count; at++)
    if (!compare_terms(order + at - 1, order + at, terms))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "rows %d and %d of the indices are equal",
                      order[at - 1], order[at]);
  return SKF_OK;
}

static skf_status list_given(skf_context *ctx, skf_terms *terms) {
  const skf_space *space = &terms->space;
  int64_t factors = 0;
  for (int64_t term = 0; term < space->terms; term++)
    for (int input = 0; input < terms->inputs; input++) {
      skf_axis *axis = &terms->axes[input];
      int32_t k = space->indices[term * terms->inputs + input];
      int most = skf_most_degree(space->inputs[input].law) * (axis->periodic ? 2 : 1);
      if (k < 0 || k > most)
        return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                        "row %" PRId64 " of the indices has %d for %s, which allows 0 to %d", term,
                        k, space->inputs[input].name, most);
      axis->count = (int32_t)skf_max(axis->count, k);
      factors += k > 0;
    }
  number_entries(terms);
  SKF_TRY(take_lists(ctx, space->terms, factors, terms));
  int32_t at = 0;
  for (int32_t term = 0; term < terms->count; term++) {
    terms->starts[term] = at;
    terms->levels[term] = 0;
    for (int input = 0; input < terms->inputs; input++) {
      int32_t k = space->indices[(int64_t)term * terms->inputs + input];
      if (k) terms->factors[at++] = terms->axes[input].first + k - 1;
      terms->levels[term] += (int32_t)degree_of(&terms->axes[input], k);
    }
    if (terms->starts[term] == at) terms->constant = term;
  }
  return SKF_OK;
}

skf_status skf_list_products(skf_context *ctx, int64_t most, skf_terms *terms) {
  if (terms->space.index_set == SKF_INDICES_CUSTOM) return list_given(ctx, terms);
  return list_by_degree(ctx, most, terms);
}

skf_status skf_select_terms(skf_context *ctx, const skf_terms *terms, const bool *keep,
                            skf_terms *kept) {
  bool product = terms->space.kind == SKF_BASIS_PRODUCT;
  bool features = terms->space.kind == SKF_BASIS_FEATURES;
  int64_t count = 0, factors = 0, width = 1 + terms->inputs;
  for (int32_t term = 0; term < terms->count; term++) {
    count += keep[term];
    if (product && keep[term]) factors += terms->starts[term + 1] - terms->starts[term];
  }
  *kept = *terms;
  kept->constant = -1;
  double *waves;
  SKF_TRY(take_lists(ctx, count, factors, kept));
  SKF_TRY(SKF_TAKE(ctx, features ? count * width : 0, &waves));
  SKF_TRY(SKF_TAKE(ctx, count, &kept->picked));
  if (features) kept->space.waves = waves;
  int32_t next = 0, at = 0;
  for (int32_t term = 0; term < terms->count; term++) {
    if (!keep[term]) continue;
    if (term == terms->constant) kept->constant = next;
    if (product) {
      kept->starts[next] = at;
      kept->levels[next] = terms->levels[term];
      for (int32_t from = terms->starts[term]; from < terms->starts[term + 1]; from++)
        kept->factors[at++] = terms->factors[from];
    } else if (features) {
      memcpy(waves + next * width, terms->space.waves + term * width, width * sizeof *waves);
    }
    kept->picked[next++] = term;
  }
  return SKF_OK;
}

void skf_write_indices(const skf_terms *terms, int32_t *indices) {
  memset(indices, 0, (size_t)terms->count * terms->inputs * sizeof *indices);
  for (int64_t term = 0; term < terms->count; term++)
    for (int32_t at = terms->starts[term]; at < terms->starts[term + 1]; at++) {
      int32_t entry = terms->factors[at];
      indices[term * terms->inputs + terms->input_of[entry]] = skf_factor_index(terms, entry);
    }
}
