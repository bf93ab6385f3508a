/* Queues the kernels for recovery. */
#include "cuda/selection/selection.h"

#include "cuda/selection/choose.cuh"
#include "cuda/selection/steps.cuh"

namespace skf {
namespace {

/* For a kernel that strides over `threads` pieces of work. */
template <class... Parameters, class... Arguments>
skf_status stride(skf_device_state *state, void (*kernel)(Parameters...), int64_t threads,
                  const Arguments &...arguments) {
  return launch(state, kernel, striding_grid(state, threads, STEP_THREADS), STEP_THREADS, 0,
                arguments...);
}

/* Whole warps, with about `each` of the items for a thread. */
int threads_for(int64_t items, int64_t each, int most) {
  return (int)skf_min(skf_ceil_div(items, each * WARP) * WARP, most);
}

skf_status choose(skf_device_state *state, const skf_choice *choice) {
  int64_t items = choice->values.rows / choice->width;
  if (items > UINT32_MAX)
    return SKF_CUDA_FAIL(SKF_INVALID_ARGUMENT, "a GPU chooses among fewer than 2^32 entries");
  ScratchScope scope(state);
  int threads = threads_for(items, 8, CHOICE_THREADS);
  int64_t blocks = skf_min(choice->values.cols / choice->joint, 32 * state->processors);
  uint64_t *keys = nullptr;
  SKF_TRY(scratch(state, blocks * items, &keys));
  return launch(state, choose_items, (unsigned)blocks, threads, 0, *choice, keys);
}

skf_status move(skf_device_state *state, const skf_move *job) {
  const int64_t span = 16 * WARP;
  int64_t spans = skf_ceil_div(job->to.rows * skf_parts(job->to.dtype), span);
  return stride(state, move_columns, job->count * spans * WARP, *job, span);
}

skf_status misfit(skf_device_state *state, const skf_misfit *job) {
  auto kernel = skf_is_complex(job->b.dtype) ? find_misfits<Complex<double>> : find_misfits<double>;
  return stride(state, kernel, job->b.rows * job->b.cols, *job);
}

skf_status place(skf_device_state *state, const skf_placing *placing) {
  return stride(state, place_entries, placing->rows.length * placing->to.cols, *placing);
}

skf_status shrink(skf_device_state *state, double threshold, skf_matrix column) {
  return stride(state, shrink_entries, column.rows, threshold, column);
}

skf_status orthonormalise(skf_device_state *state, skf_matrix m) {
  auto kernel = skf_is_complex(m.dtype) ? orthonormalise_columns<Complex<double>>
                                        : orthonormalise_columns<double>;
  return launch(state, kernel, 1, threads_for(m.rows, 2, STEP_THREADS), 0, m);
}

skf_status activate(skf_device_state *state, skf_activation activation, const double *bias,
                    skf_matrix m) {
  return stride(state, activate_rows, m.rows, activation, bias, m);
}

skf_status waves(skf_device_state *state, const skf_waves *job) {
  return stride(state, make_waves, job->to.rows, *job);
}

} // namespace

const skf_selection_ops selection_table = {choose, move,           misfit,   nullptr, place,
                                           shrink, orthonormalise, activate, waves};

} // namespace skf
