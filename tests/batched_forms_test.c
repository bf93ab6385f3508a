/* Every way to describe a batch, and a member's independence from its neighbours. */
#include <math.h>
#include <omp.h>
#include <stdlib.h>

#include "support/batches.h"
#include "support/solving.h"

static int64_t native_or(int64_t native, int64_t emulated) {
  return backend == TEST_EMULATED ? emulated : native;
}

/* The CPU has only host data. A small budget sends that to a GPU in several parcels. */
static int placements(void) { return backend == TEST_CPU ? 1 : 2; }

static void repeat_first_column(skf_matrix a) {
  for (int64_t i = 0; a.cols > 1 && i < a.rows; i++) skf_set(a, i, a.cols - 1, skf_get(a, i, 0));
}

TEST(every_form_gives_the_same_answers) {
  int64_t count = native_or(37, 5);
  for (skf_dtype dtype = 0; dtype < 4; dtype++)
    for (int tall = 0; tall < native_or(2, 1); tall++) {
      member_problem *members = new_array(count, sizeof *members);
      for (int64_t p = 0; p < count; p++)
        members[p] = random_member(tall ? 301 : 19, tall ? 9 : 3, 1 + dtype % 2, dtype, dtype < 2);
      repeat_first_column(members[2].a);
      batch_request asked = {.members = members, .count = count};
      batch_answer first = solve_members(asked);
      check_answers(members, count, first);
      for (int way = 1; way < FORMS * placements(); way++) {
        describe_case("%s, tall %d, way %d", skf_dtype_name(dtype), tall, way);
        asked.form = way % FORMS;
        asked.from_host = way >= FORMS;
        context->tuning.budget = way % 2 ? 40000 : 1 << 24;
        batch_answer got = solve_members(asked);
        for (int64_t p = 0; p < count; p++) CHECK(same_answer(&got.members[p], &first.members[p]));
      }
      context->tuning.budget = 1 << 24;
      free_matrices();
    }
}

static member_problem *mixed_members(int64_t count, skf_dtype dtype, bool weighted) {
  member_problem *members = new_array(count, sizeof *members);
  for (int64_t p = 0; p < count; p++) {
    int64_t m = random_integer(1, p % 4 ? 50 : native_or(400, 90));
    members[p] = random_member(m, random_integer(1, p % 5 ? 4 : 20), 1, dtype, weighted);
    if (p % 6 == 1) repeat_first_column(members[p].a);
    if (p % 7 == 2) members[p].ridge = 0.5;
  }
  return members;
}

TEST(a_member_does_not_depend_on_its_neighbours) {
  int64_t count = native_or(150, 8);
  for (skf_dtype dtype = 0; dtype < 4; dtype++) {
    member_problem *members = mixed_members(count, dtype, dtype % 2);
    skf_set(members[3].a, 0, 0, NAN);
    batch_request asked = {
        .members = members, .count = count, .form = FORM_VIEWS, .plain = dtype == 2};
    batch_answer together = solve_members(asked);
    asked.count = 1;
    asked.form = FORM_C_ORDER;
    for (int64_t p = 0; p < count; p++) {
      if (p == 3) continue;
      describe_case("%s, %d x %d", skf_dtype_name(dtype), (int)members[p].a.rows,
                    (int)members[p].a.cols);
      asked.members = &members[p];
      check_member(&members[p], &together.members[p]);
      CHECK(same_answer(solve_members(asked).members, &together.members[p]));
    }
    free_matrices();
  }
}

TEST(the_number_of_threads_does_not_matter) {
  int64_t count = native_or(3000, 6);
  int threads = omp_get_max_threads();
  batch_request asked = {.members = mixed_members(count, SKF_FLOAT64, true),
                         .count = count,
                         .form = FORM_VIEWS,
                         .from_host = true};
  omp_set_num_threads(1);
  batch_answer one = solve_members(asked);
  omp_set_num_threads(3);
  batch_answer three = solve_members(asked);
  omp_set_num_threads(threads);
  for (int64_t p = 0; p < count; p++) CHECK(same_answer(&one.members[p], &three.members[p]));
}

TEST(large_members_mix_with_small_ones) {
  int64_t wide = batch_width(SKF_FLOAT64) + 3;
  const int64_t shapes[][2] = {{7, 2}, {SKF_BATCH_MOST_ROWS + 9, 2}, {4, wide}, {0, wide},
                               {0, 3}, {SKF_BATCH_MOST_ROWS + 1, 1}, {9, 4}};
  enum { MEMBERS = sizeof shapes / sizeof shapes[0], FAULTY = 5 };
  member_problem members[MEMBERS];
  for (int p = 0; p < MEMBERS; p++)
    members[p] = random_member(shapes[p][0], shapes[p][1], 1, SKF_FLOAT64, true);
  skf_set(members[FAULTY].b, 77, 0, INFINITY);
  for (int from_host = 0; from_host < placements(); from_host++) {
    batch_answer got = solve_members((batch_request){
        .members = members, .count = MEMBERS, .form = FORM_VIEWS, .from_host = from_host});
    CHECK(got.status == SKF_NON_FINITE && got.report.first_failed == FAULTY);
    for (int p = 0; p < MEMBERS; p++) {
      describe_case("host %d, member %d", from_host, p);
      if (p == FAULTY)
        check_failed_member(&got.members[p], SKF_NON_FINITE);
      else
        check_member(&members[p], &got.members[p]);
    }
  }
}

typedef enum { NO_WEIGHTS, SHARED_WEIGHTS, OWN_WEIGHTS, DEFICIENT, RIDGE, SHARINGS } sharing;

/* Member 1 has NaN in its B. */
static void check_shared_design(batch_request asked, member_problem model, sharing kind) {
  member_problem *members = new_array(asked.count, sizeof *members);
  if (kind == NO_WEIGHTS) model.weights.data = NULL;
  if (kind == DEFICIENT) repeat_first_column(model.a);
  for (int64_t p = 0; p < asked.count; p++) {
    members[p] = random_member(model.a.rows, 1, model.b.cols, model.a.dtype, true);
    members[p].a = model.a;
    members[p].ridge = kind == RIDGE ? 0.3 : 0;
    if (kind != OWN_WEIGHTS) members[p].weights = model.weights;
  }
  skf_set(members[1].b, model.a.rows - 1, 0, NAN);
  asked.members = members;
  asked.shared_a = true;
  asked.shared_weights = kind != OWN_WEIGHTS;
  batch_answer got = solve_members(asked);
  check_failed_member(&got.members[1], SKF_NON_FINITE);
  for (int64_t p = 0; p < asked.count; p++)
    if (p != 1) check_member(&members[p], &got.members[p]);
  free_matrices();
}

TEST(a_design_may_be_shared) {
  for (int trial = 0; trial < trial_count(100, 10); trial++) {
    batch_request asked = {.count = random_integer(2, native_or(40, 5)),
                           .form = random_integer(0, FORMS - 1),
                           .from_host = trial % 3 == 0,
                           .plain = trial % 7 == 0};
    int64_t m = random_integer(1, trial % 2 ? 40 : native_or(300, 100)), n = random_integer(1, 12);
    describe_case("trial %d: %d x %d, form %d", trial, (int)m, (int)n, asked.form);
    check_shared_design(asked, random_member(m, n, trial % 3 ? 1 : 3, trial % 4, true),
                        trial % SHARINGS);
  }
}

TEST(a_large_design_may_be_shared) {
  for (int trial = 0; trial < native_or(FORMS * 2, 2); trial++) {
    batch_request asked = {.count = 4, .form = trial % FORMS, .from_host = trial % 2};
    describe_case("trial %d", trial);
    check_shared_design(
        asked, random_member(SKF_BATCH_MOST_ROWS + 1, 2, 1 + trial / FORMS, SKF_FLOAT64, true),
        (trial + trial / FORMS) % SHARINGS);
  }
}

/* The member that a list stands for. */
static member_problem listed_member(member_problem source, const skf_row_lists *lists, int64_t p) {
  int64_t start = lists->starts ? lists->starts[p] : p * lists->longest;
  int64_t m = lists->starts ? lists->starts[p + 1] - start : lists->longest;
  member_problem member = random_member(m, source.a.cols, source.b.cols, source.a.dtype, true);
  for (int64_t i = 0; i < m; i++) {
    int64_t row = lists->indices ? lists->indices[start + i] : start + i;
    for (int64_t j = 0; j < source.a.cols; j++) skf_set(member.a, i, j, skf_get(source.a, row, j));
    for (int64_t j = 0; j < source.b.cols; j++) skf_set(member.b, i, j, skf_get(source.b, row, j));
    double weight = lists->weights ? skf_read_real(lists->weights, start + i, source.a.dtype) : 1;
    skf_set(member.weights, i, 0,
            weight * (source.weights.data ? skf_get(source.weights, row, 0) : 1));
  }
  return member;
}

/* The bits of `kind` ask for indices, weights in the lists, lengths that vary and shared weights.
 */
static void check_lists(batch_request asked, int64_t longest, int64_t n, skf_dtype dtype,
                        int kind) {
  int64_t count = asked.count, *starts = new_array(count + 1, sizeof *starts);
  for (int64_t p = 0; p < count; p++)
    starts[p + 1] = starts[p] + (kind & 4 && p ? random_integer(0, longest) : longest);
  skf_row_lists lists = {
      .starts = kind & 4 ? starts : NULL, .longest = longest, .total = starts[count]};
  int64_t rows = kind & 1 ? 300 : lists.total, *indices = new_array(lists.total, sizeof *indices);
  for (int64_t i = 0; i < lists.total; i++) indices[i] = random_integer(0, rows - 1);
  if (kind & 1) lists.indices = indices;
  if (kind & 2) lists.weights = random_member(lists.total, 1, 1, dtype, true).weights.data;
  member_problem source = random_member(rows, n, 1 + (kind == 3), dtype, kind & 8);
  member_problem *members = new_array(count, sizeof *members);
  for (int64_t p = 0; p < count; p++) members[p] = source;
  asked.members = members;
  asked.lists = &lists;
  asked.shared_a = asked.shared_b = asked.shared_weights = true;
  batch_answer got = solve_members(asked);
  for (int64_t p = 0; p < count; p++) members[p] = listed_member(source, &lists, p);
  check_answers(members, count, got);
  free_matrices();
}

TEST(members_may_be_lists_of_rows) {
  for (int trial = 0; trial < trial_count(96, 16); trial++) {
    batch_request asked = {.count = native_or(13, 3),
                           .form = random_integer(0, FORMS - 1),
                           .from_host = trial % 3 == 0,
                           .check = trial % 5 == 0};
    int64_t longest = random_integer(30, trial % 3 ? 60 : native_or(260, 100));
    /* With the smaller budget, host data is too large to cross whole, and its rows are gathered. */
    context->tuning.budget = trial % 9 ? 1 << 24 : 12000;
    describe_case("trial %d: %d rows, form %d", trial, (int)longest, asked.form);
    check_lists(asked, longest, random_integer(1, 10), random_integer(0, 3), trial % 16);
  }
}

TEST(lists_may_be_long) {
  for (int trial = 0; trial < native_or(8, 2); trial++) {
    context->tuning.budget = trial % 2 ? 1 << 20 : 1 << 24;
    describe_case("trial %d", trial);
    check_lists((batch_request){.count = native_or(3, 1), .from_host = trial % 3 == 1},
                SKF_BATCH_MOST_ROWS + 5, 2, trial % 4, 15 - trial * 5 % 16);
  }
}

/* Scratch full of large numbers, where fresh pages would hold helpful zeros. */
static void *allocate_dirty(void *user, size_t bytes, skf_memory memory) {
  (void)user;
  (void)memory;
  void *data = aligned_alloc(256, bytes);
  return data ? memset(data, 0x47, bytes) : NULL;
}

static void release_dirty(void *user, void *data, size_t bytes, skf_memory memory) {
  (void)user;
  (void)bytes;
  (void)memory;
  free(data);
}

static void check_cpu_routes(int trial) {
  const int64_t shapes[][2] = {{21, 4}, {70, 9}, {100, 24}, {600, 5},
                               {5, 12}, {3, 70}, {24, 97},  {7, 150}};
  const int64_t *shape = shapes[trial / 4];
  skf_dtype dtype = trial % 4;
  bool wide = shape[0] < shape[1];
  batch_request asked = {.count = shape[1] > 20 ? 2 : 11, .form = trial % FORMS, .plain = wide};
  member_problem *members = new_array(asked.count, sizeof *members);
  for (int64_t p = 0; p < asked.count; p++) {
    members[p] = random_member(shape[0], shape[1], 1 + trial % 2, dtype, trial % 3 == 0);
    members[p].ridge = wide && shape[1] < 80 ? (double)(p % 3) : 0;
  }
  asked.members = members;
  check_all(asked);
  if (wide && shape[1] < 80) check_lists(asked, shape[0], shape[1], dtype, 15 - trial % 16);
  if (wide) return;
  check_shared_design(asked, random_member(shape[0], shape[1], 1, dtype, true), trial % SHARINGS);
  check_lists(asked, shape[0], shape[1] / 2, dtype, 15 - trial % 16);
}

TEST(every_instruction_set_takes_every_route) {
  static const char *const levels[] = {"portable", "avx2", "avx512"};
  skf_context *usual = context;
  for (int level = 0; backend == TEST_CPU && level < 3; level++) {
    setenv("SKETCHFIT_SIMD", levels[level], 1);
    for (int trial = 0; trial < 32; trial++) {
      context =
          test_context((skf_context_options){.allocator = {allocate_dirty, release_dirty, NULL}});
      describe_case("%s, trial %d", levels[level], trial);
      check_cpu_routes(trial);
      skf_context_destroy(context);
    }
    unsetenv("SKETCHFIT_SIMD");
  }
  context = usual;
  if (backend != TEST_CPU) skip_test("only the CPU has instruction sets");
}

/* Several bundles, and more right-hand sides than one read serves. */
TEST(a_wide_design_may_be_shared) {
  for (int trial = 0; trial < native_or(8, 2); trial++) {
    member_problem members[19];
    batch_request asked = {.members = members, .count = native_or(19, 3), .plain = true};
    asked.shared_a = asked.shared_weights = true;
    for (int64_t p = 0; p < asked.count; p++) {
      members[p] = random_member(6, trial < 4 ? 9 : 70, trial < 4 ? 10 : 1, trial % 4, true);
      members[p].a = members->a;
      members[p].weights = members->weights;
    }
    check_all(asked);
  }
}

/* Only A is given by views; the rest are padded to the largest size. */
TEST(members_of_different_sizes_use_the_leading_parts_of_arrays) {
  const double a[] = {1, 1, 1, 0, 1, 2}, b[] = {1, 3, NAN, 1, 2, 3};
  skf_matrix design = placed(listed_matrix(6, 1, a)), x = placed(zero_matrix(2, 2, SKF_FLOAT64));
  skf_matrix views[2] = {skf_row_range(design, 0, 2), skf_row_range(design, 0, 3)};
  views[1].cols = 2;
  views[1].ld = 3;
  skf_batch as = skf_batch_views(views[1], placed_array(views, sizeof views));
  skf_batch bs = skf_batch_strided(skf_row_range(placed(listed_matrix(6, 1, b)), 0, 3), 3);
  skf_batch xs = skf_batch_columns(x);
  CHECK_OK(skf_lstsq_batched(context, 2, &as, &bs, NULL, &xs, NULL));
  CHECK_AT_MOST(relative_error(fetched(x), listed_matrix(2, 2, (double[]){2, 1, 0, 1})), 1e-15);
  CHECK(skf_get(fetched(x), 1, 0) == 0);
}
