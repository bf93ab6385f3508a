/* Stands in for the driver's stack of contexts. These come only from
 * cudaGetDriverEntryPointByVersion. */
#ifndef EMULATE_CUDA_H
#define EMULATE_CUDA_H

enum CUresult { CUDA_SUCCESS = 0, CUDA_ERROR_INVALID_DEVICE = 101 };
using CUdevice = int;
using CUcontext = struct CUctx_st *;

CUresult cuDeviceGet(CUdevice *device, int ordinal);
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device);
CUresult cuCtxPushCurrent(CUcontext context);
CUresult cuCtxPopCurrent(CUcontext *context);

#endif
