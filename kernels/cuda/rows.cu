/* pack and inspect. */
#include "cuda/rows.cuh"

#include "cuda/operations.h"
#include "cuda/stored.h"
#include "cuda/transfer.h"

namespace skf {

skf_status pack(skf_device_state *state, const skf_rows *rows, const skf_strata *strata,
                const double *scale, skf_matrix packed) {
  packed.rows = strata ? strata->count : rows->a.rows;
  packed.cols = skf_width(rows);
  if (is_empty(packed)) return SKF_OK;
  ScratchScope scope(state);
  SKF_TRY(on_device(state, scale, packed.cols, &scale));
  int64_t tiles = skf_ceil_div(packed.rows, TILE_ROWS) * skf_ceil_div(packed.cols, TILE_COLUMNS);
  auto kernel = skf_is_complex(rows->a.dtype) ? pack_tiles<Complex<double>> : pack_tiles<double>;
  return launch(state, kernel, striding_grid(state, tiles, 1), ROW_THREADS, 0, *rows,
                strata ? *strata : skf_strata{}, scale, packed);
}

skf_status inspect(skf_device_state *state, const skf_rows *rows, double *maxima,
                   skf_findings *findings) {
  ScratchScope scope(state);
  int64_t width = skf_width(rows), count = TALLY_MAXIMA + width;
  Tally *tallies = nullptr, *found = nullptr;
  SKF_TRY(scratch(state, count, &tallies));
  SKF_TRY(scratch(state, count, &found, SKF_HOST));
  SKF_CUDA_TRY(cudaMemsetAsync(tallies, 0, count * sizeof(Tally), state->stream));

  /* In either layout, a warp reads neighbouring entries. */
  int most_across = rows->a.layout == SKF_ROW_MAJOR ? ROW_THREADS : ROW_THREADS / WARP;
  int64_t panels = skf_ceil_div(width + 1, most_across);
  int across = (int)skf_ceil_div(width + 1, panels);
  unsigned panel_blocks = striding_grid(state, panels, 1);
  unsigned row_blocks = striding_grid(state, rows->a.rows, ROW_THREADS / across);
  auto kernel =
      skf_is_complex(rows->a.dtype) ? inspect_columns<Complex<double>> : inspect_columns<double>;
  SKF_TRY(launch(state, kernel, dim3(skf_ceil_div(row_blocks, panel_blocks), panel_blocks),
                 ROW_THREADS, 0, *rows, across, tallies));
  SKF_TRY(copy(state, dense_view(tallies, count, 1, SKF_FLOAT64, SKF_DEVICE),
               dense_view(found, count, 1, SKF_FLOAT64, SKF_HOST)));

  if (width) memcpy(maxima, found + TALLY_MAXIMA, width * sizeof(double));
  *findings = {-1, -1, rows->penalty ? 0 : (int64_t)found[TALLY_USED_ROWS]};
  if (found[TALLY_FIRST_BAD]) {
    auto position = (int64_t)~found[TALLY_FIRST_BAD];
    findings->bad_row = position / (width + 1);
    findings->bad_column = position % (width + 1);
  }
  return SKF_OK;
}

} // namespace skf
