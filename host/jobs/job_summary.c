/* The mean, deviation and percentiles of a job's replicates. */
#include <string.h>

#include "core/matrix.h"
#include "jobs/job.h"

skf_status skf_open_summary(skf_context *ctx, const skf_task *task, skf_summary *summary) {
  int64_t values = task->unknowns * task->targets * skf_parts(task->dtype);
  size_t bytes = 2 * values * sizeof *summary->sums;
  *summary = (skf_summary){.values = values, .capacity = task->job.replicates};
  SKF_TRY(skf_scratch_doubles(ctx, values, &summary->origin));
  SKF_TRY(skf_scratch(ctx, SKF_HOST, bytes, (void **)&summary->sums));
  memset(summary->sums, 0, bytes);
  summary->squares = summary->sums + values;
  if (!task->job.lower.data && !task->job.upper.data) return SKF_OK;
  skf_matrix kept;
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, summary->capacity, values, SKF_FLOAT64, &kept));
  summary->kept = kept.data;
  return SKF_OK;
}

void skf_add_to_summary(skf_summary *summary, const void *x, skf_dtype dtype) {
  for (int64_t at = 0; at < summary->values; at++) {
    double value = skf_read_real(x, at, dtype);
    if (!summary->used) summary->origin[at] = value;
    long double difference = (long double)value - summary->origin[at];
    summary->sums[at] += difference;
    summary->squares[at] += difference * difference;
    if (summary->kept) summary->kept[at * summary->capacity + summary->used] = value;
  }
  summary->used++;
}

/* Puts the value of this rank in its sorted place, with none larger before it or smaller after. The
 * values are in random order, so any pivot will do. */
static void select_rank(double *values, int64_t count, int64_t rank) {
  for (int64_t first = 0, last = count - 1; first < last;) {
    double pivot = values[rank];
    int64_t left = first, right = last;
    while (left <= right) {
      while (values[left] < pivot) left++;
      while (values[right] > pivot) right--;
      if (left > right) break;
      double held = values[left];
      values[left++] = values[right];
      values[right--] = held;
    }
    if (right < rank) first = left;
    if (rank < left) last = right;
  }
}

/* Interpolates between the two values nearest to place fraction (count - 1), for count >= 2. */
static long double percentile(double *values, int64_t count, double fraction) {
  double place = fraction * (double)(count - 1);
  int64_t below = skf_min((int64_t)place, count - 2);
  select_rank(values, count, below);
  double above = values[below + 1];
  for (int64_t at = below + 2; at < count; at++) above = values[at] < above ? values[at] : above;
  return values[below] + (place - (double)below) * ((long double)above - values[below]);
}

enum { ANSWER, MEAN, DEVIATION, LOWER, UPPER, FIGURES };

/* figures[figure * summary->values] belongs to value `at`. Its ANSWER is the exact fit, if any. */
static void find_figures(const skf_task *task, const skf_summary *summary, int64_t at,
                         double *figures) {
  int64_t step = summary->values, used = summary->used;
  long double shift = summary->sums[at] / used;
  figures[MEAN * step] = (double)(summary->origin[at] + shift);
  if (task->job.spread == SKF_SPREAD_DRAWS) figures[ANSWER * step] = figures[MEAN * step];
  figures[DEVIATION * step] = figures[LOWER * step] = figures[UPPER * step] = NAN;
  if (used < 2) return;
  long double squares = fmaxl(summary->squares[at] - shift * summary->sums[at], 0);
  figures[DEVIATION * step] = (double)(task->scale * sqrtl(squares / (used - 1)));
  long double centre = task->job.spread == SKF_SPREAD_DATA ? figures[ANSWER * step] : 0;
  for (int side = LOWER; summary->kept && side <= UPPER; side++) {
    double fraction = (1 + (side == LOWER ? -1 : 1) * task->job.confidence) / 2;
    long double value = percentile(summary->kept + at * summary->capacity, used, fraction);
    figures[side * step] = (double)(centre + task->scale * (value - centre));
  }
}

skf_status skf_write_summary(skf_context *ctx, const skf_task *task, const skf_summary *summary,
                             skf_matrix answer) {
  const int64_t parallel_from = 1 << 16;
  const skf_job *job = &task->job;
  const skf_matrix outputs[FIGURES] = {job->x, job->mean, job->deviations, job->lower, job->upper};
  double *figures;
  SKF_TRY(skf_scratch_doubles(ctx, FIGURES * summary->values, &figures));
  skf_matrix all = skf_view(figures, FIGURES * task->unknowns, task->targets, SKF_ROW_MAJOR,
                            skf_work_dtype(task->dtype));
  skf_matrix own = skf_row_range(all, 0, task->unknowns);
  if (job->spread == SKF_SPREAD_DATA) SKF_TRY(skf_store(ctx, answer, own));
#pragma omp parallel for if (summary->kept && summary->values * summary->used > parallel_from)
  for (int64_t at = 0; at < summary->values; at++) find_figures(task, summary, at, figures + at);
  for (int figure = 0; figure < FIGURES; figure++)
    if (outputs[figure].data)
      SKF_TRY(skf_store(ctx, skf_row_range(all, figure * task->unknowns, task->unknowns),
                        outputs[figure]));
  return skf_store(ctx, own, answer);
}
