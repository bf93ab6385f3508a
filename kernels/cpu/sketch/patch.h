/* The sparse sign sketch of one view. The result is cut into patches whose sums stay in the cache.
 * A task adds a share of the runs to one patch, in either of two ways. */
#ifndef SKF_CPU_SKETCH_PATCH_H
#define SKF_CPU_SKETCH_PATCH_H

#include "cpu/sketch/sketch.h"

enum {
  SKF_LINE_NUMBERS = SKF_LINE / sizeof(double),
  SKF_SIGN_BITS = 64 /* runs that one word of signs serves */
};

typedef struct {
  skf_sparse_sign sketch;
  const skf_leaves *leaves;
  const skf_rows *block;
  bool add;

  skf_matrix from, to; /* one of the block's views, and its columns of the result */
  const double *scale;

  int64_t height, width; /* of a patch; with several bands, or tiles, it has all the rows */
  int64_t across, patches, splits;
  int64_t row_step, col_step, part_step; /* between the real numbers of a patch's sums */
  int64_t patch_numbers, sign_words;
  int64_t copies; /* of each row's signs: see skf_signed_runs */

  int64_t tile_runs; /* 0: runs are added straight from the view */
  bool grouped;      /* then they are long enough to be taken SKF_RUNS_AT_ONCE at a time */
  int64_t ahead;     /* see skf_signed_runs */

  double *sums; /* a patch for each task if there are splits, or else for each thread */
  char *rooms;  /* for each thread, twice sign_words and then what its tiles need */
  int64_t room_bytes;
} skf_sketching;

typedef struct {
  const skf_sketching *job;
  int64_t top, left, height, width;
  double *sums;
  const double *scale; /* for each column of a tile, or else each real number of a row */
  uint64_t *signs;
  int64_t signs_draw; /* which signs those are */
} skf_patch;

/* The words of the patch's rows, of which bit run % SKF_SIGN_BITS is for this run. */
const uint64_t *skf_patch_signs(skf_patch *part, int64_t run);

/* direct.c: for long runs. */
void skf_add_runs_directly(skf_patch *part, int64_t run, int64_t end_run);

/* tiled.c: for short ones, or many bands. `room` is aligned. */
int64_t skf_tiled_bytes(const skf_sketching *job);
void skf_add_runs_by_tiles(skf_patch *part, int64_t run, int64_t end_run, char *room);

#endif
