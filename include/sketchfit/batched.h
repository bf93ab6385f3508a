/* Many small least-squares problems in one call. */
#ifndef SKETCHFIT_BATCHED_H
#define SKETCHFIT_BATCHED_H

#include <sketchfit/context.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One matrix for each member of a batch. Make it with one of the functions below, or fill it in:
 * entry (i, j) of member p is data[p * member_stride + i * row_stride + j * col_stride]. */
typedef struct {
  void *data;
  int64_t rows, cols;
  /* In entries, and not negative. A member_stride of 0 shares one matrix among all members. */
  int64_t member_stride, row_stride, col_stride;
  /* In place of data and member_stride: member p starts at pointers[p]. */
  void *const *pointers;
  /* In place of data and the strides: member p is views[p], of at most rows x cols. */
  const skf_matrix *views;
  skf_dtype dtype;
  skf_memory memory; /* of the entries, and of the array of pointers or views */
} skf_batch;

/* A host array of shape (count, rows, cols) with no gaps: in C's order for SKF_ROW_MAJOR, and in
 * Fortran's, where the member varies fastest, for SKF_COLUMN_MAJOR. */
SKF_API skf_batch skf_batch_array(const void *data, int64_t count, int64_t rows, int64_t cols,
                                  skf_layout layout, skf_dtype dtype);

/* Matrices like `first`, `stride` entries apart. With a stride of 0 all members share `first`. */
SKF_API skf_batch skf_batch_strided(skf_matrix first, int64_t stride);

/* Member p is column p of `matrix`. */
SKF_API skf_batch skf_batch_columns(skf_matrix matrix);

/* Matrices like `model`, whose data is ignored, at pointers[0], pointers[1] and so on. */
SKF_API skf_batch skf_batch_pointers(skf_matrix model, void *const *pointers);

/* Members of different sizes, none with more rows or columns than `largest`, which also gives the
 * dtype and memory. When A has this form, the other batches may have any: a member then uses the
 * leading rows and columns of its matrix, and leaves the rest alone. */
SKF_API skf_batch skf_batch_views(skf_matrix largest, const skf_matrix *views);

/* Makes each member a list of rows of its A, B and weights, which are usually shared. Rows may
 * repeat. Member p owns positions starts[p] up to starts[p + 1] of `indices` and `weights`. */
typedef struct {
  const int64_t *indices; /* NULL: position i is row i, so that members are runs of rows */
  const void *weights;    /* real, in A's precision; they multiply any others. NULL: ones */
  const int64_t *starts;  /* count + 1 of them. NULL: starts[p] is p * longest */
  int64_t longest;        /* no member has more positions */
  int64_t total;          /* positions in all: the length of `indices` and `weights` */
} skf_row_lists;

/* Every array named here lies in the same memory as A. A member has m rows, n columns and k
 * right-hand sides; k is the same for all. */
typedef struct {
  uint64_t size; /* sizeof(skf_batched_options) */
  /* m x 1, real, in A's precision and not negative: minimises the sum of w |r|^2. A mask is weights
   * of 0 and 1. */
  const skf_batch *weights;
  const skf_row_lists *lists;
  double ridge;         /* adds ridge |x|^2 */
  const double *ridges; /* one for each member, added to `ridge` */
  int32_t check;        /* nonzero: solve every member again by LAPACK on the CPU, and compare */
  int32_t reserved;     /* 0 */

  /* Outputs, all optional, with the meanings they have in skf_lstsq. The arrays hold one value for
   * each member. A member whose data is at fault gets rank 0, and NaN in X and the rest. With fewer
   * rows of nonzero weight than unknowns, a member's condition covers the error of unscaled X, and
   * its minimum_norm is 0 if that leaves no digit. */
  int32_t *statuses; /* skf_status values */
  int32_t *ranks;
  int32_t *minimum_norms;
  double *conditions;
  double *residual_norms;           /* k for each member: [p * k + j] */
  const skf_batch *standard_errors; /* n x k, real, in A's precision */
  /* n x n, upper triangular with a diagonal that is real and not negative, and with zeros below:
   * R^H R = A^H W A + ridge I. */
  const skf_batch *r;
} skf_batched_options;

typedef struct {
  uint64_t size;               /* sizeof(skf_batched_report) */
  int64_t count;               /* of members */
  int64_t deficient;           /* members with SKF_RANK_DEFICIENT */
  int64_t failed;              /* members without an answer */
  int64_t first_failed;        /* -1 if none */
  double seconds;              /* the solve, without the check */
  double check_difference;     /* of the worst member; NaN unless checked */
  double check_backward_error; /* likewise */
  skf_status status;
  skf_device device; /* SKF_DEVICE_CPU or SKF_DEVICE_CUDA */
  int32_t device_index;
  /* Nonzero if every member was tried and the outputs are written, though some may have failed. */
  int32_t complete;
} skf_batched_report;

/* Solves `count` problems as skf_lstsq would. A, B and X share one dtype, and everything lies in
 * one memory: the host's or the GPU's. Inputs are left unchanged, and outputs may not overlap them
 * or each other. options and report may be NULL; otherwise set their `size` first.
 *
 * A member fails alone: with SKF_NON_FINITE; with SKF_INVALID_ARGUMENT for a negative weight or
 * ridge, a row out of range or a view that does not fit; with SKF_NOT_CONVERGED if its X is out of
 * range or, with too few rows, may have no right digit. The call returns the status of the first
 * member that failed, and skf_message names it. If none did, it returns SKF_RANK_DEFICIENT if any
 * member is, and otherwise SKF_OK.
 *
 * The exception is a call on device memory with `statuses`, no report and no check, whose sizes are
 * within skf_batched_limits. It only queues kernels on the context's stream and returns SKF_OK, so
 * read `statuses` once they have run. It allocates nothing, and can be captured in a CUDA graph
 * that stays valid whatever the context does later. */
SKF_API skf_status skf_lstsq_batched(skf_context *ctx, int64_t count, const skf_batch *a,
                                     const skf_batch *b, const skf_batched_options *options,
                                     const skf_batch *x, skf_batched_report *report);

/* The most rows (m), and columns of A and B together (n + k), that the batch kernels take for data
 * in this memory. Larger members are solved one after another, as skf_lstsq does. */
SKF_API skf_status skf_batched_limits(skf_context *ctx, skf_memory memory, skf_dtype dtype,
                                      int64_t *rows, int64_t *columns);

#ifdef __cplusplus
}
#endif
#endif
