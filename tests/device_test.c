/* What only a GPU has: its own memory, streams, and waits that cost time. */
#include <pthread.h>
#include <sketchfit/operator.h>
#include <sketchfit/sketchfit.h>
#include <string.h>

#include "support/harness.h"
#include "support/hooks.h"
#include "support/matrices.h"

static bool without_gpu(void) {
  if (backend == TEST_CPU) skip_test("needs a GPU back end");
  return backend == TEST_CPU;
}

static skf_engine *entered(skf_context *ctx) {
  CHECK_OK(skf_use_cuda(ctx));
  return &ctx->cuda;
}

static double complex first_entry(skf_matrix m) { return skf_get(fetched(m), 0, 0); }

TEST(the_gpu_is_described_and_an_absent_one_is_named) {
  if (without_gpu()) return;
  int count = skf_cuda_device_count(context);
  skf_device_info info = {.size = sizeof info};
  CHECK_OK(skf_describe_device(context, SKF_DEVICE_CUDA, count - 1, &info));
  CHECK(info.name[0] && info.memory_bytes > 0 && info.processors > 0 && info.capability >= 75);
  CHECK_STATUS(skf_describe_device(context, SKF_DEVICE_CUDA, count, &info), SKF_NO_DEVICE);
}

TEST(each_memory_is_reachable_from_its_own_side) {
  if (without_gpu()) return;
  skf_engine *engine = test_engine();
  double pageable = 0;
  void *device = SKF_RUN(engine, allocate, SKF_DEVICE, 64);
  void *pinned = SKF_RUN(engine, allocate, SKF_PINNED, 64);
  CHECK(device && pinned && ((uintptr_t)device | (uintptr_t)pinned) % 256 == 0);
  CHECK(SKF_RUN(engine, reachable, device, SKF_DEVICE));
  CHECK(!SKF_RUN(engine, reachable, device, SKF_HOST));
  CHECK(SKF_RUN(engine, reachable, pinned, SKF_HOST));
  CHECK(SKF_RUN(engine, reachable, &pageable, SKF_HOST));
  CHECK(!SKF_RUN(engine, reachable, &pageable, SKF_DEVICE));
  SKF_RUN(engine, release, SKF_DEVICE, device);
  SKF_RUN(engine, release, SKF_PINNED, pinned);

  CHECK(!SKF_RUN(engine, allocate, SKF_DEVICE, (size_t)1 << 50));
  skf_matrix m = placed(listed_matrix(1, 1, (double[]){3}));
  CHECK_OK(SKF_RUN(engine, add, 1, m, m));
  CHECK(first_entry(m) == 6);
}

TEST(a_call_restores_the_callers_device) {
  const emulator_hooks *hooks = emulator_or_skip();
  if (!hooks) return;
  skf_matrix on_first = placed(zero_matrix(1, 1, SKF_FLOAT64));
  skf_context *second = test_context((skf_context_options){.device_index = 1});
  CHECK(hooks->current_device() == 0);
  CHECK(!SKF_RUN(entered(second), reachable, on_first.data, SKF_DEVICE));
  CHECK(hooks->current_device() == 1);
  CHECK_OK(skf_call_end(second, SKF_OK, false));
  CHECK(hooks->current_device() == 0);
  skf_context_destroy(second);
  CHECK(hooks->current_device() == 0);
}

/* Many more bytes than the mailbox holds, with no wait asked for in between. */
TEST(host_inputs_are_read_before_an_operation_returns) {
  if (without_gpu()) return;
  skf_engine *engine = test_engine();
  const int64_t rows = 30000, rounds = 24;
  skf_matrix host = new_matrix(rows, 1, SKF_FLOAT64);
  skf_matrix device = placed(new_matrix(rows, rounds, SKF_FLOAT64));
  for (int64_t round = 0; round < rounds; round++) {
    memset(host.data, (int)round + 1, rows * sizeof(double));
    CHECK_OK(SKF_RUN(engine, copy, host, skf_col_range(device, round, 1)));
  }
  skf_matrix got = fetched(device);
  for (int64_t round = 0; round < rounds; round++) {
    memset(host.data, (int)round + 1, rows * sizeof(double));
    CHECK(same_bytes(skf_col_range(got, round, 1), host));
  }
}

TEST(large_views_with_gaps_cross_in_pieces) {
  if (without_gpu()) return;
  const int64_t shapes[][2] = {{70001, 2}, {300, 301}};
  for (int i = 0; i < 2; i++) {
    skf_matrix values = random_matrix(shapes[i][0], shapes[i][1], SKF_COMPLEX128);
    skf_matrix host = converted(values, values.dtype, SKF_COLUMN_MAJOR, 3);
    skf_matrix back = padded_matrix(host.rows, host.cols, host.dtype, host.layout, 3);
    skf_matrix device = placed(new_matrix(host.rows, host.cols, host.dtype));
    CHECK_OK(SKF_RUN(test_engine(), copy, host, device));
    CHECK_OK(SKF_RUN(test_engine(), copy, device, back));
    CHECK(same_bytes(device, values));
    CHECK(same_bytes(back, host));
  }
}

TEST(a_new_stream_follows_one_that_is_gone) {
  const emulator_hooks *hooks = emulator_or_skip();
  if (!hooks) return;
  skf_matrix m = placed(listed_matrix(1, 1, (double[]){1}));
  skf_matrix r = placed(listed_matrix(1, 1, (double[]){3}));
  for (int round = 0; round < 3; round++) {
    void *stream = hooks->create_stream();
    CHECK_OK(skf_context_set_stream(context, stream));
    CHECK_OK(SKF_RUN(test_engine(), triangular, SKF_TRIANGLE_MULTIPLY, 1, r, m));
    CHECK_OK(SKF_RUN(test_engine(), rescale, NULL, m, NULL, (double[]){round}, m));
    CHECK_OK(skf_call_end(context, SKF_OK, false));
    hooks->destroy_stream(stream);
  }
  CHECK_OK(skf_context_set_stream(context, NULL));
  CHECK(first_entry(m) == ((1 * 3 + 0) * 3 + 1) * 3 + 2);
}

TEST(a_call_can_be_captured_after_work_on_another_stream) {
  const emulator_hooks *hooks = emulator_or_skip();
  if (!hooks) return;
  skf_matrix m = placed(listed_matrix(1, 1, (double[]){1}));
  CHECK_OK(SKF_RUN(test_engine(), rescale, NULL, m, NULL, (double[]){4}, m));
  CHECK_OK(skf_call_end(context, SKF_OK, false));

  void *stream = hooks->create_stream();
  CHECK_OK(skf_context_set_stream(context, stream));
  hooks->begin_capture(stream);
  context->capturable = true;
  CHECK_OK(SKF_RUN(test_engine(), add, 1, m, m));
  CHECK_OK(skf_call_end(context, SKF_OK, false));
  /* Host data is refused, and that leaves the capture sound. */
  skf_status refused = SKF_RUN(test_engine(), copy, zero_matrix(1, 1, SKF_FLOAT64), m);
  CHECK_STATUS(skf_call_end(context, refused, true), SKF_INVALID_ARGUMENT);
  CHECK(strstr(skf_message(context), "graph"));
  CHECK(hooks->end_capture(stream, 3));
  CHECK(first_entry(m) == (1 + 4) * 8);
  CHECK_OK(skf_context_set_stream(context, NULL));
  hooks->destroy_stream(stream);
}

/* Its graph would refer to scratch, and its results would not be there on return. */
TEST(a_call_that_waits_is_refused_during_a_capture) {
  const emulator_hooks *hooks = emulator_or_skip();
  if (!hooks) return;
  skf_matrix a = placed(listed_matrix(1, 1, (double[]){3})),
             x = placed(listed_matrix(1, 1, (double[]){2}));
  skf_matrix y = placed(listed_matrix(1, 1, (double[]){7}));
  skf_batch batches[] = {{a.data, 1, 1, 0, 1, 1, .memory = SKF_DEVICE},
                         {x.data, 1, 1, 0, 1, 1, .memory = SKF_DEVICE},
                         {y.data, 1, 1, 0, 1, 1, .memory = SKF_DEVICE}};
  skf_operator *op = NULL;
  CHECK_OK(skf_operator_dense(context, &a, &op));
  void *stream = hooks->create_stream();
  CHECK_OK(skf_context_set_stream(context, stream));
  hooks->begin_capture(stream);
  CHECK_STATUS(skf_operator_apply(context, op, 0, &x, &y), SKF_INVALID_ARGUMENT);
  CHECK(strstr(skf_message(context), "graph"));
  CHECK_STATUS(skf_lstsq(context, &a, &x, NULL, &y, NULL), SKF_INVALID_ARGUMENT);
  CHECK(strstr(skf_message(context), "graph"));
  CHECK_STATUS(skf_lstsq_batched(context, 1, &batches[0], &batches[1], NULL, &batches[2], NULL),
               SKF_INVALID_ARGUMENT);
  CHECK(strstr(skf_message(context), "graph"));
  int64_t rows, columns;
  CHECK_OK(skf_batched_limits(context, SKF_DEVICE, SKF_FLOAT64, &rows, &columns));
  CHECK(hooks->end_capture(stream, 1));
  CHECK(first_entry(y) == 7);
  CHECK_OK(skf_operator_apply(context, op, 0, &x, &y));
  CHECK(first_entry(y) == 6);
  CHECK_OK(skf_context_set_stream(context, NULL));
  hooks->destroy_stream(stream);
  skf_operator_destroy(op);
}

/* Uses both vendor libraries and both mailboxes. For A = (3 4)^T, the norm comes to 5. */
static skf_status small_job(skf_context *ctx, double *norm) {
  SKF_TRY(skf_use_cuda(ctx));
  skf_matrix a, gram;
  bool factored;
  double values[] = {3, 4};
  SKF_TRY(skf_clone(ctx, SKF_DEVICE, skf_view(values, 2, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64), &a));
  SKF_TRY(skf_scratch_matrix(ctx, SKF_DEVICE, 1, 1, SKF_FLOAT64, &gram));
  SKF_TRY(SKF_RUN(&ctx->cuda, multiply, 1, a, true, a, 0, gram));
  SKF_TRY(SKF_RUN(&ctx->cuda, cholesky, gram, &factored));
  return SKF_RUN(&ctx->cuda, column_norms, gram, norm);
}

static skf_status small_call(skf_context *ctx, double *norm) {
  return skf_call_end(ctx, small_job(ctx, norm), true);
}

TEST(a_repeated_call_allocates_nothing_and_waits_only_for_results) {
  const emulator_hooks *hooks = emulator_or_skip();
  if (!hooks) return;
  double norm = 0;
  CHECK_OK(small_call(context, &norm));
  emulator_counters before = hooks->counters();
  CHECK_OK(small_job(context, &norm));
  CHECK(norm == 5);
  CHECK(hooks->counters().allocations == before.allocations);
  CHECK(hooks->counters().synchronizations == before.synchronizations + 2);
}

/* Another process may have the first one exclusively. */
TEST(work_on_the_second_gpu_never_starts_the_first) {
  const emulator_hooks *hooks = emulator_or_skip();
  if (!hooks) return;
  int64_t first = hooks->device_starts(0), second = hooks->device_starts(1);
  skf_context *ctx = test_context((skf_context_options){.device_index = 1});
  double norm = 0;
  CHECK(small_call(ctx, &norm) == SKF_OK && norm == 5);
  skf_context_destroy(ctx);
  CHECK(hooks->device_starts(0) == first && hooks->device_starts(1) > second);
}

TEST(a_gpu_that_the_build_has_no_code_for_counts_as_absent) {
  const emulator_hooks *hooks = emulator_or_skip();
  if (!hooks) return;
  skf_context_options named = {.size = sizeof named, .device = SKF_DEVICE_CUDA};
  skf_context *ctx = NULL;
  hooks->lack_kernels(true);
  CHECK_STATUS(skf_context_create(&named, &ctx), SKF_NO_DEVICE);
  CHECK(strstr(skf_message(ctx), "CUDAARCHS="));
  skf_context_destroy(ctx);
  skf_engine *engine = NULL;
  CHECK_OK(skf_context_create(NULL, &ctx));
  CHECK_OK(skf_choose_engine(ctx, false, 1e18, 0, &engine));
  CHECK(engine == &ctx->cpu);
  skf_context_destroy(ctx);
  hooks->lack_kernels(false);
}

TEST(every_failed_allocation_is_reported_and_leaks_nothing) {
  const emulator_hooks *hooks = emulator_or_skip();
  if (!hooks) return;
  int64_t objects = hooks->counters().live_objects, successes = 0;
  for (skf_status status = SKF_OUT_OF_MEMORY; status == SKF_OUT_OF_MEMORY; successes++) {
    describe_case("after %d allocations", (int)successes);
    skf_context *starved = test_context((skf_context_options){0});
    double norm = 0;
    hooks->fail_allocations_after(successes);
    status = small_call(starved, &norm);
    hooks->fail_allocations_after(-1);
    CHECK(hooks->last_error() == 0);
    CHECK(status == SKF_OK ||
          (status == SKF_OUT_OF_MEMORY && strstr(skf_message(starved), "memory")));
    CHECK(small_call(starved, &norm) == SKF_OK && norm == 5);
    skf_context_destroy(starved);
    CHECK(hooks->counters().live_objects == objects);
  }
  CHECK(successes > 1);
}

static void *repeat_small_call(void *ctx) {
  for (int round = 0; round < 10; round++) {
    double norm = 0;
    if (small_call(ctx, &norm) != SKF_OK || norm != 5) return NULL;
  }
  return ctx;
}

TEST(separate_contexts_work_from_separate_threads) {
  if (without_gpu()) return;
  enum { THREADS = 3 };
  skf_context *contexts[THREADS];
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) contexts[i] = test_context((skf_context_options){0});
  for (int i = 0; i < THREADS; i++)
    CHECK(!pthread_create(&threads[i], NULL, repeat_small_call, contexts[i]));
  for (int i = 0; i < THREADS; i++) {
    void *result = NULL;
    CHECK(!pthread_join(threads[i], &result) && result == contexts[i]);
    skf_context_destroy(contexts[i]);
  }
}

/* With many more columns than are factored, the reflections are applied by a second routine, unless
 * its workspace would be out of proportion. Either way the leading rows give A^H [A B]. */
TEST(householder_takes_many_right_hand_sides) {
  if (without_gpu()) return;
  skf_engine *engine = test_engine();
  const int64_t heights[] = {2, 40, 9000}, columns = 2, width = 70;
  for (int i = 0; i < 5; i++) {
    skf_dtype dtype = i < 3 ? SKF_COMPLEX128 : SKF_FLOAT64;
    int64_t rows = heights[i % 3];
    describe_case("%d rows of %s", (int)rows, skf_dtype_name(dtype));
    skf_matrix m = random_matrix(rows, width, dtype), device = placed(m);
    CHECK_OK(SKF_RUN(engine, householder, device, columns));
    skf_matrix got = fetched(device), top = skf_row_range(got, 0, columns);
    skf_matrix wanted = new_matrix(columns, width, dtype),
               found = new_matrix(columns, width, dtype);
    CHECK_OK(SKF_RUN(&context->cpu, multiply, 1, skf_col_range(m, 0, columns), true, m, 0, wanted));
    CHECK_OK(
        SKF_RUN(&context->cpu, multiply, 1, skf_col_range(top, 0, columns), true, top, 0, found));
    CHECK_AT_MOST(relative_error(found, wanted), 1e-13);
    double kept = frobenius_norm(skf_col_range(got, columns, width - columns));
    CHECK_AT_MOST(fabs(kept / frobenius_norm(skf_col_range(m, columns, width - columns)) - 1),
                  1e-13);
  }
}
