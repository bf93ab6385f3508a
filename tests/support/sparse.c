#include "support/sparse.h"

#include "operator/csr.h"

skf_matrix thin_matrix(int64_t rows, int64_t cols, double per_row, skf_dtype dtype) {
  skf_matrix a = zero_matrix(rows, cols, dtype);
  for (int64_t count = 0; count < (int64_t)(per_row * (double)rows); count++)
    skf_set(a, random_integer(0, rows - 1), random_integer(0, cols - 1), random_normal(dtype));
  return a;
}

csr_form random_csr_form(void) {
  return (csr_form){random_integer(0, 1), random_integer(0, 1), random_integer(0, 3) == 0,
                    random_integer(0, 3) == 0};
}

static int64_t pieces_of(skf_matrix dense, csr_form form, int64_t row, int64_t col) {
  return skf_get(dense, row, col) == 0 ? 0 : 1 + (form.jumbled && (row + col) % 3 == 0);
}

skf_csr compressed(skf_matrix dense, csr_form form) {
  skf_csr a = {.rows = dense.rows,
               .cols = dense.cols,
               .dtype = dense.dtype,
               .index_type = form.wide_indices ? SKF_INDEX64 : SKF_INDEX32,
               .base = form.from_one};
  for (int64_t col = 0; col < a.cols; col++)
    for (int64_t row = 0; row < a.rows; row++) a.entries += pieces_of(dense, form, row, col);
  skf_dtype words = form.wide_indices ? SKF_FLOAT64 : SKF_FLOAT32;
  skf_matrix values = new_matrix(a.entries, 1, a.dtype);
  a.offsets = new_matrix(a.rows + 1, 1, words).data;
  a.columns = new_matrix(a.entries, 1, words).data;
  a.values = values.data;
  skf_set_index(a.offsets, a.index_type, 0, a.base);
  for (int64_t row = 0, entry = 0; row < a.rows; row++) {
    for (int64_t step = 0; step < a.cols; step++) {
      int64_t col = form.jumbled ? a.cols - 1 - step : step;
      int64_t pieces = pieces_of(dense, form, row, col);
      for (int64_t piece = 0; piece < pieces; piece++, entry++) {
        skf_set_index(a.columns, a.index_type, entry, col + a.base);
        skf_set(values, entry, 0,
                pieces == 1 ? skf_get(dense, row, col) : skf_get(dense, row, col) / 2);
      }
    }
    skf_set_index(a.offsets, a.index_type, row + 1, entry + a.base);
  }
  return form.on_host ? a : placed_csr(a);
}

skf_csr placed_csr(skf_csr host) {
  skf_matrix arrays[SKF_CSR_ARRAYS];
  skf_csr_arrays(&host, arrays);
  for (int i = 0; i < SKF_CSR_ARRAYS; i++) arrays[i] = placed(arrays[i]);
  host.offsets = arrays[0].data;
  host.columns = arrays[1].data;
  host.values = arrays[2].data;
  host.memory = arrays[0].memory;
  return host;
}
