/* The Fourier transform is weighted rows of the back ends' unnormalised one. The weights hold the
 * scale and the centring, so that they cost nothing once it is subsampled. */
#include "common/fftw_module.h"
#include "core/modules.h"
#include "operator/transforms.h"

skf_status skf_prepare_fourier(skf_engine *engine) {
  if (!engine->ops->transforms->attach_fftw) return SKF_OK;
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

/* With the centre c, place k holds frequency f = k - c, turned by exp(2 pi i f c / n). Rows are
 * filled from the last axis to the first: each further axis repeats those so far, last copy first.
 */
static void fill_rows(skf_grid grid, bool centred, const skf_picked_rows *rows) {
  rows->indices[0] = 0;
  rows->factors[0] = 1 / sqrt((double)skf_grid_step(grid, -1));
  for (int axis = SKF_AXES - 1; axis >= 0; axis--) {
    int64_t n = grid.lengths[axis], step = skf_grid_step(grid, axis), centre = centred ? n / 2 : 0;
    for (int64_t k = n - 1; k >= 0; k--) {
      int64_t frequency = k < centre ? k + n - centre : k - centre;
      double complex turn = centred && frequency % 2 ? -1 : 1;
      if (centred && n % 2) turn *= cexp(-I * M_PI * (double)frequency / (double)n);
      for (int64_t i = 0; i < step; i++) {
        rows->indices[k * step + i] = frequency * step + rows->indices[i];
        rows->factors[k * step + i] = turn * rows->factors[i];
      }
    }
  }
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

  skf_picked_rows *rows;
  skf_status status = skf_new_rows(ctx, size, size, plain, op, &rows);
  skf_operator_destroy(plain);
  SKF_TRY(status);
  fill_rows(grid, centred, rows);
  rows->distinct = size;
  (*op)->info.alpha = (*op)->info.beta = (*op)->info.norm = 1;
  (*op)->unitary = (*op)->norm_attained = (*op)->flat = true;
  return SKF_OK;
}
