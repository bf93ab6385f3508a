/* The tasks of the cosine transform. The includer defines REAL; NAMED, to tell copies apart; and
 * TARGET, the instructions they may use. */

/* Each side may be real or complex. Constant numbers of parts let the loops be vectorised. */
STEP_INLINE void NAMED(fold_piece)(REAL *restrict plain, REAL *restrict folded, int64_t n,
                                   int64_t first, int64_t end, bool back, int parts, int width) {
  for (int side = 0; side < 2; side++)
    for (int64_t k = first; k < (side ? skf_min(end, n / 2) : end); k++) {
      REAL *own = plain + (2 * k + side) * parts, *other = folded + (side ? n - 1 - k : k) * width;
      for (int part = 0; part < width; part++)
        if (!back)
          other[part] = part < parts ? own[part] : 0;
        else if (part < parts)
          own[part] = other[part];
    }
}

STEP_INLINE void NAMED(fold_row)(const fold_job *job, int64_t row, int64_t first, bool back) {
  const int64_t n = job->grid.lengths[SKF_AXES - 1], end = skf_min(first + PIECE, (n + 1) / 2);
  REAL *plain = skf_address(job->plain, skf_unfolded_row(job->grid, row) * n, 0);
  REAL *folded = skf_address(job->folded, row * n, 0);
  if (skf_is_complex(job->plain.dtype))
    NAMED(fold_piece)(plain, folded, n, first, end, back, 2, 2);
  else if (skf_is_complex(job->folded.dtype))
    NAMED(fold_piece)(plain, folded, n, first, end, back, 1, 2);
  else
    NAMED(fold_piece)(plain, folded, n, first, end, back, 1, 1);
}

/* A task takes some pairs of neighbours in one row. */
TARGET static void NAMED(fold)(void *shared, int64_t task, int thread) {
  (void)thread;
  const fold_job *job = shared;
  if (job->back)
    NAMED(fold_row)(job, task / job->pieces, task % job->pieces * PIECE, true);
  else
    NAMED(fold_row)(job, task / job->pieces, task % job->pieces * PIECE, false);
}

STEP_INLINE void NAMED(mirror_pair)(const REAL *p, const REAL *q, bool adjoint, REAL *x, REAL *y) {
  const REAL a = x[0], b = x[1], c = y[0], d = y[1];
  if (adjoint) {
    x[0] = p[0] * a + p[1] * b + q[0] * c - q[1] * d;
    x[1] = p[0] * b - p[1] * a + q[0] * d + q[1] * c;
    y[0] = q[0] * c + q[1] * d + p[0] * a - p[1] * b;
    y[1] = q[0] * d - q[1] * c + p[0] * b + p[1] * a;
    return;
  }
  x[0] = p[0] * (a + c) - p[1] * (b - d);
  x[1] = p[0] * (b + d) + p[1] * (a - c);
  y[0] = q[0] * (a + c) + q[1] * (b - d);
  y[1] = q[0] * (b + d) - q[1] * (a - c);
}

STEP_INLINE void NAMED(mirror_piece)(const mirror_job *job, int64_t task, bool adjoint) {
  const int64_t n = job->length, run = 2 * job->step, first = task % job->pieces * job->piece;
  const REAL *factors = job->factors;
  REAL *slab = (REAL *)job->data + task / job->pieces * n * run;
  for (int64_t k = first; k < skf_min(first + job->piece, n / 2 + 1); k++) {
    const int64_t twin = k ? n - k : 0;
    const REAL p[2] = {factors[2 * k], factors[2 * k + 1]};
    const REAL q[2] = {factors[2 * twin], factors[2 * twin + 1]};
    REAL *x = slab + k * run, *y = slab + twin * run;
    if (run == 2)
      NAMED(mirror_pair)(p, q, adjoint, x, y);
    else
      for (int64_t i = 0; i < run; i += 2) NAMED(mirror_pair)(p, q, adjoint, x + i, y + i);
  }
}

/* A task takes the places k and n - k, for some k, in one slab. */
TARGET static void NAMED(mirror)(void *shared, int64_t task, int thread) {
  (void)thread;
  const mirror_job *job = shared;
  if (job->adjoint)
    NAMED(mirror_piece)(job, task, true);
  else
    NAMED(mirror_piece)(job, task, false);
}

/* Number k of a packed row, and the values at k and `far`. `other` is the far place of its twin. */
STEP_INLINE void NAMED(unpack_entry)(const REAL *restrict factors, REAL *restrict packed,
                                     REAL *restrict values, bool adjoint, int64_t k, int64_t twin,
                                     int64_t far, int64_t other) {
  const REAL *p = factors + 4 * k, *q = factors + 4 * (adjoint ? twin : k) + 2;
  REAL *z = packed + 2 * k;
  const REAL *w = packed + 2 * twin;
  if (adjoint) {
    z[0] = p[0] * values[k] - p[1] * values[far] + q[0] * values[twin] - q[1] * values[other];
    z[1] = q[0] * values[other] + q[1] * values[twin] - p[0] * values[far] - p[1] * values[k];
    return;
  }
  values[k] = p[0] * z[0] - p[1] * z[1] + q[0] * w[0] + q[1] * w[1];
  values[far] = q[0] * w[1] - q[1] * w[0] - p[0] * z[1] - p[1] * z[0];
}

STEP_INLINE void NAMED(unpack_piece)(const unpack_job *job, int64_t task, bool adjoint) {
  const int64_t half = job->packed.rows, first = task % job->pieces * PIECE;
  const int64_t end = skf_min(first + PIECE, half);
  const REAL *factors = job->factors;
  REAL *packed = skf_address(job->packed, 0, task / job->pieces);
  REAL *values = skf_address(job->values, 0, task / job->pieces);
  if (!first) NAMED(unpack_entry)(factors, packed, values, adjoint, 0, 0, half, half);
  for (int64_t k = first ? first : 1; k < end; k++)
    NAMED(unpack_entry)(factors, packed, values, adjoint, k, half - k, 2 * half - k, half + k);
}

TARGET static void NAMED(unpack)(void *shared, int64_t task, int thread) {
  (void)thread;
  const unpack_job *job = shared;
  if (job->adjoint)
    NAMED(unpack_piece)(job, task, true);
  else
    NAMED(unpack_piece)(job, task, false);
}
