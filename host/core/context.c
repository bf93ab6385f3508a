#include "core/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/arguments.h"
#include "core/peers.h"

/* Leaves room within the promised 256 MiB for cuBLAS's workspace, vectors and slack in slabs. */
static const skf_tuning default_tuning = {.budget = 208 << 20,
                                          .pilot_rows = 4096,
                                          .householder_entries = 2048,
                                          .householder_aspect = 4,
                                          .householder_bytes = 512 << 10,
                                          .gram_columns = 20,
                                          .poll_seconds = 0.1};

skf_status skf_record_failure(skf_context *ctx, skf_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(ctx->message, sizeof ctx->message, format, arguments);
  va_end(arguments);
  return status;
}

/* cuBLAS and its like take device memory that is not scratch. */
__attribute__((format(printf, 3, 4))) static skf_status
record_backend_failure(skf_context *ctx, skf_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(ctx->message, sizeof ctx->message, format, arguments);
  va_end(arguments);
  ctx->retry.gpu_full = status == SKF_OUT_OF_MEMORY && ctx->cuda_entered;
  return status;
}

const char *skf_message(const skf_context *ctx) {
  return ctx ? ctx->message : "there is no context";
}

static skf_status open_context(skf_context *ctx, const skf_context_options *given) {
  skf_context_options *options = &ctx->options;
  SKF_TRY(skf_read_options(ctx, "skf_context_options", given, options, sizeof *options));
  if ((unsigned)options->device > SKF_DEVICE_CUDA)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_device", (int)options->device);
  if (!options->allocator.allocate != !options->allocator.release)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "an allocator needs both allocate and release");
  if (options->memory_limit && options->memory_limit / 2 < (uint64_t)ctx->tuning.budget)
    ctx->tuning.budget = (int64_t)(options->memory_limit / 2);
  ctx->cpu.ops = skf_cpu_backend();
  SKF_TRY(ctx->cpu.ops->open(&ctx->services, 0, &ctx->cpu.state, &ctx->cpu.traits));
  if (options->device != SKF_DEVICE_CUDA) return SKF_OK;
  ctx->capturable = true;
  return skf_call_end(ctx, skf_use_cuda(ctx), false);
}

skf_status skf_context_create(const skf_context_options *options, skf_context **created) {
  if (!created) return SKF_INVALID_ARGUMENT;
  skf_context *ctx = *created = calloc(1, sizeof *ctx);
  if (!ctx) return SKF_OUT_OF_MEMORY;
  ctx->services = (skf_services){
      ctx, skf_scratch, skf_scratch_mark, skf_scratch_rewind, record_backend_failure, skf_poll};
  ctx->tuning = default_tuning;
  ctx->cpu.ctx = ctx->cuda.ctx = ctx;
  return ctx->creation = open_context(ctx, options);
}

void skf_context_destroy(skf_context *ctx) {
  if (!ctx) return;
  if (ctx->cuda.state) {
    /* The caller may have destroyed its stream by now. */
    ctx->options.stream = NULL;
    skf_call_end(ctx, skf_use_cuda(ctx), true); /* queued work may still use the scratch */
    skf_use_cuda(ctx);
  }
  skf_scratch_destroy(ctx);
  skf_call_end(ctx, SKF_OK, false);
  if (ctx->cuda.state) ctx->cuda.ops->close(ctx->cuda.state);
  if (ctx->cpu.state) ctx->cpu.ops->close(ctx->cpu.state);
  if (ctx->peers && ctx->peers->reducer.release)
    ctx->peers->reducer.release(ctx->peers->reducer.user);
  free(ctx->peers);
  free(ctx);
}

skf_status skf_context_set_stream(skf_context *ctx, void *stream) {
  SKF_TRY(skf_call_begin(ctx));
  ctx->options.stream = stream;
  return SKF_OK;
}

skf_status skf_call_begin(skf_context *ctx) {
  if (!ctx) return SKF_INVALID_ARGUMENT;
  SKF_TRY(ctx->creation);
  ctx->message[0] = '\0';
  if (ctx->peers) ctx->peers->admitted = false;
  ctx->capturable = ctx->poll.stopped = ctx->retry.gpu_full = ctx->retry.gpu_required = false;
  return SKF_OK;
}

skf_status skf_call_end(skf_context *ctx, skf_status status, bool wait) {
  if (ctx->poll.stopped && !skf_has_answer(status)) status = skf_poll(ctx);
  if (ctx->cuda_entered) {
    skf_status left = SKF_RUN(&ctx->cuda, leave, wait || !skf_has_answer(status));
    if (left != SKF_OK) status = left;
    ctx->cuda_entered = false;
  }
  skf_scratch_end_call(ctx);
  return status;
}

double skf_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
