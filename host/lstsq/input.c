#include "lstsq/input.h"

#include <inttypes.h>

#include "core/arguments.h"
#include "operator/map.h"

skf_status skf_read_input(skf_context *ctx, skf_input *input, skf_matrix *a) {
  if (input->kind == SKF_INPUT_DENSE) return skf_read_view(ctx, "A", input->dense, a);
  if (ctx->peers)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "only a dense A can be shared among ranks");
  if (input->kind == SKF_INPUT_OPERATOR) {
    if (!input->op) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the operator is NULL");
    skf_operator_info info = skf_info_of(input->op);
    *a = (skf_matrix){NULL, info.rows, info.cols, skf_max(info.rows, 1), .dtype = info.dtype};
    return SKF_OK;
  }
  SKF_TRY(skf_read_csr(ctx, "A", input->csr, &input->sparse.csr));
  *a = skf_shape_of(&input->sparse.csr);
  return SKF_OK;
}

skf_status skf_engine_for_input(skf_context *ctx, skf_input *input, const char *const *names,
                                const skf_matrix *views, int inputs, int count, double flops,
                                double bytes, skf_engine **engine, const skf_sparse **opened) {
  const double usual_products = 200;
  *opened = input->kind == SKF_INPUT_SPARSE ? &input->sparse : NULL;
  if (input->kind == SKF_INPUT_OPERATOR) /* its shape comes first, and is no data to move */
    return skf_engine_for_operator(ctx, input->op, usual_products, names + 1, views + 1, inputs - 1,
                                   count - 1, engine);
  if (input->kind == SKF_INPUT_DENSE)
    return skf_engine_for_views(ctx, names, views, inputs, count, flops, bytes, engine);
  skf_csr a = input->sparse.csr;
  skf_matrix arrays[SKF_CSR_ARRAYS];
  skf_csr_arrays(&a, arrays);
  for (int output = inputs; output < count; output++)
    for (int i = 0; i < SKF_CSR_ARRAYS; i++)
      if (skf_views_overlap(views[output], arrays[i]))
        return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s overlaps A", names[output]);
  /* A GPU gains far less on scattered entries than on dense ones, so only dense work counts. */
  double filled = (double)a.entries / fmax((double)a.rows * (double)a.cols, 1);
  SKF_TRY(skf_engine_for_views(ctx, names, views, inputs, count, flops * filled * filled,
                               2 * bytes * filled, engine));
  return skf_open_sparse(*engine, "A", a, &input->sparse);
}

bool skf_too_large_to_factor(const skf_input *input) {
  const skf_csr *a = &input->sparse.csr;
  return input->kind == SKF_INPUT_SPARSE && skf_min(a->rows, a->cols) > SKF_SPARSE_MOST_FACTORED;
}

skf_status skf_refuse_unfactored(skf_context *ctx, const skf_input *input, const char *what) {
  return skf_fail(
      ctx, SKF_INVALID_ARGUMENT,
      "%s needs a factor, which a sparse matrix gets only if a side is at most %d; A is "
      "%" PRId64 " x %" PRId64,
      what, SKF_SPARSE_MOST_FACTORED, input->sparse.csr.rows, input->sparse.csr.cols);
}
