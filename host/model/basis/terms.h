/* A checked space, with its terms listed. All of it lies in host scratch. */
#ifndef SKF_MODEL_BASIS_TERMS_H
#define SKF_MODEL_BASIS_TERMS_H

#include "model/basis/laws.h"

typedef struct {
  skf_space space; /* with named inputs, and the features' waves */
  bool has_laws;   /* if not, the inputs are placeholders */
  int32_t inputs, count;
  int32_t constant; /* the term that is 1 everywhere, or -1 */

  /* The table of factors: see common/basis.h. */
  int32_t entries;
  skf_axis *axes;
  skf_recurrence *steps;
  int32_t *input_of;

  /* A product basis: term i has the entries factors[starts[i]] and on, by ascending input. */
  int32_t *starts, *factors;
  int32_t *levels; /* the least `degree` that has each term; in a custom set, its total degree */

  const int32_t *most_factors; /* by input, a limit beside the degree; NULL: none */
  int32_t *picked;             /* which of a function's terms these are; NULL: all */
} skf_terms;

/* `count` items of host scratch, uninitialised. */
#define SKF_TAKE(ctx, count, pointer)                                                              \
  skf_scratch(ctx, SKF_HOST, (size_t)(count) * sizeof **(pointer), (void **)(pointer))

static inline bool skf_has_degree(const skf_space *space) {
  return space->kind == SKF_BASIS_PRODUCT && space->index_set != SKF_INDICES_CUSTOM;
}

/* Validates a caller's space, and lists its terms. */
skf_status skf_open_terms(skf_context *ctx, const skf_space *given, skf_terms *terms);

/* The same, more quickly, for a space that is known to have no term twice. */
skf_status skf_reopen_terms(skf_context *ctx, const skf_space *given, skf_terms *terms);
skf_status skf_refuse_repeats(skf_context *ctx, skf_terms *terms);

/* The same for another degree. If that has more than `most` terms, or is past an input's limit, it
 * sets other->count to 0. */
skf_status skf_terms_of_degree(skf_context *ctx, const skf_terms *terms, int64_t degree,
                               int64_t most, skf_terms *other);

/* Lists the products of terms->space, and sizes the axes to suit; as above if there are too many.
 */
skf_status skf_list_products(skf_context *ctx, int64_t most, skf_terms *terms);

/* Those terms that `keep` marks, in order. */
skf_status skf_select_terms(skf_context *ctx, const skf_terms *terms, const bool *keep,
                            skf_terms *kept);

/* As skf_space_indices. */
void skf_write_indices(const skf_terms *terms, int32_t *indices);

/* Which of its input's factors an entry is. */
static inline int skf_factor_index(const skf_terms *terms, int32_t entry) {
  return entry - terms->axes[terms->input_of[entry]].first + 1;
}

/* Validates a view of points: real, with a column for each input. */
skf_status skf_read_points(skf_context *ctx, const skf_terms *terms, const char *name,
                           const skf_matrix *given, skf_matrix *points);

/* Fails, naming the first point that is out of range or, unless `allow_blanks`, is NaN. The points
 * are on the host, and `first` is added to their numbers. */
skf_status skf_check_points(skf_context *ctx, const skf_terms *terms, const char *name,
                            skf_matrix points, int64_t first, bool allow_blanks);

/* Validates the orders of a derivative, and sets *orders to NULL if they are all 0. */
skf_status skf_read_orders(skf_context *ctx, const skf_terms *terms, const int32_t **orders);

#endif
