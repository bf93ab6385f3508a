/* The table of operations that the algorithms are written against, once for all devices.
 *
 * A "work matrix" is column-major, SKF_FLOAT64 or SKF_COMPLEX128, has any leading dimension, and
 * lies in the back end's own memory. Plain pointers (double *) are host memory. Any dimension may
 * be 0. Operations may run asynchronously, in order, but have read their host inputs and written
 * their host outputs when they return. Equal inputs give equal bits. */
#ifndef SKF_BACKEND_H
#define SKF_BACKEND_H

#include <sketchfit/context.h>

#include "common/batch.h"
#include "common/rows.h"
#include "common/sketch.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SKF_TRY(call)                                                                              \
  do {                                                                                             \
    skf_status tried_ = (call);                                                                    \
    if (tried_ != SKF_OK) return tried_;                                                           \
  } while (0)

/* A position in the scratch stacks, one for each skf_memory. */
typedef struct {
  struct skf_slab *slab[3];
  size_t used[3];
} skf_mark;

/* What the context does for a back end. All working memory comes from `scratch`: 256-byte aligned,
 * uninitialised, and valid until a rewind to an earlier mark. An operation rewinds what it took
 * (pass_begin leaves that to its caller); after an error it may simply return. */
typedef struct {
  skf_context *ctx;
  skf_status (*scratch)(skf_context *ctx, skf_memory memory, size_t bytes, void **data);
  skf_mark (*mark)(skf_context *ctx);
  void (*rewind)(skf_context *ctx, skf_mark mark);
  /* Records the message and returns the status. */
  skf_status (*fail)(skf_context *ctx, skf_status status, const char *format, ...)
      __attribute__((format(printf, 3, 4)));
  /* Fails if the caller wants to stop. A long operation asks now and then, on the calling thread.
   */
  skf_status (*poll)(skf_context *ctx);
} skf_services;

/* Each back end defines its own. */
typedef struct skf_device_state skf_device_state;

/* Where the algorithms should change course on this device. */
typedef struct {
  int64_t algebra_columns; /* from this many unknowns, factors stay in this back end's memory */
  int64_t coarse_columns;  /* from this many, SKF_PASS_COARSE repays; INT64_MAX if not offered */
} skf_traits;

typedef enum {
  SKF_PASS_GRAM,     /* gram, gradient and squares */
  SKF_PASS_GRADIENT, /* gradient and squares */
  /* As SKF_PASS_GRAM with no preconditioner, but `gram` needs only fp16's accuracy. `scale` brings
   * typical entries of M near 1; far larger ones may make `gram` non-finite. */
  SKF_PASS_COARSE
} skf_pass_kind;

/* One read of the rows. With [M T] as in skf_rows, Q = M P^-1 and E = T - M X, it sums in double
 *
 *   gram = Q^H Q (both triangles),  gradient = Q^H E,  squares[j] = |column j of E|^2.
 *
 * - P^-1 is applied by substitution. An explicit inverse, even of a small diagonal block, is not
 *   stable enough. E comes from M, not from Q.
 * - No plain accumulator takes more than 1,024 additions: sum in levels, or with compensation.
 * - NaN, infinity and negative weights must reach gram's diagonal or squares as non-finite values,
 *   whatever the weight of their row.
 *
 * The matrices are work matrices, except that they may also be in host memory. They and `scale`
 * stay valid until pass_end. */
typedef struct {
  skf_pass_kind kind;
  int64_t unknowns;    /* n, the columns of M */
  int64_t targets;     /* the columns of T; 0 or more */
  const double *scale; /* n + targets powers of two, or NULL */
  /* n x n, upper triangular with a real diagonal; data is NULL for none. SKF_PASS_GRAM only. */
  skf_matrix preconditioner;
  /* n x k, where k is `targets` or one more: a column that T lacks counts as zero. */
  skf_matrix x;
  int64_t budget; /* bytes of scratch to stay within, beside a few matrices of the outputs' sizes */

  /* Written by pass_end. */
  skf_matrix gram;     /* n x n */
  skf_matrix gradient; /* n x k */
  double *squares;     /* k */
  int64_t *used_rows;  /* how many have nonzero weight, leaving out those of a penalty */
} skf_pass;

/* What `inspect` finds in a block. Columns count through [lead a b], and the weights come last. */
typedef struct {
  /* The first entry, in row order, that is not finite or is a negative weight; row -1 if none. */
  int64_t bad_row, bad_column;
  int64_t used_rows; /* as in skf_pass */
} skf_findings;

typedef enum {
  SKF_TRIANGLE_MULTIPLY,     /* b = alpha R b */
  SKF_TRIANGLE_SOLVE,        /* b = alpha R^-1 b */
  SKF_TRIANGLE_SOLVE_ADJOINT /* b = alpha R^-H b */
} skf_triangle_action;

/* Defined in common/draw.h. */
struct skf_values;
struct skf_score_index;
struct skf_coins;
struct skf_chance_sums;
struct skf_draw_job;

#define SKF_BACKEND_VERSION 1

typedef struct {
  uint32_t version;  /* SKF_BACKEND_VERSION */
  skf_memory memory; /* where its work matrices and row blocks lie */

  /* ---- Devices. `services` outlives the state. With no device, `count` fails and says why. */
  skf_status (*count)(const skf_services *services, int *count);
  skf_status (*describe)(const skf_services *services, int index, skf_device_info *info);
  skf_status (*open)(const skf_services *services, int index, skf_device_state **state,
                     skf_traits *traits);
  void (*close)(skf_device_state *state);

  /* ---- Only for a back end with its own memory; NULL on the CPU. */
  /* Bracket each public call: `enter` makes the device current and orders work on `stream`, after
   * any left on an earlier stream, and says if that is being captured into a graph; `leave`
   * restores the caller's device, and with `wait` first finishes all work and uploads. Every
   * operation below is called between the two. */
  skf_status (*enter)(skf_device_state *state, void *stream, bool *capturing);
  skf_status (*leave)(skf_device_state *state, bool wait);
  /* SKF_DEVICE or SKF_PINNED; NULL when there is no room. `release` waits for work in flight. */
  void *(*allocate)(skf_device_state *state, skf_memory memory, size_t bytes);
  void (*release)(skf_device_state *state, skf_memory memory, void *data);
  /* Whether `data` can be read as memory of this kind: by this device's kernels, or by the host. */
  bool (*reachable)(skf_device_state *state, const void *data, skf_memory memory);
  /* Starts copying `count` <= 3 host views to device views of the same shape, layout and dtype,
   * after the work queued so far and alongside later work. It returns at once, also for pageable
   * memory. Work queued after upload_finish sees the copies. One upload runs at a time. `staging`
   * is pinned scratch, the same for a whole series of uploads. */
  skf_status (*upload_start)(skf_device_state *state, const skf_matrix *from, const skf_matrix *to,
                             int count, void *staging, size_t staging_bytes);
  skf_status (*upload_finish)(skf_device_state *state);

  /* ---- Rows, which lie in the back end's memory. */
  /* Blocks of one pass agree in unknowns, targets and being complex, and may differ in the rest.
   * Between begin and end, only pack, copy and the uploads may be called besides. */
  skf_status (*pass_begin)(skf_device_state *state, const skf_pass *pass);
  skf_status (*pass_rows)(skf_device_state *state, const skf_rows *rows);
  skf_status (*pass_end)(skf_device_state *state);
  /* Writes [M T] to a work matrix: all of its rows, or those that `strata` draws. */
  skf_status (*pack)(skf_device_state *state, const skf_rows *rows, const skf_strata *strata,
                     const double *scale, skf_matrix packed);
  /* maxima[j] is the largest real or imaginary part, in magnitude, in column j of unscaled [M T].
   * A product of nonzero factors that underflows counts as DBL_TRUE_MIN, and one that overflows as
   * infinity. With a bad entry, maxima and used_rows mean nothing. */
  skf_status (*inspect)(skf_device_state *state, const skf_rows *rows, double *maxima,
                        skf_findings *findings);

  /* ---- Algebra, on work matrices of one dtype. */
  /* Views of any one shape, layout and dtype, each in host memory or the back end's. */
  skf_status (*copy)(skf_device_state *state, skf_matrix from, skf_matrix to);
  /* to = diag(left) from diag(right) + diag(diagonal). NULL factors are ones, a NULL diagonal is
   * zeros, and so is a `from` with NULL data. `to` may be `from`, and need not be square. */
  skf_status (*rescale)(skf_device_state *state, const double *left, skf_matrix from,
                        const double *right, const double *diagonal, skf_matrix to);
  /* to += alpha from */
  skf_status (*add)(skf_device_state *state, double alpha, skf_matrix from, skf_matrix to);
  /* c = alpha a b + beta c, or with a^H. With beta 0, c is not read. */
  skf_status (*multiply)(skf_device_state *state, double alpha, skf_matrix a, bool adjoint,
                         skf_matrix b, double beta, skf_matrix c);
  /* r is upper triangular. A singular r gives non-finite values, not an error. */
  skf_status (*triangular)(skf_device_state *state, skf_triangle_action action, double alpha,
                           skf_matrix r, skf_matrix b);
  /* Replaces Hermitian h by upper triangular C, zero below the diagonal, with C^H C = h. Clears
   * *factored, leaving h undefined, unless every pivot is positive and finite. */
  skf_status (*cholesky)(skf_device_state *state, skf_matrix h, bool *factored);
  /* Euclidean norms, by plain sums of squares: callers keep their matrices in range. */
  skf_status (*column_norms)(skf_device_state *state, skf_matrix m, double *norms);
  /* Replaces m by Q^H m, where Householder reflections Q make its first `columns` <= m.rows columns
   * upper triangular. In those columns, zeros are written below the diagonal down to row `columns`,
   * and the rows after that are left undefined. */
  skf_status (*householder)(skf_device_state *state, skf_matrix m, int64_t columns);

  /* ---- Scores. */
  /* squares[i] = |row i of [M T] W|^2, for a block that is not empty. W is a work matrix with some
   * columns, or has NULL data for the identity. With `upper` it holds zeros below its diagonal,
   * which need not be multiplied. NaN, infinity and a negative weight make that row's result
   * non-finite. `squares` is in the back end's memory; `budget` is as in skf_pass. */
  skf_status (*row_squares)(skf_device_state *state, const skf_rows *rows, const double *scale,
                            skf_matrix w, bool upper, int64_t budget, double *squares);

  /* ---- Batches of small problems: see common/batch.h. */
  /* The most columns of A and B together that a member may have. */
  int64_t (*batch_width)(skf_device_state *state, skf_dtype dtype);
  /* Writes every member's status, and the outputs of all that are not SKF_MEMBER_LARGE. On a GPU it
   * only launches kernels, with the job passed by value and in a number that does not follow the
   * count: no scratch, copy or wait, so that a captured graph refers to the caller's memory alone.
   */
  skf_status (*solve_batch)(skf_device_state *state, const skf_batch_job *job);
  /* Copies to->a.rows of a member's rows, from to->first_row on, to views of any layout in the back
   * end's memory: skf_gather_entry for each row, and each column up to and including the weights'.
   */
  skf_status (*gather)(skf_device_state *state, const skf_member *member, const skf_rows *to);

  /* ---- Sketches: see common/sketch.h. Blocks are not empty, and `to` is a work matrix. */
  /* to = S [M T], or with `add` to += S [M T], where S has entries +-1 / sqrt(bands). NaN, infinity
   * and negative weights reach `to` as non-finite values. */
  skf_status (*sparse_sketch)(skf_device_state *state, skf_sparse_sign sketch, const skf_rows *rows,
                              const double *scale, bool add, skf_matrix to);
  /* Adds sqrt(w) times each picked row of [M T] that the block has to its own row of `to`. */
  skf_status (*add_picks)(skf_device_state *state, skf_picks picks, const skf_rows *rows,
                          const double *scale, skf_matrix to);
  /* Fills `to` by skf_write_normals. Column j is for row first_row + j of the data. */
  skf_status (*draw_normals)(skf_device_state *state, uint64_t seed, int64_t first_row,
                             skf_matrix to);

  /* ---- Draws: see common/draw.h. The structs are in host memory, and their arrays in the back
   * end's. All back ends give the same bits. */
  /* Fills the arrays and the summary, in one read of at least one score. Any bits may be given: if
   * top_exponent reaches SKF_BAD_EXPONENT, the rest means nothing. */
  skf_status (*index_scores)(skf_device_state *state, struct skf_score_index *index);
  /* skf_add_chance over all the scores, starting from zeros. */
  skf_status (*sum_chances)(skf_device_state *state, const struct skf_values *scores,
                            const struct skf_coins *coins, struct skf_chance_sums *sums);
  /* On a GPU this is one launch, with no wait. */
  skf_status (*draw)(skf_device_state *state, const struct skf_draw_job *job);

  /* ---- Further tables, each defined in its own header of this folder. */
  const struct skf_vector_ops *vectors;       /* vectors.h: the steps of iterative solvers */
  const struct skf_sparse_ops *sparse;        /* sparse.h: compressed rows */
  const struct skf_transform_ops *transforms; /* transforms.h: Fourier, Hadamard and wavelets */
  const struct skf_selection_ops *selection;  /* selection.h: thresholds and pursuit */
  const struct skf_basis_ops *bases;          /* basis.h: polynomial and other bases */
} skf_backend;

const skf_backend *skf_cpu_backend(void);

/* For finite, square work matrices in host memory: replaces m = U diag(values) V^H by U. The values
 * descend. It is rarely needed, so every back end relies on this one. */
skf_status skf_cpu_svd(const skf_services *services, skf_matrix m, double *values, skf_matrix v);

/* The CUDA module's one exported symbol. */
SKF_API const skf_backend *skf_cuda_backend(void);

#ifdef __cplusplus
}
#endif
#endif
