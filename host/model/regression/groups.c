#include "model/regression/groups.h"

#include <math.h>
#include <string.h>

enum { MANY_LEVELS = 24, PARALLEL_FROM = 1 << 15 };

static bool is_in_interaction(const skf_terms *terms, int64_t predictor) {
  for (int64_t e = 0; e < terms->effect_count; e++)
    if (terms->effects[e].count > 1 && skf_has_factor(&terms->effects[e], predictor)) return true;
  return false;
}

/* A table that is sorted by a column shows only a few of its levels at first. */
static bool comes_in_runs(const skf_expansion *block, int64_t predictor) {
  const skf_column *input = &block->inputs[predictor];
  int64_t changes = 0, most = block->terms->columns[predictor].level_count;
  for (int64_t i = 1; i < block->rows && changes < most; i++)
    changes += skf_level_in_row(input, i) != skf_level_in_row(input, i - 1);
  return changes < most;
}

skf_status skf_choose_groups(const skf_expansion *block, skf_terms *terms) {
  int64_t most = 0;
  for (int64_t i = 0; terms->intercept && i < terms->predictor_count; i++) {
    int64_t count = terms->columns[i].level_count;
    if (count < 2 || is_in_interaction(terms, i)) continue;
    if (count < MANY_LEVELS && comes_in_runs(block, i)) count = MANY_LEVELS;
    if (count < MANY_LEVELS || count <= most) continue;
    most = count;
    terms->grouped = &terms->columns[i];
  }
  return skf_lay_out_terms(block->ctx, terms);
}

/* Where a column of [X Y] was before the terms moved, or -1. */
static int64_t old_column(const skf_terms *terms, const int64_t *sources, int64_t old_width,
                          int64_t column) {
  if (column < terms->count) return sources[column];
  return old_width - terms->target_count + column - terms->count;
}

skf_status skf_follow_terms(skf_context *ctx, const skf_terms *terms, const int64_t *sources,
                            skf_groups *groups) {
  skf_groups old = *groups;
  *groups = (skf_groups){.levels = terms->grouped->levels,
                         .count = terms->grouped->level_count,
                         .width = terms->count + terms->target_count};
  skf_status status = SKF_TAKE(ctx, &groups->pool, groups->count, groups->weights);
  if (status == SKF_OK)
    status = SKF_TAKE(ctx, &groups->pool, groups->count * groups->width, groups->means);
  for (int64_t level = 0, was = 0; status == SKF_OK && was < old.count; level++) {
    if (groups->levels[level] != old.levels[was]) continue;
    groups->weights[level] = old.weights[was];
    for (int64_t j = 0; j < groups->width; j++) {
      int64_t source = old_column(terms, sources, old.width, j);
      if (source >= 0)
        groups->means[level + j * groups->count] = old.means[was + source * old.count];
    }
    was++;
  }
  skf_pool_empty(&old.pool);
  return status;
}

/* The mean moves from the heavier of itself and the new value, which a light outlier then cannot
 * spoil. A share is that of the lighter one, and has a minus sign if that is the mean. */
static void take_out_of_column(int64_t rows, const int32_t *levels, const double *shares,
                               struct skf_mean *means, double *values) {
  for (int64_t i = 0; i < rows; i++) {
    if (levels[i] < 0) continue;
    struct skf_mean *mean = &means[levels[i]];
    struct skf_mean from = signbit(shares[i]) ? (struct skf_mean){values[i], 0} : *mean;
    values[i] = values[i] - mean->high - mean->low;
    double step = from.low + shares[i] * values[i], high = from.high + step;
    *mean = (struct skf_mean){high, step - (high - from.high)};
  }
}

skf_status skf_take_out_means(skf_expansion *rows, skf_groups *groups) {
  int64_t count = rows->both.rows, predictor = rows->terms->grouped - rows->terms->columns;
  skf_mark mark = skf_scratch_mark(rows->ctx);
  int32_t *levels;
  double *shares;
  SKF_TRY(skf_scratch(rows->ctx, SKF_HOST, count * sizeof *levels, (void **)&levels));
  SKF_TRY(skf_scratch_doubles(rows->ctx, count, &shares));
  for (int64_t i = 0; i < count; i++) {
    int64_t given = skf_level_in_row(&rows->inputs[predictor], rows->first + i);
    levels[i] = rows->states[i] ? -1 : rows->codes[predictor][given];
    if (levels[i] < 0) continue;
    long double before = groups->weights[levels[i]];
    groups->weights[levels[i]] += rows->weights[i];
    long double share = rows->weights[i] / groups->weights[levels[i]];
    shares[i] = (double)(share <= 0.5 ? share : -(before / groups->weights[levels[i]]));
    rows->weights[i] = (double)(before * share);
  }
#pragma omp parallel for schedule(dynamic) if (count * groups->width >= PARALLEL_FROM)
  for (int64_t j = 1; j < groups->width; j++)
    take_out_of_column(count, levels, shares, groups->means + j * groups->count,
                       skf_doubles(rows->both, j));
  memset(rows->both.data, 0, count * sizeof(double));
  skf_scratch_rewind(rows->ctx, mark);
  return SKF_OK;
}

skf_status skf_restore_means(skf_context *ctx, const skf_terms *terms, int64_t predictor,
                             const int64_t *sources, skf_matrix within, skf_groups *groups,
                             double *origins, skf_matrix *whole) {
  const skf_effect *indicators = &terms->effects[1 + predictor];
  int64_t count = groups->count, heaviest = 0;
  SKF_TRY(skf_pool_matrix(ctx, &groups->pool, count + within.rows,
                          terms->count + terms->target_count, whole));
  double *roots = skf_doubles(*whole, 0);
  for (int64_t level = 0; level < count; level++) {
    roots[level] = (double)sqrtl(groups->weights[level]);
    if (roots[level] > roots[heaviest]) heaviest = level;
  }
  for (int64_t j = 1; j < whole->cols; j++) {
    double *column = skf_doubles(*whole, j);
    int64_t own_level = j - indicators->first + 1;
    if (own_level > 0 && own_level < count) {
      column[own_level] = roots[own_level];
      continue;
    }
    int64_t source = old_column(terms, sources, groups->width, j);
    const struct skf_mean *means = groups->means + source * count;
    origins[j] = means[heaviest].high;
    for (int64_t level = 0; level < count; level++)
      column[level] = roots[level] * (means[level].high - origins[j] + means[level].low);
    memcpy(column + count, skf_doubles(within, source), within.rows * sizeof *column);
  }
  return SKF_OK;
}
