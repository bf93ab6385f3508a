#include "support/recoveries.h"

recovered recover_by(const skf_operator *a, int64_t cols, skf_matrix b, skf_model model,
                     skf_recover_options options) {
  recovered found = {.report.size = sizeof found.report};
  skf_matrix data = placed(b), x = placed(padded_matrix(cols, b.cols, b.dtype, b.layout, 1));
  model.size = sizeof model;
  options.size = sizeof options;
  found.status = skf_recover(context, a, &data, &model, &options, &x, &found.report);
  char message[sizeof context->message];
  memcpy(message, context->message, sizeof message);
  found.x = fetched(x);
  memcpy(context->message, message, sizeof message);
  return found;
}

recovered recover_dense(skf_matrix a, skf_matrix b, skf_model model, skf_recover_options options) {
  skf_operator *op;
  skf_matrix entries = placed(a);
  CHECK_OK(skf_operator_dense(context, &entries, &op));
  recovered found = recover_by(op, a.cols, b, model, options);
  skf_operator_destroy(op);
  return found;
}

bool is_recovered(recovered found, skf_matrix truth) {
  bool close = relative_error(found.x, truth) < 1e-6;
  CHECK_STATUS(found.status, close ? SKF_OK : SKF_NOT_CONVERGED);
  return close;
}

void add_nonzeros(skf_matrix x, int64_t count, int64_t width, bool signs) {
  while (count) {
    int64_t first = width * random_integer(0, x.rows / width - 1);
    if (skf_get(x, first, 0) != 0) continue;
    for (int64_t col = 0; col < x.cols; col++)
      for (int64_t row = first; row < first + width; row++)
        skf_set(x, row, col,
                signs ? (double)(2 * random_integer(0, 1) - 1) : random_normal(x.dtype));
    count--;
  }
}

skf_matrix sparse_signal(int64_t rows, int64_t cols, int64_t nonzeros, skf_dtype dtype) {
  skf_matrix x = zero_matrix(rows, cols, dtype);
  add_nonzeros(x, nonzeros, 1, false);
  return x;
}

skf_matrix multiple_of(double factor, skf_matrix m) {
  skf_matrix product = new_matrix(m.rows, m.cols, m.dtype);
  for (int64_t col = 0; col < m.cols; col++)
    for (int64_t row = 0; row < m.rows; row++)
      skf_set(product, row, col, factor * skf_get(m, row, col));
  return product;
}

skf_matrix with_noise(skf_matrix b, double fraction) {
  skf_matrix noisy = random_matrix(b.rows, b.cols, b.dtype);
  double factor = fraction * frobenius_norm(b) / frobenius_norm(noisy);
  for (int64_t col = 0; col < b.cols; col++)
    for (int64_t row = 0; row < b.rows; row++)
      skf_set(noisy, row, col, skf_get(b, row, col) + factor * skf_get(noisy, row, col));
  return noisy;
}

int64_t count_nonzeros(skf_matrix x) {
  int64_t count = 0;
  for (int64_t col = 0; col < x.cols; col++)
    for (int64_t row = 0; row < x.rows; row++) count += skf_get(x, row, col) != 0;
  return count;
}
