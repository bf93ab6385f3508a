/* The transforms that cuFFT lacks. */
#ifndef SKF_CUDA_TRANSFORM_STEPS_CUH
#define SKF_CUDA_TRANSFORM_STEPS_CUH

#include "common/transforms.h"
#include "cuda/vectors/blocks.cuh"

namespace skf {
namespace {

/* Both have a column for each row of a grid. */
template <class Real>
__global__ void fold_entries(skf_grid grid, bool back, skf_matrix plain, skf_matrix folded) {
  const int64_t parts = skf_parts(plain.dtype), width = skf_parts(folded.dtype);
  for_entries(folded.rows, folded.cols, [&](int64_t at, int64_t row) {
    auto *own = static_cast<Real *>(
        skf_address(plain, skf_unfolded_place(plain.rows, at), skf_unfolded_row(grid, row)));
    auto *other = static_cast<Real *>(skf_address(folded, at, row));
    for (int64_t part = 0; part < width; part++)
      if (!back)
        other[part] = part < parts ? own[part] : 0;
      else if (part < parts)
        own[part] = other[part];
  });
}

/* The signals have a column for each slab. A thread takes the places k and length - k. */
template <class Real>
__global__ void mirror_entries(skf_matrix slabs, int64_t length, int64_t step, const void *given,
                               bool adjoint) {
  using Number = Complex<Real>;
  const auto *factors = static_cast<const Number *>(given);
  for_entries((length / 2 + 1) * step, slabs.cols, [&](int64_t row, int64_t slab) {
    int64_t k = row / step, twin = k ? length - k : 0;
    Number &first = entry<Number>(slabs, row, slab);
    Number &second = entry<Number>(slabs, row + (twin - k) * step, slab);
    Number x = first, y = second, p = factors[k], q = factors[twin];
    first = adjoint ? conjugate(p) * x + q * y : p * x + conjugate(p) * y;
    second = adjoint ? conjugate(q) * y + p * x : q * y + conjugate(q) * x;
  });
}

template <class Real>
__global__ void unpack_entries(const void *given, bool adjoint, skf_matrix packed,
                               skf_matrix values) {
  using Number = Complex<Real>;
  const auto *factors = static_cast<const Number *>(given);
  const int64_t half = packed.rows;
  for_entries(half, packed.cols, [&](int64_t k, int64_t col) {
    int64_t twin = k ? half - k : 0;
    Real &low = entry<Real>(values, k, col), &high = entry<Real>(values, half + twin, col);
    if (adjoint) {
      Number other = {entry<Real>(values, twin, col), entry<Real>(values, half + k, col)};
      entry<Number>(packed, k, col) =
          conjugate(factors[2 * k] * Number{low, high}) + factors[2 * twin + 1] * other;
      return;
    }
    Number both = factors[2 * k] * entry<Number>(packed, k, col) +
                  factors[2 * k + 1] * conjugate(entry<Number>(packed, twin, col));
    low = both.re;
    high = -both.im;
  });
}

constexpr int HADAMARD_STAGES = 4;

/* A thread takes 2^stages real numbers, 2^shift apart, through that many stages in registers. */
template <class Real>
__global__ void hadamard_stages(const void *from, void *to, int64_t groups, int shift, int stages,
                                double scale) {
  constexpr int MOST = 1 << HADAMARD_STAGES;
  for_entries(groups, 1, [&](int64_t group, int64_t) {
    int64_t low = group & ((INT64_C(1) << shift) - 1), first = ((group - low) << stages) + low;
    Real values[MOST] = {};
#pragma unroll
    for (int i = 0; i < MOST; i++)
      if (i >> stages == 0)
        values[i] = (Real)scale * static_cast<const Real *>(from)[first + ((int64_t)i << shift)];
        /* The stages that are not wanted only add zeros. */
#pragma unroll
    for (int stage = 0; stage < HADAMARD_STAGES; stage++) {
#pragma unroll
      for (int i = 0; i < MOST; i++) {
        if (i >> stage & 1) continue;
        Real sum = values[i] + values[i | 1 << stage];
        values[i | 1 << stage] = values[i] - values[i | 1 << stage];
        values[i] = sum;
      }
    }
#pragma unroll
    for (int i = 0; i < MOST; i++)
      if (i >> stages == 0) static_cast<Real *>(to)[first + ((int64_t)i << shift)] = values[i];
  });
}

/* A thread for each real number in the box. */
template <class Real>
__global__ void wavelet_entries(const __grid_constant__ skf_wavelet_step step, skf_matrix from,
                                skf_matrix to) {
  const int64_t parts = skf_parts(to.dtype), *box = step.box.lengths, width = parts * box[2];
  const int64_t stride = parts * skf_grid_step(step.grid, step.axis);
  for_entries(box[0] * box[1] * width, to.cols, [&](int64_t number, int64_t col) {
    int64_t row = number / width, across = number - row * width;
    int64_t layer = row / box[1], down = row - layer * box[1];
    int64_t at = step.axis == 0 ? layer : step.axis == 1 ? down : across >> (parts - 1);
    int64_t place = across + parts * (col * to.rows + layer * skf_grid_step(step.grid, 0) +
                                      down * skf_grid_step(step.grid, 1));
    int64_t sources[SKF_MOST_TAPS];
    double weights[SKF_MOST_TAPS];
    int terms = skf_wavelet_terms(&step, box[step.axis], at, sources, weights);
    const Real *own = static_cast<const Real *>(from.data) + place;
    Real sum = 0;
    for (int term = 0; term < terms; term++)
      sum += (Real)weights[term] * own[(sources[term] - at) * stride];
    static_cast<Real *>(to.data)[place] = sum;
  });
}

} // namespace
} // namespace skf
#endif
