/* What is particular to batches on a GPU: its routes and their limits, and calls that only queue
 * kernels. Each test also holds on the CPU, or skips what does not apply. */
#include <dlfcn.h>
#include <math.h>

#include "emulate/include/emulator.h"
#include "support/batches.h"
#include "support/reference.h"

static void scale_entries(skf_matrix m, double factor) {
  for (int64_t j = 0; j < m.cols; j++)
    for (int64_t i = 0; i < m.rows; i++) skf_set(m, i, j, factor * skf_get(m, i, j));
}

/* One singular value is 1 / condition, and the others are 1. B is close to the range of A in its
 * first column, in it in the second, and far from it in any others. */
static member_problem conditioned_member(int64_t m, int64_t n, int64_t k, double condition,
                                         skf_dtype dtype) {
  skf_dtype work = skf_work_dtype(dtype);
  skf_matrix left = orthonormal_basis(random_matrix(m, n, work));
  scale_entries(skf_col_range(left, 0, 1), 1 / condition);
  skf_matrix a = matrix_product(left, false, orthonormal_basis(random_matrix(n, n, work)));
  member_problem problem = random_member(m, n, k, dtype, false);
  problem.a = converted(a, dtype, SKF_COLUMN_MAJOR, 0);
  skf_matrix fitted = matrix_product(problem.a, false, random_matrix(n, 2, dtype));
  for (int64_t j = 0; j < skf_min(k, 2); j++)
    for (int64_t i = 0; i < m; i++)
      skf_set(problem.b, i, j, skf_get(fitted, i, j) + (j ? 0 : 1e-5 * skf_get(problem.b, i, j)));
  return problem;
}

/* Rows and columns of A and B together, on both sides of each change of kernel. */
static const int boundaries[][2] = {{24, 5},  {24, 6},  {25, 7},  {128, 9}, {129, 9},
                                    {30, 10}, {32, 11}, {33, 11}, {32, 20}, {32, 21},
                                    {40, 16}, {40, 17}, {50, 24}, {50, 25}, {50, 40},
                                    {50, 41}, {75, 72}, {75, 73}, {85, 80}, {85, 81}};
enum { BOUNDARIES = sizeof boundaries / sizeof boundaries[0] };

TEST(members_of_every_class_share_a_batch) {
  for (skf_dtype dtype = 0; dtype < 4; dtype++) {
    member_problem members[BOUNDARIES];
    int64_t count = 0, k = 1 + dtype % 2;
    for (int i = 0; i < BOUNDARIES; i++)
      if (boundaries[i][1] <= batch_width(dtype))
        members[count++] = random_member(boundaries[i][0], boundaries[i][1] - k, k, dtype, true);
    describe_case("%s", skf_dtype_name(dtype));
    check_all((batch_request){.members = members, .count = count, .form = FORM_VIEWS});
    free_matrices();
  }
}

/* A Gram matrix takes no step of refinement, then one, then two, and then gives way. */
TEST(accuracy_holds_on_both_sides_of_each_limit_on_the_condition) {
  const double conditions[] = {1, 3, 4.3, 5, 12, 50, 9e3, 1.2e4, 1.8e5, 2.5e5, 3e7, 1e11};
  const int shapes[][2] = {{140, 3}, {48, 12}, {150, 21}};
  enum { MEMBERS = sizeof conditions / sizeof conditions[0] };
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_FLOAT32; dtype++)
    for (int shape = 0; shape < 3; shape++) {
      member_problem members[MEMBERS];
      int64_t count = dtype == SKF_FLOAT32 ? 9 : MEMBERS;
      for (int p = 0; p < count; p++)
        members[p] =
            conditioned_member(shapes[shape][0], shapes[shape][1], 3, conditions[p], dtype);
      for (int plain = shape > 0 ? shape % 2 : 0; plain < 2; plain++) {
        describe_case("%s, shape %d, plain %d", skf_dtype_name(dtype), shape, plain);
        check_all((batch_request){.members = members, .count = count, .plain = plain});
      }
      free_matrices();
    }
}

/* Sums of equal terms are biased, and a Gram matrix magnifies that. */
TEST(members_of_repeated_values_are_accurate) {
  const int shapes[][3] = {
      {128, 12, 30}, {1000, 4, 30}, {4096, 2, 12}, {SKF_BATCH_MOST_ROWS, 2, 6}};
  for (int shape = 0; shape < 4; shape++) {
    int64_t m = shapes[shape][0], n = shapes[shape][1], count = shapes[shape][2];
    member_problem *members = new_array(count, sizeof *members);
    for (int64_t p = 0; p < count; p++) {
      members[p] = (member_problem){.a = new_matrix(m, n, SKF_FLOAT64)};
      for (int64_t j = 0; j < n; j++) {
        double value = 0.1 + random_uniform();
        for (int64_t i = 0; i < m; i++)
          skf_set(members[p].a, i, j, j == 0 || i % (n + p % 4) == j ? value : 0);
      }
      members[p].b = matrix_product(members[p].a, false, random_matrix(n, 1, SKF_FLOAT64));
    }
    describe_case("%d x %d", (int)m, (int)n);
    check_all((batch_request){.members = members, .count = count, .plain = true});
    free_matrices();
  }
}

/* Zeros are answered on the spot, and the rest reach the rank rule from every fast route. */
TEST(background_and_dependent_members_of_every_height) {
  enum { MEMBERS = 8 };
  const int shapes[][2] = {{20, 4}, {40, 12}, {130, 12}, {70, 42}};
  for (skf_dtype dtype = 0; dtype < 3; dtype++)
    for (int shape = 0; shape < (dtype == SKF_FLOAT64 ? 4 : 3); shape++) {
      int64_t m = shapes[shape][0], n = shapes[shape][1];
      member_problem members[MEMBERS];
      for (int p = 0; p < MEMBERS; p++) members[p] = random_member(m, n, 1, dtype, true);
      scale_entries(members[0].a, 0);
      scale_entries(members[1].b, 0);
      scale_entries(members[2].weights, 0);
      scale_entries(members[3].a, 0);
      scale_entries(members[3].b, 0);
      scale_entries(skf_col_range(members[4].a, 1, 1), 0);
      for (int64_t i = 0; i < m; i++) {
        skf_set(members[5].a, i, n - 1, 2 * skf_get(members[5].a, i, 0));
        if (skf_get(members[6].weights, i, 0) != 0) skf_set(members[6].a, i, 2, 0);
      }
      describe_case("%s, %d x %d", skf_dtype_name(dtype), (int)m, (int)n);
      check_all((batch_request){.members = members, .count = MEMBERS});
      free_matrices();
    }
}

/* Squares that underflow, or weighted entries that do, must not pass for a background. */
TEST(tiny_members_are_not_taken_for_zeros) {
  for (int64_t n = 3; n <= 12; n += 9) {
    member_problem members[3];
    for (int p = 0; p < 3; p++) members[p] = random_member(70, n, 1, SKF_FLOAT64, false);
    for (int p = 0; p < 3; p++) {
      members[p].weights = new_matrix(70, 1, SKF_FLOAT64);
      for (int i = 0; i < 70; i++) skf_set(members[p].weights, i, 0, 1);
    }
    members[2].a = fetched(members[0].a);
    members[2].b = fetched(members[0].b);
    scale_entries(members[1].b, 0x1p-600);
    scale_entries(members[2].a, 0x1p-700);
    scale_entries(members[2].b, 0x1p-700);
    scale_entries(members[2].weights, 0x1p-900);
    batch_answer got = solve_members((batch_request){.members = members, .count = 3});
    CHECK_OK(got.status);
    check_member(&members[1], &got.members[1]);
    CHECK_AT_MOST(relative_error(got.members[2].x, got.members[0].x), 1e-13);
  }
}

TEST(one_factor_serves_members_of_every_kind) {
  enum { MEMBERS = 35 };
  for (skf_dtype dtype = 0; dtype < 4; dtype++)
    for (int kind = 0; kind < 3; kind++) {
      double condition = kind == 0 ? 2 : skf_is_single(dtype) ? 1e4 : kind == 1 ? 5e5 : 1e9;
      member_problem design = conditioned_member(37, 5, 2, condition, dtype), members[MEMBERS];
      if (kind == 0) design.weights = random_member(37, 5, 2, dtype, true).weights;
      for (int p = 0; p < MEMBERS; p++) {
        members[p] = design;
        if (p) members[p].b = random_matrix(37, 2, dtype);
      }
      scale_entries(members[1].b, 0);
      scale_entries(members[2].b, skf_is_single(dtype) ? 1e-30 : 1e-200);
      skf_set(members[3].b, 36, 1, NAN);
      describe_case("%s, condition %g", skf_dtype_name(dtype), condition);
      batch_answer got = solve_members((batch_request){
          .members = members, .count = MEMBERS, .shared_a = true, .shared_weights = true});
      check_failed_member(&got.members[3], SKF_NON_FINITE);
      for (int p = 0; p < MEMBERS; p++)
        if (p != 3) check_member(&members[p], &got.members[p]);
      free_matrices();
    }
}

/* The widest design that is factored once does not fit every GPU's shared memory. */
TEST(a_shared_design_may_have_many_columns) {
  for (int64_t n = 39; n <= 41; n++) {
    member_problem members[2] = {random_member(50, n, 1, SKF_COMPLEX128, false)};
    members[1] = (member_problem){.a = members[0].a, .b = random_matrix(50, 1, SKF_COMPLEX128)};
    check_all((batch_request){.members = members, .count = 2, .shared_a = true});
  }
}

/* NULL unless the GPU is emulated. */
static const emulator_hooks *find_hooks(void) {
  if (backend != TEST_EMULATED) {
    skip_test("it needs the emulated GPU");
    return NULL;
  }
  void *module = dlopen(EMULATED_MODULE, RTLD_NOW | RTLD_NOLOAD);
  const emulator_hooks *(*hooks)(void) = NULL;
  *(void **)&hooks = dlsym(module, "skf_emulator_hooks");
  dlclose(module);
  return hooks();
}

/* Members whose solution is 1, 2, 3 and so on, but that every fourth lacks its last column. */
typedef struct {
  int64_t count;
  skf_batch a, b, x;
  skf_matrix solutions, statuses;
} queued_batch;

static queued_batch new_queued_batch(int64_t count, int64_t m, int64_t n) {
  skf_matrix a = random_matrix(m, n * count, SKF_FLOAT64), b = zero_matrix(m, count, SKF_FLOAT64);
  for (int64_t p = 0; p < count; p++) {
    if (p % 4 == 3) scale_entries(skf_col_range(a, p * n + n - 1, 1), 0);
    for (int64_t j = 0; j < n; j++)
      for (int64_t i = 0; i < m; i++)
        skf_set(b, i, p, skf_get(b, i, p) + (double)(j + 1) * skf_get(a, i, p * n + j));
  }
  queued_batch made = {.count = count,
                       .a = skf_batch_strided(skf_col_range(placed(a), 0, n), m * n),
                       .b = skf_batch_columns(placed(b)),
                       .solutions = placed(new_matrix(n, count, SKF_FLOAT64)),
                       .statuses = placed(new_matrix(count, 1, SKF_FLOAT32))};
  made.x = skf_batch_columns(made.solutions);
  return made;
}

static void queue(const queued_batch *batch) {
  skf_batched_options options = {.size = sizeof options, .statuses = batch->statuses.data};
  CHECK_OK(
      skf_lstsq_batched(context, batch->count, &batch->a, &batch->b, &options, &batch->x, NULL));
}

static void check_queued(const queued_batch *batch) {
  skf_matrix x = fetched(batch->solutions);
  const int32_t *statuses = fetched(batch->statuses).data;
  for (int64_t p = 0; p < batch->count; p++) {
    CHECK(statuses[p] == (p % 4 == 3 ? SKF_RANK_DEFICIENT : SKF_OK));
    for (int64_t j = 0; j < x.rows; j++)
      CHECK_AT_MOST(cabs(skf_get(x, j, p) - (p % 4 == 3 && j == x.rows - 1 ? 0 : j + 1)), 1e-12);
  }
}

TEST(a_call_only_launches_and_as_often_for_any_count) {
  const emulator_hooks *hooks = find_hooks();
  for (int64_t m = 12; hooks && m <= 140; m += 128) {
    int64_t launches[2];
    for (int many = 0; many < 2; many++) {
      queued_batch batch = new_queued_batch(many ? 5000 / m : 1, m, 3);
      emulator_counters before = hooks->counters();
      queue(&batch);
      emulator_counters after = hooks->counters();
      launches[many] = after.launches - before.launches;
      CHECK(after.synchronizations == before.synchronizations);
      CHECK(after.allocations == before.allocations && after.uploads == before.uploads);
      check_queued(&batch);
    }
    CHECK(launches[0] == launches[1] && launches[0] > 0 && launches[0] <= 5);
  }
}

/* The kernels are first used within the capture, and the graph runs twice. */
TEST(a_call_can_be_captured) {
  const emulator_hooks *hooks = find_hooks();
  if (!hooks) return;
  queued_batch batch = new_queued_batch(9, 70, 12);
  void *stream = hooks->create_stream();
  CHECK_OK(skf_context_set_stream(context, stream));
  hooks->begin_capture(stream);
  queue(&batch);
  CHECK(hooks->end_capture(stream, 2));
  check_queued(&batch);
  CHECK_OK(skf_context_set_stream(context, NULL));
  hooks->destroy_stream(stream);
}
