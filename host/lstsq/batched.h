/* The parts of the batched solver's host side. All of them run inside an open call. */
#ifndef SKF_LSTSQ_BATCHED_H
#define SKF_LSTSQ_BATCHED_H

#include "lstsq/solve.h"

/* ---- batched.c */

/* Sees every member of a job, in any memory, through to its status, and adds them to the report.
 * Members that fail do not make it fail. */
skf_status skf_solve_section(skf_engine *engine, skf_batch_job job, bool check,
                             skf_batched_report *report);

/* ---- batched_arguments.c */

/* Validates all that can be seen without reading an array, and picks the engine and its limits. */
skf_status skf_read_batch_job(skf_context *ctx, int64_t count, const skf_batch *a,
                              const skf_batch *b, const skf_batched_options *options,
                              const skf_batch *x, skf_batch_job *job, skf_engine **engine);

/* ---- batched_member.c: the host's access to one member, whichever memory it lies in. */

/* The job for some of another's members. */
skf_batch_job skf_job_range(const skf_batch_job *job, int64_t first, int64_t count);

/* Copies between plain arrays; `bytes` is a multiple of 4. */
skf_status skf_copy_bytes(skf_context *ctx, const void *from, skf_memory from_memory, void *to,
                          skf_memory to_memory, int64_t bytes);

/* A job of one member, whose descriptors are copies that the host can read. */
typedef struct {
  skf_batch_job job;
  skf_member member;
  int status; /* from skf_find_member */
  skf_matrix views[6];
  void *pointers[6];
  int64_t starts[2];
  double ridge;
} skf_located;

skf_status skf_locate_member(skf_context *ctx, const skf_batch_job *job, int64_t index,
                             skf_located *located);

/* Whether a slice of a batch can be seen as a matrix, with no copy. */
bool skf_view_slice(const skf_batch *batch, skf_slice slice, int64_t rows, int64_t cols,
                    skf_matrix *view);

/* Copies some of a member's rows to scratch in `memory`. Its weights become their product. */
skf_status skf_gather_rows(skf_context *ctx, const skf_batch_job *job, const skf_member *member,
                           int64_t first, int64_t count, skf_memory memory, skf_rows *rows);

/* Whether all of a member's rows can be seen with no copy. */
bool skf_view_rows(const skf_batch_job *job, const skf_member *member, skf_rows *rows);

/* How many of a member's rows to gather at once. */
int64_t skf_rows_at_once(const skf_context *ctx, const skf_batch_job *job,
                         const skf_member *member);

/* Writes a host matrix to a slice of a batch, if that is present. */
skf_status skf_store_slice(skf_context *ctx, skf_matrix host, const skf_batch *batch,
                           skf_slice slice);

/* ---- batched_faults.c */

/* The first bad entry in a member's rows. */
typedef struct {
  skf_status status; /* SKF_OK if there is none */
  bool in_b;
  char text[128];
} skf_fault;

skf_status skf_find_fault(skf_context *ctx, const skf_batch_job *job, const skf_member *member,
                          skf_fault *fault);

/* Says in fault->text why a member failed with `status`. It may write the member's outputs again.
 */
skf_status skf_describe_failure(skf_engine *engine, const skf_batch_job *job, int64_t index,
                                skf_status status, skf_fault *fault);

/* ---- batched_upload.c */

/* solve_batch on the GPU for a job in host memory. */
skf_status skf_solve_uploaded(skf_context *ctx, const skf_batch_job *job);

/* ---- batched_large.c */

/* Solves the members that are SKF_MEMBER_LARGE in `statuses`, a host copy of the job's, and updates
 * that copy but not the job's own. */
skf_status skf_solve_large(skf_context *ctx, skf_engine *engine, const skf_batch_job *job,
                           int32_t *statuses);

/* ---- batched_check.c */

/* Compares each member that has an answer with LAPACK's, and raises the report's worst measures.
 * The job has ranks, conditions and minimum_norms. Members that differ become SKF_CHECK_FAILED in
 * `statuses`. */
skf_status skf_check_members(skf_context *ctx, const skf_batch_job *job, int32_t *statuses,
                             skf_batched_report *report);

#endif
