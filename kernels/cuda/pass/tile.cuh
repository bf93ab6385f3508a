/* A tile of rows in shared memory, and how it becomes [Q E] in place.
 *
 * Every number has a slot of 8 bytes; a float arrives in the first half of its slot. M keeps the
 * layout that it has in global memory, and T, E and the weights lie in columns beside it. Pitches
 * are 4 mod 8 slots, so 4 x 4 patches have no bank conflicts whichever way the lanes walk them. */
#ifndef SKF_CUDA_PASS_TILE_CUH
#define SKF_CUDA_PASS_TILE_CUH

#include "cuda/pass/triangle.cuh"

namespace skf {
namespace {

/* Steps count bytes, which is what a load can add to its address at no cost. */
template <class T> __device__ __forceinline__ T *moved(T *place, int bytes) {
  return (T *)((const char *)place + bytes);
}

constexpr int SLOT = sizeof(double), USUAL_WARPS = 8;

/* Where this is a constant, loops unroll and addresses become immediate. */
struct TileShape {
  bool by_rows;
  int rows, groups;
  int teams; /* sets of warps, one warp to a group, that share out the rows */
  int row_step, column_step, side_step;

  __host__ __device__ constexpr int columns() const { return groups * GROUP; }
  __host__ __device__ constexpr int warps() const { return groups * teams; }
  /* With room to start M one slot late. */
  __host__ __device__ constexpr int m_bytes() const {
    return 2 * SLOT + (by_rows ? rows * row_step : columns() * column_step);
  }
};

__host__ __device__ constexpr TileShape tile_shape(bool by_rows, int rows, int groups,
                                                   int padding = 4) {
  int pitch = ((by_rows ? groups * GROUP : rows) + padding) * SLOT;
  return {by_rows,
          rows,
          groups,
          groups < USUAL_WARPS ? USUAL_WARPS / groups : 1,
          by_rows ? pitch : SLOT,
          by_rows ? SLOT : pitch,
          (rows + padding) * SLOT};
}

struct Tile {
  double *m, *beside;
  const TileShape &shape;

  __device__ double *at(int row, int column) const {
    return moved(m, row * shape.row_step + column * shape.column_step);
  }
  /* The weights follow the last right-hand side. */
  __device__ double *side(int row, int column) const {
    return moved(beside, column * shape.side_step) + row;
  }
};

__device__ __forceinline__ double slot_value(double slot, bool single) {
  return single ? __int_as_float((int)__double_as_longlong(slot)) : slot;
}
__device__ __forceinline__ double slot_holding(double value, bool single) {
  return single ? __longlong_as_double(__float_as_int((float)value)) : value;
}

/* Whether M differs from the bytes that arrive. */
__device__ __forceinline__ bool needs_conversion(const Problem &problem) {
  return problem.single() || problem.scale || problem.weights.count;
}

/* The problem's small inputs, in shared memory and for the tile's own columns. */
struct TileInputs {
  const double *x;     /* one column after another */
  const double *scale; /* of the tile's columns, then of T */
  const double2 *triangle;
};

/* Converts 8 rows, and replaces the first `sides` columns of their T by E. Lane (g, t) has row g,
 * and every fourth column from t. */
__device__ __forceinline__ void prepare_rows(const Problem &problem, const Tile &tile,
                                             const TileInputs &inputs, int first, int sides) {
  const Lane lane;
  const int row = first + lane.g, apart = 4 * tile.shape.column_step;
  const bool single = problem.single(), convert = needs_conversion(problem);
  double root = 1;
  if (problem.weights.count) root = sqrt(slot_value(*tile.side(row, problem.sides), single));
  auto converted = [&](double slot, const double *scale) {
    double value = slot_value(slot, single);
    if (problem.scale) value *= *scale;
    return value * root;
  };

#pragma unroll 1
  for (int side = 0; side < sides || (side == 0 && convert); side++) {
    double *entries = tile.at(row, lane.t), fitted[2] = {};
    const double *x = inputs.x + side * tile.shape.columns() + lane.t;
    const double *scale = inputs.scale + lane.t;
    auto take_group = [&](bool raw) {
      double values[4];
      for (int i = 0; i < 4; i++) values[i] = *moved(entries, i * apart);
      for (int i = 0; raw && i < 4; i++) values[i] = converted(values[i], scale + 4 * i);
      for (int i = 0; (!raw || sides) && i < 4; i++) fitted[i % 2] += values[i] * x[4 * i];
      for (int i = 0; raw && i < 4; i++) *moved(entries, i * apart) = values[i];
      entries = moved(entries, 4 * apart);
      x += GROUP;
      scale += GROUP;
    };
    if (side == 0 && convert) {
#pragma unroll 1
      for (int group = 0; group < tile.shape.groups; group++) take_group(true);
    } else {
#pragma unroll 1
      for (int pair = 0; pair < tile.shape.groups / 2; pair++) {
        take_group(false);
        take_group(false);
      }
      if (tile.shape.groups % 2) take_group(false);
    }
    double sum = warp_sum<4>(fitted[0] + fitted[1]);
    if (lane.t == 0 && sides) {
      double target = side < problem.b.count ? *tile.side(row, side) : 0;
      *tile.side(row, side) = (convert ? converted(target, scale + side) : target) - sum;
    }
  }
}

/* As prepare_rows for 16 rows of at most GROUPS, which then become rows of Q. In the commonest case
 * E is found from the copy that the solve needs anyway. */
template <int GROUPS>
__device__ __forceinline__ void prepare_and_solve_rows(const Problem &problem, const Tile &tile,
                                                       const TileInputs &inputs, int first) {
  const bool plain = !needs_conversion(problem) && problem.sides == 1 && problem.b.count == 1;
#pragma unroll 1
  for (int half = 0; half < 2 && !plain; half++)
    prepare_rows(problem, tile, inputs, first + 8 * half, problem.sides);

  const Lane lane;
  double *rows[2] = {tile.at(first + lane.g, lane.t), tile.at(first + 8 + lane.g, lane.t)};
  auto entry = [&](int j, int e) {
    return moved(rows[e / 2], (8 * j + 4 * (e % 2)) * tile.shape.column_step);
  };
  Block m[2 * GROUPS] = {};
#pragma unroll
  for (int j = 0; j < 2 * GROUPS; j++)
    for (int e = 0; j / 2 < tile.shape.groups && e < 4; e++) m[j][e] = *entry(j, e);
  if (plain) {
    double fitted[4] = {};
#pragma unroll
    for (int j = 0; j < 2 * GROUPS; j++)
      for (int e = 0; j / 2 < tile.shape.groups && e < 4; e++)
        fitted[e] += m[j][e] * inputs.x[8 * j + 4 * (e % 2) + lane.t];
    double low = warp_sum<4>(fitted[0] + fitted[1]), high = warp_sum<4>(fitted[2] + fitted[3]);
    if (lane.t < 2) *tile.side(first + 8 * lane.t + lane.g, 0) -= lane.t ? high : low;
  }
  solve_in_registers(m, inputs.triangle + lane.index, tile.shape.groups,
                     [&](int j, const Operand &q) {
                       for (int e = 0; e < 4; e++) *entry(j, e) = q[e % 2][e / 2];
                     });
}

} // namespace
} // namespace skf
#endif
