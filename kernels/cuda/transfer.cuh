/* The kernel that copies views with gaps. */
#ifndef SKF_CUDA_TRANSFER_CUH
#define SKF_CUDA_TRANSFER_CUH

#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int COPY_THREADS = 256;

/* `runs` runs of `length` words each; the pitches count words too. */
template <class Word>
__global__ void copy_runs(const Word *from, int64_t from_pitch, Word *to, int64_t to_pitch,
                          int64_t length, int64_t runs) {
  for (int64_t i = grid_thread(); i < length * runs; i += grid_threads()) {
    int64_t run = i / length, at = i - run * length;
    to[run * to_pitch + at] = from[run * from_pitch + at];
  }
}

} // namespace
} // namespace skf
#endif
