/* The peer for sketches: cuSPARSE's product of a sparse and a dense matrix. */
#include "devices/cuda/gpu.h"

namespace bench {
namespace {

struct descriptors {
  cusparseSpMatDescr_t sketch = nullptr;
  cusparseDnMatDescr_t a = nullptr, product = nullptr;

  ~descriptors() {
    if (sketch) cusparseDestroySpMat(sketch);
    if (a) cusparseDestroyDnMat(a);
    if (product) cusparseDestroyDnMat(product);
  }
};

cusparseStatus_t describe(cusparseDnMatDescr_t *descriptor, bench_stack stack) {
  bool by_rows = stack.layout == SKF_ROW_MAJOR;
  return cusparseCreateDnMat(descriptor, stack.rows, stack.cols, by_rows ? stack.cols : stack.rows,
                             stack.data, CUDA_R_64F,
                             by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL);
}

} // namespace

const char *multiply_sparse(bench_sparse sketch, bench_stack a, skf_layout tuned_for,
                            bench_stack product) {
  const cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
  const double one = 1, zero = 0;
  cusparseSpMMAlg_t algorithm =
      tuned_for == SKF_ROW_MAJOR ? CUSPARSE_SPMM_CSR_ALG2 : CUSPARSE_SPMM_CSR_ALG1;
  descriptors of;
  BENCH_TRY("cusparseCreateCsr",
            cusparseCreateCsr(&of.sketch, product.rows, a.rows, sketch.nonzeros, sketch.starts,
                              sketch.columns, sketch.values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                              CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
  BENCH_TRY("cusparseCreateDnMat", describe(&of.a, a));
  BENCH_TRY("cusparseCreateDnMat", describe(&of.product, product));
  size_t bytes = 0;
  BENCH_TRY("cusparseSpMM_bufferSize",
            cusparseSpMM_bufferSize(gpu.sparse, plain, plain, &one, of.sketch, of.a, &zero,
                                    of.product, CUDA_R_64F, algorithm, &bytes));
  if (const char *reason = reserve(bytes)) return reason;
  return reason_for("cusparseSpMM",
                    cusparseSpMM(gpu.sparse, plain, plain, &one, of.sketch, of.a, &zero, of.product,
                                 CUDA_R_64F, algorithm, gpu.workspace));
}

} // namespace bench
