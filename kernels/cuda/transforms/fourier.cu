/* Fourier transforms, by cuFFT. Plans are kept between calls, and work in scratch. */
#include <cufft.h>

#include <cstring>
#include <new>

#include "cuda/state.h"
#include "cuda/transfer.h"
#include "cuda/transforms/transforms.h"

namespace skf {

struct FourierPlans {
  static constexpr size_t KEPT = 16;
  struct Plan {
    skf_grid grid;
    int64_t signals; /* 0: this place is free */
    bool single;
    cufftHandle handle;
    size_t work_bytes;
  } kept[KEPT];
  size_t made;
};

namespace {

using Plan = FourierPlans::Plan;

skf_status check_fourier(skf_device_state *state, cufftResult result) {
  if (result == CUFFT_SUCCESS) return SKF_OK;
  if (result == CUFFT_ALLOC_FAILED)
    return SKF_CUDA_FAIL(SKF_OUT_OF_MEMORY, "cuFFT failed on the GPU: out of memory");
  return SKF_CUDA_FAIL(SKF_DEVICE_ERROR, "cuFFT failed on the GPU, with error %d", (int)result);
}

skf_status make_plan(skf_device_state *state, Plan *plan) {
  long long lengths[SKF_AXES], size = skf_grid_step(plan->grid, -1);
  int rank = 0;
  for (int64_t length : plan->grid.lengths)
    if (length > 1) lengths[rank++] = length;
  SKF_TRY(check_fourier(state, cufftCreate(&plan->handle)));
  cufftResult result = cufftSetAutoAllocation(plan->handle, 0);
  if (result == CUFFT_SUCCESS)
    result =
        cufftMakePlanMany64(plan->handle, rank, lengths, nullptr, 1, size, nullptr, 1, size,
                            plan->single ? CUFFT_C2C : CUFFT_Z2Z, plan->signals, &plan->work_bytes);
  if (result != CUFFT_SUCCESS) cufftDestroy(plan->handle);
  return check_fourier(state, result);
}

/* Completes `wanted`, from a kept plan or a new one that takes the oldest's place. */
skf_status find_plan(skf_device_state *state, Plan *wanted) {
  if (!state->fourier_plans) state->fourier_plans = new (std::nothrow) FourierPlans();
  FourierPlans *plans = state->fourier_plans;
  if (!plans) return SKF_CUDA_FAIL(SKF_OUT_OF_MEMORY, "out of host memory");
  for (const Plan &plan : plans->kept)
    if (plan.signals == wanted->signals && plan.single == wanted->single &&
        !memcmp(&plan.grid, &wanted->grid, sizeof plan.grid)) {
      *wanted = plan;
      return SKF_OK;
    }
  Plan &place = plans->kept[plans->made % FourierPlans::KEPT];
  if (place.signals) {
    SKF_CUDA_TRY(cudaStreamSynchronize(state->stream)); /* it may still be in use */
    cufftDestroy(place.handle);
    place.signals = 0;
  }
  SKF_TRY(make_plan(state, wanted));
  place = *wanted;
  plans->made++;
  return SKF_OK;
}

} // namespace

skf_status fourier(skf_device_state *state, skf_grid grid, bool adjoint, skf_matrix from,
                   skf_matrix to) {
  if (to.rows == 1 || !to.cols) return copy(state, from, to);
  Plan plan = {grid, to.cols, skf_is_single(to.dtype), {}, 0};
  SKF_TRY(find_plan(state, &plan));
  ScratchScope scope(state);
  char *work = nullptr;
  SKF_TRY(scratch(state, (int64_t)plan.work_bytes, &work));
  SKF_TRY(check_fourier(state, cufftSetWorkArea(plan.handle, work)));
  SKF_TRY(check_fourier(state, cufftSetStream(plan.handle, state->stream)));
  int direction = adjoint ? CUFFT_INVERSE : CUFFT_FORWARD;
  if (plan.single)
    return check_fourier(state, cufftExecC2C(plan.handle, static_cast<cufftComplex *>(from.data),
                                             static_cast<cufftComplex *>(to.data), direction));
  return check_fourier(state,
                       cufftExecZ2Z(plan.handle, static_cast<cufftDoubleComplex *>(from.data),
                                    static_cast<cufftDoubleComplex *>(to.data), direction));
}

void forget_fourier_plans(skf_device_state *state) {
  if (!state->fourier_plans) return;
  for (const Plan &plan : state->fourier_plans->kept)
    if (plan.signals) cufftDestroy(plan.handle);
  delete state->fourier_plans;
}

} // namespace skf
