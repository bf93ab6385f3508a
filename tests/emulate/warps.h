/* Runs one block of a kernel, with a fiber for each thread. */
#ifndef EMULATE_WARPS_H
#define EMULATE_WARPS_H

#include "device_language.h"

namespace emulate {

constexpr int MOST_THREADS = 1024;

/* Position `index` of `shape`, where x runs fastest. */
dim3 unflatten(dim3 shape, size_t index);

/* Calls `body` once for each thread of blockDim. One host thread at a time may do so. */
void run_block(void (*body)(), bool reversed);

} // namespace emulate
#endif
