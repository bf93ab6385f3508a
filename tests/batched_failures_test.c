/* Members that fail alone, calls that are refused, and what a call may use. */
#include <math.h>

#include "lstsq/batched.h"
#include "support/batches.h"

TEST(bad_data_fails_one_member) {
  enum { MEMBERS = 5, BAD = 2, FAULTS = 8 };
  const struct {
    skf_status status;
    const char *words;
  } expected[FAULTS] = {{SKF_NON_FINITE, "member 2: A[33, 1] is not finite"},
                        {SKF_NON_FINITE, "member 2: A[0, 2] is not finite"},
                        {SKF_NON_FINITE, "member 2: B[34, 1] is not finite"},
                        {SKF_NON_FINITE, "member 2: the weight of row 4 is not finite"},
                        {SKF_INVALID_ARGUMENT, "member 2: the weight of row 4 is negative"},
                        {SKF_NON_FINITE, "member 2: B[9, 0] is not finite"},
                        {SKF_INVALID_ARGUMENT, "member 2: its ridge is -1"},
                        {SKF_NON_FINITE, "member 2: its ridge is inf"}};
  for (int trial = 0; trial < FAULTS * (backend == TEST_EMULATED ? 1 : 8); trial++) {
    int fault = trial % FAULTS;
    member_problem members[MEMBERS], *bad = &members[BAD];
    for (int p = 0; p < MEMBERS; p++)
      members[p] =
          random_member(trial < 4 * FAULTS ? 35 : 200, 3, 2, (trial + trial / FAULTS) % 4, true);
    if (fault == 0) skf_set(bad->a, 33, 1, NAN);
    if (fault == 1) skf_set(bad->a, 0, 2, -INFINITY);
    if (fault == 2) skf_set(bad->b, 34, 1, INFINITY);
    if (fault == 3 || fault == 4) skf_set(bad->weights, 4, 0, fault == 3 ? NAN : -1e-30);
    if (fault == 5) skf_set(bad->weights, 9, 0, 0);
    if (fault == 5) skf_set(bad->b, 9, 0, NAN);
    if (fault >= 6) bad->ridge = fault == 6 ? -1 : INFINITY;
    describe_case("trial %d", trial);
    batch_answer got = solve_members((batch_request){.members = members,
                                                     .count = MEMBERS,
                                                     .form = trial % FORMS,
                                                     .from_host = trial % 3 == 0,
                                                     .check = trial % 2});
    CHECK_STATUS(got.status, expected[fault].status);
    CHECK_MESSAGE(expected[fault].words);
    CHECK(got.report.complete && got.report.failed == 1 && got.report.first_failed == BAD);
    check_failed_member(&got.members[BAD], expected[fault].status);
    for (int p = 0; p < MEMBERS; p++)
      if (p != BAD) check_member(&members[p], &got.members[p]);
  }
}

TEST(a_bad_list_fails_one_member) {
  const int64_t bad_rows[] = {-1, 10, INT64_MAX, INT64_MIN, INT64_C(1) << 32};
  member_problem source = random_member(10, 2, 1, SKF_FLOAT64, true);
  member_problem members[3] = {source, source, source};
  for (int64_t i = 0; i < 10; i++) skf_set(source.weights, i, 0, 2);
  for (int trial = 0; trial < 12; trial++) {
    int64_t longest = trial == 11 ? SKF_BATCH_MOST_ROWS + 1 : trial == 10 ? 200 : 6;
    int64_t *indices = new_array(3 * longest, sizeof *indices);
    for (int64_t i = 0; i < 3 * longest; i++) indices[i] = i % 10;
    indices[longest + 4] = bad_rows[trial % 5];
    skf_row_lists lists = {.indices = indices, .longest = longest, .total = 3 * longest};
    describe_case("trial %d", trial);
    batch_request asked = {members, 3, .from_host = trial % 2, .shared_a = trial % 3,
                           .lists = &lists};
    asked.shared_b = asked.shared_weights = true;
    batch_answer got = solve_members(asked);
    CHECK_MESSAGE("1 of 3 members failed, first member 1: entry 4 of its list is row");
    check_failed_member(&got.members[1], SKF_INVALID_ARGUMENT);
    CHECK(got.members[0].status == SKF_OK && got.members[2].status == SKF_OK);
  }
}

TEST(bad_starts_fail_their_members) {
  enum { MEMBERS = 6 };
  /* Sound, backwards, too long, sound, past the end, and negative. */
  const int64_t starts[MEMBERS + 1] = {2, 6, 1, 8, 12, 13, -4};
  const int64_t indices[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  member_problem members[MEMBERS] = {random_member(12, 2, 1, SKF_FLOAT64, false)};
  for (int p = 1; p < MEMBERS; p++) members[p] = members[0];
  for (int trial = 0; trial < 4; trial++) {
    skf_row_lists lists = {trial % 2 ? indices : NULL, NULL, starts, 5, 12};
    batch_answer got =
        solve_members((batch_request){members, MEMBERS, .from_host = trial / 2, .shared_a = true,
                                      .shared_b = true, .lists = &lists});
    CHECK_MESSAGE("4 of 6 members failed, first member 1: its list, positions 6 to 1");
    for (int p = 0; p < MEMBERS; p++)
      if (p % 3)
        check_failed_member(&got.members[p], SKF_INVALID_ARGUMENT);
      else
        CHECK_OK(got.members[p].status);
  }
}

/* A sound call of three 6 x 2 members, for the tests to spoil. */
typedef struct {
  int64_t count;
  skf_matrix design, answers, statuses;
  skf_batch a, b, x;
  skf_batched_options options;
} call;

static call sound_call(void) {
  call made = {.count = 3,
               .design = skf_col_range(placed(random_matrix(6, 6, SKF_FLOAT64)), 0, 2),
               .answers = placed(zero_matrix(2, 3, SKF_FLOAT64)),
               .statuses = placed(new_matrix(3, 1, SKF_FLOAT32)),
               .options = {.size = sizeof made.options}};
  made.a = skf_batch_strided(made.design, 12);
  made.b = skf_batch_columns(placed(random_matrix(6, 3, SKF_FLOAT64)));
  made.x = skf_batch_columns(made.answers);
  return made;
}

static skf_status run(skf_context *ctx, const call *made, skf_batched_report *report) {
  return skf_lstsq_batched(ctx, made->count, &made->a, &made->b, &made->options, &made->x, report);
}

TEST(a_bad_view_fails_one_member) {
  const char *const words[] = {"member 1: A is 7 x 2, but must be from 0 x 1 to 6 x 2",
                               "member 1: A is 6 x -1", "member 1: A is not an aligned 6 x 2"};
  for (int fault = 0; fault < 7; fault++) {
    call made = sound_call();
    skf_matrix views[3] = {made.design, made.design, made.design};
    if (fault == 0) views[1].rows = 7;
    if (fault == 1) views[1].cols = -1;
    if (fault == 2) views[1].data = NULL;
    if (fault == 3) views[1].ld = 5;
    if (fault == 4) views[1].dtype = SKF_FLOAT32;
    if (fault == 5) views[1].data = (char *)views[1].data + 4;
    made.a = skf_batch_views(made.design, placed_array(views, sizeof views));
    void *pointers[3] = {made.design.data, NULL, made.design.data};
    if (fault == 6)
      made.a = skf_batch_pointers(made.design, placed_array(pointers, sizeof pointers));
    describe_case("fault %d", fault);
    CHECK_STATUS(run(context, &made, NULL), SKF_INVALID_ARGUMENT);
    CHECK_MESSAGE(words[skf_min(fault, 2)]);
    skf_matrix x = fetched(made.answers);
    CHECK(frobenius_norm(skf_col_range(x, 0, 1)) > 0 && frobenius_norm(skf_col_range(x, 2, 1)) > 0);
    /* A member of unknown size has no X to write. */
    if (fault >= 2) CHECK(isnan(creal(skf_get(x, 1, 1))));
  }
}

#define CHECK_REFUSED(change, words)                                                               \
  do {                                                                                             \
    call made = sound_call();                                                                      \
    skf_batched_report report = {.size = sizeof report, .complete = 1};                            \
    change;                                                                                        \
    CHECK_STATUS(run(context, &made, &report), SKF_INVALID_ARGUMENT);                              \
    CHECK_MESSAGE(words);                                                                          \
    CHECK(!report.complete && frobenius_norm(fetched(made.answers)) == 0);                         \
  } while (0)

TEST(bad_arguments_are_refused) {
  skf_row_lists short_lists = {.longest = 3, .total = 8}, unsized_lists = {.total = 8};
  CHECK_REFUSED(made.count = -1, "cannot have -1 members");
  CHECK_REFUSED(made.options.size = 3, "skf_batched_options.size");
  CHECK_REFUSED(made.options.ridge = NAN, "ridge is");
  CHECK_REFUSED(made.a.data = NULL, "A needs exactly one of");
  CHECK_REFUSED(made.a.views = &made.design, "A needs exactly one of");
  CHECK_REFUSED(made.a.cols = 0, "A is empty");
  CHECK_REFUSED(made.a.dtype = 9, "A has an unknown dtype");
  CHECK_REFUSED(made.a.member_stride = -12, "A has strides");
  CHECK_REFUSED(made.a.member_stride = INT64_MAX, "A is larger than any memory");
  CHECK_REFUSED(made.design.ld = 5; made.a = skf_batch_strided(made.design, 12), "A has strides");
  CHECK_REFUSED(made.b.data = (char *)made.b.data + 1, "B is not aligned");
  CHECK_REFUSED(made.b.rows = 5, "B is 5 x 1, but must be 6 x 1");
  CHECK_REFUSED(made.b.dtype = SKF_FLOAT32, "B is float32, but must be float64");
  CHECK_REFUSED(made.b.memory = made.a.memory == SKF_HOST ? SKF_DEVICE : SKF_HOST, "different mem");
  CHECK_REFUSED(made.x.member_stride = 0, "X has strides that make its entries overlap");
  CHECK_REFUSED(made.x.member_stride = 1, "X has strides that make its entries overlap");
  CHECK_REFUSED(made.x.data = (double *)made.b.data + 12, "X overlaps B");
  CHECK_REFUSED(made.options.weights = &made.a, "weights is 6 x 2, but must be 6 x 1");
  CHECK_REFUSED(made.options.r = &made.x, "R is 2 x 1, but must be 2 x 2");
  CHECK_REFUSED(made.options.standard_errors = &made.x, "standard_errors overlaps X");
  CHECK_REFUSED(made.options.conditions = made.a.data, "conditions overlaps A");
  CHECK_REFUSED(made.options.lists = &short_lists, "too few for 3 members of 3 rows");
  CHECK_REFUSED(made.options.lists = &unsized_lists, "lists.longest is 0");
  if (backend != TEST_CPU) {
    int32_t ranks[3];
    CHECK_REFUSED(made.options.ranks = ranks, "ranks is marked SKF_DEVICE");
  }
  call made = sound_call();
  CHECK_STATUS(skf_lstsq_batched(context, 3, &made.a, NULL, NULL, &made.x, NULL),
               SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("B is NULL");
  CHECK_STATUS(run(NULL, &made, NULL), SKF_INVALID_ARGUMENT);
  CHECK_OK(run(context, &made, NULL));
  made.count = 0;
  made.a.data = NULL;
  CHECK_OK(run(context, &made, NULL));
}

TEST(the_check_catches_a_wrong_answer) {
  call made = sound_call();
  skf_matrix ranks = placed(new_matrix(3, 1, SKF_FLOAT32));
  skf_batched_report report = {.size = sizeof report};
  made.options.check = 1;
  made.options.ranks = ranks.data;
  made.options.conditions = placed(new_matrix(3, 1, SKF_FLOAT64)).data;
  made.options.minimum_norms = placed(new_matrix(3, 1, SKF_FLOAT32)).data;
  CHECK_OK(run(context, &made, &report));
  CHECK(report.check_difference < 1e-13 && report.check_backward_error < 1e-14);

  skf_matrix spoilt = fetched(made.answers);
  skf_set(spoilt, 0, 1, skf_get(spoilt, 0, 1) + 1e-10);
  made.x = skf_batch_columns(placed(spoilt));
  made.options.ranks = placed_array((int32_t[]){2, 2, 1}, 3 * sizeof(int32_t));
  skf_batch_job job;
  skf_engine *engine;
  int32_t statuses[3] = {SKF_OK, SKF_OK, SKF_RANK_DEFICIENT};
  CHECK_OK(skf_read_batch_job(context, 3, &made.a, &made.b, &made.options, &made.x, &job, &engine));
  CHECK_OK(skf_check_members(context, &job, statuses, &report));
  CHECK(statuses[0] == SKF_OK && statuses[1] == SKF_CHECK_FAILED &&
        statuses[2] == SKF_CHECK_FAILED);
  CHECK(report.check_difference > 1e-12);
}

/* The ridge drowns the data, so that LAPACK's x may be 0 where the true one is A^T b / ridge. */
TEST(the_check_judges_an_answer_that_is_nearly_zero) {
  call made = sound_call();
  skf_batched_report report = {.size = sizeof report};
  made.options.check = 1;
  made.options.ridge = 1e60;
  made.options.ranks = placed(new_matrix(3, 1, SKF_FLOAT32)).data;
  made.options.conditions = placed(new_matrix(3, 1, SKF_FLOAT64)).data;
  made.options.minimum_norms = placed(new_matrix(3, 1, SKF_FLOAT32)).data;
  CHECK_OK(run(context, &made, &report));

  skf_matrix spoilt = fetched(made.answers);
  skf_set(spoilt, 0, 1, 1e-40);
  made.x = skf_batch_columns(placed(spoilt));
  skf_batch_job job;
  skf_engine *engine;
  int32_t statuses[3] = {SKF_OK, SKF_OK, SKF_OK};
  CHECK_OK(skf_read_batch_job(context, 3, &made.a, &made.b, &made.options, &made.x, &job, &engine));
  CHECK_OK(skf_check_members(context, &job, statuses, &report));
  CHECK(statuses[0] == SKF_OK && statuses[1] == SKF_CHECK_FAILED);
}

static void *refuse_memory(void *calls, size_t bytes, skf_memory memory) {
  (void)bytes;
  (void)memory;
  ++*(int *)calls;
  return NULL;
}

static void release_nothing(void *calls, void *data, size_t bytes, skf_memory memory) {
  (void)data;
  refuse_memory(calls, bytes, memory);
}

/* With no scratch at all, a captured graph has nothing of the context's to outlive. */
TEST(a_queued_call_allocates_nothing_and_reports_through_statuses) {
  int calls = 0;
  skf_context *frugal =
      test_context((skf_context_options){.allocator = {refuse_memory, release_nothing, &calls}});
  call made = sound_call();
  skf_matrix a = random_matrix(6, 6, SKF_FLOAT64);
  for (int i = 0; i < 6; i++) skf_set(a, i, 3, skf_get(a, i, 2));
  skf_set(a, 1, 4, NAN);
  made.a.data = placed(a).data;
  made.options.statuses = made.statuses.data;
  skf_status status = run(frugal, &made, NULL);
  if (backend == TEST_CPU) {
    CHECK_STATUS(status, SKF_OUT_OF_MEMORY);
  } else {
    const int32_t *statuses = fetched(made.statuses).data;
    CHECK(status == SKF_OK && calls == 0);
    CHECK(statuses[0] == SKF_OK && statuses[1] == SKF_RANK_DEFICIENT &&
          statuses[2] == SKF_NON_FINITE);
  }
  skf_context_destroy(frugal);
  made.options.statuses = NULL;
  CHECK_STATUS(run(context, &made, NULL), SKF_NON_FINITE);
}

TEST(scratch_does_not_follow_the_count) {
  const int64_t limit = 2 << 20, count = backend == TEST_EMULATED ? 200 : 600000;
  skf_context *limited = test_context((skf_context_options){.memory_limit = limit});
  skf_matrix b = zero_matrix(3, count, SKF_FLOAT64), x = new_matrix(1, count, SKF_FLOAT64);
  for (int64_t p = 0; p < count; p++) skf_set(b, 1, p, 3.0 * (double)p);
  skf_set(b, 0, count - 2, NAN);
  skf_batch as = skf_batch_strided(listed_matrix(3, 1, (double[]){1, 1, 1}), 0);
  skf_batch bs = skf_batch_columns(b), xs = skf_batch_columns(x);
  skf_batched_report report = {.size = sizeof report};
  CHECK_STATUS(skf_lstsq_batched(limited, count, &as, &bs, NULL, &xs, &report), SKF_NON_FINITE);
  CHECK(report.failed == 1 && report.first_failed == count - 2);
  int64_t wrong = 0;
  for (int64_t p = 0; p < count; p++)
    wrong += !(cabs(skf_get(x, 0, p) - (double)p) <= 1e-14 * (double)p);
  CHECK(wrong == 1);
  skf_context_destroy(limited);
}
