/* Loads the CUDA module, and chooses between the GPU and the CPU. */
#include <omp.h>

#include "core/arguments.h"
#include "core/modules.h"
#include "core/peers.h"

/* Defined only in a program that links the GPU code statically. */
#pragma weak skf_cuda_backend

static skf_status load_module(skf_context *ctx) {
  if (ctx->cuda.ops) return SKF_OK;
  const skf_backend *(*entry)(void) = skf_cuda_backend;
  const char *cause = NULL;
  if (!entry)
    cause = skf_load_module(SKF_CUDA_MODULE_NAME, "SKETCHFIT_CUDA_MODULE", "skf_cuda_backend",
                            (void **)&entry);
  if (!entry)
    return skf_fail(ctx, SKF_NO_DEVICE,
                    "no GPU: the CUDA module, which is built when nvcc is found, did not load (%s)",
                    cause);
  if (entry()->version != SKF_BACKEND_VERSION)
    return skf_fail(ctx, SKF_NO_DEVICE,
                    "no GPU: the CUDA module belongs to another version of sketchfit");
  ctx->cuda.ops = entry();
  return SKF_OK;
}

static skf_status count_gpus(skf_context *ctx, int *count) {
  SKF_TRY(load_module(ctx));
  return ctx->cuda.ops->count(&ctx->services, count);
}

static skf_status require_gpu(skf_context *ctx, int index) {
  int count = 0;
  SKF_TRY(count_gpus(ctx, &count));
  if (index >= 0 && index < count) return SKF_OK;
  return skf_fail(ctx, SKF_NO_DEVICE, "there is no GPU cuda:%d; this machine has %d", index, count);
}

skf_status skf_refuse_capture(skf_context *ctx) {
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "the stream is being captured into a graph, but this call must wait for its "
                  "work: only an asynchronous batch can be captured");
}

skf_status skf_use_cuda(skf_context *ctx) {
  if (ctx->cuda_entered) return SKF_OK;
  if (!ctx->cuda.state) {
    int index = ctx->options.device_index;
    SKF_TRY(require_gpu(ctx, index));
    SKF_TRY(ctx->cuda.ops->open(&ctx->services, index, &ctx->cuda.state, &ctx->cuda.traits));
  }
  SKF_TRY(SKF_RUN(&ctx->cuda, enter, ctx->options.stream, &ctx->capturing));
  ctx->cuda_entered = !ctx->capturing || ctx->capturable;
  if (ctx->cuda_entered) return SKF_OK;
  SKF_TRY(SKF_RUN(&ctx->cuda, leave, false));
  return skf_refuse_capture(ctx);
}

/* A rough model, in seconds: the GPU's arithmetic hides behind the bus. */
static bool gpu_is_faster(const skf_context *ctx, double flops, double bytes) {
  const double core_flops = 4e10, core_bytes = 1e10, memory_bytes = 1e11, bus_bytes = 2.5e10;
  const double launch = 2e-4, start_up = 1;
  double threads = omp_get_max_threads();
  double rate = threads * core_bytes < memory_bytes ? threads * core_bytes : memory_bytes;
  double cpu = flops / (threads * core_flops) + bytes / rate;
  return cpu > bytes / bus_bytes + (ctx->cuda.state ? launch : start_up);
}

skf_status skf_choose_engine(skf_context *ctx, bool on_device, double flops, double bytes,
                             skf_engine **engine) {
  skf_device wanted = ctx->options.device;
  if (ctx->peers && !ctx->peers->admitted) return skf_refuse_if_shared(ctx);
  if (wanted == SKF_DEVICE_CPU && on_device)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "a CPU context was given data in device memory");
  *engine = &ctx->cuda;
  if (wanted == SKF_DEVICE_CUDA || on_device) {
    ctx->retry.gpu_required = true;
    return skf_use_cuda(ctx);
  }
  if (wanted == SKF_DEVICE_AUTO && !ctx->cuda_absent && !ctx->retry.shun_gpu &&
      gpu_is_faster(ctx, flops, bytes)) {
    if (skf_use_cuda(ctx) == SKF_OK) return SKF_OK;
    ctx->cuda_absent = !ctx->capturing;
    ctx->message[0] = '\0';
  }
  *engine = &ctx->cpu;
  return SKF_OK;
}

int skf_cuda_device_count(skf_context *ctx) {
  int count = 0;
  return skf_call_begin(ctx) == SKF_OK && count_gpus(ctx, &count) == SKF_OK ? count : 0;
}

skf_status skf_describe_device(skf_context *ctx, skf_device device, int index,
                               skf_device_info *info) {
  SKF_TRY(skf_call_begin(ctx));
  if (!info || (device != SKF_DEVICE_CPU && device != SKF_DEVICE_CUDA))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "name the CPU or a GPU, and pass an info to fill");
  SKF_TRY(skf_check_size(ctx, "skf_device_info", info));
  if (device == SKF_DEVICE_CUDA) SKF_TRY(require_gpu(ctx, index));
  skf_device_info found = {0};
  const skf_engine *engine = device == SKF_DEVICE_CUDA ? &ctx->cuda : &ctx->cpu;
  SKF_TRY(engine->ops->describe(&ctx->services, index, &found));
  skf_write_report(&found, sizeof found, info);
  return SKF_OK;
}
