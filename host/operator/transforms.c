/* The public call that makes transforms, and Hadamard's. */
#include "operator/transforms.h"

#include <inttypes.h>

#include "core/arguments.h"

skf_status skf_new_transform(skf_context *ctx, const skf_operator_kind *kind, skf_grid grid,
                             double own_bytes, skf_operator **op) {
  int64_t size = skf_grid_step(grid, -1);
  SKF_TRY(skf_new_operator(ctx, kind, size, size, NULL, 0, own_bytes, op));
  (*op)->info.alpha = (*op)->info.beta = (*op)->info.norm = 1;
  (*op)->unitary = true;
  (*op)->flops = 5 * (double)size * log2(2 * (double)size);
  return SKF_OK;
}

static skf_status apply_hadamard(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  (void)adjoint;
  return SKF_TRANSFORMS(map->engine, hadamard, x, y);
}

/* The transform along each axis in turn is that of the flattened grid. */
static skf_status make_hadamard(skf_context *ctx, skf_grid grid, skf_operator **op) {
  static const skf_operator_kind kind = {.apply = apply_hadamard};
  for (int axis = 0; axis < SKF_AXES; axis++)
    if (grid.lengths[axis] & (grid.lengths[axis] - 1))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "the Hadamard transform needs powers of two, but a length is %" PRId64,
                      grid.lengths[axis]);
  SKF_TRY(skf_new_transform(ctx, &kind, grid, 0, op));
  (*op)->flat = true;
  return SKF_OK;
}

/* Lengths of 1 go first, so that the last axis is one that counts. */
static skf_status read_grid(skf_context *ctx, const int64_t shape[SKF_AXES], skf_grid *grid) {
  *grid = (skf_grid){{1, 1, 1}};
  double size = 1;
  for (int axis = SKF_AXES - 1, free_axis = axis; axis >= 0; axis--) {
    bool needed = axis == 0 || (axis + 1 < SKF_AXES && shape[axis + 1]);
    size *= fmax((double)shape[axis], 1);
    if (shape[axis] < needed || size > 0x1p48)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "the transform's shape is %" PRId64 ", %" PRId64 ", %" PRId64 ", but must "
                      "be positive lengths and then zeros, with at most 2^48 entries",
                      shape[0], shape[1], shape[2]);
    if (shape[axis] > 1) grid->lengths[free_axis--] = shape[axis];
  }
  return SKF_OK;
}

static skf_status make(skf_context *ctx, const skf_transform *given, skf_operator **op) {
  skf_transform wanted;
  skf_grid grid;
  SKF_TRY(skf_read_options(ctx, "skf_transform", given, &wanted, sizeof wanted));
  SKF_TRY(read_grid(ctx, wanted.shape, &grid));
  if ((wanted.centred && wanted.kind != SKF_TRANSFORM_FOURIER) ||
      ((wanted.taps || wanted.levels) && wanted.kind != SKF_TRANSFORM_WAVELET))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "only a Fourier transform is centred, and only wavelets have taps and levels");
  switch (wanted.kind) {
  case SKF_TRANSFORM_FOURIER: return skf_make_fourier(ctx, grid, wanted.centred, op);
  case SKF_TRANSFORM_COSINE: return skf_make_cosine(ctx, grid, op);
  case SKF_TRANSFORM_HADAMARD: return make_hadamard(ctx, grid, op);
  case SKF_TRANSFORM_WAVELET:
    return skf_make_wavelet(ctx, grid, wanted.taps ? wanted.taps : 4, wanted.levels, op);
  }
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_transform_kind", (int)wanted.kind);
}

skf_status skf_operator_transform(skf_context *ctx, const skf_transform *transform,
                                  skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  return skf_end_operator(ctx, make(ctx, transform, op), op);
}
