/* The table of transforms, and those that need no library. */
#include "cpu/transforms/transforms.h"

#include <string.h>

#include "cpu/bands.h"

/* What a task takes at a time, and the cost of one real number in one pass. */
enum { PIECE = 2048, WAVELET_PAIRS = 256, PASS_WORK = 12 };

typedef struct {
  skf_grid grid;
  skf_matrix plain, folded;
  bool back;
  int64_t pieces;
} fold_job;

typedef struct {
  void *data;
  const void *factors;
  bool adjoint;
  int64_t length, step, piece, pieces;
} mirror_job;

typedef struct {
  const void *factors;
  skf_matrix packed, values;
  bool adjoint;
  int64_t pieces;
} unpack_job;

/* Sizes count real numbers. */
typedef struct {
  const void *from;
  void *to;
  int64_t parts, piece;
  double scale;
  int64_t distance;
  bool twice;
} hadamard_job;

typedef struct {
  const skf_wavelet_step *step;
  skf_matrix from, to;
  int64_t pieces;
} wavelet_job;

#define SKF_COPIED_FILE "cpu/transforms/steps.inc"
#include "cpu/copies.inc"

static int64_t threads_for_pass(skf_matrix m) {
  return skf_threads_for(m.rows * m.cols * skf_parts(m.dtype) * PASS_WORK);
}

static skf_status fold(skf_device_state *state, skf_grid grid, bool back, skf_matrix plain,
                       skf_matrix folded) {
  const int64_t length = grid.lengths[SKF_AXES - 1];
  fold_job job = {grid, plain, folded, back, skf_ceil_div((length + 1) / 2, PIECE)};
  skf_run_bands(SKF_COPY_FOR(fold, plain), &job, plain.rows / length * plain.cols * job.pieces,
                threads_for_pass(folded));
  return SKF_OK;
}

static skf_status mirror(skf_device_state *state, skf_grid grid, int axis, const void *factors,
                         bool adjoint, skf_matrix signals) {
  int64_t length = grid.lengths[axis], step = skf_grid_step(grid, axis);
  mirror_job job = {signals.data, factors, adjoint,
                    length,       step,    .piece = skf_ceil_div(PIECE, step)};
  job.pieces = skf_ceil_div(length / 2 + 1, job.piece);
  skf_run_bands(SKF_COPY_FOR(mirror, signals), &job,
                signals.rows * signals.cols / (length * step) * job.pieces,
                threads_for_pass(signals));
  return SKF_OK;
}

static skf_status unpack(skf_device_state *state, const void *factors, bool adjoint,
                         skf_matrix packed, skf_matrix values) {
  unpack_job job = {factors, packed, values, adjoint, skf_ceil_div(packed.rows, PIECE)};
  skf_run_bands(SKF_COPY_FOR(unpack, values), &job, packed.cols * job.pieces,
                threads_for_pass(values));
  return SKF_OK;
}

static skf_status hadamard(skf_device_state *state, skf_matrix from, skf_matrix to) {
  int64_t parts = skf_parts(to.dtype), height = parts * to.rows, reals = height * to.cols;
  hadamard_job job = {from.data, to.data, parts, skf_min(PIECE, height),
                      .scale = 1 / sqrt(to.rows)};
  skf_task *task = SKF_COPY_FOR(hadamard, to);
  skf_run_bands(task, &job, reals / job.piece, skf_threads_for(2 * reals * PASS_WORK));
  for (job.distance = job.piece; job.distance < height; job.distance *= 4) {
    job.twice = 4 * job.distance <= height;
    skf_run_bands(task, &job, reals / job.piece / (job.twice ? 4 : 2), threads_for_pass(to));
  }
  return SKF_OK;
}

static skf_status wavelet(skf_device_state *state, const skf_wavelet_step *step, skf_matrix from,
                          skf_matrix to) {
  const int64_t *box = step->box.lengths, rows = to.cols * box[0] * box[1];
  const int64_t entries = step->axis == SKF_AXES - 1 ? box[2] / 2 * 2 : box[2];
  wavelet_job job = {step, from, to, skf_ceil_div(entries, 2 * (int64_t)WAVELET_PAIRS)};
  skf_run_bands(SKF_COPY_FOR(wavelet, to), &job, rows * job.pieces,
                skf_threads_for(rows * box[2] * skf_parts(to.dtype) * PASS_WORK));
  return SKF_OK;
}

const skf_transform_ops skf_cpu_transforms = {.attach_fftw = skf_cpu_attach_fftw,
                                              .fourier = skf_cpu_fourier,
                                              .fold = fold,
                                              .mirror = mirror,
                                              .unpack = unpack,
                                              .hadamard = hadamard,
                                              .wavelet = wavelet,
                                              .shrink_image = skf_cpu_shrink_image};
