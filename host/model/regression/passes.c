/* Passes over the caller's table. */
#include <inttypes.h>
#include <math.h>

#include "model/regression/fitting.h"

static skf_status read_block(skf_fitting *self, int64_t index, skf_table *block) {
  *block = (skf_table){0};
  SKF_TRY(skf_poll(self->ctx));
  if (self->reader(self->user, index, block) != 0)
    return skf_fail(self->ctx, SKF_CALLBACK_FAILED, "the reader failed at block %" PRId64, index);
  return skf_check_table(self->ctx, block);
}

static skf_status tally_rows(skf_fitting *self, skf_row_tally *rows) {
  skf_expansion *expansion = &self->expansion;
  for (int64_t i = 0; expansion->flawed && i < expansion->both.rows; i++) {
    skf_row_state state = expansion->states[i];
    if (state == SKF_ROW_SOUND || state == SKF_ROW_WEIGHTLESS) continue;
    if (state != SKF_ROW_MISSING) return skf_reject_row(expansion, i, rows->all + i);
    rows->dropped++;
    for (int64_t j = 0; !self->report->reads && j < expansion->input_count; j++)
      self->gaps[j] += isnan(skf_value_in_row(&expansion->inputs[j], expansion->first + i)) != 0;
  }
  rows->all += expansion->both.rows;
  rows->counted += expansion->both.rows - expansion->flawed;
  return SKF_OK;
}

static void tally_weights(const skf_expansion *expansion, skf_row_tally *rows) {
  int64_t count = expansion->both.rows;
  if (!expansion->terms->weighted) rows->lightest = rows->heaviest = 1;
  for (int64_t i = 0; expansion->terms->weighted && i < count; i++) {
    double weight = expansion->weights[i];
    if (weight > 0 && weight < rows->lightest) rows->lightest = weight;
    if (weight > rows->heaviest) rows->heaviest = weight;
  }
}

static skf_status changed(skf_context *ctx) {
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the table changed from one pass to the next");
}

skf_status skf_pass_over_table(skf_fitting *self, skf_pass_step *prepare, skf_pass_step *visit,
                               void *state) {
  skf_expansion *expansion = &self->expansion;
  skf_regression *fit = self->fit;
  skf_row_tally rows = {.lightest = INFINITY};
  bool watched = prepare && !self->options.keep_totals;
  for (int64_t index = 0;; index++) {
    skf_table block;
    SKF_TRY(read_block(self, index, &block));
    if (!block.columns) break;
    if (prepare && !index) {
      SKF_TRY(skf_choose_terms(self->ctx, &fit->pool, &block, &self->options, &fit->terms));
      SKF_TRY(SKF_TAKE(self->ctx, &self->pool, skf_column_count(&fit->terms), self->gaps));
    }
    if (!prepare && block.rows > self->rows.all - rows.all) return changed(self->ctx);
    SKF_TRY(skf_bind_table(expansion, &block));
    if (prepare) SKF_TRY(prepare(self, state));
    for (int64_t first = 0; first < block.rows; first += expansion->both.rows) {
      self->first_row = rows.all;
      SKF_TRY(skf_expand_rows(expansion, first));
      SKF_TRY(tally_rows(self, &rows));
      tally_weights(expansion, &rows);
      if (watched) SKF_TRY(skf_watch_totals(expansion, &self->totals));
      if (expansion->flawed < expansion->both.rows) SKF_TRY(visit(self, state));
    }
  }
  if (watched) SKF_TRY(skf_refuse_totals(self->ctx, &self->totals));
  self->report->reads++;
  if (prepare) self->rows = rows;
  return rows.all == self->rows.all && rows.counted == self->rows.counted ? SKF_OK
                                                                          : changed(self->ctx);
}
