/* A pass as its kernels see it. Everything is real: a complex column is two columns, and a complex
 * factor z is the block [re z, im z; -im z, re z], which keeps P upper triangular.
 *
 * Columns go in "groups" of 16, the height of the tensor core's tile. Lane (g, t) of a warp is lane
 * 4 g + t. */
#ifndef SKF_CUDA_PASS_PROBLEM_H
#define SKF_CUDA_PASS_PROBLEM_H

#include <cuda_runtime.h>

#include <initializer_list>

#include "common/rows.h"

namespace skf {

constexpr int GROUP = 16;
/* X, the scale and P are padded to whole bands of this many columns. */
constexpr int BAND = 64;
/* Right-hand sides in one launch. */
constexpr int MOST_SIDES = 8;
/* What one plain accumulator may take. */
constexpr int MOST_ADDITIONS = 1024;

/* Steps are in bytes. `split` is 1 if the columns are the parts of complex entries, else 0. */
struct Columns {
  const char *data;
  int64_t row_step, entry_step;
  int count, split, real_bytes;
  bool by_rows; /* whether neighbours in a row, not in a column, are neighbours in memory */

  __host__ __device__ int64_t offset(int64_t row, int column) const {
    return row * row_step + (column >> split) * entry_step + (column & split) * real_bytes;
  }
  __host__ __device__ const char *address(int64_t row, int column) const {
    return data + offset(row, column);
  }
};

/* Rows of [M T], and what a kernel needs to find their E and Q. */
struct Problem {
  Columns a, b, weights; /* weights.count is 0 or 1 */
  int64_t rows;
  int lead; /* columns before those of a; the first holds lead_value, any second one zeros */
  double lead_value;
  int unknowns, padded;               /* columns of M, and that rounded up to whole bands */
  int sides;                          /* columns of E; T has b.count <= sides of them */
  const double *x;                    /* padded x sides, or NULL for zeros */
  const double *scale, *target_scale; /* of M and of T, or both NULL */
  const double2 *triangle;            /* P as triangle.cuh holds it, or NULL */

  __host__ __device__ bool single() const { return a.real_bytes == sizeof(float); }
  __host__ __device__ int groups() const { return unknowns ? (unknowns + GROUP - 1) / GROUP : 1; }
};

inline Problem row_range(Problem problem, int64_t first, int64_t count) {
  for (Columns *columns : {&problem.a, &problem.b, &problem.weights})
    if (columns->count) columns->data = columns->address(first, 0);
  problem.rows = skf_min(count, problem.rows - first);
  return problem;
}

/* At most MOST_SIDES right-hand sides, from an even `first`. */
inline Problem side_range(Problem problem, int first) {
  problem.sides = (int)skf_min(problem.sides - first, MOST_SIDES);
  problem.b.count = (int)skf_max(skf_min(problem.b.count - first, MOST_SIDES), 0);
  if (problem.b.count) problem.b.data = problem.b.address(0, first);
  if (problem.x) problem.x += (int64_t)first * problem.padded;
  if (problem.scale) problem.target_scale += first;
  return problem;
}

/* A Gram matrix is held as its blocks of GROUP x GROUP on and above the diagonal, each by columns.
 * This finds entry (i, j) of such a block. */
SKF_INLINE int64_t triangular_index(int64_t i, int64_t j) { return j * (j + 1) / 2 + i; }
SKF_INLINE int64_t gram_index(int i, int j) {
  return triangular_index(i / GROUP, j / GROUP) * GROUP * GROUP + j % GROUP * GROUP + i % GROUP;
}
SKF_INLINE int64_t gram_length(int groups) { return triangular_index(0, groups) * GROUP * GROUP; }

/* Each right-hand side has its column of the gradient, in whole groups, and then its square. */
SKF_INLINE int64_t side_length(int groups) { return (int64_t)groups * GROUP + 1; }

/* Within each band, a half-precision copy of M has column j in this place, and vice versa. */
SKF_INLINE int half_column(int j) { return j / BAND * BAND + j % 8 * 8 + j % BAND / 8; }

} // namespace skf
#endif
