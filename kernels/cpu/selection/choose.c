/* Keeps each member's largest items, by a quickselect with no branch on the data. */
#include "cpu/selection/selection.h"
#include "cpu/state.h"
#include "cpu/tasks.h"

enum { ITEM_WORK = 100, BUFFERS = 4 };

typedef struct {
  skf_choice choice;
  int64_t items, pitch;
  double *buffers; /* BUFFERS for each thread, `pitch` apart */
} choosing;

static void find_sizes(const choosing *job, int64_t member, double *restrict sizes) {
  const skf_choice *choice = &job->choice;
  bool simple = choice->width == 1 && choice->joint == 1 && !choice->names.indices &&
                choice->factors && !skf_is_complex(choice->values.dtype);
  if (simple) {
    const double *values = skf_cpu_column(choice->values, member);
    const double *factors = choice->factors + choice->first_name;
    for (int64_t item = 0; item < job->items; item++) {
      double value = factors[item] * values[item], square = value * value;
      sizes[item] = square > 0 ? square : 0;
    }
  } else {
    for (int64_t item = 0; item < job->items; item++)
      sizes[item] = skf_item_size(choice, member, item);
  }
  for (int64_t at = 0; at * choice->width < choice->forced.length; at++)
    sizes[skf_forced_item(choice, member, at)] = INFINITY;
}

/* Of three sizes from scattered places, the one likeliest to be near number `keep` from the top. */
static double pick_pivot(const double *sizes, int64_t count, int64_t keep, uint64_t *random) {
  double picked[3];
  for (int at = 0; at < 3; at++) {
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    picked[at] = sizes[(uint64_t)(((unsigned __int128)*random * (uint64_t)count) >> 64)];
  }
  double low = picked[0] < picked[1] ? picked[0] : picked[1];
  double high = picked[0] < picked[1] ? picked[1] : picked[0];
  if (4 * keep <= count) return picked[2] > high ? picked[2] : high;
  return picked[2] < low ? low : picked[2] > high ? high : picked[2];
}

/* The size of item number `keep` from the top, and how many of that size are kept. */
static double find_cutoff(const double *sizes, int64_t count, int64_t keep, double *spare,
                          double *other, int64_t *ties) {
  uint64_t random = 0;
  for (;;) {
    double pivot = pick_pivot(sizes, count, keep, &random), *to = spare;
    int64_t above = 0, below = 0;
    for (int64_t at = 0; at < count; at++) {
      to[above] = sizes[at];
      above += sizes[at] > pivot;
    }
    if (above >= keep) {
      count = above;
    } else {
      for (int64_t at = 0; at < count; at++) {
        to[below] = sizes[at];
        below += sizes[at] < pivot;
      }
      *ties = keep - above;
      if (count - below >= keep) return pivot;
      keep -= count - below;
      count = below;
    }
    sizes = to;
    spare = other;
    other = to;
  }
}

static void choose_for_member(void *shared, int64_t member, int thread) {
  const choosing *job = shared;
  double *sizes = job->buffers + job->pitch * BUFFERS * thread, *spare = sizes + job->pitch;
  int64_t ties, found = 0, slot = 0, *items = (int64_t *)(spare + 2 * job->pitch);
  find_sizes(job, member, sizes);
  double cutoff =
      find_cutoff(sizes, job->items, job->choice.keep, spare, spare + job->pitch, &ties);
  for (int64_t item = 0; item < job->items; item++) {
    items[found] = item;
    found += sizes[item] >= cutoff;
  }
  for (int64_t at = 0; at < found; at++)
    if (found == job->choice.keep || sizes[items[at]] > cutoff || ties-- > 0)
      skf_write_chosen(&job->choice, member, slot++, items[at]);
}

skf_status skf_cpu_choose(skf_device_state *state, const skf_choice *choice) {
  skf_mark mark = skf_cpu_mark(state);
  int64_t members = choice->values.cols / choice->joint;
  int64_t threads = skf_threads_for(choice->values.rows * choice->values.cols * ITEM_WORK);
  threads = skf_min(threads, skf_max(members, 1));
  choosing job = {.choice = *choice, .items = choice->values.rows / choice->width};
  job.pitch = skf_round_up(job.items, SKF_LINE);
  SKF_TRY(skf_cpu_scratch(state, threads * BUFFERS * job.pitch * sizeof(double), &job.buffers));
  skf_run_tasks(choose_for_member, &job, members, threads);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}
