/* The tasks of the transforms. The includer defines REAL; NAMED, to tell copies apart; and TARGET,
 * the instructions they may use. */

#define STEP_INLINE TARGET static inline __attribute__((always_inline))

#include "cpu/transforms/cosine.inc"

/* One stage, or two, among runs of `count` numbers that lie `distance` apart. */
STEP_INLINE void NAMED(butterflies)(REAL *x, int64_t distance, int64_t count, bool twice) {
  if (!twice) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
      REAL low = x[i], high = x[distance + i];
      x[i] = low + high;
      x[distance + i] = low - high;
    }
    return;
  }
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    REAL a = x[i], b = x[distance + i], c = x[2 * distance + i], d = x[3 * distance + i];
    x[i] = (a + b) + (c + d);
    x[distance + i] = (a - b) + (c - d);
    x[2 * distance + i] = (a + b) - (c + d);
    x[3 * distance + i] = (a - b) - (c - d);
  }
}

STEP_INLINE void NAMED(sweep)(REAL *x, int64_t count, int64_t distance, bool twice) {
  for (int64_t i = 0; i < count; i += (twice ? 4 : 2) * distance)
    NAMED(butterflies)(x + i, distance, distance, twice);
}

/* The stages within a piece; or, given a distance, one or two stages between pieces. */
TARGET static void NAMED(hadamard)(void *shared, int64_t task, int thread) {
  (void)thread;
  const hadamard_job *job = shared;
  const int64_t piece = job->piece, first = task * piece;
  if (job->distance) {
    int64_t within = first % job->distance;
    REAL *low = (REAL *)job->to + (job->twice ? 4 : 2) * (first - within) + within;
    NAMED(butterflies)(low, job->distance, piece, job->twice);
    return;
  }
  const REAL *from = (const REAL *)job->from + first, scale = (REAL)job->scale;
  REAL *to = (REAL *)job->to + first;
  for (int64_t i = 0; i < piece; i++) to[i] = scale * from[i];
  for (int64_t distance = job->parts; distance < piece; distance *= 4) {
    if (4 * distance > piece)
      NAMED(sweep)(to, piece, distance, false);
    else if (distance == 1)
      NAMED(sweep)(to, piece, 1, true);
    else if (distance == 2)
      NAMED(sweep)(to, piece, 2, true);
    else if (distance == 4)
      NAMED(sweep)(to, piece, 4, true);
    else
      NAMED(sweep)(to, piece, distance, true);
  }
}

/* Between `count` entries of a row, `gap` entries apart, and a buffer. */
STEP_INLINE void NAMED(exchange)(REAL *restrict row, REAL *restrict buffer, int64_t count,
                                 int64_t gap, int64_t parts, bool to_row) {
  for (int64_t i = 0; i < count; i++)
    for (int64_t part = 0; part < parts; part++)
      if (to_row)
        row[i * gap * parts + part] = buffer[i * parts + part];
      else
        buffer[i * parts + part] = row[i * gap * parts + part];
}

/* Filters `count` pairs of a row from number `first` on. The two halves of the input, which are its
 * even and odd entries or else its coarse and fine ones, are first copied with what wraps round. */
STEP_INLINE void NAMED(filter_pairs)(const skf_wavelet_step *step, REAL *from, REAL *to,
                                     int64_t first, int64_t count, int64_t parts, bool inverse) {
  const skf_filters *filters = &step->filters;
  const int64_t length = step->box.lengths[SKF_AXES - 1], pairs = length / 2;
  const int64_t reach = filters->taps / 2 - 1, in_gap = inverse ? 1 : 2, out_gap = 3 - in_gap;
  REAL in[2][2 * (WAVELET_PAIRS + SKF_MOST_TAPS)], out[2][2 * WAVELET_PAIRS];
  int64_t pair = inverse ? (first + reach * (pairs - 1)) % pairs : first;
  for (int64_t done = 0, run; done < count + reach; done += run, pair = 0) {
    run = skf_min(count + reach - done, pairs - pair);
    for (int half = 0; half < 2; half++) NAMED(exchange)
    (from + (pair * in_gap + half * (inverse ? length - pairs : 1)) * parts,
     in[half] + done * parts, run, in_gap, parts, false);
  }
  for (int half = 0; half < 2; half++) memset(out[half], 0, count * parts * sizeof(REAL));
  for (int64_t tap = 0; tap <= reach; tap++) {
    const int64_t offset = (inverse ? reach - tap : tap) * parts;
    const double *low = filters->low + 2 * tap, *high = filters->high + 2 * tap;
    const REAL a = (REAL)low[0], b = (REAL)(inverse ? high[0] : low[1]);
    const REAL c = (REAL)(inverse ? low[1] : high[0]), d = (REAL)high[1];
    for (int64_t i = 0; i < count * parts; i++) {
      out[0][i] += a * in[0][offset + i] + b * in[1][offset + i];
      out[1][i] += c * in[0][offset + i] + d * in[1][offset + i];
    }
  }
  for (int half = 0; half < 2; half++) NAMED(exchange)
  (to + (first * out_gap + half * (inverse ? 1 : length - pairs)) * parts, out[half], count,
   out_gap, parts, true);
}

TARGET static void NAMED(along_row)(const skf_wavelet_step *step, REAL *from, REAL *to,
                                    int64_t first, int64_t parts) {
  const int64_t length = step->box.lengths[SKF_AXES - 1], pairs = length / 2;
  const int64_t count = skf_min(WAVELET_PAIRS, pairs - first);
  if (!first && length % 2) /* the odd one out */
    memcpy(to + (step->inverse ? 2 * pairs : pairs) * parts,
           from + (step->inverse ? pairs : 2 * pairs) * parts, parts * sizeof *to);
  if (parts == 1 && step->inverse)
    NAMED(filter_pairs)(step, from, to, first, count, 1, true);
  else if (parts == 1)
    NAMED(filter_pairs)(step, from, to, first, count, 1, false);
  else if (step->inverse)
    NAMED(filter_pairs)(step, from, to, first, count, 2, true);
  else
    NAMED(filter_pairs)(step, from, to, first, count, 2, false);
}

/* A task writes a piece of one row of the box. Along any axis but the last, the whole row shares
 * its terms. */
TARGET static void NAMED(wavelet)(void *shared, int64_t task, int thread) {
  (void)thread;
  const wavelet_job *job = shared;
  const skf_wavelet_step *step = job->step;
  const int64_t *box = step->box.lengths, parts = skf_parts(job->to.dtype);
  const int64_t row = task / job->pieces, first = task % job->pieces * 2 * WAVELET_PAIRS;
  const int64_t places[2] = {row / box[1] % box[0], row % box[1]}, col = row / (box[0] * box[1]);
  const int64_t start =
      places[0] * skf_grid_step(step->grid, 0) + places[1] * skf_grid_step(step->grid, 1);
  REAL *from = skf_address(job->from, start, col), *to = skf_address(job->to, start, col);
  if (step->axis == SKF_AXES - 1) {
    NAMED(along_row)(step, from, to, first / 2, parts);
    return;
  }
  const int64_t at = places[step->axis], stride = parts * skf_grid_step(step->grid, step->axis);
  const int64_t end = skf_min(first + 2 * (int64_t)WAVELET_PAIRS, box[2]) * parts;
  int64_t sources[SKF_MOST_TAPS];
  double weights[SKF_MOST_TAPS];
  int terms = skf_wavelet_terms(step, box[step->axis], at, sources, weights);
  for (int term = 0; term < terms; term++) {
    const REAL *source = from + (sources[term] - at) * stride, weight = (REAL)weights[term];
    for (int64_t i = first * parts; i < end; i++) to[i] = (term ? to[i] : 0) + weight * source[i];
  }
}

#undef STEP_INLINE
#undef REAL
#undef NAMED
