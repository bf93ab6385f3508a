/* What the fast transforms share with each other, and with image reconstruction. */
#ifndef SKF_OPERATOR_TRANSFORMS_H
#define SKF_OPERATOR_TRANSFORMS_H

#include "common/transforms.h"
#include "operator/operator.h"

/* Calls one transform: SKF_TRANSFORMS(engine, hadamard, from, to). */
#define SKF_TRANSFORMS(engine, transform, ...)                                                     \
  ((engine)->ops->transforms->transform((engine)->state, __VA_ARGS__))

/* Makes the engine ready for `fourier`: on the CPU, that loads the FFTW module. */
skf_status skf_prepare_fourier(skf_engine *engine);

/* False unless there are Daubechies filters with this many taps. */
bool skf_daubechies_filters(int taps, skf_filters *filters);

/* A unitary operator on the grid. */
skf_status skf_new_transform(skf_context *ctx, const skf_operator_kind *kind, skf_grid grid,
                             double own_bytes, skf_operator **op);

skf_status skf_make_fourier(skf_context *ctx, skf_grid grid, bool centred, skf_operator **op);
skf_status skf_make_cosine(skf_context *ctx, skf_grid grid, skf_operator **op);
skf_status skf_make_wavelet(skf_context *ctx, skf_grid grid, int taps, int levels,
                            skf_operator **op);

#endif
