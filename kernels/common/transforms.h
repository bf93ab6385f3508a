/* Fast transforms of signals. A signal is a column of a block (see vectors.h) with no gaps, and
 * holds a grid in C order. No operation waits for the device. */
#ifndef SKF_TRANSFORMS_H
#define SKF_TRANSFORMS_H

#include "common/vectors.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { SKF_AXES = 3, SKF_MOST_TAPS = 8, SKF_SHRINK_TAPS = 4, SKF_MOST_SHRINK_LEVELS = 6 };

/* A grid of fewer dimensions has lengths of 1. */
typedef struct {
  int64_t lengths[SKF_AXES];
} skf_grid;

/* Entries from one place along an axis to the next. Axis -1 gives the size of the grid. */
SKF_INLINE int64_t skf_grid_step(skf_grid grid, int axis) {
  return (axis < 0 ? grid.lengths[0] : 1) * (axis < 1 ? grid.lengths[1] : 1) *
         (axis < 2 ? grid.lengths[2] : 1);
}

/* Where `fold` takes this place along an axis from. */
SKF_INLINE int64_t skf_unfolded_place(int64_t length, int64_t at) {
  return 2 * at < length ? 2 * at : 2 * (length - at) - 1;
}

/* The same for a row along the last axis, among those of all signals. */
SKF_INLINE int64_t skf_unfolded_row(skf_grid grid, int64_t row) {
  const int64_t layers = grid.lengths[0], rows = grid.lengths[1], layer = row / rows;
  const int64_t within = layer % layers;
  return (layer - within + skf_unfolded_place(layers, within)) * rows +
         skf_unfolded_place(rows, row - layer * rows);
}

/* An orthonormal pair of filters. */
typedef struct {
  int taps;
  double low[SKF_MOST_TAPS], high[SKF_MOST_TAPS];
} skf_filters;

/* One level along one axis, within the box at the grid's first corner. With 0 taps, a copy. */
typedef struct {
  skf_grid grid, box;
  int axis;
  bool inverse;
  skf_filters filters;
} skf_wavelet_step;

/* Lists the places along the axis, of this length in the box, whose weighted sum goes to place
 * `at`, and returns their number. */
SKF_INLINE int skf_wavelet_terms(const skf_wavelet_step *step, int64_t length, int64_t at,
                                 int64_t sources[SKF_MOST_TAPS], double weights[SKF_MOST_TAPS]) {
  const skf_filters *filters = &step->filters;
  const int64_t pairs = length / 2, coarse = length - pairs;
  if (!filters->taps || (coarse > pairs && at == (step->inverse ? 2 * pairs : pairs))) {
    sources[0] = !filters->taps ? at : 3 * pairs - at; /* the odd one out, and its place */
    weights[0] = 1;
    return 1;
  }
  if (!step->inverse) {
    int64_t source = 2 * (at < coarse ? at : at - coarse);
    for (int tap = 0; tap < filters->taps; tap++) {
      sources[tap] = source;
      weights[tap] = at < coarse ? filters->low[tap] : filters->high[tap];
      source = source + 1 < 2 * pairs ? source + 1 : 0;
    }
    return filters->taps;
  }
  int64_t pair = at / 2;
  for (int tap = 0; tap < filters->taps; tap += 2) {
    sources[tap] = pair;
    weights[tap] = filters->low[tap + at % 2];
    sources[tap + 1] = coarse + pair;
    weights[tap + 1] = filters->high[tap + at % 2];
    pair = pair ? pair - 1 : pairs - 1;
  }
  return filters->taps;
}

/* Soft thresholding of a complex image's wavelet details, averaged over all periodic shifts. That
 * is the undecimated transform, whose level l filters with taps 2^l apart, scaled by 1 / sqrt(2)
 * along each axis; its details shrink by threshold / 2^(l + 1) in magnitude. */
typedef struct {
  int64_t rows, cols;
  int levels;
  double low[SKF_SHRINK_TAPS], high[SKF_SHRINK_TAPS]; /* already scaled */
  double threshold;                                   /* positive, with a square that is in range */
} skf_shrinkage;

/* Defined in fftw_module.h. */
struct skf_fftw_module;

typedef struct skf_transform_ops {
  /* Gives the CPU the module that its `fourier` needs, unless that is NULL, and returns whether it
   * has one. NULL on a GPU. */
  bool (*attach_fftw)(skf_device_state *state, const struct skf_fftw_module *module);
  /* The unnormalised transform of complex signals, or its adjoint. `to` may be `from`. */
  skf_status (*fourier)(skf_device_state *state, skf_grid grid, bool adjoint, skf_matrix from,
                        skf_matrix to);
  /* The next three make a cosine transform of that. This one puts the even entries first along
   * each axis, and the odd ones after them backwards; or with `back` writes `plain`. `folded` may
   * be complex where `plain` is real, and then has it as its real part. */
  skf_status (*fold)(skf_device_state *state, skf_grid grid, bool back, skf_matrix plain,
                     skf_matrix folded);
  /* In place, along an axis of length n of complex signals: entry k becomes factors[k] times itself
   * plus the conjugate factor times entry (n - k) mod n. The factors have the signals' dtype. */
  skf_status (*mirror)(skf_device_state *state, skf_grid grid, int axis, const void *factors,
                       bool adjoint, skf_matrix signals);
  /* From complex columns z of length h to real ones of 2 h: values[k] - i values[2 h - k] =
   * factors[2 k] z[k] + factors[2 k + 1] conj(z[h - k]). For k = 0, the places are h and 0 instead
   * of 2 h and h. The adjoint writes `packed`. */
  skf_status (*unpack)(skf_device_state *state, const void *factors, bool adjoint,
                       skf_matrix packed, skf_matrix values);
  /* The unitary transform, for a power of two of rows. */
  skf_status (*hadamard)(skf_device_state *state, skf_matrix from, skf_matrix to);
  /* Writes only the box. `to` is not `from`. */
  skf_status (*wavelet)(skf_device_state *state, const skf_wavelet_step *step, skf_matrix from,
                        skf_matrix to);
  /* In place, on one column. */
  skf_status (*shrink_image)(skf_device_state *state, const skf_shrinkage *how, skf_matrix image);
} skf_transform_ops;

#ifdef __cplusplus
}
#endif
#endif
