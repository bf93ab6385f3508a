/* Launches, with their limits on shapes and shared memory, and copies into shared memory. */
#include <algorithm>
#include <cstdlib>
#include <map>
#include <vector>

#include "cuda/intrinsics.cuh"
#include "machine.h"
#include "warps.h"

namespace emulate {
namespace {

constexpr size_t SHARED_WITHOUT_OPT_IN = 48 << 10;

/* Fewer than on a GPU, to keep grids small. */
constexpr size_t MOST_RESIDENT_BLOCKS = 2;

struct Copy {
  void *to;
  const void *from;
  int bytes, valid;
  int64_t group;
};

struct Copies {
  std::vector<Copy> started;
  size_t landed = 0;
  int64_t groups = 0;
};

std::map<const void *, size_t> opted_in;
const std::function<void()> *running;
Copies copies[MOST_THREADS];

size_t shared_limit_of(const void *kernel) {
  auto found = opted_in.find(kernel);
  return found == opted_in.end() ? SHARED_WITHOUT_OPT_IN : found->second;
}

size_t volume(dim3 shape) { return (size_t)shape.x * shape.y * shape.z; }

bool is_valid_shape(dim3 grid, dim3 block) {
  return volume(grid) && grid.x <= INT32_MAX && grid.y <= UINT16_MAX && grid.z <= UINT16_MAX &&
         volume(block) && volume(block) <= MOST_THREADS && block.z <= 64;
}

void run_thread() {
  (*running)();
  Copies &mine = copies[thread_number()];
  mine.started.clear();
  mine.landed = 0;
}

void run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &body) {
  void *shared = nullptr;
  require(!posix_memalign(&shared, 16, config.dynamicSmemBytes), "no room for shared memory");
  shared_memory = static_cast<char *>(shared);
  running = &body;
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  bool reversed = settings().reversed;
  for (size_t i = 0, blocks = volume(gridDim); i < blocks; i++) {
    if (config.dynamicSmemBytes) memset(shared, 0xff, config.dynamicSmemBytes);
    blockIdx = unflatten(gridDim, reversed ? blocks - 1 - i : i);
    run_block(run_thread, reversed);
  }
  free(shared);
}

} // namespace

char *shared_memory;

cudaError_t queue_kernel(const cudaLaunchConfig_t &config, const void *kernel,
                         const std::function<void()> &body) {
  Lock lock;
  if (!is_valid_shape(config.gridDim, config.blockDim)) return cudaErrorInvalidConfiguration;
  if (config.dynamicSmemBytes > shared_limit_of(kernel)) return cudaErrorInvalidValue;
  if (lacks_kernels) return cudaErrorNoKernelImageForDevice;
  counters.launches++;
  enqueue(config.stream, [=] { run_grid(config, body); });
  return cudaSuccess;
}

void start_copy(void *to, const void *from, int bytes, int valid) {
  require(((uintptr_t)to | (uintptr_t)from) % bytes == 0, "an asynchronous copy is misaligned");
  require(valid >= 0 && valid <= bytes && valid % 4 == 0, "an asynchronous copy has a bad size");
  for (int word = 0; word < bytes / 4; word++) static_cast<uint32_t *>(to)[word] = ~0U;
  Copies &mine = copies[thread_number()];
  mine.started.push_back({to, from, bytes, valid, mine.groups});
}

void commit_copies() { copies[thread_number()].groups++; }

void wait_copies(int pending) {
  Copies &mine = copies[thread_number()];
  for (; mine.landed < mine.started.size(); mine.landed++) {
    const Copy &copy = mine.started[mine.landed];
    if (copy.group >= mine.groups - pending) break;
    for (int word = 0; word < copy.bytes / 4; word++)
      static_cast<uint32_t *>(copy.to)[word] =
          4 * word < copy.valid ? static_cast<const uint32_t *>(copy.from)[word] : 0;
  }
  if (2 * mine.landed < mine.started.size()) return;
  mine.started.erase(mine.started.begin(), mine.started.begin() + (ptrdiff_t)mine.landed);
  mine.landed = 0;
}

} // namespace emulate

using namespace emulate;

/* Static shared memory is not counted here; nvcc checks it. */
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *) {
  if (lacks_kernels) return cudaErrorNoKernelImageForDevice;
  *attributes = {0, emulate::settings().capability};
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute, int value) {
  Lock lock;
  if (value < 0 || (size_t)value > settings().shared_limit) return cudaErrorInvalidValue;
  opted_in[kernel] = value;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel,
                                                          int threads, size_t shared_bytes) {
  Lock lock;
  bool fits = threads <= MOST_THREADS && shared_bytes <= shared_limit_of(kernel);
  size_t by_memory = settings().shared_limit / std::max<size_t>(shared_bytes, 1);
  *blocks = fits ? (int)std::min(by_memory, MOST_RESIDENT_BLOCKS) : 0;
  return cudaSuccess;
}
