/* What an array library needs of the CUDA runtime, for the one in tests/python/emulated.py. Each
 * function returns a cudaError_t. */
#include <cuda_runtime.h>

#pragma GCC visibility push(default)
extern "C" {

int emulator_allocate(void **data, size_t bytes) { return cudaMalloc(data, bytes); }

int emulator_free(void *data) { return cudaFree(data); }

int emulator_copy(void *to, const void *from, size_t bytes, cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
}

int emulator_create_stream(cudaStream_t *stream) { return cudaStreamCreateWithFlags(stream, 0); }

/* Later work on `stream` follows what is on `earlier` now. */
int emulator_order(cudaStream_t stream, cudaStream_t earlier) {
  cudaEvent_t event;
  cudaEventCreateWithFlags(&event, 0);
  cudaEventRecord(event, earlier);
  cudaError_t error = cudaStreamWaitEvent(stream, event, 0);
  cudaEventDestroy(event);
  return error;
}
}
#pragma GCC visibility pop
