/* The careful route's memory and arithmetic. Include common/batch_careful.h, not this.
 *
 * Lanes share out columns, and each repeats the small reductions for itself, so that all of them
 * take the same branches and the bits do not depend on the size of the team. Every function that
 * writes shared memory is entered and left with the team in step. */
#ifndef SKF_BATCH_WORKSPACE_H
#define SKF_BATCH_WORKSPACE_H

#include <float.h>

#include "common/batch.h"

#ifdef __CUDACC__
#define SKF_TEAM_INLINE static inline __device__
#else
#define SKF_TEAM_INLINE static inline
#endif

#if defined(_OPENMP) && !defined(__cplusplus)
#define SKF_PRAGMA(text) _Pragma(#text)
#else
#define SKF_PRAGMA(text)
#endif

/* A GPU's lane has a turn or two, so unrolling would only slow the build. */
#ifdef __CUDACC__
#define SKF_ROLLED _Pragma("unroll 1")
#else
#define SKF_ROLLED
#endif

/* This lane's share of first <= index < end. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `index` is declared. */
#define SKF_FOR_LANE(work, index, first, end)                                                      \
  SKF_ROLLED                                                                                       \
  for (int index = (first) + (work)->team.lane; (index) < (end); (index) += (work)->team.lanes)
/* NOLINTEND(bugprone-macro-parentheses) */

enum { SKF_CAREFUL_CHUNK = 32 }; /* rows read at a time */

typedef struct {
  double real, imaginary;
} skf_number;

/* A column-major matrix of doubles or of pairs. With a pitch of 0 it is a packed upper triangle. */
typedef struct {
  double *data;
  int pitch;
} skf_panel;

typedef struct {
  skf_team team;
  const skf_batch_job *job;
  const skf_member *member;
  int parts; /* doubles in one entry */
  int n, k;
  int used_rows;   /* of nonzero weight */
  bool rescaled;   /* column j was divided by 2^exponents[j] as it was read */
  bool equal_rows; /* rows were brought to one size, in place of their weights */
  int rank;
  double largest;      /* singular value of the unit columns, from below */
  double inverse_norm; /* Frobenius, of the leading rank x rank triangle */
  double growth;       /* the largest entry of an underdetermined member's last tableau, or 1 */

  skf_panel triangle; /* n x (n + k): [R Q^H B] */
  skf_panel solution; /* n x k, by pivoted columns */
  double *spare;      /* in turn: a chunk of rows, an inverse, a tableau */
  double *squares;    /* k: what Q^H B leaves of B */
  double *lengths;    /* n + k, by A's own columns, as are `exponents` */
  double *variances;  /* n, by pivoted columns */
  double *units;      /* n, by A's own columns */
  double *scores;     /* n + k, for any one step's own use, as are `vectors` and `picks` */
  double *vectors;    /* 2 n entries */
  double *roots;      /* of a chunk's weights */
  int *exponents, *picks;
  int *order;     /* n: A's column at each pivoted place */
  int *variables; /* n: the pivoted place of each basic, then each free, variable */
} skf_careful;

SKF_INLINE int64_t skf_careful_spare(int64_t n, int64_t k) {
  return skf_max((SKF_CAREFUL_CHUNK + 1) * (n + k), (n + 1) * (n + 2) / 2 + (n + 1) * k);
}

/* The workspace for a member of up to n unknowns and k right-hand sides. A multiple of 16. */
SKF_INLINE int64_t skf_careful_bytes(int64_t n, int64_t k, skf_dtype dtype) {
  int64_t entries = (n | 1) * (n + 2 * k) + skf_careful_spare(n, k) + 2 * n;
  int64_t doubles = entries * skf_parts(dtype) + 4 * n + 3 * k + SKF_CAREFUL_CHUNK;
  return skf_round_up(8 * doubles + 4 * (4 * n + 2 * k), 16);
}

/* Lays out the workspace, and writes nothing to it. Odd pitches keep lanes on different banks. */
SKF_TEAM_INLINE skf_careful skf_careful_begin(skf_team team, const skf_batch_job *job,
                                              const skf_member *member, void *workspace) {
  int n = (int)member->unknowns, k = (int)member->targets, parts = (int)skf_parts(job->a.dtype);
  skf_careful work;
  work.team = team;
  work.job = job;
  work.member = member;
  work.parts = parts;
  work.n = n;
  work.k = k;
  work.used_rows = (int)member->rows;
  work.rescaled = work.equal_rows = false;
  work.rank = 0;
  work.largest = work.inverse_norm = 0;
  work.growth = 1;
  work.triangle.pitch = work.solution.pitch = n | 1;
  work.triangle.data = (double *)workspace;
  work.solution.data = work.triangle.data + (n | 1) * (n + k) * parts;
  work.spare = work.solution.data + (n | 1) * k * parts;
  work.vectors = work.spare + skf_careful_spare(n, k) * parts;
  work.squares = work.vectors + 2 * n * parts;
  work.lengths = work.squares + k;
  work.variances = work.lengths + n + k;
  work.units = work.variances + n;
  work.scores = work.units + n;
  work.roots = work.scores + n + k;
  work.exponents = (int *)(work.roots + SKF_CAREFUL_CHUNK);
  work.picks = work.exponents + n + k;
  work.order = work.picks + n + k;
  work.variables = work.order + n;
  return work;
}

SKF_TEAM_INLINE skf_panel skf_panel_of(double *data, int pitch) {
  skf_panel panel;
  panel.data = data;
  panel.pitch = pitch;
  return panel;
}

SKF_TEAM_INLINE double *skf_careful_at(const skf_careful *work, skf_panel panel, int row, int col) {
  return panel.data + (row + (panel.pitch ? col * panel.pitch : col * (col + 1) / 2)) * work->parts;
}

/* ---- Numbers. Those of a real member have imaginary parts of zero, which are not stored. */

SKF_TEAM_INLINE skf_number skf_number_of(double real, double imaginary) {
  skf_number number;
  number.real = real;
  number.imaginary = imaginary;
  return number;
}

SKF_TEAM_INLINE skf_number careful_get(const skf_careful *work, const double *entry) {
  return skf_number_of(entry[0], work->parts == 2 ? entry[1] : 0);
}

SKF_TEAM_INLINE void careful_put(const skf_careful *work, double *entry, skf_number value) {
  entry[0] = value.real;
  if (work->parts == 2) entry[1] = value.imaginary;
}

SKF_TEAM_INLINE skf_number careful_conjugate(skf_number a) {
  return skf_number_of(a.real, -a.imaginary);
}

SKF_TEAM_INLINE skf_number careful_scaled(skf_number a, double factor) {
  return skf_number_of(a.real * factor, a.imaginary * factor);
}

SKF_TEAM_INLINE skf_number careful_sum(skf_number a, skf_number b) {
  return skf_number_of(a.real + b.real, a.imaginary + b.imaginary);
}

SKF_TEAM_INLINE skf_number careful_product(const skf_careful *work, skf_number a, skf_number b) {
  if (work->parts == 1) return skf_number_of(a.real * b.real, 0);
  return skf_number_of(a.real * b.real - a.imaginary * b.imaginary,
                       a.real * b.imaginary + a.imaginary * b.real);
}

SKF_TEAM_INLINE double careful_square(const skf_careful *work, skf_number a) {
  return work->parts == 1 ? a.real * a.real : a.real * a.real + a.imaginary * a.imaginary;
}

/* Within a factor of 1.5 of the modulus, and with no square to leave the range. */
SKF_TEAM_INLINE double careful_size(const skf_careful *work, const double *entry) {
  return work->parts == 1 ? fabs(entry[0]) : fabs(entry[0]) + fabs(entry[1]);
}

SKF_TEAM_INLINE double careful_larger(double a, double b) { return a > b ? a : b; }

SKF_TEAM_INLINE double careful_shifted(double value, int exponent) {
  return exponent ? ldexp(value, exponent) : value;
}

/* ---- Runs of `length` entries, by one lane. */

SKF_TEAM_INLINE double careful_squares(const skf_careful *work, const double *x, int length) {
  int count = length * work->parts;
  double sum = 0;
  SKF_PRAGMA(omp simd reduction(+ : sum))
  for (int i = 0; i < count; i++) sum += x[i] * x[i];
  return sum;
}

/* x^H y */
SKF_TEAM_INLINE skf_number careful_dot(const skf_careful *work, const double *x, const double *y,
                                       int length) {
  int count = length * work->parts;
  double real = 0, imaginary = 0;
  SKF_PRAGMA(omp simd reduction(+ : real))
  for (int i = 0; i < count; i++) real += x[i] * y[i];
  if (work->parts == 2) {
    SKF_PRAGMA(omp simd reduction(+ : imaginary))
    for (int i = 0; i < length; i++) imaginary += x[2 * i] * y[2 * i + 1] - x[2 * i + 1] * y[2 * i];
  }
  return skf_number_of(real, imaginary);
}

/* y -= factor x */
SKF_TEAM_INLINE void careful_subtract(const skf_careful *work, skf_number factor,
                                      const double *__restrict__ x, double *__restrict__ y,
                                      int length) {
  if (work->parts == 1) {
    for (int i = 0; i < length; i++) y[i] -= factor.real * x[i];
    return;
  }
  for (int i = 0; i < length; i++) {
    y[2 * i] -= factor.real * x[2 * i] - factor.imaginary * x[2 * i + 1];
    y[2 * i + 1] -= factor.real * x[2 * i + 1] + factor.imaginary * x[2 * i];
  }
}

/* y = factor x, where y may be x. */
SKF_TEAM_INLINE void careful_scale(const skf_careful *work, double factor, const double *x,
                                   double *y, int length) {
  int count = length * work->parts;
  for (int i = 0; i < count; i++) y[i] = factor * x[i];
}

SKF_TEAM_INLINE void careful_clear(const skf_careful *work, double *x, int length) {
  int count = length * work->parts;
  for (int i = 0; i < count; i++) x[i] = 0;
}

/* y = R^-1 y, for the leading `size` columns of an upper triangle with a real diagonal. */
SKF_TEAM_INLINE void careful_substitute(const skf_careful *work, skf_panel r, int size, double *y) {
  for (int i = size - 1; i >= 0; i--) {
    double *entry = y + i * work->parts;
    double reciprocal = 1 / *skf_careful_at(work, r, i, i);
    skf_number value = careful_scaled(careful_get(work, entry), reciprocal);
    careful_put(work, entry, value);
    careful_subtract(work, value, skf_careful_at(work, r, 0, i), y, i);
  }
}

/* y = R^-H y, likewise. */
SKF_TEAM_INLINE void careful_substitute_adjoint(const skf_careful *work, skf_panel r, int size,
                                                double *y) {
  for (int i = 0; i < size; i++) {
    double *entry = y + i * work->parts;
    skf_number known = careful_dot(work, skf_careful_at(work, r, 0, i), y, i);
    skf_number rest = careful_sum(careful_get(work, entry), careful_scaled(known, -1));
    careful_put(work, entry, careful_scaled(rest, 1 / *skf_careful_at(work, r, i, i)));
  }
}

/* Row `row` of `panel` times x, over the columns from `first` to `end`. */
SKF_TEAM_INLINE skf_number careful_row_product(const skf_careful *work, skf_panel panel, int row,
                                               const double *x, int first, int end) {
  skf_number sum = skf_number_of(0, 0);
  for (int j = first; j < end; j++) {
    skf_number entry = careful_get(work, skf_careful_at(work, panel, row, j));
    sum = careful_sum(sum, careful_product(work, entry, careful_get(work, x + j * work->parts)));
  }
  return sum;
}

/* The place of the first largest score from `first` to `end`. */
SKF_TEAM_INLINE int careful_best(const skf_careful *work, int first, int end) {
  int best = first;
  for (int j = first + 1; j < end; j++)
    if (work->scores[j] > work->scores[best]) best = j;
  return best;
}

SKF_TEAM_INLINE double careful_total(const double *values, int first, int end) {
  double sum = 0;
  for (int j = first; j < end; j++) sum += values[j];
  return sum;
}

#endif
