#include "support/starve.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>

#include "support/hooks.h"
#include "support/solving.h"

enum { MOST_BLOCKS = 1 << 14 };

/* Only the thread that makes the calls is watched. */
static _Thread_local bool watching;
static int64_t requests, refused_request, live_count;
static void *live[MOST_BLOCKS];

static bool refuses(void) {
  bool refused = watching && ++requests == refused_request;
  if (refused) errno = ENOMEM;
  return refused;
}

static void *remember(void *block) {
  if (watching && block && live_count == MOST_BLOCKS) abort();
  if (watching && block) live[live_count++] = block;
  return block;
}

static void forget(uintptr_t block) {
  for (int64_t i = watching ? live_count - 1 : -1; i >= 0; i--)
    if ((uintptr_t)live[i] == block) {
      live[i] = live[--live_count];
      return;
    }
}

/* The linker sends calls of NAME to __wrap_NAME, and __real_NAME to the original. */
__typeof__(malloc) __real_malloc;
__typeof__(calloc) __real_calloc;
__typeof__(realloc) __real_realloc;
__typeof__(aligned_alloc) __real_aligned_alloc;
__typeof__(strdup) __real_strdup;
__typeof__(free) __real_free;
__typeof__(skf_scratch) __real_skf_scratch;
__typeof__(skf_scratch_matrix) __real_skf_scratch_matrix;
__typeof__(skf_scratch_doubles) __real_skf_scratch_doubles;

void *__wrap_malloc(size_t bytes) { return refuses() ? NULL : remember(__real_malloc(bytes)); }

void *__wrap_calloc(size_t count, size_t bytes) {
  return refuses() ? NULL : remember(__real_calloc(count, bytes));
}

void *__wrap_realloc(void *block, size_t bytes) {
  uintptr_t old = (uintptr_t)block;
  void *moved = refuses() ? NULL : __real_realloc(block, bytes);
  if (moved) forget(old);
  return remember(moved);
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
  return refuses() ? NULL : remember(__real_aligned_alloc(alignment, bytes));
}

char *__wrap_strdup(const char *text) { return refuses() ? NULL : remember(__real_strdup(text)); }

void __wrap_free(void *block) {
  forget((uintptr_t)block);
  __real_free(block);
}

static skf_status no_scratch(skf_context *ctx) {
  return skf_fail(ctx, SKF_OUT_OF_MEMORY, "the test refused scratch memory");
}

skf_status __wrap_skf_scratch(skf_context *ctx, skf_memory memory, size_t bytes, void **data) {
  return refuses() ? no_scratch(ctx) : __real_skf_scratch(ctx, memory, bytes, data);
}

skf_status __wrap_skf_scratch_matrix(skf_context *ctx, skf_memory memory, int64_t rows,
                                     int64_t cols, skf_dtype dtype, skf_matrix *matrix) {
  if (refuses()) return no_scratch(ctx);
  return __real_skf_scratch_matrix(ctx, memory, rows, cols, dtype, matrix);
}

skf_status __wrap_skf_scratch_doubles(skf_context *ctx, int64_t count, double **values) {
  return refuses() ? no_scratch(ctx) : __real_skf_scratch_doubles(ctx, count, values);
}

/* Refuses one request, counting from 1, or the emulator's allocations after some successes. */
static skf_status run_starved(starved_calls *calls, void *user, int64_t turn,
                              int64_t device_successes) {
  const emulator_hooks *hooks = backend == TEST_EMULATED ? emulator_or_skip() : NULL;
  int64_t objects = hooks ? hooks->counters().live_objects : 0;
  skf_context_options options = context->options;
  skf_context *ctx;
  requests = live_count = 0;
  refused_request = turn;
  watching = true;
  if (hooks) hooks->fail_allocations_after(device_successes);
  skf_status status = skf_context_create(&options, &ctx);
  bool created = status == SKF_OK;
  if (created) {
    ctx->tuning = context->tuning;
    status = calls(ctx, user);
  }
  if (hooks) hooks->fail_allocations_after(-1);
  bool explained = skf_has_answer(status) || *skf_message(ctx), retry = !hooks || turn % 4 == 0;
  bool recovered = !created || skf_has_answer(status) || !retry || skf_has_answer(calls(ctx, user));
  skf_context_destroy(ctx);
  watching = false;
  check(explained && recovered && !live_count &&
            (!hooks || hooks->counters().live_objects == objects),
        __FILE__, __LINE__, "request %d, device %d: explained %d, recovered %d, %d blocks leaked",
        (int)turn, (int)device_successes, explained, recovered, (int)live_count);
  return status;
}

void check_allocation_failures(starved_calls *calls, void *user) {
  json_set_alloc_funcs(__wrap_malloc, __wrap_free);
  skf_status fed = run_starved(calls, user, 0, -1);
  if (!check(skf_has_answer(fed), __FILE__, __LINE__, "unstarved, it is %s", skf_status_name(fed)))
    return;
  int64_t all = requests, step = backend == TEST_CPU ? 1 : skf_ceil_div(all, trial_count(40, 6));
  for (int64_t turn = random_integer(1, step); turn <= all; turn += step) {
    skf_status status = run_starved(calls, user, turn, -1);
    check(status == SKF_OUT_OF_MEMORY, __FILE__, __LINE__, "request %d of %d failed, and gave %s",
          (int)turn, (int)all, skf_status_name(status));
  }
  for (int64_t successes = 0; backend == TEST_EMULATED; successes++) {
    skf_status status = run_starved(calls, user, 0, successes);
    if (status == SKF_OUT_OF_MEMORY) continue;
    check(status == fed, __FILE__, __LINE__, "device allocation %d failed, and gave %s",
          (int)successes, skf_status_name(status));
    break;
  }
}
