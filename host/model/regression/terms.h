/* Which columns of the design matrix a table's columns give. */
#ifndef SKF_REGRESSION_TERMS_H
#define SKF_REGRESSION_TERMS_H

#include <sketchfit/regression.h>

#include "model/regression/pool.h"

/* A run of terms: the powers of a number, the levels of a category, or an interaction's products,
 * in which the last factor's level changes fastest. With no factors, it is the intercept. */
typedef struct {
  int count;
  int64_t factors[SKF_REGRESSION_MOST_FACTORS]; /* among the predictors */
  int64_t first, width;
} skf_effect;

/* While the table is first read, any level may yet turn out to be the base, so each has its term.
 * Making the base's term afterwards, as a difference, would turn an empty cell into noise. */
typedef struct {
  /* The predictors, the targets and any weights, without values. Levels are in byte order. */
  skf_column *columns;
  int64_t predictor_count, target_count;
  bool weighted, intercept;
  bool coded;                /* the first level of each category has lost its terms */
  const skf_column *grouped; /* a category that has no terms for now (see groups.h), or NULL */
  int64_t degree;
  skf_effect *effects; /* the intercept, each predictor, and then the interactions */
  int64_t effect_count, count;
} skf_terms;

/* Copies the names and types of the table's columns, with no levels yet. */
skf_status skf_choose_terms(skf_context *ctx, skf_pool *pool, const skf_table *table,
                            const skf_regression_options *options, skf_terms *terms);

/* Places the effects after a change in the levels or the coding, or refuses too many terms. */
skf_status skf_lay_out_terms(skf_context *ctx, skf_terms *terms);

/* The same, but also gives for each term where it was before, or -1. `old_counts` has each
 * predictor's level_count before. Its level l was then level origins[predictor][l], or is new if
 * that is -1; NULL means that the levels are unchanged. The terms were not coded. */
skf_status skf_move_terms(skf_context *ctx, skf_pool *pool, const int64_t *old_counts,
                          int64_t *const *origins, skf_terms *terms, int64_t **sources);

skf_status skf_name_terms(skf_context *ctx, skf_pool *pool, const skf_terms *terms,
                          const char ***names);

/* Refuses a table that is malformed. */
skf_status skf_check_table(skf_context *ctx, const skf_table *table);

/* Refuses a name that no column has, or two. */
skf_status skf_find_column(skf_context *ctx, const skf_column *columns, int64_t count,
                           const char *name, int64_t *index);

bool skf_has_factor(const skf_effect *effect, int64_t predictor);

/* For qsort and bsearch, on pointers to text. */
int skf_compare_texts(const void *first, const void *second);

static inline int64_t skf_column_count(const skf_terms *terms) {
  return terms->predictor_count + terms->target_count + terms->weighted;
}

/* How many terms a predictor contributes to an interaction. */
static inline int64_t skf_factor_width(const skf_terms *terms, int64_t predictor) {
  const skf_column *column = &terms->columns[predictor];
  if (column == terms->grouped) return 0;
  return column->type == SKF_CATEGORIES ? skf_max(column->level_count - terms->coded, 0) : 1;
}

static inline bool skf_has_powers(const skf_terms *terms, const skf_effect *effect) {
  return effect->count == 1 && terms->columns[effect->factors[0]].type != SKF_CATEGORIES;
}

#endif
