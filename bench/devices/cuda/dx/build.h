/* Compiles a kernel around cuSolverDx's gels for one shape. This needs no GPU. */
#ifndef BENCH_DX_BUILD_H
#define BENCH_DX_BUILD_H

#include <string>
#include <vector>

#include "devices/entries.h"

namespace bench {

/* The kernel is solve_batch(const Entry *a, Entry *b, int count). */
struct dx_program {
  std::string refusal; /* empty on success */
  std::vector<char> cubin;
  long long members_per_block, threads[3], shared_bytes;
};

/* capability: 90 for sm_90. */
dx_program build_dx_program(bench_stack a, bench_stack b, int capability, int most_shared_bytes);

} // namespace bench

#endif
