/* The inside of an operator, and what each kind provides. Solvers need only map.h. */
#ifndef SKF_OPERATOR_OPERATOR_H
#define SKF_OPERATOR_OPERATOR_H

#include <sketchfit/sparse.h>
#include <stdatomic.h>

#include "operator/map.h"

typedef struct skf_operator_kind {
  /* Sets map->own. The parts are open by then. May be NULL. */
  skf_status (*open)(skf_map *map);
  /* As skf_map_apply and skf_map_adjoint, for blocks with columns. Its scratch is rewound. */
  skf_status (*apply)(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y);
  /* Writes the columns' norms to host memory and sets *found, if they are cheap. May be NULL. */
  skf_status (*column_norms)(const skf_map *map, double *norms, bool *found);
  /* As skf_map_columns in host memory, if that beats products. May be NULL. */
  skf_status (*columns)(const skf_map *map, const int64_t *indices, skf_matrix to);
  /* For a square kind. Replaces weights w of the rows, in host memory, by the sum of w |a|^2 down
   * each column, to within rounding of the largest. May be NULL. */
  skf_status (*weighted_squares)(const skf_map *map, double *squares);
} skf_operator_kind;

struct skf_operator {
  const skf_operator_kind *kind;
  skf_operator_info info;

  bool unitary, diagonal;
  bool flat;          /* info.norm times a unitary matrix whose entries have one magnitude */
  bool prefers_host;  /* a callback in host memory is among its parts */
  bool needs_fourier; /* a Fourier transform is */
  double multiple;    /* unless 0, it is this multiple of its one part */
  double flops;       /* of one product with one vector */
  double host_bytes;  /* that a GPU would have to fetch */
  int depth;
  int64_t part_count;
  skf_operator **parts;
  void *own; /* the kind's own zeroed bytes, which come and go with the operator */
  atomic_long references;
};

/* Starts a public call that creates an operator. */
skf_status skf_begin_operator(skf_context *ctx, skf_operator **op);

/* Ends it, and destroys the operator after a failure. */
skf_status skf_end_operator(skf_context *ctx, skf_status status, skf_operator **op);

/* A real, single-precision operator with no bounds, but for what its parts make it: it holds them,
 * and takes their widest dtype, their memory and the sum of their costs. */
skf_status skf_new_operator(skf_context *ctx, const skf_operator_kind *kind, int64_t rows,
                            int64_t cols, const skf_operator *const *parts, int64_t part_count,
                            double own_bytes, skf_operator **op);

/* Another reference. op may be NULL. */
skf_operator *skf_hold_operator(const skf_operator *op);

/* Notes that the operator refers to these entries. */
void skf_note_entries(skf_operator *op, skf_matrix entries);

/* Checks and sets the bounds that a caller states. */
skf_status skf_set_bounds(skf_context *ctx, skf_operator *op, double alpha, double beta);

/* Makes a caller's view ready for skf_copy, by entering the GPU if it lies there. */
skf_status skf_reach_view(skf_context *ctx, const char *name, skf_matrix view);

/* The narrowest dtype that holds both. */
skf_dtype skf_wider_dtype(skf_dtype first, skf_dtype second);

skf_status skf_map_run(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y);

/* The kind's column_norms, if it has one. */
skf_status skf_map_cheap_norms(const skf_map *map, double *norms, bool *found);

/* Adds to a sum of squares that is held as largest^2 * sum, so that it stays in range. */
static inline void skf_add_square(double value, double *largest, double *sum) {
  double size = fabs(value);
  if (size > *largest) {
    *sum = 1 + *sum * (*largest / size) * (*largest / size);
    *largest = size;
  } else if (size != 0) {
    *sum += (size / *largest) * (size / *largest);
  }
}

/* A block with no gaps, as one with this many rows. */
static inline skf_matrix skf_reshaped(skf_matrix block, int64_t rows) {
  block.cols = block.rows * block.cols / rows;
  block.rows = block.ld = rows;
  return block;
}

/* ---- The bodies of public functions that others build on. */

/* With `own_bytes`, the operator holds the entries. Either way `own` starts with their view. */
skf_status skf_make_dense(skf_context *ctx, skf_matrix a, double own_bytes, skf_operator **op);

skf_status skf_make_sparse(skf_context *ctx, const skf_csr *given, skf_operator **op);

/* Makes a map that of a matrix in any layout and memory. */
skf_status skf_open_matrix(skf_map *map, skf_matrix a);

skf_status skf_make_product(skf_context *ctx, const skf_operator *left, const skf_operator *right,
                            skf_operator **op);

/* NULL indices are 0, 1, 2 and so on. */
skf_status skf_make_entries(skf_context *ctx, int64_t size, int64_t count, const int64_t *indices,
                            const double *weights, skf_operator **op);

/* Row i is factors[i] times row indices[i] of `part`, or of the identity if that is NULL. */
typedef struct {
  int64_t *indices;
  double complex *factors;
  int64_t *firsts, *next, distinct; /* as in skf_picking, and unused if all are distinct */
} skf_picked_rows;

/* The caller fills the indices and factors of *picked, and then calls skf_finish_rows. */
skf_status skf_new_rows(skf_context *ctx, int64_t count, int64_t cols, const skf_operator *part,
                        skf_operator **op, skf_picked_rows **picked);
skf_status skf_finish_rows(skf_context *ctx, skf_operator *op);

/* If `left` only picks entries, makes its product with `right` as one operator. Otherwise *op stays
 * NULL. */
skf_status skf_fuse_rows(skf_context *ctx, const skf_operator *left, const skf_operator *right,
                         skf_operator **op);

#endif
