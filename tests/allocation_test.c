/* Every allocation of the dense, sampling and streaming calls, failed in turn. */
#include <stdlib.h>
#include <unistd.h>

#include "support/starve.h"
#include "support/streams.h"

/* Host data with a dependent column, and room for the outputs. */
typedef struct {
  skf_matrix a, b, weights, x, errors, column;
  skf_lstsq_options options;
  int variant;
} example;

static example example_of(int64_t rows, int64_t cols) {
  example made = {.a = random_matrix(rows, cols, SKF_FLOAT64),
                  .b = random_matrix(rows, 2, SKF_FLOAT64),
                  .weights = new_matrix(rows, 1, SKF_FLOAT64),
                  .x = new_matrix(cols, 2, SKF_FLOAT64),
                  .errors = new_matrix(cols, 2, SKF_FLOAT64),
                  .column = new_matrix(rows, 1, SKF_FLOAT64)};
  for (int64_t i = 0; i < rows; i++) {
    skf_set(made.a, i, 1, skf_get(made.a, i, 0));
    skf_set(made.weights, i, 0, 1 + random_uniform());
  }
  return made;
}

static skf_status solve(skf_context *ctx, void *user) {
  example *data = user;
  data->options.size = sizeof data->options;
  data->options.weights = &data->weights;
  data->options.standard_errors = &data->errors;
  return skf_lstsq(ctx, &data->a, &data->b, &data->options, &data->x, NULL);
}

TEST(in_single_solves) {
  const skf_lstsq_options options[] = {{.check = 1},
                                       {.ridge = 2},
                                       {.method = SKF_METHOD_QR, .ridge = 2},
                                       {.method = SKF_METHOD_SKETCH, .count = 60, .check = 1},
                                       {.method = SKF_METHOD_SAMPLE, .count = 60}};
  context->tuning.pilot_rows = 100;
  context->tuning.householder_entries = 0;
  for (int i = 0; i < 7; i++) {
    describe_case("case %d", i);
    example data = i < 5 ? example_of(400, 4) : example_of(4, 40);
    data.options = options[i % 5];
    check_allocation_failures(solve, &data);
  }
}

static skf_status solve_batch(skf_context *ctx, void *user) {
  example *data = user;
  skf_batch a = skf_batch_strided(data->a, 0), b = skf_batch_columns(data->b);
  skf_batch x = skf_batch_columns(data->x);
  skf_batched_options options = {.size = sizeof options, .check = 1};
  return skf_lstsq_batched(ctx, 2, &a, &b, &options, &x, NULL);
}

TEST(in_batches) {
  for (int64_t rows = 20; rows <= SKF_BATCH_MOST_ROWS + 1; rows += SKF_BATCH_MOST_ROWS - 19) {
    describe_case("%d rows", (int)rows);
    example data = example_of(rows, 3);
    if (rows == 20 || backend != TEST_EMULATED) check_allocation_failures(solve_batch, &data);
  }
}

static skf_status score_and_sketch(skf_context *ctx, void *user) {
  example *data = user;
  skf_scores_options scores = {.size = sizeof scores,
                               .kind = data->variant,
                               .target = &data->b,
                               .sketch_rows = data->variant == SKF_SCORES_APPROXIMATE ? 40 : 0};
  skf_group group = {.outcomes = data->a.rows, .count = data->x.rows, .scores = data->weights};
  skf_sketch sketch = {.size = sizeof sketch,
                       .rows = data->x.rows,
                       .kind = data->variant,
                       .design =
                           data->variant == SKF_SKETCH_SAMPLE ? &(skf_design){&group, 1} : NULL};
  SKF_TRY(skf_scores(ctx, &data->a, &scores, &data->column, NULL));
  return skf_sketch_apply(ctx, &sketch, &data->b, NULL, &data->x);
}

TEST(in_scores_and_sketches) {
  example data = example_of(200, 4);
  for (data.variant = 0; data.variant < 3; data.variant++) {
    describe_case("variant %d", data.variant);
    check_allocation_failures(score_and_sketch, &data);
  }
}

static skf_status draw_and_measure(skf_context *ctx, example *data,
                                   const skf_distribution *distribution) {
  enum { CAPACITY = 400 };
  skf_group group = {
      .outcomes = data->a.rows, .count = 30, .rule = data->variant, .distribution = distribution};
  skf_design design = {&group, 1};
  int64_t rows[CAPACITY], starts[2], capacity;
  double weights[CAPACITY];
  skf_sample sample = {sizeof sample, CAPACITY, rows, weights, .starts = starts};
  skf_row_lists lists;
  skf_distortion distortion;
  skf_plan plan = {.size = sizeof plan};
  SKF_TRY(skf_sample_capacity(ctx, &design, 1, &capacity));
  SKF_TRY(skf_draw(ctx, &design, NULL, &sample, &lists));
  SKF_TRY(skf_expected_draws(ctx, &design, &data->column));
  SKF_TRY(skf_measure_draws(ctx, &data->a, 0, &design, 1, &lists, &distortion));
  return skf_plan_design(ctx, &(skf_model){.size = sizeof(skf_model)}, &data->a, &design, NULL,
                         &plan);
}

static skf_status draw(skf_context *ctx, void *user) {
  skf_distribution *distribution;
  SKF_TRY(skf_distribution_create(ctx, &((example *)user)->weights, &distribution));
  skf_status status = draw_and_measure(ctx, user, distribution);
  skf_distribution_destroy(distribution);
  return status;
}

static skf_status run_job(skf_context *ctx, void *user) {
  example *data = user;
  skf_job_data rows = {data->a, data->b, data->weights};
  skf_group group = {.outcomes = data->a.rows, .count = 40};
  skf_job job = {.size = sizeof job,
                 .data = &rows,
                 .design = {&group, 1},
                 .scoring = &(skf_scoring){data->variant},
                 .replicates = 3,
                 .spread = data->variant ? SKF_SPREAD_DRAWS : SKF_SPREAD_DATA,
                 .distortion = data->variant,
                 .check = 1,
                 .x = data->x,
                 .upper = data->errors};
  return skf_run_jobs(ctx, 1, &job, &(skf_job_result){.size = sizeof(skf_job_result)});
}

TEST(in_draws_plans_and_jobs) {
  example data = example_of(200, 3);
  for (data.variant = 0; data.variant < 2; data.variant++) {
    describe_case("draws, variant %d", data.variant);
    check_allocation_failures(draw, &data);
    describe_case("jobs, variant %d", data.variant);
    check_allocation_failures(run_job, &data);
  }
}

static char saved_path[] = "/tmp/sketchfit-test-XXXXXX";

static skf_status add_all(skf_context *ctx, const example *data, skf_accumulator *accumulator) {
  for (int64_t first = 0, count = 30; first < data->a.rows; first += count) {
    if (first == 90) count = data->a.rows - first;
    skf_matrix a = skf_row_range(data->a, first, count), b = skf_row_range(data->b, first, count);
    SKF_TRY(skf_accumulator_add(ctx, accumulator, &a, &b, NULL));
  }
  return SKF_OK;
}

static skf_status use_accumulators(skf_context *ctx, example *data, skf_accumulator **made) {
  const int64_t sources[] = {2, -1, 0};
  double remainders[2];
  SKF_TRY(skf_accumulator_create(ctx, 3, 2, SKF_FLOAT64, NULL, &made[0]));
  SKF_TRY(add_all(ctx, data, made[0]));
  SKF_TRY(skf_accumulator_set_note(ctx, made[0], "note", 4));
  SKF_TRY(skf_accumulator_save(ctx, made[0], saved_path));
  SKF_TRY(skf_accumulator_load(ctx, saved_path, &made[1]));
  SKF_TRY(skf_accumulator_select_columns(ctx, made[1], 3, sources));
  SKF_TRY(skf_accumulator_merge(ctx, made[1], made[0]));
  SKF_TRY(skf_accumulator_triangle(ctx, made[1], NULL, &data->x, remainders));
  skf_lstsq_options options = {.size = sizeof options, .ridge = 1};
  return skf_accumulator_solve(ctx, made[1], &options, &data->x, NULL);
}

static skf_status stream(skf_context *ctx, void *user) {
  skf_accumulator *made[2] = {0};
  skf_status status = use_accumulators(ctx, user, made);
  skf_accumulator_destroy(made[0]);
  skf_accumulator_destroy(made[1]);
  return status;
}

TEST(in_streams) {
  example data = example_of(300, 3);
  shrink_stream_blocks();
  close(mkstemp(saved_path));
  check_allocation_failures(stream, &data);
  unlink(saved_path);
}

/* Whichever allocation fails, trying the block again must count each row once. */
static skf_status add_until_done(skf_context *ctx, void *user) {
  example *data = user;
  skf_accumulator *accumulator;
  SKF_TRY(skf_accumulator_create(ctx, 3, 2, SKF_FLOAT64, NULL, &accumulator));
  skf_status first_failure = SKF_OK;
  for (int64_t first = 0, count = 50; first < data->a.rows;) {
    skf_matrix a = skf_row_range(data->a, first, count), b = skf_row_range(data->b, first, count);
    skf_status status = skf_accumulator_add(ctx, accumulator, &a, &b, NULL);
    if (status != SKF_OK && first_failure != SKF_OK) break;
    if (status != SKF_OK) first_failure = status;
    if (status == SKF_OK) first += count;
    if (first == 150) count = 150;
  }
  skf_status status = skf_accumulator_solve(ctx, accumulator, NULL, &data->x, NULL);
  skf_accumulator_destroy(accumulator);
  if (skf_has_answer(status) && !(relative_error(data->x, data->errors) < 1e-12))
    return SKF_CHECK_FAILED;
  return first_failure == SKF_OK ? status : skf_fail(ctx, first_failure, "a block was repeated");
}

TEST(a_starved_accumulator_is_left_as_it_was) {
  if (backend != TEST_CPU) {
    skip_test("a GPU that is out of memory stays so");
    return;
  }
  example data = example_of(450, 3);
  shrink_stream_blocks();
  CHECK(skf_has_answer(skf_lstsq(context, &data.a, &data.b, NULL, &data.errors, NULL)));
  check_allocation_failures(add_until_done, &data);
}
