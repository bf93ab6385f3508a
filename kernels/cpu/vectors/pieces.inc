/* The steps on one piece of one column. The includer defines REAL; NAMED, to tell copies apart; and
 * TARGET, the instructions they may use. */

TARGET static inline REAL *NAMED(at)(skf_matrix m, piece where) {
  return skf_address(m, where.first, where.col);
}

TARGET static double NAMED(dot)(const REAL *x, const REAL *y, int64_t length) {
  enum { LANES = 16 };
  double sums[LANES] = {0}, sum = 0;
  int64_t i = 0;
  for (; i + LANES <= length; i += LANES) {
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) sums[lane] += (double)x[i + lane] * y[i + lane];
  }
  for (; i < length; i++) sum += (double)x[i] * y[i];
  for (int lane = 0; lane < LANES; lane++) sum += sums[lane];
  return sum;
}

/* The term's entries before its coefficient: in place, or else in `room`. */
TARGET static const REAL *NAMED(term_entries)(const skf_term *term, piece where, REAL *room) {
  const REAL *x = NAMED(at)(term->x, where);
  if (!term->diagonal) return x;
  const REAL *diagonal = (const REAL *)term->diagonal + where.first;
  if (!skf_is_complex(term->x.dtype)) {
    for (int64_t i = 0; i < where.count; i++) room[i] = diagonal[i] * x[i];
    return room;
  }
  for (int64_t i = 0; i < where.count; i++) {
    room[2 * i] = diagonal[i] * x[2 * i];
    room[2 * i + 1] = diagonal[i] * x[2 * i + 1];
  }
  return room;
}

TARGET static void NAMED(combine)(const step *job, piece where) {
  REAL room[SKF_MOST_TERMS][2 * PIECE_ROWS], c[SKF_MOST_TERMS];
  const REAL *x[SKF_MOST_TERMS];
  int terms = 0;
  for (; terms < SKF_MOST_TERMS && job->sum->terms[terms].x.data; terms++) {
    c[terms] = (REAL)skf_coefficient(&job->sum->terms[terms], where.col);
    x[terms] = NAMED(term_entries)(&job->sum->terms[terms], where, room[terms]);
  }
  REAL *to = NAMED(at)(job->to, where);
  int64_t length = where.count * skf_parts(job->to.dtype);
  if (terms == 0) memset(to, 0, length * sizeof *to);
  if (terms == 1) {
#pragma omp simd
    for (int64_t i = 0; i < length; i++) to[i] = c[0] * x[0][i];
  }
  if (terms == 2) {
#pragma omp simd
    for (int64_t i = 0; i < length; i++) to[i] = c[0] * x[0][i] + c[1] * x[1][i];
  }
  if (terms == 3) {
#pragma omp simd
    for (int64_t i = 0; i < length; i++) to[i] = c[0] * x[0][i] + c[1] * x[1][i] + c[2] * x[2][i];
  }
  if (job->results[0]) where.results[0] = NAMED(dot)(to, to, length);
}

TARGET static void NAMED(dots)(const step *job, piece where) {
  const REAL *x = NAMED(at)(job->from, where), *y = NAMED(at)(job->to, where);
  where.results[0] = NAMED(dot)(x, y, where.count * skf_parts(job->to.dtype));
  where.results[1] = 0;
  if (!job->results[1] || !skf_is_complex(job->to.dtype)) return;
  for (int64_t i = 0; i < 2 * where.count; i += 2)
    where.results[1] += (double)x[i] * y[i + 1] - (double)x[i + 1] * y[i];
}

TARGET static void NAMED(maxima)(const step *job, piece where) {
  const REAL *x = NAMED(at)(job->from, where);
  REAL most = 0, poison = 0;
#pragma omp simd reduction(max : most) reduction(+ : poison)
  for (int64_t i = 0; i < where.count * skf_parts(job->from.dtype); i++) {
    REAL size = x[i] < 0 ? -x[i] : x[i];
    most = size > most ? size : most;
    poison += 0 * x[i];
  }
  where.results[0] = poison == 0 ? most : INFINITY;
}

TARGET static void NAMED(spread)(const step *job, piece where) {
  const REAL *x = NAMED(at)(job->from, where);
  for (int64_t c = 0; c < job->diagonals.cols; c++) {
    const REAL *d = skf_address(job->diagonals, where.first, c);
    REAL *to = skf_address(job->to, c * job->from.rows + where.first, where.col);
    if (!skf_is_complex(job->to.dtype)) {
      for (int64_t i = 0; i < where.count; i++) to[i] = d[i] * x[i];
      continue;
    }
    for (int64_t i = 0; i < 2 * where.count; i += 2) {
      REAL re = x[i], im = x[i + 1];
      to[i] = d[i] * re - d[i + 1] * im;
      to[i + 1] = d[i] * im + d[i + 1] * re;
    }
  }
}

TARGET static void NAMED(merge)(const step *job, piece where) {
  REAL sum[2 * PIECE_ROWS];
  size_t bytes = where.count * skf_entry_bytes(job->to.dtype);
  memset(sum, 0, bytes);
  for (int64_t c = 0; c < job->diagonals.cols; c++) {
    const REAL *d = skf_address(job->diagonals, where.first, c);
    const REAL *x = skf_address(job->from, c * job->to.rows + where.first, where.col);
    if (!skf_is_complex(job->to.dtype)) {
      for (int64_t i = 0; i < where.count; i++) sum[i] += d[i] * x[i];
      continue;
    }
    for (int64_t i = 0; i < 2 * where.count; i += 2) {
      sum[i] += d[i] * x[i] + d[i + 1] * x[i + 1];
      sum[i + 1] += d[i] * x[i + 1] - d[i + 1] * x[i];
    }
  }
  memcpy(NAMED(at)(job->to, where), sum, bytes);
}

/* A loop with no branch keeps more of its scattered reads in flight. */
TARGET static void NAMED(gather)(const step *job, piece where) {
  const int64_t parts = skf_parts(job->to.dtype), *indices = job->picking.indices + where.first;
  const int64_t from_step = parts * skf_row_step(job->from);
  const int64_t to_step = parts * skf_row_step(job->to);
  const REAL *from = skf_address(job->from, 0, where.col), *factors = job->picking.factors;
  REAL *to = NAMED(at)(job->to, where);
  if (parts == 1)
    for (int64_t i = 0; i < where.count; i++) to[i * to_step] = from[indices[i] * from_step];
  else
    for (int64_t i = 0; i < where.count; i++)
      memcpy(to + i * to_step, from + indices[i] * from_step, 2 * sizeof *to);
  if (!factors) return;
  factors += parts * where.first;
  for (int64_t i = 0; parts == 1 && i < where.count; i++) to[i * to_step] *= factors[i];
  for (int64_t i = 0; parts == 2 && i < where.count; i++, to += to_step) {
    const REAL re = to[0], im = to[1];
    to[0] = factors[2 * i] * re - factors[2 * i + 1] * im;
    to[1] = factors[2 * i] * im + factors[2 * i + 1] * re;
  }
}

TARGET static void NAMED(scatter)(const step *job, piece where) {
  const int64_t *indices = job->picking.indices, end = where.first + where.count;
  const bool adding = job->picking.firsts;
  const REAL *from = skf_address(job->from, 0, where.col), *factors = job->picking.factors;
  REAL *to = skf_address(job->to, 0, where.col);
  if (!skf_is_complex(job->to.dtype)) {
    for (int64_t i = where.first; i < end; i++)
      to[indices[i]] = (adding ? to[indices[i]] : 0) + (factors ? factors[i] * from[i] : from[i]);
    return;
  }
  for (int64_t i = where.first; i < end; i++) {
    REAL re = factors ? factors[2 * i] : 1, im = factors ? factors[2 * i + 1] : 0;
    REAL *sum = to + 2 * indices[i], first = from[2 * i], second = from[2 * i + 1];
    sum[0] = (adding ? sum[0] : 0) + (re * first + im * second);
    sum[1] = (adding ? sum[1] : 0) + (re * second - im * first);
  }
}

#undef REAL
#undef NAMED
