/* The ways to describe a batch of matrices. */
#include "common/batch.h"

skf_batch skf_batch_array(const void *data, int64_t count, int64_t rows, int64_t cols,
                          skf_layout layout, skf_dtype dtype) {
  skf_batch batch = {.data = (void *)data, .rows = rows, .cols = cols, .dtype = dtype};
  /* Unsigned products may wrap: the solver refuses the sizes that make them. */
  if (layout == SKF_ROW_MAJOR) {
    batch.member_stride = (int64_t)((uint64_t)rows * (uint64_t)cols);
    batch.row_stride = cols;
    batch.col_stride = 1;
  } else {
    batch.member_stride = 1;
    batch.row_stride = layout == SKF_COLUMN_MAJOR ? count : -1;
    batch.col_stride = (int64_t)((uint64_t)count * (uint64_t)rows);
  }
  return batch;
}

skf_batch skf_batch_strided(skf_matrix first, int64_t stride) {
  int64_t length = first.layout == SKF_ROW_MAJOR ? first.cols : first.rows;
  if (!first.ld) first.ld = skf_max(length, 1);
  /* A faulty view becomes a negative stride, which the solver refuses. */
  if (first.ld < length || (unsigned)first.layout > SKF_ROW_MAJOR) first.ld = -1;
  return (skf_batch){.data = first.data,
                     .rows = first.rows,
                     .cols = first.cols,
                     .member_stride = stride,
                     .row_stride = skf_row_step(first),
                     .col_stride = skf_col_step(first),
                     .dtype = first.dtype,
                     .memory = first.memory};
}

skf_batch skf_batch_columns(skf_matrix matrix) {
  skf_batch batch = skf_batch_strided(matrix, 0);
  batch.member_stride = batch.col_stride;
  batch.cols = 1;
  return batch;
}

skf_batch skf_batch_pointers(skf_matrix model, void *const *pointers) {
  model.data = NULL;
  skf_batch batch = skf_batch_strided(model, 0);
  batch.pointers = pointers;
  return batch;
}

skf_batch skf_batch_views(skf_matrix largest, const skf_matrix *views) {
  return (skf_batch){.rows = largest.rows,
                     .cols = largest.cols,
                     .views = views,
                     .dtype = largest.dtype,
                     .memory = largest.memory};
}
