/* Builds the design matrix from a block of a table, a stretch of rows at a time. */
#ifndef SKF_REGRESSION_EXPANSION_H
#define SKF_REGRESSION_EXPANSION_H

#include "model/regression/terms.h"

/* What became of a row. Where several apply, the later wins. */
typedef enum {
  SKF_ROW_SOUND = 0,
  SKF_ROW_OVERFLOW,
  SKF_ROW_UNSEEN,
  SKF_ROW_WEIGHTLESS,
  SKF_ROW_MISSING,
  SKF_ROW_INFINITE,
  SKF_ROW_NEGATIVE_WEIGHT,
  SKF_ROW_NO_LEVEL /* a category's value is not an index into its levels */
} skf_row_state;

/* Set the first three, and the rest to zeros. */
typedef struct {
  skf_context *ctx;
  const skf_terms *terms;
  bool observed; /* take the targets and the weights too */

  /* From skf_bind_table, in the order of the terms' columns. */
  skf_column *inputs; /* `step` is never 0 */
  int64_t input_count, rows;
  int32_t **codes; /* from each of a category's levels to the terms' own, or -1 */

  /* From skf_expand_rows. A row that is not sound has weight 0, and unless it overflowed, zeros. */
  int64_t first;
  skf_matrix both, x, y; /* both is [x y], not weighted */
  double *weights;
  uint8_t *states;
  int64_t flawed; /* rows that are not sound */

  skf_pool binding, storage;
  int64_t capacity, row_capacity;
} skf_expansion;

/* Finds the terms' columns by name. The table must last while its rows are expanded. */
skf_status skf_bind_table(skf_expansion *self, const skf_table *table);

/* Sets `codes` again, after the terms have gained levels. */
void skf_match_levels(skf_expansion *self);

/* Of a row of the bound table. It does not look for an overflow. */
skf_row_state skf_judge_row(const skf_expansion *self, int64_t row);

/* Whether such a row is complete, with a weight above 0. */
bool skf_row_counts(const skf_expansion *self, int64_t row);

static inline double skf_value_in_row(const skf_column *input, int64_t row) {
  return input->values[row * input->step];
}

/* Which of its column's levels a row has, or -1 if its value is no such index. */
static inline int64_t skf_level_in_row(const skf_column *input, int64_t row) {
  double value = skf_value_in_row(input, row);
  if (!(value >= 0 && value < (double)input->level_count)) return -1;
  return (double)(int64_t)value == value ? (int64_t)value : -1;
}

/* Expands as many rows from `first` on as suit the memory: both.rows says how many. */
skf_status skf_expand_rows(skf_expansion *self, int64_t first);

/* Explains the state of one of those rows as an error. Its number in the message is `shown`. */
skf_status skf_reject_row(skf_expansion *self, int64_t row, int64_t shown);

void skf_close_expansion(skf_expansion *self);

#endif
