/* The table of transforms, and those that need no library. */
#include "cpu/transforms/transforms.h"

#include <string.h>

#include "cpu/bands.h"

/* What a task takes at a time, and the cost of one real number in one pass. */
enum { PIECE = 2048, PASS_WORK = 16 };

typedef struct {
  void *data;
  const void *factors;
  int64_t length, step, piece, pieces;
} mirror_job;

/* Sizes count real numbers. */
typedef struct {
  const void *from;
  void *to;
  int64_t parts, piece, distance;
  double scale;
} hadamard_job;

typedef struct {
  const skf_wavelet_step *step;
  skf_matrix from, to;
  int64_t pieces;
} wavelet_job;

#define REAL double
#define NAMED(name) name##_double
#include "cpu/transforms/steps.inc"
#define REAL float
#define NAMED(name) name##_single
#include "cpu/transforms/steps.inc"

static skf_status mirror(skf_device_state *state, skf_grid grid, int axis, const void *factors,
                         skf_matrix signals) {
  (void)state;
  int64_t length = grid.lengths[axis], step = skf_grid_step(grid, axis);
  int64_t piece = skf_ceil_div(PIECE, step), entries = signals.rows * signals.cols;
  mirror_job job = {signals.data, factors, length,
                    step,         piece,   skf_ceil_div(length / 2 + 1, piece)};
  skf_run_bands(skf_is_single(signals.dtype) ? mirror_single : mirror_double, &job,
                entries / (length * step) * job.pieces, skf_threads_for(2 * entries * PASS_WORK));
  return SKF_OK;
}

static skf_status hadamard(skf_device_state *state, skf_matrix from, skf_matrix to) {
  (void)state;
  int64_t parts = skf_parts(to.dtype), height = parts * to.rows, reals = height * to.cols;
  hadamard_job job = {from.data, to.data, parts, skf_min(PIECE, height), 0, 1 / sqrt(to.rows)};
  skf_task *task = skf_is_single(to.dtype) ? hadamard_single : hadamard_double;
  skf_run_bands(task, &job, reals / job.piece, skf_threads_for(4 * reals * PASS_WORK));
  for (job.distance = job.piece; job.distance < height; job.distance *= 2)
    skf_run_bands(task, &job, reals / job.piece / 2, skf_threads_for(reals * PASS_WORK / 2));
  return SKF_OK;
}

static skf_status wavelet(skf_device_state *state, const skf_wavelet_step *step, skf_matrix from,
                          skf_matrix to) {
  (void)state;
  const int64_t *box = step->box.lengths, rows = to.cols * box[0] * box[1];
  wavelet_job job = {step, from, to, skf_ceil_div(box[2], PIECE)};
  skf_run_bands(skf_is_single(to.dtype) ? wavelet_single : wavelet_double, &job, rows * job.pieces,
                skf_threads_for(rows * box[2] * (step->filters.taps + 1) * PASS_WORK));
  return SKF_OK;
}

const skf_transform_ops skf_cpu_transforms = {.attach_fftw = skf_cpu_attach_fftw,
                                              .fourier = skf_cpu_fourier,
                                              .mirror = mirror,
                                              .hadamard = hadamard,
                                              .wavelet = wavelet,
                                              .shrink_image = skf_cpu_shrink_image};
