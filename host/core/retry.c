/* Tries a call again in less of the GPU's memory. Asking the driver what is free would cost every
 * call time, and would miss what the caller's allocator holds in reserve. */
#include "core/context.h"

enum { SHRINKAGE = 4, LEAST_BUDGET = 256 << 10 };

/* Smaller blocks first; then the CPU, if the GPU was the library's own choice. */
static bool lower_demand(skf_context *ctx) {
  skf_retry_state *retry = &ctx->retry;
  if (!retry->usual_budget) retry->usual_budget = ctx->tuning.budget;
  if (ctx->tuning.budget / SHRINKAGE >= LEAST_BUDGET) {
    ctx->tuning.budget /= SHRINKAGE;
    return true;
  }
  if (retry->gpu_required || retry->shun_gpu) return false;
  ctx->tuning.budget = retry->usual_budget;
  return retry->shun_gpu = true;
}

bool skf_should_retry(skf_context *ctx, skf_status status) {
  skf_retry_state *retry = &ctx->retry;
  /* One rank alone cannot start a collective call again. */
  if (status == SKF_OUT_OF_MEMORY && retry->gpu_full && !ctx->peers && lower_demand(ctx) &&
      skf_scratch_restart(ctx) == SKF_OK && skf_call_end(ctx, SKF_OK, false) == SKF_OK) {
    retry->gpu_full = false;
    ctx->message[0] = '\0';
    return true;
  }
  if (retry->usual_budget) ctx->tuning.budget = retry->usual_budget;
  *retry = (skf_retry_state){0};
  return false;
}
