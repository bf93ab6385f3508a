/* The tasks of the transforms. The includer defines REAL, and NAMED to tell them apart. */

/* A task takes the places k and n - k, for some k, in one slab. */
static void NAMED(mirror)(void *shared, int64_t task, int thread) {
  (void)thread;
  const mirror_job *job = shared;
  const int64_t n = job->length, run = 2 * job->step;
  const REAL *own = job->factors, *other = own + 2 * n;
  REAL *slab = (REAL *)job->data + task / job->pieces * n * run;
  int64_t first = task % job->pieces * job->piece;
  for (int64_t k = first; k < skf_min(first + job->piece, n / 2 + 1); k++) {
    const int64_t places[2] = {k, k ? n - k : 0};
    for (int64_t i = 0; i < run; i += 2) {
      REAL results[2][2];
      for (int side = 0; side < 2; side++) {
        const REAL *p = own + 2 * places[side], *x = slab + places[side] * run + i;
        const REAL *q = other + 2 * places[side], *y = slab + places[!side] * run + i;
        results[side][0] = p[0] * x[0] - p[1] * x[1] + q[0] * y[0] - q[1] * y[1];
        results[side][1] = p[0] * x[1] + p[1] * x[0] + q[0] * y[1] + q[1] * y[0];
      }
      for (int side = 0; side < 2; side++)
        memcpy(slab + places[side] * run + i, results[side], sizeof results[side]);
    }
  }
}

static inline void NAMED(butterflies)(REAL *restrict low, REAL *restrict high, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    REAL sum = low[i] + high[i];
    high[i] = low[i] - high[i];
    low[i] = sum;
  }
}

/* The stages within a piece; or, given a distance, one stage between two pieces. */
static void NAMED(hadamard)(void *shared, int64_t task, int thread) {
  (void)thread;
  const hadamard_job *job = shared;
  const int64_t piece = job->piece, first = task * piece;
  if (job->distance) {
    REAL *low = (REAL *)job->to + 2 * first - first % job->distance;
    NAMED(butterflies)(low, low + job->distance, piece);
    return;
  }
  const REAL *from = (const REAL *)job->from + first, scale = (REAL)job->scale;
  REAL *to = (REAL *)job->to + first;
  for (int64_t i = 0; i < piece; i++) to[i] = scale * from[i];
  for (int64_t distance = job->parts; distance < piece; distance *= 2) {
    if (distance == 1)
      for (int64_t i = 0; i < piece; i += 2) NAMED(butterflies)(to + i, to + i + 1, 1);
    else if (distance == 2)
      for (int64_t i = 0; i < piece; i += 4) NAMED(butterflies)(to + i, to + i + 2, 2);
    else
      for (int64_t i = 0; i < piece; i += 2 * distance)
        NAMED(butterflies)(to + i, to + i + distance, distance);
  }
}

/* Adds `count` outputs of a line, from place `at` on. Until the terms wrap round its end, those of
 * one output serve the next ones too, moved along. */
static void NAMED(along_row)(const skf_wavelet_step *step, const REAL *line, int64_t at,
                             int64_t count, int64_t parts, REAL *to) {
  const int64_t length = step->box.lengths[SKF_AXES - 1], pairs = length / 2;
  const int64_t out_step = step->inverse ? 2 : 1, in_step = step->inverse ? 1 : 2;
  int64_t sources[SKF_MOST_TAPS] = {0};
  double weights[SKF_MOST_TAPS];
  for (int64_t phase = 0; phase < out_step; phase++)
    for (int64_t i = phase, run; i < count; i += run * out_step) {
      int terms = skf_wavelet_terms(step, length, at + i, sources, weights);
      if (terms == 1 || (step->inverse && 2 * sources[0] + 2 < terms))
        run = 1;
      else
        run = step->inverse ? pairs - sources[0] : skf_max(pairs + 1 - (sources[0] + terms) / 2, 1);
      run = skf_min(run, skf_ceil_div(count - i, out_step));
      for (int term = 0; term < terms; term++)
        for (int64_t part = 0; part < parts; part++) {
          const REAL *in = line + sources[term] * parts + part, weight = (REAL)weights[term];
          REAL *out = to + i * parts + part;
          for (int64_t j = 0; j < run; j++)
            out[j * out_step * parts] += weight * in[j * in_step * parts];
        }
    }
}

/* A task writes a piece of one row of the box. Along any axis but the last, the whole row shares
 * its terms. */
static void NAMED(wavelet)(void *shared, int64_t task, int thread) {
  (void)thread;
  const wavelet_job *job = shared;
  const skf_wavelet_step *step = job->step;
  const int64_t *box = step->box.lengths, parts = skf_parts(job->to.dtype);
  int64_t row = task / job->pieces, first = task % job->pieces * PIECE;
  int64_t places[SKF_AXES] = {row / box[1] % box[0], row % box[1], first}, start = 0;
  for (int axis = 0; axis < SKF_AXES; axis++)
    start += places[axis] * skf_grid_step(step->grid, axis);
  const int64_t col = row / (box[0] * box[1]), at = places[step->axis];
  const int64_t stride = parts * skf_grid_step(step->grid, step->axis);
  const REAL *line = (const REAL *)skf_address(job->from, start, col) - at * stride;
  REAL *to = skf_address(job->to, start, col);
  int64_t count = skf_min(PIECE, box[2] - first), sources[SKF_MOST_TAPS];
  double weights[SKF_MOST_TAPS];
  memset(to, 0, count * parts * sizeof *to);
  if (step->axis < SKF_AXES - 1) {
    int terms = skf_wavelet_terms(step, box[step->axis], at, sources, weights);
    for (int term = 0; term < terms; term++) {
      const REAL *from = line + sources[term] * stride, weight = (REAL)weights[term];
      for (int64_t i = 0; i < count * parts; i++) to[i] += weight * from[i];
    }
    return;
  }
  NAMED(along_row)(step, line, at, count, parts, to);
}

#undef REAL
#undef NAMED
