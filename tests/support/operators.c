#include "support/operators.h"

#include <stdlib.h>

#include "operator/map.h"
#include "support/harness.h"

skf_matrix plain_product(skf_matrix a, bool adjoint, skf_matrix b) {
  skf_matrix result = new_matrix(adjoint ? a.cols : a.rows, b.cols, SKF_COMPLEX128);
  for (int64_t col = 0; col < result.cols; col++)
    for (int64_t row = 0; row < result.rows; row++) {
      long double complex sum = 0;
      for (int64_t i = 0; i < b.rows; i++)
        sum += (adjoint ? conj(skf_get(a, i, row)) : skf_get(a, row, i)) * skf_get(b, i, col);
      skf_set(result, row, col, sum);
    }
  return result;
}

skf_operator_info info_of(const skf_operator *op) {
  skf_operator_info info = {.size = sizeof info};
  if (!CHECK_OK(skf_operator_describe(context, op, &info))) abort();
  return info;
}

skf_operator *new_transform(skf_transform transform) {
  skf_operator *op;
  transform.size = sizeof transform;
  CHECK_OK(skf_operator_transform(context, &transform, &op));
  return op;
}

skf_operator *new_product(skf_operator *left, skf_operator *right) {
  skf_operator *op;
  CHECK_OK(skf_operator_product(context, left, right, &op));
  skf_operator_destroy(left);
  skf_operator_destroy(right);
  return op;
}

static skf_matrix in_random_form(skf_matrix host) {
  host = converted(host, host.dtype, random_integer(0, 1), random_integer(0, 1));
  return random_integer(0, 2) ? host : placed(host);
}

skf_matrix applied(const skf_operator *op, bool adjoint, skf_matrix x) {
  skf_operator_info info = info_of(op);
  skf_matrix y = in_random_form(new_matrix(adjoint ? info.cols : info.rows, x.cols, x.dtype));
  x = in_random_form(x);
  CHECK_OK(skf_operator_apply(context, op, adjoint, &x, &y));
  return fetched(y);
}

static double allowed_error(skf_dtype dtype) { return 32 * skf_epsilon(dtype); }

void check_adjoint(const skf_operator *op, skf_dtype dtype, int64_t columns) {
  skf_operator_info info = info_of(op);
  skf_matrix u = random_matrix(info.cols, columns, dtype), au = applied(op, false, u);
  skf_matrix v = random_matrix(info.rows, columns, dtype), av = applied(op, true, v);
  skf_matrix left = plain_product(au, true, v), right = plain_product(u, true, av);
  double size = frobenius_norm(au) * frobenius_norm(v) + frobenius_norm(u) * frobenius_norm(av);
  CHECK_AT_MOST(relative_error(left, right) * frobenius_norm(right),
                allowed_error(dtype) * size / sqrt((double)skf_min(info.rows, info.cols)));
}

double spectral_norm(skf_matrix entries) {
  skf_matrix gram = plain_product(entries, true, entries);
  skf_matrix vectors = new_matrix(gram.rows, gram.rows, gram.dtype);
  double *values = new_matrix(gram.rows, 1, SKF_FLOAT64).data;
  CHECK_OK(skf_cpu_svd(&context->services, gram, values, vectors));
  return sqrt(values[0]);
}

static void check_measures(const skf_operator *op, skf_matrix entries, skf_dtype dtype) {
  skf_matrix norms = new_matrix(entries.cols, 1, SKF_FLOAT64),
             wanted = new_matrix(entries.cols, 1, SKF_FLOAT64);
  for (int64_t col = 0; col < entries.cols; col++)
    skf_set(wanted, col, 0, frobenius_norm(skf_col_range(entries, col, 1)));
  int64_t indices[] = {entries.cols - 1, random_integer(0, entries.cols - 1)};
  skf_matrix columns = placed(new_matrix(entries.rows, 2, dtype));
  double true_norm = spectral_norm(entries), bound = info_of(op).norm;
  skf_map map;
  if (!CHECK_OK(skf_map_open(test_engine(), op, dtype, &map))) return;
  CHECK_OK(skf_map_column_norms(&map, norms.data, NULL));
  CHECK_AT_MOST(relative_error(norms, wanted), allowed_error(dtype));
  CHECK(bound == 0 || bound >= 0.999 * true_norm);
  CHECK_OK(skf_map_columns(&map, indices, columns));
  CHECK_OK(skf_call_end(context, SKF_OK, true));
  for (int i = 0; i < 2; i++)
    CHECK_AT_MOST(relative_error(skf_col_range(fetched(columns), i, 1),
                                 skf_col_range(entries, indices[i], 1)),
                  allowed_error(dtype));
}

void check_operator(skf_operator *op, skf_matrix entries) {
  skf_operator_info info = info_of(op);
  CHECK(info.rows == entries.rows && info.cols == entries.cols);
  skf_dtype first = skf_is_complex(info.dtype) ? SKF_COMPLEX128 : SKF_FLOAT64;
  for (skf_dtype dtype = first; dtype <= SKF_COMPLEX64; dtype++) {
    for (int adjoint = 0; adjoint < 2; adjoint++) {
      skf_matrix x = random_matrix(adjoint ? info.rows : info.cols, random_integer(1, 3), dtype);
      CHECK_AT_MOST(relative_error(applied(op, adjoint, x), plain_product(entries, adjoint, x)),
                    allowed_error(dtype));
    }
    check_adjoint(op, dtype, random_integer(1, 2));
  }
  check_measures(op, entries, random_integer(first, SKF_COMPLEX64));
  skf_operator_destroy(op);
}
