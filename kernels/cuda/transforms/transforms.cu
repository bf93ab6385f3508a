#include "cuda/transforms/transforms.h"

#include "cuda/transforms/shrink.cuh"
#include "cuda/transforms/steps.cuh"

namespace skf {
namespace {

skf_status fold(skf_device_state *state, skf_grid grid, bool back, skf_matrix plain,
                skf_matrix folded) {
  int64_t length = grid.lengths[SKF_AXES - 1], rows = plain.rows / length * plain.cols;
  return launch_entries(state, SKF_FOR_PRECISION(fold_entries, plain.dtype), length, rows, grid,
                        back, dense_view(plain.data, length, rows, plain.dtype, SKF_DEVICE),
                        dense_view(folded.data, length, rows, folded.dtype, SKF_DEVICE));
}

skf_status unpack(skf_device_state *state, const void *factors, bool adjoint, skf_matrix packed,
                  skf_matrix values) {
  return launch_entries(state, SKF_FOR_PRECISION(unpack_entries, values.dtype), packed.rows,
                        packed.cols, factors, adjoint, packed, values);
}

skf_status mirror(skf_device_state *state, skf_grid grid, int axis, const void *factors,
                  bool adjoint, skf_matrix signals) {
  int64_t length = grid.lengths[axis], step = skf_grid_step(grid, axis), slab = length * step;
  skf_matrix slabs =
      dense_view(signals.data, slab, signals.rows / slab * signals.cols, signals.dtype, SKF_DEVICE);
  return launch_entries(state, SKF_FOR_PRECISION(mirror_entries, signals.dtype),
                        (length / 2 + 1) * step, slabs.cols, slabs, length, step, factors, adjoint);
}

skf_status hadamard(skf_device_state *state, skf_matrix from, skf_matrix to) {
  int64_t height = skf_parts(to.dtype) * to.rows;
  int shift = skf_is_complex(to.dtype), end = __builtin_ctzll(height);
  double scale = 1 / sqrt((double)to.rows);
  do {
    int stages = (int)skf_min(HADAMARD_STAGES, end - shift);
    int64_t groups = height * to.cols >> stages;
    SKF_TRY(launch_entries(state, SKF_FOR_PRECISION(hadamard_stages, to.dtype), groups, 1,
                           (const void *)from.data, to.data, groups, shift, stages, scale));
    from = to;
    scale = 1;
    shift += stages;
  } while (shift < end);
  return SKF_OK;
}

skf_status wavelet(skf_device_state *state, const skf_wavelet_step *step, skf_matrix from,
                   skf_matrix to) {
  return launch_entries(state, SKF_FOR_PRECISION(wavelet_entries, to.dtype),
                        skf_parts(to.dtype) * skf_grid_step(step->box, -1), to.cols, *step, from,
                        to);
}

template <class Real>
skf_status shrink_level(skf_device_state *state, const skf_shrinkage &how, int depth,
                        Complex<Real> *image) {
  ScratchScope scope(state);
  ShrinkLevel<Real> level = {};
  level.rows = (int)how.rows;
  level.cols = (int)how.cols;
  level.down = (1 << depth) % level.rows;
  level.across = (1 << depth) % level.cols;
  level.threshold = (Real)ldexp(how.threshold, -depth - 1);
  for (int tap = 0; tap < SKF_SHRINK_TAPS; tap++) {
    level.low[tap] = (Real)how.low[tap];
    level.high[tap] = (Real)how.high[tap];
  }
  for (auto &band : level.bands) SKF_TRY(scratch(state, how.rows * how.cols, &band));
  SKF_TRY(launch_entries(state, split_level<Real>, how.cols, how.rows, level,
                         (const Complex<Real> *)image));
  if (depth + 1 < how.levels) SKF_TRY(shrink_level(state, how, depth + 1, level.bands[0]));
  return launch_entries(state, join_level<Real>, how.cols, how.rows, level, image);
}

skf_status shrink_image(skf_device_state *state, const skf_shrinkage *how, skf_matrix image) {
  if (skf_is_single(image.dtype))
    return shrink_level(state, *how, 0, static_cast<Complex<float> *>(image.data));
  return shrink_level(state, *how, 0, static_cast<Complex<double> *>(image.data));
}

} // namespace

const skf_transform_ops transform_ops = {nullptr, fourier,  fold,    mirror,
                                         unpack,  hadamard, wavelet, shrink_image};

} // namespace skf
