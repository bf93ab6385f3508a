/* A block of rows of a least-squares problem: what every pass over the data consumes. */
#ifndef SKF_ROWS_H
#define SKF_ROWS_H

#include "common/view.h"

typedef enum {
  SKF_LEAD_NONE = 0,
  SKF_LEAD_ONES = 1, /* an intercept */
  SKF_LEAD_ZEROS = 2 /* rows that the intercept has no part in, such as a ridge penalty */
} skf_lead;

/* The block stands for the matrix [M T] = diag(sqrt(weights)) [lead a b] diag(scale), where M is
 * the lead column, if any, and a; T is b; and `scale` comes with the operation. Each entry is
 * widened to double, then scaled, then weighted.
 *
 * a and b share a dtype, but have any layouts, leading dimensions and alignments. b may have no
 * columns. weights is real, in the same precision, with any row step; its data is NULL for none. */
typedef struct {
  skf_matrix a, b, weights;
  skf_lead lead;
  bool penalty;      /* the rows are not data, so they do not count as used */
  int64_t first_row; /* of this block in the whole problem */
} skf_rows;

/* Columns of M, and of [M T]. */
SKF_INLINE int64_t skf_unknowns(const skf_rows *rows) {
  return rows->a.cols + (rows->lead != SKF_LEAD_NONE);
}
SKF_INLINE int64_t skf_width(const skf_rows *rows) { return skf_unknowns(rows) + rows->b.cols; }

SKF_INLINE skf_rows skf_rows_range(skf_rows rows, int64_t first, int64_t count) {
  rows.a = skf_row_range(rows.a, first, count);
  rows.b = skf_row_range(rows.b, first, count);
  rows.weights = skf_row_range(rows.weights, first, count);
  rows.first_row += first;
  return rows;
}

/* Random words are Philox4x32-10 with key = seed and counter = (index low, index high, draw,
 * purpose), so that every back end and thread count sees the same ones. */
enum { SKF_PURPOSE_PILOT = 1 };

/* One row from each of `count` equal stretches of the rows, count <= rows. */
typedef struct {
  int64_t count;
  uint64_t seed;
} skf_strata;

/* The row drawn from stretch `index`, given words 0 and 1 of draw 0 for SKF_PURPOSE_PILOT. */
SKF_INLINE int64_t skf_stratum_row(int64_t rows, int64_t count, int64_t index, uint32_t word0,
                                   uint32_t word1) {
  int64_t length = rows / count, spare = rows % count;
  int64_t first = index * length + index * spare / count;
  int64_t end = (index + 1) * length + (index + 1) * spare / count;
  return first + (int64_t)(((uint64_t)word1 << 32 | word0) % (uint64_t)(end - first));
}

#endif
