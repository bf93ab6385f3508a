/* The GPU's table: handles, memory and transfers. */
#include <cstdio>

#include "devices/cuda/gpu.h"

namespace bench {

gpu_state gpu;

const char *reason_for(const char *call, int status) {
  static char text[128];
  if (!status) return nullptr;
  cudaGetLastError(); /* a refusal must not be blamed on the next method */
  snprintf(text, sizeof text, "%s returned status %d", call, status);
  return text;
}

const char *reserve(size_t bytes) {
  if (bytes <= gpu.workspace_bytes) return nullptr;
  cudaFree(gpu.workspace);
  gpu.workspace = nullptr;
  gpu.workspace_bytes = 0;
  BENCH_TRY("cudaMalloc of its workspace", cudaMalloc(&gpu.workspace, bytes));
  gpu.workspace_bytes = bytes;
  return nullptr;
}

namespace {

const char *open_gpu(int index) {
  gpu.index = index;
  BENCH_TRY("cudaSetDevice", cudaSetDevice(index));
  BENCH_TRY("cudaDeviceGetAttribute",
            cudaDeviceGetAttribute(&gpu.processors, cudaDevAttrMultiProcessorCount, index));
  BENCH_TRY("cublasCreate", cublasCreate(&gpu.blas));
  BENCH_TRY("cusolverDnCreate", cusolverDnCreate(&gpu.solver));
  BENCH_TRY("cusparseCreate", cusparseCreate(&gpu.sparse));
  return reason_for("cudaMalloc", cudaMalloc(&gpu.infos, 2 * sizeof *gpu.infos));
}

void drop_workspace() {
  cudaFree(gpu.workspace);
  gpu.workspace = nullptr;
  gpu.workspace_bytes = 0;
}

void close_gpu() {
  drop_workspace();
  cudaFree(gpu.infos);
  cusparseDestroy(gpu.sparse);
  cusolverDnDestroy(gpu.solver);
  cublasDestroy(gpu.blas);
}

const char *libraries() {
  static char text[128];
  int blas = 0, solver = 0, sparse = 0;
  cublasGetVersion(gpu.blas, &blas);
  cusolverGetVersion(&solver);
  cusparseGetVersion(gpu.sparse, &sparse);
  snprintf(text, sizeof text, "cuBLAS %d, cuSOLVER %d, cuSPARSE %d", blas, solver, sparse);
  return text;
}

void *allocate(size_t bytes, skf_memory memory) {
  void *data = nullptr;
  cudaError_t status =
      memory == SKF_DEVICE ? cudaMalloc(&data, bytes) : cudaMallocHost(&data, bytes);
  return reason_for("cudaMalloc", status) ? nullptr : data;
}

/* A case is over, and its workspace, which can be as large as A, goes with it. */
void release(void *data, skf_memory memory) {
  drop_workspace();
  if (memory == SKF_DEVICE)
    cudaFree(data);
  else
    cudaFreeHost(data);
}

const char *transfer(void *to, const void *from, size_t bytes) {
  return reason_for("cudaMemcpy", cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
}

const char *wait_for_gpu() {
  cudaError_t status = cudaDeviceSynchronize();
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

/* cuSOLVER's QR has no test of its pivots. */
bool broke_down() {
  int info = 0;
  return gpu.pivots_matter && (transfer(&info, gpu.infos, sizeof info) || info);
}

} // namespace
} // namespace bench

const bench_device *bench_cuda_device(void) {
  static bench_device table;
  table.memory = SKF_DEVICE;
  table.open = bench::open_gpu;
  table.close = bench::close_gpu;
  table.libraries = bench::libraries;
  table.allocate = bench::allocate;
  table.release = bench::release;
  table.transfer = bench::transfer;
  table.wait = bench::wait_for_gpu;
  table.fill = bench::fill;
  table.rearrange = bench::rearrange;
  table.scale_rows = bench::scale_rows;
  table.read = bench::read_stack;
  table.multiply = bench::multiply;
  table.gram = bench::gram;
  table.cholesky_solve = bench::cholesky_solve;
  table.qr_solve = bench::qr_solve;
  table.qr_factor = bench::qr_factor;
  table.broke_down = bench::broke_down;
  table.multiply_sparse = bench::multiply_sparse;
  table.draw = bench::draw;
  table.gather = bench::gather;
#ifdef BENCH_HAS_MATHDX
  table.dx_solve = bench::dx_solve;
#endif
  return &table;
}
