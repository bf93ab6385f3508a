/* Least squares in one pass over rows that arrive a block at a time. */
#ifndef SKETCHFIT_STREAM_H
#define SKETCHFIT_STREAM_H

#include <sketchfit/lstsq.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Holds what a solve needs of all the rows added so far, with the accuracy of Householder QR: a few
 * triangular factors, and the latest rows while they are too few to be worth factoring. It lies in
 * ordinary host memory and belongs to no context, so each call may use another. A call that fails
 * leaves it as it was. Only calls that take it as const may run at the same time. */
typedef struct skf_accumulator skf_accumulator;

typedef struct {
  uint64_t size;     /* sizeof(skf_accumulator_options) */
  int32_t intercept; /* nonzero: a column of ones precedes A, so X has one more row, its first */
  skf_method method; /* SKF_METHOD_EXACT or SKF_METHOD_QR */
} skf_accumulator_options;

typedef struct {
  uint64_t size;         /* sizeof(skf_accumulator_info) */
  int64_t rows;          /* added so far: where a resumed run goes on */
  int64_t used_rows;     /* those of nonzero weight */
  int64_t cols, targets; /* of A, without the intercept, and of B */
  const void *note;      /* valid until the note is replaced or the accumulator destroyed */
  uint64_t note_bytes;
  skf_dtype dtype;
  skf_method method;
  int32_t intercept;
  int32_t reserved;
} skf_accumulator_info;

/* For rows of A with `cols` columns and of B with `targets`. options may be NULL. On failure
 * *created is NULL. */
SKF_API skf_status skf_accumulator_create(skf_context *ctx, int64_t cols, int64_t targets,
                                          skf_dtype dtype, const skf_accumulator_options *options,
                                          skf_accumulator **created);

/* accumulator may be NULL. */
SKF_API void skf_accumulator_destroy(skf_accumulator *accumulator);

/* Adds any number of rows, even one or none. Each view has its own layout and memory, and may be
 * reused on return. `weights` is as in skf_lstsq_options; NULL stands for ones. A message about a
 * bad entry counts rows from the first one ever added. */
SKF_API skf_status skf_accumulator_add(skf_context *ctx, skf_accumulator *accumulator,
                                       const skf_matrix *a, const skf_matrix *b,
                                       const skf_matrix *weights);

/* Adds the rows of `other`, which has the same columns, targets, dtype and intercept, and is left
 * unchanged. Merging into an empty accumulator makes a copy, but for the note. */
SKF_API skf_status skf_accumulator_merge(skf_context *ctx, skf_accumulator *accumulator,
                                         const skf_accumulator *other);

/* Makes on every rank of a shared context (see sketchfit/ranks.h) the same new accumulator, with
 * the rows of all their own ones, which are left unchanged. It has no note. Collective; on failure
 * *joined is NULL. */
SKF_API skf_status skf_accumulator_join(skf_context *ctx, const skf_accumulator *own,
                                        skf_accumulator **joined);

/* Inserts, drops and reorders columns of A, as if the rows so far had come that way. A then has
 * `cols` columns, and column j is the old column sources[j], or was zero so far if that is -1. The
 * intercept is not counted, and stays. */
SKF_API skf_status skf_accumulator_select_columns(skf_context *ctx, skf_accumulator *accumulator,
                                                  int64_t cols, const int64_t *sources);

/* Gives what skf_lstsq would for the rows so far; more may be added afterwards. Of the options,
 * which may be NULL, it takes ridge, standard_errors, residual_norms and error_estimates. It
 * refuses weights, a check, a sketch or sample, and an intercept that the accumulator lacks. */
SKF_API skf_status skf_accumulator_solve(skf_context *ctx, const skf_accumulator *accumulator,
                                         const skf_lstsq_options *options, skf_matrix *x,
                                         skf_lstsq_report *report);

/* With W^(1/2) A = Q R for the rows so far, where A includes the intercept and has n columns:
 * - r (n x n) is upper triangular, with a real diagonal that is not negative. A column of zeros in
 *   A gives a row and a column of zeros.
 * - projected (n x targets) is Q^H W^(1/2) B.
 * - remainders, in host memory, has for each target the length of the rest of W^(1/2) B.
 * Each may be NULL. The views lie in any memory, and are in A's dtype or in double precision. */
SKF_API skf_status skf_accumulator_triangle(skf_context *ctx, const skf_accumulator *accumulator,
                                            skf_matrix *r, skf_matrix *projected,
                                            double *remainders);

/* Set info->size first. */
SKF_API skf_status skf_accumulator_describe(skf_context *ctx, const skf_accumulator *accumulator,
                                            skf_accumulator_info *info);

/* Keeps a copy of some bytes of the caller's, which are saved and loaded with the accumulator: for
 * instance what identifies the input, and the place reached in it. */
SKF_API skf_status skf_accumulator_set_note(skf_context *ctx, skf_accumulator *accumulator,
                                            const void *note, uint64_t bytes);

/* Writes a versioned file with a checksum. An old file at `path` is replaced only once the new one
 * is whole and on the disk, so a full disk (SKF_IO_ERROR) or a kill leaves the old one as it was.
 */
SKF_API skf_status skf_accumulator_save(skf_context *ctx, const skf_accumulator *accumulator,
                                        const char *path);

/* A file that is damaged, of another kind or from a newer version is an invalid argument; one that
 * cannot be read is SKF_IO_ERROR. On failure *loaded is NULL. */
SKF_API skf_status skf_accumulator_load(skf_context *ctx, const char *path,
                                        skf_accumulator **loaded);

/* The same bytes as a saved file, in host memory, for sending to another process. With NULL `data`
 * this only sets *bytes to their number; otherwise *bytes is first the room at `data`. */
SKF_API skf_status skf_accumulator_to_bytes(skf_context *ctx, const skf_accumulator *accumulator,
                                            void *data, uint64_t *bytes);
SKF_API skf_status skf_accumulator_from_bytes(skf_context *ctx, const void *data, uint64_t bytes,
                                              skf_accumulator **loaded);

#ifdef __cplusplus
}
#endif
#endif
