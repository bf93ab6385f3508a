/* One problem whose rows lie on several processes, or ranks. This is the hook that any transport
 * can fill; sketchfit/mpi.h fills it for MPI.
 *
 * On a shared context skf_lstsq, skf_scores, skf_sketch_apply, skf_draw, skf_sample_capacity and
 * skf_accumulator_join are collective: every rank makes the same call, with the same options, on
 * its own rows, which may be none. Rows are numbered through the ranks in order. All ranks get the
 * same status, message and answer; a failure on one is a failure on all. A design has one group,
 * whose outcomes, scores and measure are the rank's own; its other fields describe the whole.
 *
 * The other calls on accumulators, and those that read no data, stay local. The rest are refused:
 * give them a context that is not shared. */
#ifndef SKETCHFIT_RANKS_H
#define SKETCHFIT_RANKS_H

#include <sketchfit/context.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Replaces `later` by its combination with `earlier`, the record of the ranks just before. It is
 * associative, but not commutative. Call it only from the thread that is in the library. */
typedef void (*skf_merge_function)(void *state, const void *earlier, void *later);

/* Records are in host memory, aligned to 8 bytes, and a multiple of 8 bytes long. All ranks give
 * the same length. Returns 0, or an error code of the transport's. */
typedef int (*skf_collective)(void *user, void *record, size_t bytes, skf_merge_function merge,
                              void *state);

/* No record of a scan has more bytes. */
#define SKF_LONGEST_SCAN 32768

typedef struct {
  uint64_t size;               /* sizeof(skf_reducer) */
  int32_t rank, ranks;         /* this process, from 0, and how many there are */
  skf_collective all_reduce;   /* replaces each record by the merge of all, in one bracketing */
  skf_collective scan;         /* by the merge of all earlier ones; rank 0's may become anything */
  void (*release)(void *user); /* called once, when the context is destroyed; may be NULL */
  void *user;
} skf_reducer;

/* Shares the context among the ranks, for the rest of its life. Collective. Pass a context even if
 * its creation failed: all ranks then fail with its message. On failure the context refuses all
 * work, unless it was shared already, and `release` has been called. */
SKF_API skf_status skf_context_share(skf_context *ctx, const skf_reducer *reducer);

/* For a transport that cannot get that far: returns `status`, after which the context refuses all
 * work with this message, unless it was shared already. ctx may be NULL. */
SKF_API skf_status skf_context_refuse(skf_context *ctx, skf_status status, const char *message);

/* This process's rank, and the number of ranks: 0 and 1 unless the context is shared. */
SKF_API int skf_rank(const skf_context *ctx);
SKF_API int skf_rank_count(const skf_context *ctx);

/* Lets the caller's own failures end on all ranks. Collective. If any rank passes a status that has
 * no answer, all return the first such, with its `text` in skf_message. A rank may do that in place
 * of any collective call, which then fails on the others. Otherwise it fails only if the texts
 * differ, and names the first differing item of a list such as "file A.npy; rows 7". `text` may be
 * NULL, and its first 479 bytes count. */
SKF_API skf_status skf_ranks_agree(skf_context *ctx, skf_status status, const char *text);

#ifdef __cplusplus
}
#endif
#endif
