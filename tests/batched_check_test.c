/* The check of a batch must pass right answers and refuse spoilt ones, in every kind of member. */
#include <math.h>

#include "lstsq/batched.h"
#include "support/batches.h"

typedef struct {
  const char *name;
  int64_t rows, cols, rank;
  double weights[2]; /* of the even rows and of the odd ones */
  double ridge;
} kind;

static const kind kinds[] = {{"tall", 12, 4, 4, {1, 2}, 0},
                             {"tall and deficient", 12, 4, 2, {1, 2}, 0},
                             {"tall with too few rows", 8, 6, 6, {1, 0}, 0},
                             {"tall with too few rows and a tiny ridge", 8, 6, 6, {1, 0}, 1e-14},
                             {"wide", 4, 9, 4, {1, 2}, 0},
                             {"wide and masked", 6, 9, 6, {1, 0}, 0},
                             {"wide and deficient", 6, 9, 3, {1, 2}, 0},
                             {"wide with unequal weights", 4, 9, 4, {1, 1e-30}, 0},
                             {"wide with a ridge", 4, 9, 4, {1, 2}, 1},
                             {"wide with a tiny ridge", 4, 9, 4, {1, 2}, 1e-14},
                             {"wide with a minute ridge", 4, 9, 4, {1, 2}, 1e-30},
                             {"wide beyond the limits", 4, 140, 4, {1, 2}, 1e-30}};

static member_problem member_of(const kind *sort, skf_dtype dtype) {
  member_problem member = random_member(sort->rows, sort->cols, 1, dtype, true);
  if (sort->rank < skf_min(sort->rows, sort->cols))
    member.a = low_rank_matrix(sort->rows, sort->cols, sort->rank, dtype);
  for (int64_t i = 0; i < sort->rows; i++) skf_set(member.weights, i, 0, sort->weights[i % 2]);
  member.ridge = sort->ridge;
  return member;
}

static member_answer answer_of(member_problem member) {
  return solve_members((batch_request){.members = &member, .count = 1}).members[0];
}

/* A direction in which X can move without changing the fit of any row that has weight. */
static skf_matrix null_vector(member_problem member) {
  skf_matrix vector = random_matrix(member.a.cols, 1, member.a.dtype);
  member.b = zero_matrix(member.a.rows, 1, member.a.dtype);
  skf_matrix weights = member.weights;
  member.weights = new_matrix(weights.rows, 1, weights.dtype);
  member.ridge = 0;
  for (int64_t i = 0; i < member.a.rows; i++) {
    double complex sum = 0;
    for (int64_t j = 0; j < member.a.cols; j++)
      sum += skf_get(member.a, i, j) * skf_get(vector, j, 0);
    skf_set(member.b, i, 0, sum);
    skf_set(member.weights, i, 0, skf_get(weights, i, 0) != 0);
  }
  skf_matrix seen = answer_of(member).x;
  for (int64_t j = 0; j < vector.rows; j++)
    skf_set(vector, j, 0, skf_get(vector, j, 0) - skf_get(seen, j, 0));
  return vector;
}

/* Moves X by `share` of its length. */
static member_answer moved(member_answer answer, skf_matrix direction, double share) {
  double step = share * frobenius_norm(answer.x) / frobenius_norm(direction);
  skf_matrix x = new_matrix(direction.rows, 1, direction.dtype);
  for (int64_t j = 0; j < x.rows; j++)
    skf_set(x, j, 0, skf_get(answer.x, j, 0) + step * skf_get(direction, j, 0));
  answer.x = x;
  return answer;
}

static skf_status verdict(member_problem member, member_answer answer) {
  skf_batch a = skf_batch_strided(placed(member.a), 0), b = skf_batch_strided(placed(member.b), 0);
  skf_batch weights = skf_batch_strided(placed(member.weights), 0);
  skf_batch x = skf_batch_strided(placed(answer.x), answer.x.rows);
  skf_batched_options options = {
      .size = sizeof options,
      .weights = &weights,
      .ridge = member.ridge,
      .ranks = placed_array(&answer.rank, sizeof answer.rank),
      .minimum_norms = placed_array(&answer.minimum_norm, sizeof answer.minimum_norm),
      .conditions = placed_array(&answer.condition, sizeof answer.condition)};
  skf_batch_job job;
  skf_engine *engine;
  int32_t status = answer.status;
  CHECK_OK(skf_read_batch_job(context, 1, &a, &b, &options, &x, &job, &engine));
  CHECK_OK(skf_check_members(context, &job, &status, &(skf_batched_report){0}));
  return status;
}

TEST(spoilt_answers_fail) {
  for (size_t at = 0; at < sizeof kinds / sizeof *kinds; at++)
    for (skf_dtype dtype = 0; dtype < 4; dtype++) {
      if (backend == TEST_EMULATED && dtype != at % 4) continue;
      const kind *sort = &kinds[at];
      describe_case("%s, %s", sort->name, skf_dtype_name(dtype));
      member_problem member = member_of(sort, dtype);
      member_answer got = answer_of(member), too_low = got;
      CHECK(skf_has_answer(got.status));
      CHECK_STATUS(verdict(member, got), got.status);
      too_low.rank = 1;
      CHECK_STATUS(verdict(member, too_low), SKF_CHECK_FAILED);
      const double shares[] = {1e-2, -1, NAN};
      for (size_t i = 0; i < sizeof shares / sizeof *shares; i++)
        CHECK_STATUS(verdict(member, moved(got, got.x, shares[i])), SKF_CHECK_FAILED);
      if (sort->rows > sort->cols && sort->weights[1] > 0) continue;
      /* This fits as well, but is not the shortest. */
      double share = sort->rank < skf_min(sort->rows, sort->cols) ? 0.2 : 1e-2;
      CHECK_STATUS(verdict(member, moved(got, null_vector(member), share)), SKF_CHECK_FAILED);
    }
}
