/* Many threads, many calls, and little memory. SKETCHFIT_EFFORT multiplies the number of calls. */
#include <malloc.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "stress/features.h"
#include "support/hooks.h"
#include "support/solving.h"

enum { THREADS = 16, MOST_FEATURES = 32 };

static feature_result wanted[MOST_FEATURES];

static void find_wanted_results(int64_t rows) {
  prepare_features(rows);
  for (int index = 0; index < feature_count; index++) {
    describe_case("%s", features[index].name);
    CHECK_OK(run_feature(index, context, &wanted[index]));
  }
}

typedef struct {
  pthread_t thread;
  int first, calls;
  const char *failed; /* a feature's name */
} worker;

static void *work(void *user) {
  worker *self = user;
  skf_context *own = test_context((skf_context_options){0});
  for (int call = 0; call < self->calls; call++) {
    feature_result got;
    int index = (self->first + call) % feature_count;
    if (run_feature(index, own, &got) != SKF_OK || result_difference(&got, &wanted[index]) != 0)
      self->failed = features[index].name;
  }
  skf_context_destroy(own);
  return NULL;
}

TEST(sixteen_threads_get_the_bits_of_one) {
  find_wanted_results(backend == TEST_EMULATED ? 128 : 2048);
  worker workers[THREADS];
  int threads = (int)skf_min(trial_count(THREADS, 3), THREADS);
  for (int i = 0; i < threads; i++) {
    workers[i] = (worker){.first = 5 * i, .calls = trial_count(feature_count, 2)};
    if (!CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0)) abort();
  }
  for (int i = 0; i < threads; i++) pthread_join(workers[i].thread, NULL);
  for (int i = 0; i < threads; i++) {
    describe_case("%s", workers[i].failed ? workers[i].failed : "");
    CHECK(!workers[i].failed);
  }
}

/* The address sanitizer replaces the heap, and then finds leaks itself. */
static int64_t heap_bytes(void) {
  struct mallinfo2 heap = mallinfo2();
  return (int64_t)(heap.uordblks + heap.hblkhd);
}

/* Each round also has a failure, and a context that comes and goes. */
static void run_rounds(int rounds) {
  for (int round = 0; round < rounds; round++) {
    feature_result got;
    for (int index = 0; index < feature_count; index++) CHECK_OK(run_feature(index, context, &got));
    skf_context *starved = test_context((skf_context_options){.memory_limit = 256 << round % 12});
    run_feature(round % feature_count, starved, &got);
    skf_context_destroy(starved);
  }
}

TEST(calls_leave_no_memory_behind) {
  const double cached_by_malloc = 240 << 10; /* the most that glibc keeps for a thread */
  const emulator_hooks *gpu = backend == TEST_EMULATED ? emulator_or_skip() : NULL;
  int rounds = trial_count(60, 1);
  prepare_features(128);
  run_rounds(backend == TEST_EMULATED ? 1 : feature_count);
  emulator_counters before = gpu ? gpu->counters() : (emulator_counters){0};
  int64_t heap = heap_bytes();
  size_t held = context->arena.held;
  run_rounds(rounds);
  int64_t growth = heap_bytes() - heap;
  printf("%d calls, heap %+d bytes ", rounds * (feature_count + 1), (int)growth);
  CHECK_AT_MOST((double)growth, cached_by_malloc);
  CHECK(context->arena.held == held);
  if (!gpu) return;
  emulator_counters after = gpu->counters();
  CHECK(after.device_bytes == before.device_bytes && after.live_objects == before.live_objects);
}

/* The GPU is opened first, so that its own buffers are not the ones that fail. */
static skf_status run_on_full_gpu(const emulator_hooks *gpu, int index, skf_device device,
                                  int64_t free_bytes) {
  skf_context *own = test_context((skf_context_options){0});
  own->options.device = device;
  skf_tuning usual = own->tuning;
  feature_result got;
  describe_case("%s with %d bytes free", features[index].name, (int)free_bytes);
  gpu->leave_free(free_bytes);
  skf_status status = run_feature(index, own, &got);
  gpu->leave_free(-1);
  if (status == SKF_OK)
    CHECK_AT_MOST(result_difference(&got, &wanted[index]), 1e-9);
  else
    CHECK(status == SKF_OUT_OF_MEMORY && (strstr(skf_message(own), "out of device memory") ||
                                          strstr(skf_message(own), "on the GPU: out of memory")));
  CHECK(own->tuning.budget == usual.budget);
  skf_context_destroy(own);
  return status;
}

static void find_wanted_on_cpu(int64_t rows) {
  context->options.device = SKF_DEVICE_CPU;
  find_wanted_results(rows);
  context->options.device = SKF_DEVICE_CUDA;
}

TEST(a_full_gpu_is_named_in_the_message_or_avoided) {
  const emulator_hooks *gpu = emulator_or_skip();
  if (!gpu) return;
  find_wanted_on_cpu(1 << 17); /* enough for automatic selection to try the GPU */
  int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  for (int index = 0; index < feature_count; index++) {
    CHECK_STATUS(run_on_full_gpu(gpu, index, SKF_DEVICE_CUDA, 0), SKF_OUT_OF_MEMORY);
    CHECK_OK(run_on_full_gpu(gpu, index, SKF_DEVICE_AUTO, 0));
  }
  omp_set_num_threads(threads);
}

TEST(blocks_shrink_to_fit_a_nearly_full_gpu) {
  const emulator_hooks *gpu = emulator_or_skip();
  if (!gpu) return;
  find_wanted_on_cpu(1 << 15); /* 1.75 MiB */
  for (int index = 0; index < feature_count; index++) {
    const char *name = features[index].name;
    /* Others need whole vectors, or cuBLAS's workspace. */
    if (strstr("exact, batch, sketch, stream, regression", name))
      CHECK_OK(run_on_full_gpu(gpu, index, SKF_DEVICE_CUDA, 3 << 19));
  }
}
