/* The entries of the sketching matrices, as functions of Philox's words (see rows.h). */
#ifndef SKF_SKETCH_H
#define SKF_SKETCH_H

#include <math.h>

#include "common/rows.h"

enum { SKF_PURPOSE_SHIFTS = 3, SKF_PURPOSE_SIGNS = 4, SKF_PURPOSE_NORMALS = 5 };

/* A sparse sign matrix made of shifted runs. Its rows are cut into `bands` of nearly equal length,
 * and the data's rows into runs as long as the shortest band. Every run is added to every band,
 * rotated by a random shift and with a random sign on each row: place p of a band takes row
 * (p + shift) mod (the band's length) of the run, if the run has such a row. So two rows meet in a
 * band no more often than if hashed, yet neighbours stay neighbours, and each sum has one owner.
 *
 * The shift comes from word 0 for (index = run, draw = band, SKF_PURPOSE_SHIFTS). What row i of the
 * sketch takes from a run is negated if bit run % 128 is set, in the words for (index = run / 128,
 * draw = i, SKF_PURPOSE_SIGNS). */
typedef struct {
  uint64_t seed;
  int32_t rows, bands;
  int32_t run;        /* rows / bands */
  int32_t long_bands; /* rows % bands: the first bands have one more place */
  int64_t budget;     /* bytes that a GPU may take for partial sums; S does not depend on it */
} skf_sparse_sign;

enum { SKF_SIGNS_IN_A_DRAW = 128 };

/* For `band` up to and including sketch.bands. */
SKF_INLINE int32_t skf_band_start(skf_sparse_sign sketch, int32_t band) {
  return band * sketch.run + (band < sketch.long_bands ? band : sketch.long_bands);
}
SKF_INLINE int32_t skf_band_length(skf_sparse_sign sketch, int32_t band) {
  return sketch.run + (band < sketch.long_bands);
}
SKF_INLINE int32_t skf_band_shift(skf_sparse_sign sketch, int32_t band, uint32_t word) {
  return (int32_t)((uint64_t)word * (uint32_t)skf_band_length(sketch, band) >> 32);
}

/* The runs that a block has rows of, which must not be empty. */
SKF_INLINE int64_t skf_first_run(skf_sparse_sign sketch, const skf_rows *block) {
  return block->first_row / sketch.run;
}
SKF_INLINE int64_t skf_end_run(skf_sparse_sign sketch, const skf_rows *block) {
  return (block->first_row + block->a.rows - 1) / sketch.run + 1;
}

/* Writes rows 2 pair and 2 pair + 1 of a column of a work matrix, as far as it has them: standard
 * normal numbers, by the Box-Muller transform of the words for (index = the data's row, draw =
 * pair, SKF_PURPOSE_NORMALS). */
SKF_INLINE void skf_write_normals(const uint32_t words[4], skf_matrix to, int64_t pair,
                                  int64_t col) {
  const double unit = 1.0 / (double)(INT64_C(1) << 53);
  uint64_t first = (uint64_t)words[1] << 32 | words[0];
  uint64_t second = (uint64_t)words[3] << 32 | words[2];
  double radius = sqrt(-2 * log((double)((first >> 11) + 1) * unit));
  double angle = 2 * M_PI * unit * (double)(second >> 11);
  double normals[2] = {radius * cos(angle), radius * sin(angle)};
  for (int member = 0; member < 2 && 2 * pair + member < to.rows; member++) {
    double *entry = (double *)skf_address(to, 2 * pair + member, col);
    entry[0] = normals[member];
    if (skf_is_complex(to.dtype)) entry[1] = 0;
  }
}

/* Rows of the whole problem and their weights w, in the back end's memory. */
typedef struct {
  int64_t count;
  const int64_t *rows;
  const double *weights;
} skf_picks;

#endif
