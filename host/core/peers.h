/* Collective steps, for a context that several ranks share.
 *
 * Every step starts with an agreement: an exchange of notes of one fixed size, which say what each
 * rank is about to do. A rank that fails anywhere just returns, and skf_collective_end sends its
 * note of failure. That meets the others at their next step, which fails too and sends nothing
 * more. So no failure can hang the ranks, and neither can two ranks that take different turns. */
#ifndef SKF_CORE_PEERS_H
#define SKF_CORE_PEERS_H

#include <sketchfit/ranks.h>

#include "core/context.h"

/* Small results that travel with the notes. */
typedef struct {
  uint64_t sum;
  int64_t largest;
  uint64_t flags; /* joined by "or" */
} skf_tally;

typedef struct {
  int32_t status;
  int32_t rank; /* the first that the text speaks for; -1 if that goes without saying */
  skf_tally tally;
  char text[480];
} skf_note;

typedef struct skf_peers {
  skf_reducer reducer;
  bool admitted;   /* the current call may read data */
  skf_note failed; /* once the ranks have agreed that the current call failed */
} skf_peers;

/* skf_call_begin and skf_call_end for a call that is collective if the context is shared. Every way
 * out must pass the end, which waits for the GPU. */
skf_status skf_collective_begin(skf_context *ctx);
skf_status skf_collective_end(skf_context *ctx, skf_status status);

/* Lets the current call, which is local, read data on a shared context. */
void skf_admit_local_call(skf_context *ctx);

/* For a call that is not collective, but reads data only through other public calls. The rest are
 * refused when they choose an engine. */
skf_status skf_refuse_if_shared(skf_context *ctx);

/* The rest needs a shared context. `text` lists what must be equal on all ranks, as in
 * skf_ranks_agree. */

/* One agreement, which totals the tally. */
skf_status skf_peers_tally(skf_context *ctx, const char *text, skf_tally *tally);

/* Sets *holds on all ranks if it is set on any. */
skf_status skf_peers_any(skf_context *ctx, const char *text, bool *holds);

/* Also finds the sum of the earlier ranks. */
skf_status skf_peers_place(skf_context *ctx, const char *text, skf_tally *tally, int64_t *before);

/* The reducer's all_reduce and scan. */
skf_status skf_peers_reduce(skf_context *ctx, const char *text, void *record, size_t bytes,
                            skf_merge_function merge, void *state);
skf_status skf_peers_scan(skf_context *ctx, const char *text, void *record, size_t bytes,
                          skf_merge_function merge, void *state);

typedef enum {
  SKF_COMBINE_SUM,     /* in double precision */
  SKF_COMBINE_LARGEST, /* likewise */
  SKF_COMBINE_FILL,    /* each entry has bits that are not zero on one rank at most */
  /* Rank 0's. Ranks may differ in processors and threads, so what each works out from equal inputs
   * agrees only to rounding. */
  SKF_COMBINE_FIRST
} skf_combination;

/* Combines views in place, all in one step. Each has any memory and layout, or NULL data. */
skf_status skf_peers_combine(skf_context *ctx, const char *text, skf_combination how,
                             const skf_matrix *views, int count);

/* Any host struct of 8-byte words as such a view. */
static inline skf_matrix skf_bytes_view(void *data, size_t bytes) {
  return skf_view(data, (int64_t)(bytes / sizeof(double)), 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
}

/* Replaces this rank's rows of each view by all `total`, in host scratch. A view
 * with no columns is left alone. */
skf_status skf_peers_gather(skf_context *ctx, int64_t first, int64_t total, skf_matrix *views,
                            int count);

#endif
