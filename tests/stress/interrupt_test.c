/* Calls that are stopped part of the way. */
#include <pthread.h>
#include <stdlib.h>

#include "stress/features.h"
#include "support/streams.h"

typedef struct {
  int64_t asked, stop_at; /* from 1; 0 for never */
  pthread_t thread;
} counter;

static int count_and_stop(void *user) {
  counter *self = user;
  if (!pthread_equal(pthread_self(), self->thread)) abort();
  return ++self->asked == self->stop_at;
}

static counter polls;

static void stop_at(int64_t poll) {
  polls = (counter){.stop_at = poll, .thread = pthread_self()};
  context->tuning.poll_seconds = 0;
  CHECK_OK(skf_context_set_poll(context, count_and_stop, &polls));
}

TEST(every_feature_stops_anywhere_and_then_works_again) {
  prepare_features(256);
  shrink_stream_blocks();
  for (int index = 0; index < feature_count; index++) {
    feature_result wanted, got;
    describe_case("%s", features[index].name);
    stop_at(0);
    CHECK_OK(run_feature(index, context, &wanted));
    int64_t count = polls.asked, step = skf_ceil_div(count, trial_count(100, 3));
    CHECK(count > 0);
    for (int64_t poll = count; poll > 0; poll -= step) {
      describe_case("%s, at poll %d of %d", features[index].name, (int)poll, (int)count);
      stop_at(poll);
      CHECK_STATUS(run_feature(index, context, &got), SKF_INTERRUPTED);
      CHECK_MESSAGE("interrupted");
      CHECK(polls.asked == poll);
    }
    CHECK_OK(run_feature(index, context, &got));
    CHECK(result_difference(&got, &wanted) == 0);
  }
}

TEST(an_accumulator_keeps_none_of_a_stopped_block) {
  shrink_stream_blocks();
  request asked = {.a = random_matrix(600, 3, SKF_FLOAT64),
                   .b = random_matrix(600, 1, SKF_FLOAT64),
                   .from_host = true};
  skf_accumulator *accumulator = accumulator_for(asked);
  for (int64_t first = 0; first < 600; first += 200) {
    skf_status status = SKF_INTERRUPTED;
    for (int64_t poll = 1; status == SKF_INTERRUPTED; poll += backend == TEST_EMULATED ? poll : 1) {
      stop_at(poll);
      status = add_block(accumulator, asked, first, 200);
    }
    CHECK(status == SKF_OK && polls.stop_at > 1);
  }
  CHECK_OK(skf_context_set_poll(context, NULL, NULL));
  check_like_lstsq(solve_accumulator(accumulator, asked), asked);
  skf_accumulator_destroy(accumulator);
}

static int use_the_context(void *user) {
  *(skf_status *)user = run_feature(0, context, &(feature_result){0});
  return 0;
}

TEST(a_poll_function_cannot_disturb_the_call) {
  prepare_features(256);
  feature_result wanted, got;
  skf_status inner = SKF_OK;
  CHECK_OK(run_feature(0, context, &wanted));
  CHECK_OK(skf_context_set_poll(context, use_the_context, &inner));
  context->tuning.poll_seconds = 0;
  CHECK_OK(run_feature(0, context, &got));
  CHECK(inner == SKF_INVALID_ARGUMENT && !*skf_message(context));
  CHECK(result_difference(&got, &wanted) == 0);
}

TEST(polls_keep_their_distance) {
  prepare_features(256);
  stop_at(0);
  context->tuning.poll_seconds = 1e6;
  for (int call = 0; call < 3; call++) CHECK_OK(run_feature(0, context, &(feature_result){0}));
  CHECK(polls.asked == 1);
}

/* Large enough for LAPACK to get the columns in several bands. */
TEST(a_large_factorisation_stops_between_bands) {
  if (backend != TEST_CPU) return;
  const int64_t rows = 1800, cols = 1600;
  skf_matrix m = random_matrix(rows, cols, SKF_FLOAT64), x = random_matrix(cols, 1, SKF_FLOAT64);
  skf_matrix image = new_matrix(rows, 1, SKF_FLOAT64);
  skf_engine *engine = test_engine();
  CHECK_OK(SKF_RUN(engine, multiply, 1, m, false, x, 0, image));
  stop_at(0);
  CHECK_OK(SKF_RUN(engine, householder, m, cols));
  CHECK(polls.asked > 2);
  skf_matrix rotated = new_matrix(cols, 1, SKF_FLOAT64);
  CHECK_OK(SKF_RUN(engine, multiply, 1, skf_row_range(m, 0, cols), false, x, 0, rotated));
  CHECK_AT_MOST(fabs(frobenius_norm(rotated) / frobenius_norm(image) - 1), 1e-13);
}
