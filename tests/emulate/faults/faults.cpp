/* Checks the emulator itself: that it stops planted faults, and that its twins compute what the
 * contracts say. Each case runs in a process of its own. */
#include <cuda_fp16.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int THREADS = 64;

double *pinned_values() {
  void *data = nullptr;
  cudaMallocHost(&data, THREADS * sizeof(double));
  return static_cast<double *>(data);
}

double *device_values() {
  void *data = nullptr;
  cudaMalloc(&data, THREADS * sizeof(double));
  return static_cast<double *>(data);
}

bool run(void (*kernel)(double *), double *values, size_t shared = THREADS * sizeof(double)) {
  return !launch_on(nullptr, kernel, 1, THREADS, shared, values) && !cudaStreamSynchronize(nullptr);
}

__global__ void number(double *values) { values[threadIdx.x] = threadIdx.x; }
__global__ void overrun(double *values) { values[threadIdx.x + 1] = 0; }

__global__ void diverge(double *) {
  if (threadIdx.x % 2) __syncthreads();
  __syncthreads();
}

template <bool BARRIER> __global__ void swap_through_shared(double *values) {
  auto *shared = dynamic_shared<double>();
  shared[threadIdx.x] = threadIdx.x;
  if (BARRIER) __syncthreads();
  values[threadIdx.x] = shared[threadIdx.x ^ WARP];
}

template <bool BARRIER> bool swaps() {
  double *values = pinned_values();
  return run(swap_through_shared<BARRIER>, values) && values[0] == WARP && values[WARP] == 0;
}

template <bool WAIT> __global__ void double_by_copy(double *values) {
  double *mine = dynamic_shared<double>() + threadIdx.x;
  copy_async<8>(mine, values + threadIdx.x, threadIdx.x % 2 ? 8 : 0);
  commit_copies();
  if (WAIT) wait_copies<0>();
  values[threadIdx.x] = 2 * *mine;
}

template <bool WAIT> bool doubles() {
  double *values = pinned_values();
  return run(number, values) && run(double_by_copy<WAIT>, values) && values[3] == 6 &&
         values[4] == 0;
}

double left_entry(int row, int k) { return row * row - 3 * k; }
double right_entry(int k, int col) { return k * k + 5 * col * (k + 1); }

double product_entry(int row, int col) {
  double sum = 0;
  for (int k = 0; k < 4; k++) sum += left_entry(row, k) * right_entry(k, col);
  return sum;
}

/* Each lane reports how far its entries are from the plain product. */
__global__ void multiply_tiles(double *errors) {
  int g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
  double a[4], b[3], d[2][3][4] = {}, by_shuffles[2] = {}, error = 0;
  for (int i = 0; i < 4; i++) a[i] = left_entry(8 * i + g, t);
  for (int j = 0; j < 3; j++) b[j] = right_entry(t, 8 * j + g);
  mma_tiles(d, a, b);
  mma_by_shuffles(by_shuffles[0], by_shuffles[1], a[0], b[0]);
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 3; j++)
      for (int e = 0; e < 4; e++)
        error += fabs(d[i][j][e] - product_entry(16 * i + 8 * (e / 2) + g, 8 * j + 2 * t + e % 2));
  for (int e = 0; e < 2; e++) error += fabs(by_shuffles[e] - product_entry(g, 2 * t + e));
  errors[threadIdx.x] = warp_sum(error);
}

bool multiplies() {
  double *errors = pinned_values();
  return run(multiply_tiles, errors) && errors[0] == 0;
}

bool rounds_to_half() {
  for (uint16_t bits = 0; bits <= 0x7c00; bits++)
    if (__float2half(__half2float({bits})).bits != bits) return false;
  return __half2float({0x3c00}) == 1 && __half2float({1}) == 0x1p-24F &&
         __float2half(2049).bits == 0x6800 && __float2half(2051).bits == 0x6802 &&
         __float2half(65519).bits == 0x7bff && __float2half(-65520).bits == 0xfc00;
}

bool reads_device_memory() {
  double value = *static_cast<volatile double *>(device_values());
  return (void)value, true;
}

bool reads_before_waiting() {
  double *values = pinned_values();
  return !launch_on(nullptr, number, 1, THREADS, 0, values) && values[1] == 1;
}

bool passes_host_memory() {
  double values[THREADS];
  return run(number, values);
}

template <void (*KERNEL)(double *)> bool runs_on_device() {
  double *values = device_values();
  return run(KERNEL, values) && !cudaFree(values);
}

bool passes_another_gpus_memory() {
  double *values = device_values();
  return !cudaSetDevice(1) && run(number, values);
}

bool skips_opt_in() { return run(number, pinned_values(), 49 << 10); }

bool succeeds(bool (*body)(), bool quietly) {
  pid_t child = fork();
  if (!child) {
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    if (quietly) close(STDERR_FILENO);
    _exit(body() ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

const struct {
  const char *name;
  bool (*body)();
  bool sound;
} cases[] = {{"a plain kernel", runs_on_device<number>, true},
             {"a barrier", swaps<true>, true},
             {"an asynchronous copy", doubles<true>, true},
             {"mma, and its form for sm_75", multiplies, true},
             {"half precision", rounds_to_half, true},
             {"an overrun", runs_on_device<overrun>, false},
             {"different barriers", runs_on_device<diverge>, false},
             {"a missing barrier", swaps<false>, false},
             {"a copy read too early", doubles<false>, false},
             {"the host reading device memory", reads_device_memory, false},
             {"a result read before the wait", reads_before_waiting, false},
             {"a kernel given host memory", passes_host_memory, false},
             {"a kernel given another GPU's memory", passes_another_gpus_memory, false},
             {"shared memory with no opt-in", skips_opt_in, false}};

} // namespace
} // namespace skf

int main() {
  int wrong = 0;
  for (const auto &entry : skf::cases)
    if (skf::succeeds(entry.body, !entry.sound) != entry.sound) {
      fprintf(stderr, "%s %s\n", entry.name, entry.sound ? "failed" : "went unnoticed");
      wrong++;
    }
  return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
