/* What skf_lstsq promises besides accuracy: errors, memory, repeatability and threads. */
#include <pthread.h>
#include <stdlib.h>

#include "core/arguments.h"
#include "lstsq/check.h"
#include "support/solving.h"

static request plain_request(int64_t rows, int64_t cols) {
  return (request){.a = random_matrix(rows, cols, SKF_FLOAT64),
                   .b = random_matrix(rows, 1, SKF_FLOAT64)};
}

static void check_refused(skf_matrix a, skf_matrix b, skf_lstsq_options options, skf_matrix x,
                          const char *words) {
  describe_case("%s", words);
  options.size += sizeof options;
  CHECK_STATUS(skf_lstsq(context, &a, &b, &options, &x, NULL), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE(words);
}

TEST(bad_arguments_are_named) {
  skf_matrix a = random_matrix(6, 3, SKF_FLOAT64), b = random_matrix(6, 1, SKF_FLOAT64);
  skf_matrix x = new_matrix(3, 1, SKF_FLOAT64), odd = a, short_b = skf_row_range(b, 0, 5);
  const skf_lstsq_options none = {0};
  check_refused(skf_row_range(a, 0, 0), b, none, x, "A is empty");
  check_refused(skf_col_range(a, 0, 0), b, none, x, "A is empty");
  check_refused(a, skf_col_range(b, 0, 0), none, x, "B is empty");
  check_refused(a, short_b, none, x, "A has 6 rows, but B has 5");
  check_refused(a, new_matrix(6, 1, SKF_FLOAT32), none, x, "B is float32, but must be float64");
  check_refused(a, b, (skf_lstsq_options){.intercept = 1}, x, "X is 3 x 1, but must be 4 x 1");
  check_refused(a, b, (skf_lstsq_options){.weights = &short_b}, x, "weights is 5 x 1");
  check_refused(a, b, (skf_lstsq_options){.standard_errors = &x}, x, "standard_errors overlaps X");
  check_refused(a, b, (skf_lstsq_options){.ridge = -1}, x, "ridge is -1");
  check_refused(a, b, (skf_lstsq_options){.ridge = NAN}, x, "ridge is nan");
  check_refused(a, b, (skf_lstsq_options){.method = 99}, x, "99 is not an skf_method");
  check_refused(a, b, (skf_lstsq_options){.size = 1}, x, "set it to sizeof(skf_lstsq_options)");
  check_refused(a, b, none, skf_row_range(b, 3, 3), "X overlaps B");
  odd.ld = 5;
  check_refused(odd, b, none, x, "leading dimension 5, less than its 6 rows");
  odd = skf_view(NULL, 6, 3, SKF_ROW_MAJOR, SKF_FLOAT64);
  check_refused(odd, b, none, x, "A has NULL data");
  odd = a;
  odd.memory = SKF_DEVICE;
  check_refused(odd, b, none, x, backend == TEST_CPU ? "device memory" : "A is marked SKF_DEVICE");
  CHECK_STATUS(skf_lstsq(NULL, &a, &b, NULL, &x, NULL), SKF_INVALID_ARGUMENT);
  CHECK_STATUS(skf_lstsq(context, &a, NULL, NULL, &x, NULL), SKF_INVALID_ARGUMENT);
  CHECK_OK(skf_lstsq(context, &a, &b, NULL, &x, NULL));
  CHECK(skf_message(context)[0] == '\0');
}

TEST(overlap_is_exact_for_parts_of_one_array) {
  for (int trial = 0; trial < 2000; trial++) {
    skf_matrix whole = padded_matrix(6, 6, SKF_FLOAT32, trial % 2, 1), parts[2];
    int64_t low[2][2], high[2][2];
    bool shared = true;
    for (int axis = 0; axis < 2; axis++) {
      for (int p = 0; p < 2; p++) {
        low[p][axis] = random_integer(0, 5);
        high[p][axis] = random_integer(low[p][axis] + 1, 6);
      }
      shared &= low[0][axis] < high[1][axis] && low[1][axis] < high[0][axis];
    }
    for (int p = 0; p < 2; p++)
      parts[p] =
          skf_part(whole, low[p][0], low[p][1], high[p][0] - low[p][0], high[p][1] - low[p][1]);
    CHECK(skf_views_overlap(parts[0], parts[1]) == shared);
  }
}

TEST(bad_entries_are_named_on_every_route) {
  for (int trial = 0; trial < 6 * ROUTES; trial++) {
    bool wide = trial / 3 % 2;
    describe_case("trial %d", trial);
    request asked = wide ? plain_request(9, 1400) : plain_request(1400, 9);
    int64_t row = asked.a.rows - 2;
    asked.options.intercept = true;
    asked.weights = new_matrix(asked.a.rows, 1, SKF_FLOAT64);
    for (int64_t i = 0; i < asked.a.rows; i++) skf_set(asked.weights, i, 0, i != row);
    if (trial % 3 == 0) skf_set(asked.a, row, asked.a.cols - 1, NAN);
    if (trial % 3) skf_set(asked.weights, row, 0, trial % 3 == 1 ? -2 : INFINITY);
    take_route(trial / 6, &asked);
    CHECK_STATUS(solve_request(asked).status,
                 trial % 3 == 1 ? SKF_INVALID_ARGUMENT : SKF_NON_FINITE);
    const char *places[] = {
        "A[1398, 8]", "weights[1398] is negative (-2)", "weights[1398] is not finite",
        "A[7, 1399]", "weights[7] is negative (-2)",    "weights[7] is not finite"};
    CHECK_MESSAGE(places[trial % 6]);
    free_matrices();
  }
}

TEST(the_check_catches_a_wrong_answer) {
  for (int wide = 0; wide < 2; wide++) {
    request asked = wide ? plain_request(5, 200) : plain_request(200, 5);
    answer got = solve_request(asked);
    skf_problem problem = {.rows = {.a = asked.a, .b = asked.b}};
    skf_outcome claim = {.rank = 5, .condition = 1, .error_estimate = got.report.error_estimate};
    skf_comparison comparison;
    CHECK_OK(skf_check_answer(context, &problem, got.x, &claim, &comparison));
    claim.rank = 4;
    CHECK_STATUS(skf_check_answer(context, &problem, got.x, &claim, &comparison), SKF_CHECK_FAILED);
    claim.rank = 5;
    skf_set(got.x, 1, 0, skf_get(got.x, 1, 0) + 1e-10 * frobenius_norm(got.x));
    CHECK_STATUS(skf_check_answer(context, &problem, got.x, &claim, &comparison), SKF_CHECK_FAILED);
    CHECK_AT_MOST(fabs(comparison.difference / 1e-10 - 1), 0.2);
    skf_call_end(context, SKF_OK, true);
  }
}

/* Counts what a context takes, and can refuse one request. */
typedef struct {
  skf_engine *gpu;
  int64_t requests, refused_request, held, peak;
  skf_memory refused_memory;
} ledger;

static void *counted_allocate(void *user, size_t bytes, skf_memory memory) {
  ledger *book = user;
  if (++book->requests == book->refused_request) {
    book->refused_memory = memory;
    return NULL;
  }
  book->held += bytes;
  book->peak = skf_max(book->peak, book->held);
  return memory == SKF_HOST ? aligned_alloc(256, bytes)
                            : SKF_RUN(book->gpu, allocate, memory, bytes);
}

static void counted_release(void *user, void *data, size_t bytes, skf_memory memory) {
  ledger *book = user;
  book->held -= bytes;
  if (memory == SKF_HOST)
    free(data);
  else
    SKF_RUN(book->gpu, release, memory, data);
}

static void replace_context(ledger *book, uint64_t memory_limit) {
  skf_context_destroy(context);
  context = test_context((skf_context_options){
      .memory_limit = memory_limit, .allocator = {counted_allocate, counted_release, book}});
  book->gpu = &context->cuda;
}

static void restore_context(ledger *book) {
  skf_context_destroy(context);
  context = test_context((skf_context_options){0});
  CHECK(book->held == 0);
}

TEST(a_repeated_call_allocates_nothing_and_gives_the_same_bits) {
  for (int trial = 0; trial < 2 * ROUTES; trial++) {
    describe_case("trial %d", trial);
    ledger book = {0};
    replace_context(&book, 0);
    request asked = trial % 2 ? plain_request(20, 1300) : plain_request(1300, 20);
    take_route(trial / 2, &asked);
    answer first = solve_request(asked);
    int64_t requests = book.requests;
    answer second = solve_request(asked);
    CHECK_OK(second.status);
    CHECK(requests > 0 && book.requests == requests);
    CHECK(same_bytes(first.x, second.x) &&
          first.report.residual_norm == second.report.residual_norm);
    restore_context(&book);
  }
}

TEST(every_failed_allocation_is_an_error_and_the_context_survives) {
  request asked = plain_request(1300, backend == TEST_EMULATED ? 8 : 150);
  for (int64_t i = 0; i < asked.a.rows; i++) skf_set(asked.a, i, 1, skf_get(asked.a, i, 0));
  asked.options.check = asked.from_host = true;
  for (int64_t refused = 1;; refused++) {
    describe_case("request %d", (int)refused);
    ledger book = {.refused_request = refused};
    replace_context(&book, 0);
    skf_status status = solve_request(asked).status;
    bool reached = book.requests >= refused;
    /* A lack of device or pinned memory makes the call try again. */
    bool fails = reached && book.refused_memory == SKF_HOST;
    CHECK_STATUS(status, fails ? SKF_OUT_OF_MEMORY : SKF_RANK_DEFICIENT);
    if (fails) CHECK_MESSAGE("could not allocate");
    if (reached) CHECK_STATUS(solve_request(asked).status, SKF_RANK_DEFICIENT);
    restore_context(&book);
    if (!reached) break;
  }
}

TEST(memory_stays_within_the_limit) {
  int64_t rows = backend == TEST_EMULATED ? 20000 : 200000;
  for (int trial = 0; trial < 4; trial++) {
    describe_case("trial %d", trial);
    ledger book = {0};
    replace_context(&book, 1 << 20);
    request asked = trial % 2 ? plain_request(8, rows) : plain_request(rows, 8);
    asked.options.method = trial / 2;
    asked.options.check = asked.from_host = true;
    CHECK_OK(solve_request(asked).status);
    CHECK_STATUS(solve_request(plain_request(500, 400)).status, SKF_OUT_OF_MEMORY);
    CHECK_MESSAGE("memory limit of 1048576 bytes");
    CHECK_OK(solve_request(asked).status);
    CHECK_AT_MOST(book.peak, 1 << 20);
    restore_context(&book);
    free_matrices();
  }
}

typedef struct {
  skf_matrix a, b, x;
  skf_status status;
} job;

static void *run_job(void *argument) {
  job *work = argument;
  skf_context *own = test_context((skf_context_options){0});
  for (int repeat = 0; repeat < 3 && work->status == SKF_OK; repeat++)
    work->status = skf_lstsq(own, &work->a, &work->b, NULL, &work->x, NULL);
  skf_context_destroy(own);
  return NULL;
}

TEST(separate_contexts_work_from_separate_threads) {
  enum { THREADS = 4 };
  job jobs[THREADS];
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) {
    request asked = plain_request(backend == TEST_EMULATED ? 500 : 30000, 5 + 7 * i);
    jobs[i] = (job){asked.a, asked.b, new_matrix(asked.a.cols, 1, SKF_FLOAT64), SKF_OK};
  }
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, run_job, &jobs[i]);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < THREADS; i++) {
    CHECK_OK(jobs[i].status);
    CHECK(relative_error(jobs[i].x,
                         solve_request((request){jobs[i].a, jobs[i].b, .from_host = true}).x) == 0);
  }
}

TEST(naming_an_absent_gpu_is_an_error) {
  skf_context_options options = {
      .size = sizeof options, .device = SKF_DEVICE_CUDA, .device_index = 4000};
  skf_context *absent;
  skf_matrix one = random_matrix(1, 1, SKF_FLOAT64), x = new_matrix(1, 1, SKF_FLOAT64);
  CHECK(skf_context_create(&options, &absent) == SKF_NO_DEVICE);
  CHECK(skf_lstsq(absent, &one, &one, NULL, &x, NULL) == SKF_NO_DEVICE);
  CHECK(strstr(skf_message(absent), "GPU") != NULL);
  skf_context_destroy(absent);
}
