/* Host data that is several times the size of the GPU's memory. */
#include <stdlib.h>

#include "support/reference.h"
#include "support/streams.h"

/* The default budget for rows is a far smaller share of any real GPU. */
enum { DEVICE_BYTES = 768 << 10, BUDGET = DEVICE_BYTES / 4, ROWS = 24000, COLS = 8 };

static skf_context *small, *cpu;
static int64_t held;

static void *allocate_within(void *user, size_t bytes, skf_memory memory) {
  (void)user;
  if (memory == SKF_HOST) return aligned_alloc(256, bytes);
  if (memory == SKF_DEVICE && held + (int64_t)bytes > DEVICE_BYTES) return NULL;
  held += memory == SKF_DEVICE ? (int64_t)bytes : 0;
  return SKF_RUN(&small->cuda, allocate, memory, bytes);
}

static void release_within(void *user, void *data, size_t bytes, skf_memory memory) {
  (void)user;
  held -= memory == SKF_DEVICE ? (int64_t)bytes : 0;
  if (memory == SKF_HOST)
    free(data);
  else
    SKF_RUN(&small->cuda, release, memory, data);
}

typedef skf_status call_to(skf_context *ctx, skf_matrix a, skf_matrix b, int variant,
                           skf_matrix *out);

/* Each variant must give on the small GPU what it gives on the CPU. */
static void compare(call_to *call, int variants, int64_t rows, int64_t cols, int64_t out_rows,
                    int64_t out_cols) {
  if (backend == TEST_CPU) {
    skip_test("needs a GPU back end");
    return;
  }
  small = test_context((skf_context_options){.allocator = {allocate_within, release_within, NULL}});
  small->tuning.budget = BUDGET;
  CHECK_OK(skf_context_create(
      &(skf_context_options){.size = sizeof(skf_context_options), .device = SKF_DEVICE_CPU}, &cpu));
  skf_matrix a = random_matrix(rows, cols, SKF_FLOAT64), b = random_matrix(rows, 1, SKF_FLOAT64);
  for (int variant = 0; variant < variants; variant++) {
    skf_matrix got = zero_matrix(out_rows, out_cols, SKF_FLOAT64);
    skf_matrix wanted = zero_matrix(out_rows, out_cols, SKF_FLOAT64);
    skf_status status = call(small, a, b, variant, &got);
    describe_case("variant %d: %s", variant, skf_message(small));
    CHECK_OK(status);
    CHECK_OK(call(cpu, a, b, variant, &wanted));
    CHECK(frobenius_norm(wanted) > 0 && held > 0);
    CHECK_AT_MOST(relative_error(got, wanted), 1e-10);
  }
  skf_context_destroy(small);
  skf_context_destroy(cpu);
}

static skf_status solve(skf_context *ctx, skf_matrix a, skf_matrix b, int variant, skf_matrix *x) {
  skf_lstsq_options options = {
      .size = sizeof options, .method = variant, .ridge = 3, .count = variant < 2 ? 0 : 200};
  return skf_lstsq(ctx, &a, &b, &options, x, NULL);
}

TEST(tall_solves_by_every_method) { compare(solve, 4, ROWS, COLS, COLS, 1); }

TEST(a_wide_solve) { compare(solve, 1, COLS, ROWS, ROWS, 1); }

static skf_status stream(skf_context *ctx, skf_matrix a, skf_matrix b, int variant, skf_matrix *x) {
  (void)variant;
  skf_accumulator *accumulator;
  SKF_TRY(skf_accumulator_create(ctx, a.cols, 1, a.dtype, NULL, &accumulator));
  skf_status status = skf_accumulator_add(ctx, accumulator, &a, &b, NULL);
  if (status == SKF_OK) status = skf_accumulator_solve(ctx, accumulator, NULL, x, NULL);
  skf_accumulator_destroy(accumulator);
  return status;
}

TEST(one_block_of_a_stream) { compare(stream, 1, ROWS, COLS, COLS, 1); }

enum { MANY_MEMBERS, LARGE_MEMBERS, SHARED_ROWS, LISTED_ROWS, BATCH_FORMS, MOST_MEMBERS = 120 };

static skf_status solve_batch(skf_context *ctx, skf_matrix a, skf_matrix b, int variant,
                              skf_matrix *x) {
  int64_t count = variant == MANY_MEMBERS ? MOST_MEMBERS : 2, indices[80];
  int64_t rows = variant < SHARED_ROWS ? ROWS / count : ROWS, stride = rows % ROWS;
  for (int i = 0; i < 80; i++) indices[i] = i * 7919 % ROWS;
  skf_batch as = skf_batch_strided(skf_row_range(a, 0, rows), stride);
  skf_batch bs = skf_batch_strided(skf_row_range(b, 0, rows), stride), xs = skf_batch_columns(*x);
  skf_row_lists lists = {.indices = indices, .longest = 40, .total = 80};
  skf_batched_options options = {.size = sizeof options,
                                 .lists = variant == LISTED_ROWS ? &lists : NULL};
  return skf_lstsq_batched(ctx, count, &as, &bs, &options, &xs, NULL);
}

TEST(batches_of_every_form) { compare(solve_batch, BATCH_FORMS, ROWS, COLS, COLS, MOST_MEMBERS); }

static skf_status score(skf_context *ctx, skf_matrix a, skf_matrix b, int variant,
                        skf_matrix *scores) {
  (void)variant;
  return skf_scores(ctx, &a,
                    &(skf_scores_options){.size = sizeof(skf_scores_options), .target = &b}, scores,
                    NULL);
}

TEST(leverage) { compare(score, 1, ROWS, COLS, ROWS, 1); }

static skf_status run_job(skf_context *ctx, skf_matrix a, skf_matrix b, int variant,
                          skf_matrix *x) {
  skf_group group = {.outcomes = a.rows, .count = 60};
  skf_job job = {.size = sizeof job,
                 .data = &(skf_job_data){.a = a, .b = b},
                 .design = {&group, 1},
                 .replicates = 3 + variant,
                 .x = *x};
  return skf_run_jobs(ctx, 1, &job, &(skf_job_result){.size = sizeof(skf_job_result)});
}

TEST(a_job) { compare(run_job, 1, ROWS, COLS, COLS, 1); }
