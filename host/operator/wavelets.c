/* Periodic Daubechies wavelets. */
#include "operator/transforms.h"

enum { MOST_LEVELS = 48 };

bool skf_daubechies_filters(int taps, skf_filters *filters) {
  /* The minimum-phase factors of Daubechies' polynomials, with 1 to 4 vanishing moments. */
  static const double lows[][SKF_MOST_TAPS] = {
      {0.7071067811865476, 0.7071067811865476},
      {0.48296291314453416, 0.8365163037378079, 0.2241438680420134, -0.12940952255126037},
      {0.33267055295008263, 0.8068915093110925, 0.45987750211849154, -0.13501102001025458,
       -0.08544127388202666, 0.03522629188570953},
      {0.2303778133088965, 0.7148465705529157, 0.6308807679298589, -0.027983769416859854,
       -0.18703481171909309, 0.030841381835560764, 0.0328830116668852, -0.010597401785069032}};
  if (taps < 2 || taps > SKF_MOST_TAPS || taps % 2) return false;
  const double *low = lows[taps / 2 - 1];
  *filters = (skf_filters){.taps = taps};
  for (int tap = 0; tap < taps; tap++) {
    filters->low[tap] = low[tap];
    filters->high[tap] = (tap % 2 ? -1 : 1) * low[taps - 1 - tap];
  }
  return true;
}

typedef struct {
  skf_filters filters;
  int levels;
  skf_grid boxes[MOST_LEVELS + 1]; /* what each level works on: first the whole grid */
} wavelets;

/* Steps go back and forth between `signals` and `other`, and a copy makes their number even. */
static skf_status run_level(skf_engine *engine, skf_wavelet_step step, skf_matrix signals,
                            skf_matrix other) {
  const skf_matrix sides[] = {signals, other};
  int side = 0;
  for (step.axis = 0; step.axis < SKF_AXES; step.axis++) {
    if (step.box.lengths[step.axis] == 1) continue;
    SKF_TRY(SKF_TRANSFORMS(engine, wavelet, &step, sides[side], sides[!side]));
    side = !side;
  }
  step.axis = step.filters.taps = 0;
  return side ? SKF_TRANSFORMS(engine, wavelet, &step, other, signals) : SKF_OK;
}

static skf_status apply(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  const wavelets *own = map->op->own;
  skf_matrix other;
  SKF_TRY(skf_new_block(map->engine, y.rows, y.cols, y.dtype, &other));
  SKF_TRY(skf_copy(map->engine->ctx, x, y));
  for (int i = 0; i < own->levels; i++) {
    skf_wavelet_step step = {.grid = own->boxes[0],
                             .box = own->boxes[adjoint ? own->levels - 1 - i : i],
                             .inverse = adjoint,
                             .filters = own->filters};
    SKF_TRY(run_level(map->engine, step, y, other));
  }
  return SKF_OK;
}

static const skf_operator_kind wavelet_kind = {.apply = apply};

skf_status skf_make_wavelet(skf_context *ctx, skf_grid grid, int taps, int levels,
                            skf_operator **op) {
  wavelets made = {.boxes = {grid}};
  if (!skf_daubechies_filters(taps, &made.filters))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "wavelets have 2, 4, 6 or 8 taps, not %d", taps);
  if (levels < 0) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "levels is negative, %d", levels);
  for (; skf_grid_step(made.boxes[made.levels], -1) > 1 && (!levels || made.levels < levels);
       made.levels++)
    for (int axis = 0; axis < SKF_AXES; axis++)
      made.boxes[made.levels + 1].lengths[axis] = (made.boxes[made.levels].lengths[axis] + 1) / 2;
  SKF_TRY(skf_new_transform(ctx, &wavelet_kind, grid, sizeof made, op));
  *(wavelets *)(*op)->own = made;
  return SKF_OK;
}
