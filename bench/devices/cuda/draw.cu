/* The peer for weighted draws: Thrust's scan and binary search. */
#define THRUST_FORCE_32_BIT_OFFSET_TYPE /* halves the kernels to compile */

#include <exception>
#include <new>
#include <thrust/binary_search.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/scan.h>
#include <thrust/system/cuda/execution_policy.h>

#include "devices/cuda/gpu.h"

namespace bench {
namespace {

/* Keeps cudaMalloc out of the time. The scan asks for one block, and the search for none. */
struct kept_workspace {
  using value_type = char;

  char *allocate(std::ptrdiff_t bytes) {
    if (reserve(bytes)) throw std::bad_alloc();
    return (char *)gpu.workspace;
  }

  void deallocate(char *, size_t) {}
};

struct random_point {
  const double *total;
  uint64_t seed;

  __host__ __device__ double operator()(int64_t index) const {
    return *total * bench_uniform(seed, index);
  }
};

} // namespace

const char *draw(bench_stack scores, double *sums, uint64_t seed, bench_stack rows) {
  const double *first = (const double *)scores.data;
  double *last = sums + scores.rows - 1;
  auto points = thrust::make_transform_iterator(thrust::counting_iterator<int64_t>(0),
                                                random_point{last, seed});
  kept_workspace workspace;
  try {
    thrust::inclusive_scan(thrust::cuda::par_nosync(workspace), first, first + scores.rows, sums);
    thrust::upper_bound(thrust::cuda::par_nosync(workspace), sums, last, points, points + rows.rows,
                        (int64_t *)rows.data);
  } catch (const std::exception &) {
    cudaGetLastError();
    return "Thrust failed";
  }
  return nullptr;
}

} // namespace bench
