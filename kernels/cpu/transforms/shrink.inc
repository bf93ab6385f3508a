/* The rows of an image's shrinkage. The includer defines REAL, ROOT, and NAMED to tell copies
 * apart; and TARGET, the instructions they may use.
 *
 * A row holds its real parts, and `pitch` numbers on, its imaginary parts. Each part has `margin`
 * numbers on both sides, which are filled periodically before a filter runs along it. */

#define ROW_INLINE TARGET static inline __attribute__((always_inline))

ROW_INLINE REAL *NAMED(row_of)(const level_job *job, void *image, int64_t row) {
  return (REAL *)image + 2 * row * job->pitch + job->margin;
}

/* Fills the margin that a filter with this distance, of either sign, will read. */
ROW_INLINE void NAMED(wrap)(REAL *part, int64_t cols, int64_t distance) {
  for (int64_t i = 0; i < (SKF_SHRINK_TAPS - 1) * distance; i++) part[cols + i] = part[i];
  for (int64_t i = -1; i >= (SKF_SHRINK_TAPS - 1) * distance; i--) part[i] = part[cols + i];
}

ROW_INLINE REAL NAMED(filter)(const REAL taps[SKF_SHRINK_TAPS], const REAL *at, int64_t distance) {
  return taps[0] * at[0] + taps[1] * at[distance] + taps[2] * at[2 * distance] +
         taps[3] * at[3 * distance];
}

/* Filters a row along itself, shrinks the result, and leaves it ready for the way back. */
ROW_INLINE void NAMED(find_details)(const level_job *job, const REAL taps[SKF_SHRINK_TAPS],
                                    const REAL *from, REAL *to) {
  const int64_t cols = job->how->cols, pitch = job->pitch, distance = job->distance;
  const REAL threshold = (REAL)job->threshold, least = threshold * threshold;
#pragma omp simd
  for (int64_t i = 0; i < cols; i++) {
    REAL re = NAMED(filter)(taps, from + i, distance);
    REAL im = NAMED(filter)(taps, from + pitch + i, distance);
    REAL square = re * re + im * im;
    REAL kept = 1 - threshold / ROOT(square < least ? least : square);
    to[i] = kept * re;
    to[pitch + i] = kept * im;
  }
  NAMED(wrap)(to, cols, -distance);
  NAMED(wrap)(to + pitch, cols, -distance);
}

/* From the level's image to the next one, and to its details filtered back along the rows. */
TARGET static void NAMED(descend)(const level_job *job, int64_t row, void *room) {
  const int64_t cols = job->how->cols, pitch = job->pitch, distance = job->distance;
  REAL low[SKF_SHRINK_TAPS], high[SKF_SHRINK_TAPS];
  const REAL *in[SKF_SHRINK_TAPS];
  for (int tap = 0; tap < SKF_SHRINK_TAPS; tap++) {
    low[tap] = (REAL)job->how->low[tap];
    high[tap] = (REAL)job->how->high[tap];
    in[tap] = NAMED(row_of)(job, job->image, (row + tap * distance) % job->how->rows);
  }
  REAL *smooth = NAMED(row_of)(job, room, 0), *rough = NAMED(row_of)(job, room, 1);
  for (int64_t first = 0; first <= pitch; first += pitch) {
#pragma omp simd
    for (int64_t i = first; i < first + cols; i++) {
      REAL a = in[0][i], b = in[1][i], c = in[2][i], d = in[3][i];
      smooth[i] = low[0] * a + low[1] * b + low[2] * c + low[3] * d;
      rough[i] = high[0] * a + high[1] * b + high[2] * c + high[3] * d;
    }
    NAMED(wrap)(smooth + first, cols, distance);
    NAMED(wrap)(rough + first, cols, distance);
  }
  REAL *details[3] = {NAMED(row_of)(job, room, 2), NAMED(row_of)(job, room, 3),
                      NAMED(row_of)(job, room, 4)};
  NAMED(find_details)(job, high, smooth, details[0]);
  NAMED(find_details)(job, low, rough, details[1]);
  NAMED(find_details)(job, high, rough, details[2]);
  REAL *next = NAMED(row_of)(job, job->next, row);
  REAL *smooth_out = NAMED(row_of)(job, job->smooth, row);
  REAL *rough_out = NAMED(row_of)(job, job->rough, row);
  for (int64_t first = 0; first <= pitch; first += pitch) {
#pragma omp simd
    for (int64_t i = first; i < first + cols; i++) {
      next[i] = NAMED(filter)(low, smooth + i, distance);
      smooth_out[i] = NAMED(filter)(high, details[0] + i, -distance);
    }
#pragma omp simd
    for (int64_t i = first; i < first + cols; i++)
      rough_out[i] = NAMED(filter)(low, details[1] + i, -distance) +
                     NAMED(filter)(high, details[2] + i, -distance);
  }
}

/* Adds a row of the coarser level's result to this level's smooth half. */
TARGET static void NAMED(absorb)(const level_job *job, int64_t row, void *coarse) {
  const int64_t cols = job->how->cols, pitch = job->pitch, distance = job->distance;
  REAL low[SKF_SHRINK_TAPS], *from = NAMED(row_of)(job, coarse, 0);
  REAL *to = NAMED(row_of)(job, job->smooth, row);
  for (int tap = 0; tap < SKF_SHRINK_TAPS; tap++) low[tap] = (REAL)job->how->low[tap];
  for (int64_t first = 0; first <= pitch; first += pitch) {
    NAMED(wrap)(from + first, cols, -distance);
#pragma omp simd
    for (int64_t i = first; i < first + cols; i++) to[i] += NAMED(filter)(low, from + i, -distance);
  }
}

/* A row of the level's result, from its two halves. */
TARGET static void NAMED(ascend)(const level_job *job, int64_t row, void *room) {
  const int64_t rows = job->how->rows, cols = job->how->cols, pitch = job->pitch;
  REAL low[SKF_SHRINK_TAPS], high[SKF_SHRINK_TAPS], *to = NAMED(row_of)(job, room, 0);
  const REAL *smooth[SKF_SHRINK_TAPS], *rough[SKF_SHRINK_TAPS];
  for (int tap = 0; tap < SKF_SHRINK_TAPS; tap++) {
    int64_t source = (row + rows - tap * job->distance % rows) % rows;
    low[tap] = (REAL)job->how->low[tap];
    high[tap] = (REAL)job->how->high[tap];
    smooth[tap] = NAMED(row_of)(job, job->smooth, source);
    rough[tap] = NAMED(row_of)(job, job->rough, source);
  }
  for (int64_t first = 0; first <= pitch; first += pitch) {
#pragma omp simd
    for (int64_t i = first; i < first + cols; i++)
      to[i] = low[0] * smooth[0][i] + low[1] * smooth[1][i] + low[2] * smooth[2][i] +
              low[3] * smooth[3][i] + high[0] * rough[0][i] + high[1] * rough[1][i] +
              high[2] * rough[2][i] + high[3] * rough[3][i];
  }
}

/* Between complex numbers and a row. */
TARGET static void NAMED(exchange)(const level_job *job, void *numbers, void *row, bool back) {
  const int64_t cols = job->how->cols;
  REAL *restrict pairs = numbers, *restrict re = NAMED(row_of)(job, row, 0);
  REAL *restrict im = re + job->pitch;
  for (int64_t i = 0; !back && i < cols; i++) {
    re[i] = pairs[2 * i];
    im[i] = pairs[2 * i + 1];
  }
  for (int64_t i = 0; back && i < cols; i++) {
    pairs[2 * i] = re[i];
    pairs[2 * i + 1] = im[i];
  }
}

static const row_steps NAMED(steps) = {NAMED(descend), NAMED(absorb), NAMED(ascend),
                                       NAMED(exchange)};

#undef ROW_INLINE
#undef REAL
#undef ROOT
#undef NAMED
