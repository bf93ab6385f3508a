/* The benchmark's own kernels: generating, copying, gathering, weighting and reading. */
#include <algorithm>

#include "devices/cuda/gpu.h"

namespace bench {
namespace {

constexpr int THREADS = 256;

__device__ int64_t first_index() { return (int64_t)blockIdx.x * THREADS + threadIdx.x; }

__device__ int64_t index_step() { return (int64_t)gridDim.x * THREADS; }

__global__ void fill_kernel(bench_waves waves, bench_stack to) {
  for (int64_t index = first_index(); index < bench_entries(to); index += index_step())
    bench_fill_entry(waves, to, index);
}

__global__ void rearrange_kernel(bench_stack from, bench_stack to) {
  for (int64_t index = first_index(); index < bench_entries(to); index += index_step())
    bench_rearrange_entry(from, to, index);
}

template <class Real>
__global__ void scale_kernel(const Real *factors, const Real *from, bench_stack to) {
  int shift = bench_parts(to.dtype) - 1;
  for (int64_t index = first_index(); index < bench_entries(to) << shift; index += index_step()) {
    bench_place place = bench_place_of(to, index >> shift);
    ((Real *)to.data)[index] = from[index] * factors[place.member * to.rows + place.row];
  }
}

__global__ void gather_kernel(bench_gathering job) {
  for (int64_t index = first_index(); index < bench_entries(job.to_b); index += index_step())
    bench_gather_row(&job, index / job.to_b.rows, index % job.to_b.rows);
}

/* The store, which almost never happens, keeps the loads from being optimised away. */
__global__ void read_kernel(const uint32_t *words, int64_t count, int *sink) {
  const uint4 *quads = (const uint4 *)words;
  uint32_t sum = first_index() < count % 4 ? words[count - 1 - first_index()] : 0;
#pragma unroll 8
  for (int64_t index = first_index(); index < count / 4; index += index_step()) {
    uint4 quad = quads[index];
    sum ^= quad.x ^ quad.y ^ quad.z ^ quad.w;
  }
  if (sum == 0x9e3779b9) *sink = 0;
}

template <class... Parameters, class... Arguments>
const char *launch(void (*kernel)(Parameters...), int64_t items, Arguments... arguments) {
  int blocks = std::min<int64_t>(items / THREADS + 1, 32 * gpu.processors);
  kernel<<<blocks, THREADS>>>(arguments...);
  return reason_for("a kernel launch", cudaGetLastError());
}

} // namespace

const char *fill(bench_waves waves, bench_stack to) {
  return launch(fill_kernel, bench_entries(to), waves, to);
}

const char *rearrange(bench_stack from, bench_stack to) {
  return launch(rearrange_kernel, bench_entries(to), from, to);
}

const char *scale_rows(bench_stack factors, bench_stack from, bench_stack to) {
  if (bench_is_single(to.dtype))
    return launch(scale_kernel<float>, bench_entries(to), (float *)factors.data, (float *)from.data,
                  to);
  return launch(scale_kernel<double>, bench_entries(to), (double *)factors.data,
                (double *)from.data, to);
}

const char *gather(bench_gathering job) {
  return launch(gather_kernel, bench_entries(job.to_b), job);
}

const char *read_stack(bench_stack stack) {
  int64_t words = bench_bytes(stack) / sizeof(uint32_t);
  return launch(read_kernel, words / 4, (uint32_t *)stack.data, words, gpu.infos + 1);
}

} // namespace bench
