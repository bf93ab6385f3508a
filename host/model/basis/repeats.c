/* Repeats are found by hashing. Each thread owns one range of the hashes, so that the result does
 * not depend on their number. */
#include "model/basis/repeats.h"

#include <omp.h>
#include <string.h>

static uint64_t hash_point(skf_matrix points, int64_t row) {
  uint64_t hash = 0;
  for (int64_t j = 0; j < points.cols; j++) {
    double x = skf_real_entry(points, row, j) + 0.0; /* -0 becomes 0 */
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    hash = (hash ^ bits) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  }
  return hash * 0x9e3779b97f4a7c15;
}

static bool same_point(skf_matrix points, int64_t row, int64_t other) {
  for (int64_t j = 0; j < points.cols; j++)
    if (skf_real_entry(points, row, j) != skf_real_entry(points, other, j)) return false;
  return true;
}

/* Each bucket heads a list, through `next`, of the first rows of its points. */
typedef struct {
  skf_matrix points;
  const double *weights;
  uint64_t *hashes;
  int64_t *buckets, *next, *firsts;
  int shift; /* from a hash to its bucket */
} finder;

static void place_row(const finder *self, int64_t row) {
  int64_t *bucket = &self->buckets[self->hashes[row] >> self->shift];
  for (int64_t other = *bucket; other >= 0; other = self->next[other])
    if (self->hashes[other] == self->hashes[row] && same_point(self->points, other, row)) {
      self->firsts[row] = other;
      return;
    }
  self->next[row] = *bucket;
  *bucket = row;
}

/* Gathers a batch of the range's rows at a time, so that their buckets are fetched together. */
static void place_range(const finder *self, uint64_t first_bucket, uint64_t buckets) {
  enum { BATCH = 256 };
  int64_t batch[BATCH] = {0};
  memset(self->buckets + first_bucket, -1, buckets * sizeof *self->buckets);
  for (int64_t row = 0; row < self->points.rows;) {
    int count = 0;
    for (; row < self->points.rows && count < BATCH; row++) {
      batch[count] = row;
      count +=
          ((self->hashes[row] >> self->shift) - first_bucket < buckets) & (self->weights[row] > 0);
    }
    for (int i = 0; i < count; i++)
      __builtin_prefetch(&self->buckets[self->hashes[batch[i]] >> self->shift]);
    for (int i = 0; i < count; i++) place_row(self, batch[i]);
  }
}

skf_status skf_find_repeats(skf_context *ctx, skf_matrix points, const double *weights,
                            int64_t *firsts) {
  skf_mark mark = skf_scratch_mark(ctx);
  int bits = 2 + ilogb((double)points.rows);
  uint64_t size = UINT64_C(1) << bits;
  finder self = {.points = points, .weights = weights, .firsts = firsts, .shift = 64 - bits};
  SKF_TRY(SKF_TAKE(ctx, size, &self.buckets));
  SKF_TRY(SKF_TAKE(ctx, points.rows, &self.hashes));
  SKF_TRY(SKF_TAKE(ctx, points.rows, &self.next));
#pragma omp parallel if (points.rows * points.cols > 1 << 16)
  {
#pragma omp for
    for (int64_t row = 0; row < points.rows; row++) {
      self.hashes[row] = hash_point(points, row);
      firsts[row] = weights[row] > 0 ? row : -1;
    }
    uint64_t thread = omp_get_thread_num(), threads = omp_get_num_threads();
    uint64_t first = size * thread / threads;
    place_range(&self, first, size * (thread + 1) / threads - first);
  }
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
