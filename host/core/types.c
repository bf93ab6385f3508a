#include "common/view.h"

skf_matrix skf_view(const void *data, int64_t rows, int64_t cols, skf_layout layout,
                    skf_dtype dtype) {
  return (skf_matrix){.data = (void *)data,
                      .rows = rows,
                      .cols = cols,
                      .ld = skf_max(layout == SKF_ROW_MAJOR ? cols : rows, 1),
                      .layout = layout,
                      .dtype = dtype};
}

int skf_has_answer(skf_status status) { return status == SKF_OK || status == SKF_RANK_DEFICIENT; }

const char *skf_status_name(skf_status status) {
  static const char *const names[] = {"ok",         "rank_deficient",   "not_converged",
                                      "non_finite", "invalid_argument", "out_of_memory",
                                      "no_device",  "device_error",     "check_failed",
                                      "io_error",   "callback_failed",  "interrupted"};
  return (unsigned)status <= SKF_INTERRUPTED ? names[status] : "unknown";
}

const char *skf_dtype_name(skf_dtype dtype) {
  static const char *const names[] = {"float64", "float32", "complex128", "complex64"};
  return (unsigned)dtype <= SKF_COMPLEX64 ? names[dtype] : "unknown";
}

size_t skf_dtype_size(skf_dtype dtype) { return (size_t)skf_entry_bytes(dtype); }

const char *skf_version(void) { return SKF_VERSION; }
