/* cuSolverDx's gels as a peer. Its kernel is built for each shape on first use, in the warm-up. */
#include <array>
#include <map>

#include "devices/cuda/dx/build.h"
#include "devices/cuda/gpu.h"

namespace bench {
namespace {

struct loaded_program {
  dx_program program;
  cudaKernel_t kernel;
};

const char *load(bench_stack a, bench_stack b, loaded_program &loaded) {
  cudaDeviceProp card;
  BENCH_TRY("cudaGetDeviceProperties", cudaGetDeviceProperties(&card, gpu.index));
  dx_program &program = loaded.program;
  program = build_dx_program(a, b, 10 * card.major + card.minor, card.sharedMemPerBlockOptin);
  if (!program.refusal.empty()) return program.refusal.c_str();
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  BENCH_TRY("cudaLibraryLoadData", cudaLibraryLoadData(&library, program.cubin.data(), nullptr,
                                                       nullptr, 0, nullptr, nullptr, 0));
  BENCH_TRY("cudaLibraryGetKernel", cudaLibraryGetKernel(&kernel, library, "solve_batch"));
  BENCH_TRY("cudaKernelSetAttributeForDevice",
            cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                            program.shared_bytes, gpu.index));
  loaded.kernel = kernel;
  return nullptr;
}

} // namespace

const char *dx_solve(bench_stack a, bench_stack b) {
  static std::map<std::array<int64_t, 4>, loaded_program> programs;
  loaded_program &loaded = programs[{a.rows, a.cols, b.cols, a.dtype}];
  if (!loaded.kernel)
    if (const char *reason = load(a, b, loaded)) return reason;
  const dx_program &program = loaded.program;
  int count = a.count;
  void *arguments[] = {&a.data, &b.data, &count};
  dim3 blocks((a.count + program.members_per_block - 1) / program.members_per_block);
  dim3 threads(program.threads[0], program.threads[1], program.threads[2]);
  return reason_for("cudaLaunchKernel",
                    cudaLaunchKernel((const void *)loaded.kernel, blocks, threads, arguments,
                                     program.shared_bytes, nullptr));
}

} // namespace bench
