/* Stands in for cuFFT's complex transforms of signals with no gaps. */
#ifndef EMULATE_CUFFT_H
#define EMULATE_CUFFT_H

#include <cuda_runtime.h>

using cufftComplex = float2;
using cufftDoubleComplex = double2;
using cufftHandle = struct cufftPlan *;

enum cufftResult { CUFFT_SUCCESS = 0, CUFFT_ALLOC_FAILED = 2, CUFFT_INVALID_VALUE = 4 };
enum cufftType { CUFFT_C2C = 0x29, CUFFT_Z2Z = 0x69 };
constexpr int CUFFT_FORWARD = -1, CUFFT_INVERSE = 1;

cufftResult cufftCreate(cufftHandle *plan);
cufftResult cufftDestroy(cufftHandle plan);
cufftResult cufftSetAutoAllocation(cufftHandle plan, int automatic);
cufftResult cufftMakePlanMany64(cufftHandle plan, int rank, long long *lengths, long long *in_embed,
                                long long in_step, long long in_distance, long long *out_embed,
                                long long out_step, long long out_distance, cufftType type,
                                long long signals, size_t *work_bytes);
cufftResult cufftSetWorkArea(cufftHandle plan, void *work);
cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream);
cufftResult cufftExecC2C(cufftHandle plan, cufftComplex *from, cufftComplex *to, int direction);
cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex *from, cufftDoubleComplex *to,
                         int direction);

#endif
