/* Packing and inspecting blocks of rows. */
#include <Random123/philox.h>
#include <float.h>
#include <math.h>

#include "cpu/state.h"

static double real_at(skf_matrix m, int64_t row, int64_t col, int64_t part) {
  const void *entry = skf_address(m, row, col);
  return skf_is_single(m.dtype) ? ((const float *)entry)[part] : ((const double *)entry)[part];
}

static double weight_at(const skf_rows *rows, int64_t row) {
  return rows->weights.data ? real_at(rows->weights, row, 0, 0) : 1;
}

/* One part of an entry of [lead a b]. */
static double entry_at(const skf_rows *rows, int64_t row, int64_t col, int64_t part) {
  col -= rows->lead != SKF_LEAD_NONE;
  if (col < 0) return rows->lead == SKF_LEAD_ONES && part == 0;
  if (col < rows->a.cols) return real_at(rows->a, row, col, part);
  return real_at(rows->b, row, col - rows->a.cols, part);
}

static int64_t drawn_row(int64_t rows, const skf_strata *strata, int64_t index) {
  philox4x32_ctr_t counter = {{(uint32_t)index, (uint32_t)(index >> 32), 0, SKF_PURPOSE_PILOT}};
  philox4x32_key_t key = {{(uint32_t)strata->seed, (uint32_t)(strata->seed >> 32)}};
  philox4x32_ctr_t words = philox4x32(counter, key);
  return skf_stratum_row(rows, strata->count, index, words.v[0], words.v[1]);
}

skf_status skf_cpu_pack(skf_device_state *state, const skf_rows *rows, const skf_strata *strata,
                        const double *scale, skf_matrix packed) {
  (void)state;
  int64_t parts = skf_parts(packed.dtype), count = strata ? strata->count : rows->a.rows;
  for (int64_t index = 0; index < count; index++) {
    int64_t row = strata ? drawn_row(rows->a.rows, strata, index) : index;
    double root = sqrt(weight_at(rows, row));
    for (int64_t col = 0; col < skf_width(rows); col++)
      for (int64_t part = 0; part < parts; part++)
        skf_cpu_column(packed, col)[index * parts + part] =
            entry_at(rows, row, col, part) * (scale ? scale[col] : 1) * root;
  }
  return SKF_OK;
}

skf_status skf_cpu_inspect(skf_device_state *state, const skf_rows *rows, double *maxima,
                           skf_findings *findings) {
  (void)state;
  int64_t width = skf_width(rows), parts = skf_parts(rows->a.dtype);
  *findings = (skf_findings){.bad_row = -1, .bad_column = -1};
  for (int64_t col = 0; col < width; col++) maxima[col] = 0;
  for (int64_t row = 0; row < rows->a.rows; row++) {
    double weight = weight_at(rows, row), root = sqrt(weight);
    for (int64_t col = 0; col <= width; col++)
      for (int64_t part = 0; part < parts; part++) {
        double value = col < width ? entry_at(rows, row, col, part) : root;
        if (!isfinite(value)) {
          *findings = (skf_findings){.bad_row = row, .bad_column = col};
          return SKF_OK;
        }
        if (col < width && value != 0 && root != 0)
          maxima[col] = fmax(maxima[col], fmax(fabs(value * root), DBL_TRUE_MIN));
      }
    findings->used_rows += weight != 0 && rows->lead != SKF_LEAD_ZEROS;
  }
  return SKF_OK;
}
