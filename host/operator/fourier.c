/* The Fourier transform is a multiple of the back ends' unnormalised one, or if centred, weighted
 * rows of it. Subsampling absorbs both, which then cost nothing. */
#include "common/fftw_module.h"
#include "core/modules.h"
#include "operator/transforms.h"

skf_status skf_prepare_fourier(skf_engine *engine) {
  if (!engine->ops->transforms->attach_fftw || SKF_TRANSFORMS(engine, attach_fftw, NULL))
    return SKF_OK;
  const skf_fftw_module *(*table)(void) = NULL;
  const char *cause = skf_load_module("libsketchfit-fftw.so", "SKETCHFIT_FFTW_MODULE",
                                      "skf_fftw_table", (void **)&table);
  if (!table || table()->version != SKF_FFTW_MODULE_VERSION)
    return skf_fail(engine->ctx, SKF_NO_DEVICE,
                    "Fourier and cosine transforms on the CPU need the FFTW module, which is built "
                    "when FFTW (libfftw3-dev) is found, and it did not load (%s)",
                    cause ? cause : "it belongs to another version of sketchfit");
  SKF_TRANSFORMS(engine, attach_fftw, table());
  return SKF_OK;
}

static skf_status open_fourier(skf_map *map) { return skf_prepare_fourier(map->engine); }

static skf_status apply(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  return SKF_TRANSFORMS(map->engine, fourier, *(const skf_grid *)map->op->own, adjoint, x, y);
}

static const skf_operator_kind fourier_kind = {.open = open_fourier, .apply = apply};

static skf_status apply_multiple(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  SKF_TRY(skf_map_run(map->parts, adjoint, x, y));
  return skf_add_scaled(map->engine, map->op->multiple, y, 0, (skf_matrix){0}, y);
}

/* With the centre c, place k holds frequency f = k - c, turned by exp(2 pi i f c / n). Rows are
 * filled from the last axis to the first: each further axis repeats those so far, last copy first.
 */
static void fill_rows(skf_grid grid, const skf_picked_rows *rows) {
  rows->indices[0] = 0;
  rows->factors[0] = 1 / sqrt((double)skf_grid_step(grid, -1));
  for (int axis = SKF_AXES - 1; axis >= 0; axis--) {
    int64_t n = grid.lengths[axis], step = skf_grid_step(grid, axis), centre = n / 2;
    for (int64_t k = n - 1; k >= 0; k--) {
      int64_t frequency = k < centre ? k + n - centre : k - centre;
      double complex turn = frequency % 2 ? -1 : 1;
      if (n % 2) turn *= cexp(-I * M_PI * (double)frequency / (double)n);
      for (int64_t i = 0; i < step; i++) {
        rows->indices[k * step + i] = frequency * step + rows->indices[i];
        rows->factors[k * step + i] = turn * rows->factors[i];
      }
    }
  }
}

static skf_status normalise(skf_context *ctx, const skf_operator *plain, bool centred,
                            skf_operator **op) {
  static const skf_operator_kind multiple_kind = {.apply = apply_multiple};
  const int64_t size = plain->info.rows;
  if (!centred) {
    SKF_TRY(skf_new_operator(ctx, &multiple_kind, size, size, &plain, 1, 0, op));
    (*op)->multiple = 1 / plain->info.norm;
    return SKF_OK;
  }
  skf_picked_rows *rows;
  SKF_TRY(skf_new_rows(ctx, size, size, plain, op, &rows));
  fill_rows(*(const skf_grid *)plain->own, rows);
  rows->distinct = size;
  return SKF_OK;
}

skf_status skf_make_fourier(skf_context *ctx, skf_grid grid, bool centred, skf_operator **op) {
  skf_operator *plain;
  SKF_TRY(skf_new_transform(ctx, &fourier_kind, grid, sizeof grid, &plain));
  int64_t size = plain->info.rows;
  *(skf_grid *)plain->own = grid;
  plain->info.dtype = SKF_COMPLEX64;
  plain->info.alpha = plain->info.beta = (double)size;
  plain->info.norm = sqrt((double)size);
  plain->unitary = false;
  plain->flat = plain->needs_fourier = true;

  skf_status status = normalise(ctx, plain, centred, op);
  skf_operator_destroy(plain);
  SKF_TRY(status);
  (*op)->info.alpha = (*op)->info.beta = (*op)->info.norm = 1;
  (*op)->unitary = (*op)->flat = true;
  return SKF_OK;
}
