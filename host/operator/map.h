/* A map is an operator opened on one engine, in one dtype, inside a public call. Its data lies in
 * scratch, so it lasts until a rewind to before its opening, and needs no closing. */
#ifndef SKF_OPERATOR_MAP_H
#define SKF_OPERATOR_MAP_H

#include <sketchfit/operator.h>

#include "operator/vectors.h"

typedef struct skf_map {
  skf_engine *engine;
  int64_t rows, cols;
  skf_dtype dtype;
  /* The entries, in the engine's memory and the map's dtype, and in either layout, if the operator
   * is a dense matrix or rows of one. Otherwise its data is NULL. But see skf_map_open_narrow. */
  skf_matrix matrix;

  /* The rest is for the files beside this one. */
  const skf_operator *op; /* NULL for a map of a matrix */
  const struct skf_operator_kind *kind;
  struct skf_map *parts; /* one for each of the operator's */
  void *own;
} skf_map;

/* Shape, bounds, dtype and memory. */
skf_operator_info skf_info_of(const skf_operator *op);

/* skf_engine_for_views, for a call that applies `op`, or its adjoint, to about `products` vectors.
 * `views` are the call's other arguments, the `inputs` first. op may be the caller's NULL. */
skf_status skf_engine_for_operator(skf_context *ctx, const skf_operator *op, double products,
                                   const char *const *names, const skf_matrix *views, int inputs,
                                   int count, skf_engine **engine);

/* `dtype` is that of the vectors. It fails, with a message for the user, if they are real and the
 * operator is not. Entries are uploaded or converted as needed, but not checked for being finite.
 */
skf_status skf_map_open(skf_engine *engine, const skf_operator *op, skf_dtype dtype, skf_map *map);

/* For products with a few vectors at a time. On the CPU, a dense matrix in single precision is then
 * not copied to double: `matrix` stays narrow, and `multiply` and `move` widen what they read. */
skf_status skf_map_open_narrow(skf_engine *engine, const skf_operator *op, skf_dtype dtype,
                               skf_map *map);

/* As skf_map_open, for a matrix in any layout and memory, with no operator around it. */
skf_status skf_map_of_matrix(skf_engine *engine, skf_matrix a, skf_dtype dtype, skf_map *map);

/* y = A x and y = A^H x. x and y are blocks WITH NO GAPS, of the map's dtype and any number of
 * columns, and do not overlap. Only a callback in host memory makes these wait for the device. */
skf_status skf_map_apply(const skf_map *map, skf_matrix x, skf_matrix y);
skf_status skf_map_adjoint(const skf_map *map, skf_matrix x, skf_matrix y);

/* Writes the columns that `indices`, in host memory, names to a block with no gaps. Unless the map
 * has a `matrix`, each costs a product. */
skf_status skf_map_columns(const skf_map *map, const int64_t *indices, skf_matrix to);

/* The norm of each column, to host memory, at any scale of the entries. They are exact where the
 * structure gives them or a side is short. Otherwise 32 adjoint products estimate them, each to
 * about 13%, and *exact, unless NULL, is cleared. SKF_NON_FINITE if the operator is not finite. */
skf_status skf_map_column_norms(const skf_map *map, double *norms, bool *exact);

/* The same for scaling the columns before an iteration. With `uniform` the caller wants only the
 * largest, for which a lower bound on the map's norm may stand in. */
skf_status skf_map_column_sizes(const skf_map *map, bool uniform, double *norms);

/* Fills a block of one column with standard normal numbers, which depend on `number`. They are the
 * same on every device but for rounding. */
skf_status skf_write_probe(skf_engine *engine, int64_t number, skf_matrix to);

#endif
