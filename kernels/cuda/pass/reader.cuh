/* Entries of [M T] read straight from global memory, by the kernels for many columns. */
#ifndef SKF_CUDA_PASS_READER_CUH
#define SKF_CUDA_PASS_READER_CUH

#include "cuda/pass/lane.cuh"
#include "cuda/pass/problem.h"

namespace skf {
namespace {

/* ROWS rows in succession, of a problem that has some. Columns past the last read as zero. Rows
 * past the last repeat it, with no weight. Loading never waits; converting does. */
template <class Real, int ROWS> class RowReader {
public:
  __device__ RowReader(const Problem &of, int64_t row)
      : problem(of), first(skf_min(row, of.rows - 1)),
        present((int)skf_max(skf_min(ROWS, of.rows - row), 0)) {
    load(problem.weights, 0, 0, weights);
  }

  /* COUNT columns of M, an even `stride` apart. */
  template <int COUNT>
  __device__ void read_unknowns(int column, int stride, double (&values)[COUNT][ROWS]) const {
    Real raw[COUNT][ROWS];
    load(problem.a, column - problem.lead, stride, raw);
    for (int i = 0; i < ROWS; i++)
      if (column == 0 && problem.lead) raw[0][i] = (Real)problem.lead_value;
    convert(raw, problem.scale ? problem.scale + column : nullptr, stride, values);
  }

  __device__ void load_target(int side, Real (&raw)[1][ROWS]) const {
    load(problem.b, side, 0, raw);
  }
  __device__ void convert_target(int side, const Real (&raw)[1][ROWS],
                                 double (&values)[1][ROWS]) const {
    convert(raw, problem.scale ? problem.target_scale + side : nullptr, 0, values);
  }

private:
  template <int COUNT>
  __device__ void load(const Columns &source, int column, int stride,
                       Real (&raw)[COUNT][ROWS]) const {
    const int64_t across = (stride >> source.split) * source.entry_step;
    int64_t start = source.offset(first, column);
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
      if (i > 0 && i < present) start += source.row_step;
      int64_t offset = start;
#pragma unroll
      for (int j = 0; j < COUNT; j++, offset += across) {
        bool exists = (unsigned)(column + j * stride) < (unsigned)source.count;
        raw[j][i] = exists ? *(const Real *)(source.data + offset) : 0;
      }
    }
  }

  template <int COUNT>
  __device__ void convert(const Real (&raw)[COUNT][ROWS], const double *scale, int stride,
                          double (&values)[COUNT][ROWS]) const {
    for (int j = 0; j < COUNT; j++)
      for (int i = 0; i < ROWS; i++) values[j][i] = raw[j][i];
    if (problem.scale)
      for (int j = 0; j < COUNT; j++)
        for (int i = 0; i < ROWS; i++) values[j][i] *= scale[j * stride];
    if (!problem.weights.count && present == ROWS) return;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
      double root = i >= present ? 0 : problem.weights.count ? sqrt((double)weights[0][i]) : 1;
      for (int j = 0; j < COUNT; j++) values[j][i] *= root;
    }
  }

  const Problem &problem;
  int64_t first;
  int present;
  Real weights[1][ROWS];
};

/* Asks for every 32 bytes of 16 rows of a band of `a` to be brought to L2. */
__device__ __forceinline__ void prefetch_band(const Problem &problem, int64_t top, int band) {
  const Columns &a = problem.a;
  const Lane lane;
  int64_t row = top + 4 * lane.t + (a.by_rows ? lane.g % 4 : lane.g % 2 * 2);
  int column = band * BAND + (a.by_rows ? lane.g / 4 * 4 : lane.g);
  if (row >= problem.rows) return;
  int64_t offset = a.offset(row, column);
#pragma unroll
  for (int j = 0; j < BAND; j += 8, offset += (8 >> a.split) * a.entry_step)
    if (column + j < a.count) prefetch_l2(a.data + offset);
}

} // namespace
} // namespace skf
#endif
