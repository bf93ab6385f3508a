#include "devices/cuda/dx/build.h"

#include <libcusolverdx.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#include <memory>
#include <stdexcept>
#include <utility>

namespace bench {
namespace {

/* A block solves MEMBERS members in shared memory, and writes back only their answers. The last
 * block fills up with copies of its first member. */
const char *const kernel_source = R"(
extern "C" __device__ void gels(Entry *a, Entry *tau, Entry *b);

template <int SIZE> __device__ void load(Entry *to, const Entry *from, int present, int thread) {
  for (int i = thread; i < present * SIZE; i += THREADS) to[i] = from[i];
  for (int i = present * SIZE + thread; i < MEMBERS * SIZE; i += THREADS) to[i] = from[i % SIZE];
}

extern "C" __global__ void __launch_bounds__(THREADS) solve_batch(const Entry *a, Entry *b, int count) {
  extern __shared__ __align__(16) Entry shared[];
  Entry *shared_b = shared + A_ENTRIES, *tau = shared_b + B_ENTRIES;
  int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  long long first = (long long)blockIdx.x * MEMBERS;
  int present = count - first < MEMBERS ? count - first : MEMBERS;
  b += first * ROWS * SIDES;
  load<ROWS * COLS>(shared, a + first * ROWS * COLS, present, thread);
  load<ROWS * SIDES>(shared_b, b, present, thread);
  __syncthreads();
  gels(shared, tau, shared_b);
  __syncthreads();
  for (int i = thread; i < present * SIDES * COLS; i += THREADS)
    b[i / COLS * ROWS + i % COLS] = shared_b[i / COLS * ROWS + i % COLS];
}
)";

using bytes = std::vector<char>;

template <class Status> void require(const char *step, Status status) {
  if ((int)status)
    throw std::runtime_error(std::string(step) + " returned status " + std::to_string((int)status));
}

/* Destroys a handle at the end of its scope. */
template <class Handle, class Destroy> auto own(Handle *handle, Destroy destroy) {
  return std::unique_ptr<Handle, Destroy>(handle, destroy);
}

void describe(cusolverdxDescriptor solver, bench_stack a, bench_stack b, int capability) {
  const long long size[] = {a.rows, a.cols, b.cols};
  const std::pair<cusolverdxOperatorType, long long> settings[] = {
      {CUSOLVERDX_OPERATOR_FUNCTION, CUSOLVERDX_FUNCTION_GELS},
      {CUSOLVERDX_OPERATOR_API, CUSOLVERDX_API_SMEM},
      {CUSOLVERDX_OPERATOR_EXECUTION, COMMONDX_EXECUTION_BLOCK},
      {CUSOLVERDX_OPERATOR_SM, 10 * capability},
      {CUSOLVERDX_OPERATOR_TYPE,
       bench_parts(a.dtype) == 2 ? CUSOLVERDX_TYPE_COMPLEX : CUSOLVERDX_TYPE_REAL},
      {CUSOLVERDX_OPERATOR_PRECISION,
       bench_is_single(a.dtype) ? COMMONDX_PRECISION_F32 : COMMONDX_PRECISION_F64}};
  require("SetOperatorInt64s",
          cusolverdxSetOperatorInt64s(solver, CUSOLVERDX_OPERATOR_SIZE, 3, size));
  for (auto [setting, value] : settings)
    require("SetOperatorInt64", cusolverdxSetOperatorInt64(solver, setting, value));
  require("SetOptionStr", cusolverdxSetOptionStr(solver, COMMONDX_OPTION_SYMBOL_NAME, "gels"));
}

/* Calls `use` with a description of this solve. */
template <class Use> void with_solver(bench_stack a, bench_stack b, int capability, Use use) {
  cusolverdxDescriptor solver = 0;
  require("CreateDescriptor", cusolverdxCreateDescriptor(&solver));
  auto owner = own(&solver, [](auto *handle) { cusolverdxDestroyDescriptor(*handle); });
  describe(solver, a, b, capability);
  use(solver);
}

/* The entries of one array in shared memory, rounded up to keep the next aligned. */
long long padded(long long entries) { return (entries + 3) / 4 * 4; }

long long shared_bytes(bench_stack a, bench_stack b, long long members) {
  long long entries = padded(members * a.rows * a.cols) + padded(members * b.rows * b.cols) +
                      padded(members * a.cols);
  return entries * (bench_member_bytes(a) / (a.rows * a.cols));
}

bytes compile_kernel(bench_stack a, bench_stack b, int capability, const dx_program &shape) {
  static const char *const entry_types[] = {"double", "float", "double2", "float2"};
  std::string source = std::string("using Entry = ") + entry_types[a.dtype] + ";\n";
  const std::pair<const char *, long long> constants[] = {
      {"ROWS", a.rows},
      {"COLS", a.cols},
      {"SIDES", b.cols},
      {"MEMBERS", shape.members_per_block},
      {"THREADS", shape.threads[0] * shape.threads[1] * shape.threads[2]},
      {"A_ENTRIES", padded(shape.members_per_block * a.rows * a.cols)},
      {"B_ENTRIES", padded(shape.members_per_block * b.rows * b.cols)}};
  for (auto [name, value] : constants)
    source += std::string("constexpr int ") + name + " = " + std::to_string(value) + ";\n";
  source += kernel_source;

  nvrtcProgram program = nullptr;
  require("nvrtcCreateProgram",
          nvrtcCreateProgram(&program, source.c_str(), "solve_batch.cu", 0, nullptr, nullptr));
  auto owner = own(&program, nvrtcDestroyProgram);
  std::string architecture = "-arch=compute_" + std::to_string(capability);
  const char *options[] = {architecture.c_str(), "-dlto", "-rdc=true"};
  require("nvrtcCompileProgram", nvrtcCompileProgram(program, 3, options));
  size_t size = 0;
  require("nvrtcGetLTOIRSize", nvrtcGetLTOIRSize(program, &size));
  bytes code(size);
  require("nvrtcGetLTOIR", nvrtcGetLTOIR(program, code.data()));
  return code;
}

bytes link(cusolverdxDescriptor solver, const bytes &kernel, int capability) {
  size_t size = 0;
  require("GetLTOIRSize", cusolverdxGetLTOIRSize(solver, &size));
  bytes entry(size);
  require("GetLTOIR", cusolverdxGetLTOIR(solver, size, entry.data()));
  require("GetUniversalFATBINSize", cusolverdxGetUniversalFATBINSize(solver, &size));
  bytes library(size);
  require("GetUniversalFATBIN", cusolverdxGetUniversalFATBIN(solver, size, library.data()));

  std::string architecture = "-arch=sm_" + std::to_string(capability);
  const char *options[] = {architecture.c_str(), "-lto"};
  nvJitLinkHandle linker = nullptr;
  require("nvJitLinkCreate", nvJitLinkCreate(&linker, 2, options));
  auto owner = own(&linker, nvJitLinkDestroy);
  for (const bytes *part : {&kernel, &std::as_const(entry), &std::as_const(library)})
    require("nvJitLinkAddData",
            nvJitLinkAddData(linker, NVJITLINK_INPUT_ANY, part->data(), part->size(), "part"));
  require("nvJitLinkComplete", nvJitLinkComplete(linker));
  require("nvJitLinkGetLinkedCubinSize", nvJitLinkGetLinkedCubinSize(linker, &size));
  bytes cubin(size);
  require("nvJitLinkGetLinkedCubin", nvJitLinkGetLinkedCubin(linker, cubin.data()));
  return cubin;
}

} // namespace

/* cuSolverDx chooses the members for each block, and then the threads. */
dx_program build_dx_program(bench_stack a, bench_stack b, int capability,
                            int most_shared_bytes) try {
  if (shared_bytes(a, b, 1) > most_shared_bytes)
    throw std::runtime_error("a member does not fit in shared memory");
  dx_program program{};
  long long &members = program.members_per_block;
  with_solver(a, b, capability, [&](cusolverdxDescriptor solver) {
    require("GetTraitInt64", cusolverdxGetTraitInt64(
                                 solver, CUSOLVERDX_TRAIT_SUGGESTED_BATCHES_PER_BLOCK, &members));
  });
  while (shared_bytes(a, b, members) > most_shared_bytes) members--;
  program.shared_bytes = shared_bytes(a, b, members);
  with_solver(a, b, capability, [&](cusolverdxDescriptor solver) {
    require("SetOperatorInt64",
            cusolverdxSetOperatorInt64(solver, CUSOLVERDX_OPERATOR_BATCHES_PER_BLOCK, members));
    require("GetTraitInt64s",
            cusolverdxGetTraitInt64s(solver, CUSOLVERDX_TRAIT_BLOCK_DIM, 3, program.threads));
    program.cubin = link(solver, compile_kernel(a, b, capability, program), capability);
  });
  return program;
} catch (const std::exception &failure) {
  dx_program refused{};
  refused.refusal = failure.what();
  return refused;
}

} // namespace bench
