#include "model/regression/terms.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define refuse(ctx, ...) skf_fail(ctx, SKF_INVALID_ARGUMENT, __VA_ARGS__)

int skf_compare_texts(const void *first, const void *second) {
  return strcmp(*(const char *const *)first, *(const char *const *)second);
}

skf_status skf_check_table(skf_context *ctx, const skf_table *table) {
  if (!table || table->rows < 0 || table->column_count < 0 ||
      (table->column_count && !table->columns))
    return refuse(ctx, "the table or its columns are NULL, or a count is negative");
  for (int64_t i = 0; i < table->column_count; i++) {
    const skf_column *column = &table->columns[i];
    if (!column->name) return refuse(ctx, "column %" PRId64 " has no name", i);
    if ((unsigned)column->type > SKF_DATES)
      return refuse(ctx, "the type of \"%.80s\" is not an skf_column_type", column->name);
    if ((table->rows && !column->values) || column->level_count < 0 ||
        (column->level_count && !column->levels))
      return refuse(ctx, "the column \"%.80s\" lacks its values or levels", column->name);
  }
  return SKF_OK;
}

skf_status skf_find_column(skf_context *ctx, const skf_column *columns, int64_t count,
                           const char *name, int64_t *index) {
  if (!name) return refuse(ctx, "the name of a column is NULL");
  *index = -1;
  for (int64_t i = 0; i < count; i++) {
    if (strcmp(columns[i].name, name) != 0) continue;
    if (*index >= 0) return refuse(ctx, "two columns are named \"%.80s\"", name);
    *index = i;
  }
  return *index >= 0 ? SKF_OK : refuse(ctx, "there is no column \"%.80s\"", name);
}

static skf_status too_many_terms(skf_context *ctx) {
  return refuse(ctx, "the model has more terms than the limit of %d", SKF_REGRESSION_MOST_TERMS);
}

static skf_status copy_column(skf_context *ctx, skf_pool *pool, const skf_column *given,
                              skf_column *copy) {
  copy->type = given->type;
  return skf_pool_text(ctx, pool, "the name of a column", given->name, &copy->name);
}

/* The targets and the weights go last, and all other columns are predictors. */
static skf_status sort_columns(skf_context *ctx, skf_pool *pool, const skf_table *table,
                               const skf_regression_options *options, skf_terms *terms) {
  bool *taken;
  int64_t named = terms->target_count + terms->weighted, index;
  SKF_TRY(SKF_TAKE(ctx, pool, table->column_count, taken));
  SKF_TRY(SKF_TAKE(ctx, pool, table->column_count + named, terms->columns));
  terms->predictor_count = skf_max(table->column_count - named, 0);
  for (int64_t i = 0; i < named; i++) {
    const char *name = i < terms->target_count ? options->targets[i] : options->weights;
    SKF_TRY(skf_find_column(ctx, table->columns, table->column_count, name, &index));
    if (taken[index]) return refuse(ctx, "\"%.80s\" is named twice as a target or weight", name);
    if (table->columns[index].type == SKF_CATEGORIES)
      return refuse(ctx, "\"%.80s\" is categorical, but a target or weight must be a number", name);
    taken[index] = true;
    SKF_TRY(copy_column(ctx, pool, &table->columns[index],
                        &terms->columns[terms->predictor_count + i]));
  }
  skf_column *next = terms->columns;
  for (int64_t i = 0; i < table->column_count; i++)
    if (!taken[i]) SKF_TRY(copy_column(ctx, pool, &table->columns[i], next++));
  return SKF_OK;
}

bool skf_has_factor(const skf_effect *effect, int64_t predictor) {
  for (int i = 0; i < effect->count; i++)
    if (effect->factors[i] == predictor) return true;
  return false;
}

static bool have_same_factors(const skf_effect *first, const skf_effect *second) {
  for (int i = 0; i < first->count; i++)
    if (!skf_has_factor(second, first->factors[i])) return false;
  return first->count == second->count;
}

static skf_status add_interaction(skf_context *ctx, const skf_interaction *given,
                                  skf_terms *terms) {
  if (!given->columns || given->count < 2 || given->count > SKF_REGRESSION_MOST_FACTORS)
    return refuse(ctx, "an interaction takes from 2 to %d columns", SKF_REGRESSION_MOST_FACTORS);
  skf_effect effect = {0};
  for (; effect.count < given->count; effect.count++) {
    const char *name = given->columns[effect.count];
    int64_t index;
    SKF_TRY(skf_find_column(ctx, terms->columns, skf_column_count(terms), name, &index));
    if (index >= terms->predictor_count)
      return refuse(ctx, "\"%.80s\" is a target or weight, so it cannot be in an interaction",
                    name);
    if (skf_has_factor(&effect, index))
      return refuse(ctx, "an interaction has \"%.80s\" twice; powers come from the degree", name);
    effect.factors[effect.count] = index;
  }
  for (int64_t i = 0; i < terms->effect_count; i++)
    if (have_same_factors(&effect, &terms->effects[i]))
      return refuse(ctx, "the interaction of \"%.80s\" and \"%.80s\" is given twice",
                    given->columns[0], given->columns[1]);
  terms->effects[terms->effect_count++] = effect;
  return SKF_OK;
}

skf_status skf_choose_terms(skf_context *ctx, skf_pool *pool, const skf_table *table,
                            const skf_regression_options *options, skf_terms *terms) {
  if (options->target_count < 1 || options->target_count > SKF_REGRESSION_MOST_TERMS ||
      !options->targets)
    return refuse(ctx, "a regression needs from 1 to %d targets", SKF_REGRESSION_MOST_TERMS);
  if (options->degree < 0 || options->degree > SKF_REGRESSION_MOST_DEGREE)
    return refuse(ctx, "the degree must lie from 1 to %d", SKF_REGRESSION_MOST_DEGREE);
  if (options->interaction_count < 0 || (options->interaction_count && !options->interactions))
    return refuse(ctx, "the interactions are NULL, or their count is negative");
  if (options->interaction_count > SKF_REGRESSION_MOST_TERMS ||
      table->column_count - options->target_count - 1 > SKF_REGRESSION_MOST_TERMS)
    return too_many_terms(ctx);
  *terms = (skf_terms){.target_count = options->target_count,
                       .weighted = options->weights != NULL,
                       .intercept = !options->no_intercept,
                       .degree = skf_max(options->degree, 1)};
  SKF_TRY(sort_columns(ctx, pool, table, options, terms));
  SKF_TRY(
      SKF_TAKE(ctx, pool, 1 + terms->predictor_count + options->interaction_count, terms->effects));
  terms->effect_count = terms->intercept;
  for (int64_t i = 0; i < terms->predictor_count; i++)
    terms->effects[terms->effect_count++] = (skf_effect){.count = 1, .factors = {i}};
  for (int64_t i = 0; i < options->interaction_count; i++)
    SKF_TRY(add_interaction(ctx, &options->interactions[i], terms));
  return skf_lay_out_terms(ctx, terms);
}

skf_status skf_lay_out_terms(skf_context *ctx, skf_terms *terms) {
  terms->count = 0;
  for (int64_t e = 0; e < terms->effect_count; e++) {
    skf_effect *effect = &terms->effects[e];
    double width = skf_has_powers(terms, effect) ? (double)terms->degree : 1;
    for (int i = 0; i < effect->count; i++)
      width *= (double)skf_factor_width(terms, effect->factors[i]);
    if (width + (double)terms->count > SKF_REGRESSION_MOST_TERMS) return too_many_terms(ctx);
    effect->first = terms->count;
    effect->width = (int64_t)width;
    terms->count += effect->width;
  }
  return SKF_OK;
}

/* The level that each factor has in one of an effect's terms; 0 for a number. */
static void levels_of_term(const skf_terms *terms, const skf_effect *effect, int64_t offset,
                           int64_t *levels) {
  for (int i = effect->count - 1; i >= 0; i--) {
    int64_t width = skf_max(skf_factor_width(terms, effect->factors[i]), 1);
    bool categorical = terms->columns[effect->factors[i]].type == SKF_CATEGORIES;
    levels[i] = categorical ? offset % width + terms->coded : 0;
    offset /= width;
  }
}

static int64_t old_offset(const skf_terms *terms, const skf_effect *effect, int64_t offset,
                          const int64_t *old_counts, int64_t *const *origins) {
  if (skf_has_powers(terms, effect)) return offset;
  int64_t levels[SKF_REGRESSION_MOST_FACTORS], old = 0;
  levels_of_term(terms, effect, offset, levels);
  for (int i = 0; i < effect->count; i++) {
    int64_t factor = effect->factors[i];
    if (terms->columns[factor].type != SKF_CATEGORIES) continue;
    int64_t level = origins[factor] ? origins[factor][levels[i]] : levels[i];
    if (level < 0) return -1;
    old = old * old_counts[factor] + level;
  }
  return old;
}

skf_status skf_move_terms(skf_context *ctx, skf_pool *pool, const int64_t *old_counts,
                          int64_t *const *origins, skf_terms *terms, int64_t **sources) {
  int64_t *old_firsts;
  SKF_TRY(SKF_TAKE(ctx, pool, terms->effect_count, old_firsts));
  for (int64_t e = 0; e < terms->effect_count; e++) old_firsts[e] = terms->effects[e].first;
  SKF_TRY(skf_lay_out_terms(ctx, terms));
  SKF_TRY(SKF_TAKE(ctx, pool, terms->count, *sources));
  for (int64_t e = 0; e < terms->effect_count; e++) {
    const skf_effect *effect = &terms->effects[e];
    for (int64_t offset = 0; offset < effect->width; offset++) {
      int64_t old = old_offset(terms, effect, offset, old_counts, origins);
      (*sources)[effect->first + offset] = old < 0 ? -1 : old_firsts[e] + old;
    }
  }
  return SKF_OK;
}

static skf_status name_term(skf_context *ctx, skf_pool *pool, const skf_terms *terms,
                            const skf_effect *effect, int64_t offset, const char **name) {
  const char *parts[4 * SKF_REGRESSION_MOST_FACTORS] = {"(intercept)"};
  char power[24], *text;
  int count = !effect->count;
  int64_t levels[SKF_REGRESSION_MOST_FACTORS];
  levels_of_term(terms, effect, offset, levels);
  for (int i = 0; i < effect->count; i++) {
    const skf_column *column = &terms->columns[effect->factors[i]];
    if (i) parts[count++] = ":";
    parts[count++] = column->name;
    if (column->type != SKF_CATEGORIES) continue;
    parts[count++] = "=";
    parts[count++] = column->levels[levels[i]];
  }
  snprintf(power, sizeof power, "^%" PRId64, offset + 1);
  if (offset && skf_has_powers(terms, effect)) parts[count++] = power;
  size_t bytes = 1;
  for (int i = 0; i < count; i++) bytes += strlen(parts[i]);
  SKF_TRY(SKF_TAKE(ctx, pool, bytes, text));
  *name = text;
  for (int i = 0; i < count; i++) text = stpcpy(text, parts[i]);
  return SKF_OK;
}

skf_status skf_name_terms(skf_context *ctx, skf_pool *pool, const skf_terms *terms,
                          const char ***names) {
  const char **sorted;
  SKF_TRY(SKF_TAKE(ctx, pool, terms->count, *names));
  SKF_TRY(SKF_TAKE(ctx, pool, terms->count, sorted));
  for (const skf_effect *effect = terms->effects; effect < terms->effects + terms->effect_count;
       effect++)
    for (int64_t offset = 0; offset < effect->width; offset++)
      SKF_TRY(name_term(ctx, pool, terms, effect, offset, *names + effect->first + offset));
  memcpy(sorted, *names, terms->count * sizeof *sorted);
  qsort(sorted, terms->count, sizeof *sorted, skf_compare_texts);
  for (int64_t i = 1; i < terms->count; i++)
    if (strcmp(sorted[i - 1], sorted[i]) == 0)
      return refuse(ctx, "two terms would be named \"%.200s\"; rename a column", sorted[i]);
  return SKF_OK;
}
