/* The levels of categorical columns, as the first pass meets them. Only rows that count have a say.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "model/regression/fitting.h"

/* From this many rows, a level for each is taken as the sign of an identifier. */
enum { IDENTIFIER_ROWS = 20 };

/* Lists, once each, the block's levels that the terms lack. */
static skf_status find_new_levels(skf_fitting *self, int64_t predictor, const char ***names,
                                  int64_t *count) {
  enum { UNKNOWN = -1, LISTED = -2 };
  skf_expansion *expansion = &self->expansion;
  const skf_column *input = &expansion->inputs[predictor];
  int32_t *codes = expansion->codes[predictor];
  int64_t unknown = 0, listed = 0;
  for (int64_t level = 0; level < input->level_count; level++) unknown += codes[level] == UNKNOWN;
  SKF_TRY(SKF_TAKE(self->ctx, &expansion->binding, unknown, *names));
  for (int64_t row = 0; row < expansion->rows && listed < unknown; row++) {
    int64_t level = skf_level_in_row(input, row);
    if (level < 0 || codes[level] != UNKNOWN || !skf_row_counts(expansion, row)) continue;
    codes[level] = LISTED;
    (*names)[listed++] = input->levels[level];
  }
  qsort(*names, listed, sizeof **names, skf_compare_texts);
  *count = 0;
  for (int64_t i = 0; i < listed; i++)
    if (!i || strcmp((*names)[i], (*names)[*count - 1]) != 0) (*names)[(*count)++] = (*names)[i];
  return SKF_OK;
}

static skf_status merge_levels(skf_fitting *self, const char *const *names, int64_t count,
                               skf_column *column, int64_t **origins) {
  skf_context *ctx = self->ctx;
  int64_t total = column->level_count + count, old = 0, added = 0;
  int64_t most = self->options.most_levels ? self->options.most_levels : SKF_REGRESSION_MOST_LEVELS;
  if (total > most)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the column \"%.80s\" has more levels than the limit of %" PRId64
                    ", as an identifier would; leave it out, or raise the limit on levels",
                    column->name, most);
  const char **merged;
  SKF_TRY(SKF_TAKE(ctx, &self->fit->pool, total, merged));
  SKF_TRY(SKF_TAKE(ctx, &self->expansion.binding, total, *origins));
  for (int64_t i = 0; i < total; i++) {
    bool is_new = old == column->level_count ||
                  (added < count && strcmp(names[added], column->levels[old]) < 0);
    (*origins)[i] = is_new ? -1 : old;
    if (is_new)
      SKF_TRY(skf_pool_text(ctx, &self->fit->pool, "a level", names[added++], &merged[i]));
    else
      merged[i] = column->levels[old++];
  }
  column->levels = merged;
  column->level_count = total;
  return SKF_OK;
}

static skf_status note_levels(skf_fitting *self, int64_t **counts, int64_t ***origins) {
  const skf_terms *terms = &self->fit->terms;
  SKF_TRY(SKF_TAKE(self->ctx, &self->expansion.binding, terms->predictor_count, *counts));
  for (int64_t i = 0; i < terms->predictor_count; i++) (*counts)[i] = terms->columns[i].level_count;
  return SKF_TAKE(self->ctx, &self->expansion.binding, terms->predictor_count, *origins);
}

skf_status skf_learn_levels(skf_fitting *self, int64_t **sources) {
  skf_terms *terms = &self->fit->terms;
  int64_t *old_counts, **origins;
  bool grown = false;
  *sources = NULL;
  SKF_TRY(note_levels(self, &old_counts, &origins));
  for (int64_t i = 0; i < terms->predictor_count; i++) {
    const char **names;
    int64_t count = 0;
    if (terms->columns[i].type == SKF_CATEGORIES) SKF_TRY(find_new_levels(self, i, &names, &count));
    if (count) SKF_TRY(merge_levels(self, names, count, &terms->columns[i], &origins[i]));
    grown |= count > 0;
  }
  if (!grown) return SKF_OK;
  skf_match_levels(&self->expansion);
  return skf_move_terms(self->ctx, &self->expansion.binding, old_counts, origins, terms, sources);
}

skf_status skf_code_levels(skf_fitting *self, int64_t **sources) {
  skf_terms *terms = &self->fit->terms;
  int64_t *counts, **origins, rows = self->rows.counted;
  SKF_TRY(note_levels(self, &counts, &origins));
  for (int64_t i = 0; i < terms->predictor_count; i++)
    if (counts[i] == rows && rows >= IDENTIFIER_ROWS && !self->options.most_levels)
      return skf_fail(self->ctx, SKF_INVALID_ARGUMENT,
                      "the column \"%.80s\" has another level in each of the %" PRId64
                      " rows, as an identifier would; leave it out, or set the limit on levels",
                      terms->columns[i].name, rows);
  terms->coded = true;
  return skf_move_terms(self->ctx, &self->expansion.binding, counts, origins, terms, sources);
}
