/* One accumulator from those of all the ranks. */
#include <inttypes.h>
#include <stdio.h>

#include "core/peers.h"
#include "lstsq/algebra.h"
#include "lstsq/shared.h"
#include "lstsq/stream/accumulator.h"

static skf_matrix waiting_view(const skf_accumulator *self) {
  return skf_view(self->waiting, self->waiting_rows, self->cols + self->targets + 1, SKF_ROW_MAJOR,
                  self->dtype);
}

/* While the rows are fewer than the unknowns, an accumulator keeps them all as they came. */
static skf_status join_waiting(skf_context *ctx, const skf_accumulator *own, int64_t first,
                               skf_accumulator *joined) {
  skf_matrix rows = waiting_view(own);
  SKF_TRY(skf_peers_gather(ctx, first, joined->rows, &rows, 1));
  SKF_TRY(skf_reserve_waiting(ctx, joined, joined->rows));
  joined->waiting_rows = joined->rows;
  return skf_store(ctx, rows, waiting_view(joined));
}

/* Rank 0's triangle is the one that all keep, so that the accumulators have the same bits. */
static skf_status join_levels(skf_context *ctx, const skf_accumulator *own,
                              skf_accumulator *joined) {
  skf_triangle whole;
  SKF_TRY(skf_accumulated_triangle(&ctx->cpu, own, true, &whole));
  SKF_TRY(skf_join_triangles(&ctx->cpu, &whole));
  const skf_matrix views[] = {whole.top, skf_as_column(whole.residuals, own->targets)};
  SKF_TRY(skf_peers_combine(ctx, "the joined triangle", SKF_COMBINE_FIRST, views, 2));
  return skf_keep_triangle(ctx, joined, &whole, 0);
}

static skf_status join(skf_context *ctx, const skf_accumulator *own, skf_accumulator **made) {
  if (!own || !made) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "own or joined is NULL");
  if (!ctx->peers)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "joining accumulators needs a shared context");
  SKF_TRY(skf_new_accumulator(ctx, own, made));
  skf_accumulator *joined = *made;
  char terms[256];
  snprintf(terms, sizeof terms,
           "the call skf_accumulator_join; dtype %s; %" PRId64 " columns of A; %" PRId64
           " columns of B; intercept %s; method %s",
           skf_dtype_name(own->dtype), own->cols, own->targets, own->lead ? "yes" : "no",
           own->method == SKF_METHOD_QR ? "qr" : "exact");
  skf_tally rows = {.sum = own->rows, .flags = own->weighted}, used = {.sum = own->used_rows};
  int64_t first;
  SKF_TRY(skf_peers_place(ctx, terms, &rows, &first));
  SKF_TRY(skf_peers_tally(ctx, "rows to count", &used));
  joined->rows = (int64_t)rows.sum;
  joined->used_rows = (int64_t)used.sum;
  joined->weighted = rows.flags != 0;
  if (!joined->rows) return SKF_OK;
  return joined->rows < skf_accumulator_unknowns(own) ? join_waiting(ctx, own, first, joined)
                                                      : join_levels(ctx, own, joined);
}

skf_status skf_accumulator_join(skf_context *ctx, const skf_accumulator *own,
                                skf_accumulator **joined) {
  if (joined) *joined = NULL;
  SKF_TRY(skf_collective_begin(ctx));
  skf_status status = skf_collective_end(ctx, join(ctx, own, joined));
  if (status == SKF_OK || !joined) return status;
  skf_accumulator_destroy(*joined);
  *joined = NULL;
  return status;
}
