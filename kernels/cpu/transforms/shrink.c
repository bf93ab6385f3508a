/* Shrinks an image's undecimated wavelet details, in two passes over the rows for each level. */
#include "cpu/bands.h"
#include "cpu/transforms/transforms.h"

enum { ROOM_ROWS = 5, TASK_ROWS = 8, LINE_REALS = 16, PIXEL_WORK = 60 };

typedef struct {
  const skf_shrinkage *how;
  int64_t margin, pitch, distance;
  double threshold;
  void *image, *next;   /* what the level starts from, and hands on */
  void *smooth, *rough; /* the halves of its result, before the filters down the columns */
} level_job;

typedef struct {
  void (*descend)(const level_job *job, int64_t row, void *room);
  void (*absorb)(const level_job *job, int64_t row, void *coarse);
  void (*ascend)(const level_job *job, int64_t row, void *room);
  void (*exchange)(const level_job *job, void *numbers, void *row, bool back);
} row_steps;

#define TARGET
#define REAL double
#define ROOT sqrt
#define NAMED(name) name##_double
#include "cpu/transforms/shrink.inc"
#define REAL float
#define ROOT sqrtf
#define NAMED(name) name##_single
#include "cpu/transforms/shrink.inc"
#undef TARGET

#define TARGET SKF_WIDE
#define REAL double
#define ROOT sqrt
#define NAMED(name) name##_wide_double
#include "cpu/transforms/shrink.inc"
#define REAL float
#define ROOT sqrtf
#define NAMED(name) name##_wide_single
#include "cpu/transforms/shrink.inc"

static const row_steps *choose_steps(const skf_device_state *state, bool single) {
  if (skf_runs_wide(state)) return single ? &steps_wide_single : &steps_wide_double;
  return single ? &steps_single : &steps_double;
}

typedef enum { SPLIT, DESCEND, ASCEND } pass_kind;

typedef struct {
  const row_steps *steps;
  level_job levels[SKF_MOST_SHRINK_LEVELS];
  skf_matrix image;
  char *rooms;
  int64_t row_bytes;
  pass_kind pass;
  int level;
} shrink_job;

static void run_rows(void *shared, int64_t task, int thread) {
  const shrink_job *job = shared;
  const level_job *level = &job->levels[job->level];
  const skf_shrinkage *how = level->how;
  char *room = job->rooms + job->row_bytes * thread * ROOM_ROWS;
  for (int64_t row = task * TASK_ROWS; row < skf_min((task + 1) * TASK_ROWS, how->rows); row++) {
    void *numbers = skf_address(job->image, row * how->cols, 0);
    if (job->pass == SPLIT) {
      job->steps->exchange(level, numbers, (char *)level->image + row * job->row_bytes, false);
    } else if (job->pass == DESCEND) {
      job->steps->descend(level, row, room);
      if (job->level + 1 == how->levels)
        job->steps->absorb(level, row, (char *)level->next + row * job->row_bytes);
    } else {
      job->steps->ascend(level, row, room);
      if (job->level)
        job->steps->absorb(level - 1, row, room);
      else
        job->steps->exchange(level, numbers, room, true);
    }
  }
}

static void run_pass(shrink_job *job, pass_kind pass, int level, int64_t threads) {
  job->pass = pass;
  job->level = level;
  skf_run_bands(run_rows, job, skf_ceil_div(job->levels->how->rows, TASK_ROWS), threads);
}

skf_status skf_cpu_shrink_image(skf_device_state *state, const skf_shrinkage *how,
                                skf_matrix image) {
  int64_t margin = skf_round_up((SKF_SHRINK_TAPS - 1) << (how->levels - 1), LINE_REALS);
  int64_t pitch = skf_round_up(how->cols, LINE_REALS) + 2 * margin;
  int64_t threads = skf_threads_for(image.rows * PIXEL_WORK);
  shrink_job job = {.steps = choose_steps(state, skf_is_single(image.dtype)),
                    .image = image,
                    .row_bytes = pitch * skf_entry_bytes(image.dtype)};
  int64_t image_bytes = how->rows * job.row_bytes;
  skf_mark mark = skf_cpu_mark(state);
  char *images;
  SKF_TRY(skf_cpu_scratch(state, 2 * (how->levels + 1) * image_bytes, &images));
  SKF_TRY(skf_cpu_scratch(state, threads * ROOM_ROWS * job.row_bytes, &job.rooms));
  for (int level = 0; level < how->levels; level++)
    job.levels[level] = (level_job){.how = how,
                                    .margin = margin,
                                    .pitch = pitch,
                                    .distance = INT64_C(1) << level,
                                    .threshold = ldexp(how->threshold, -level - 1),
                                    .image = images + level % 2 * image_bytes,
                                    .next = images + (level + 1) % 2 * image_bytes,
                                    .smooth = images + (2 * level + 2) * image_bytes,
                                    .rough = images + (2 * level + 3) * image_bytes};
  run_pass(&job, SPLIT, 0, threads);
  for (int level = 0; level < how->levels; level++) run_pass(&job, DESCEND, level, threads);
  for (int level = how->levels - 1; level >= 0; level--) run_pass(&job, ASCEND, level, threads);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}
