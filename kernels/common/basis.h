/* Bases of functions of many inputs, evaluated on either back end.
 *
 * For each point a kernel first fills a table with every one-dimensional factor that any term uses.
 * A term of a product basis is then a product of a few of its entries. */
#ifndef SKF_BASIS_OPS_H
#define SKF_BASIS_OPS_H

#include <math.h>

#include "common/backend.h"

enum { SKF_MOST_ORDER = 4 /* of a derivative by one input */ };

/* One step of a three-term recurrence for orthonormal polynomials. */
typedef struct {
  double slope, offset, lag;
} skf_recurrence;

SKF_INLINE double skf_next_polynomial(skf_recurrence step, double t, double last, double before) {
  return (step.slope * t + step.offset) * last - step.lag * before;
}

/* One input x. Its standard form is t = (x - centre) gain, or the same with log x. Factor 0 is the
 * constant 1, in entry 0 of the table. Factor k, up to `count`, is in entry first + k - 1, and so
 * is the recurrence that gives it. A periodic input's t counts turns, and its factors are sqrt(2)
 * times cos 2 pi t, sin 2 pi t, cos 4 pi t and so on. */
typedef struct {
  double centre, gain;
  double least, most; /* x outside these is flagged */
  int32_t first, count;
  bool logarithmic, periodic;
} skf_axis;

SKF_INLINE double skf_standard_form(const skf_axis *axis, double x) {
  return ((axis->logarithmic ? log(x) : x) - axis->centre) * axis->gain;
}

/* NaN is not outside. */
SKF_INLINE bool skf_is_outside(const skf_axis *axis, double x) {
  return (x < axis->least) | (x > axis->most);
}

SKF_INLINE double skf_real_entry(skf_matrix m, int64_t row, int64_t col) {
  int64_t at = row * skf_row_step(m) + col * skf_col_step(m);
  return m.dtype == SKF_FLOAT32 ? ((const float *)m.data)[at] : ((const double *)m.data)[at];
}

/* cos(2 pi turns), without branches: the Taylor series of the sine, within a quarter turn. */
SKF_INLINE double skf_cos_turns(double turns) {
  double angle = 2 * M_PI * (0.25 - fabs(turns - rint(turns)));
  double square = angle * angle;
  double sum = 1 - square * (1.0 / (20 * 21));
  sum = 1 - square * (1.0 / (18 * 19)) * sum;
  sum = 1 - square * (1.0 / (16 * 17)) * sum;
  sum = 1 - square * (1.0 / (14 * 15)) * sum;
  sum = 1 - square * (1.0 / (12 * 13)) * sum;
  sum = 1 - square * (1.0 / (10 * 11)) * sum;
  sum = 1 - square * (1.0 / (8 * 9)) * sum;
  sum = 1 - square * (1.0 / (6 * 7)) * sum;
  sum = 1 - square * (1.0 / (4 * 5)) * sum;
  sum = 1 - square * (1.0 / (2 * 3)) * sum;
  return angle * sum;
}

/* Factor k >= 1 of a periodic input, advanced by so many quarter turns. */
SKF_INLINE double skf_periodic_factor(int k, double t, int quarters) {
  int frequency = (k + 1) / 2;
  return M_SQRT2 * skf_cos_turns(frequency * t + 0.25 * (quarters - (k % 2 == 0)));
}

/* Writes factors 1 to count at x, `stride` apart. `steps` starts at the axis's first. */
SKF_INLINE void skf_fill_factors(const skf_axis *axis, const skf_recurrence *steps, double x,
                                 double *factors, int64_t stride) {
  double t = skf_standard_form(axis, x), last = 1, before = 0;
  for (int k = 0; k < axis->count; k++) {
    double next = axis->periodic ? skf_periodic_factor(k + 1, t, 0)
                                 : skf_next_polynomial(steps[k], t, last, before);
    factors[k * stride] = next;
    before = last;
    last = next;
  }
}

/* The derivative of this order by x is the sum of chain[s] times the s-th by t. */
SKF_INLINE void skf_chain_rule(const skf_axis *axis, int order, double x,
                               double chain[SKF_MOST_ORDER + 1]) {
  for (int s = 0; s <= SKF_MOST_ORDER; s++) chain[s] = s == 0;
  double inverse = axis->logarithmic ? 1 / x : 1;
  for (int done = 0; done < order; done++)
    for (int s = SKF_MOST_ORDER; s >= 0; s--) {
      double lower = s ? axis->gain * chain[s - 1] : 0;
      chain[s] = (axis->logarithmic ? lower - done * chain[s] : lower) * inverse;
    }
}

/* As skf_fill_factors, for their derivatives by x of an order from 1 to SKF_MOST_ORDER. */
SKF_INLINE void skf_fill_derivatives(const skf_axis *axis, const skf_recurrence *steps, int order,
                                     double x, double *factors, int64_t stride) {
  double t = skf_standard_form(axis, x), chain[SKF_MOST_ORDER + 1];
  double last[SKF_MOST_ORDER + 1] = {1}, before[SKF_MOST_ORDER + 1] = {0};
  skf_chain_rule(axis, order, x, chain);
  for (int k = 0; k < axis->count; k++) {
    double sum = 0;
    if (axis->periodic) {
      int frequency = k / 2 + 1;
      sum = skf_periodic_factor(k + 1, t, order);
      for (int s = 0; s < order; s++) sum *= 2 * M_PI * frequency * axis->gain;
    } else {
      for (int s = SKF_MOST_ORDER; s >= 0; s--) {
        double next = skf_next_polynomial(steps[k], t, last[s], before[s]);
        if (s) next += s * steps[k].slope * last[s - 1];
        before[s] = last[s];
        last[s] = next;
        if (s && s <= order) sum += chain[s] * next;
      }
    }
    factors[k * stride] = sum;
  }
}

/* Terms that share all factors but the last. A group ends where the next one starts. */
typedef struct {
  int32_t first_shared, first_member;
} skf_term_group;

typedef struct {
  int32_t entry; /* its last factor */
  int32_t column;
} skf_group_member;

/* A random feature is amplitude cos 2 pi (phase + the sum of frequency j times factor 1 of input
 * j), times entry 0 of the table. It is stored as those numbers, in this order. */
enum { SKF_WAVE_AMPLITUDE, SKF_WAVE_PHASE, SKF_WAVE_FREQUENCIES };

/* A basis, or one derivative of it. The arrays are in the back end's memory. */
typedef struct {
  int32_t inputs, entries, terms, groups;
  /* If not 0, the terms are all products of polynomials up to this total degree, lowest first. */
  int32_t total_degree;
  const skf_axis *axes;
  const skf_recurrence *steps; /* by entry */
  const int32_t *orders;       /* of the derivative, by input; NULL: none */
  /* A product basis. Terms that the derivative makes zero are in no group. */
  const skf_term_group *group; /* groups + 1 */
  const int32_t *shared;       /* entries */
  const skf_group_member *members;
  const double *waves; /* random features instead, each its own group; or NULL */
  int *outside;        /* set to 1 if a point is outside an axis; may be NULL */
} skf_basis_program;

/* What a derivative of random features has in entry 0 for one input: the slope of its factor 1, to
 * the order. Past the first order, the axis must not be logarithmic. */
SKF_INLINE double skf_wave_chain(const skf_basis_program *program, int input, double x) {
  const skf_axis *axis = &program->axes[input];
  double slope = program->steps[axis->first].slope * axis->gain / (axis->logarithmic ? x : 1);
  double product = 1;
  for (int s = 0; s < program->orders[input]; s++) product *= slope;
  return product;
}

/* A caller's outputs as real columns: those of a complex output are neighbours. */
typedef struct {
  void *data;
  int64_t row_step, output_step; /* in real numbers */
  int32_t parts;
  bool single;
} skf_real_columns;

SKF_INLINE int64_t skf_real_place(skf_real_columns to, int64_t row, int64_t col) {
  return row * to.row_step +
         (to.parts == 2 ? col / 2 * to.output_step + col % 2 : col * to.output_step);
}

SKF_INLINE void skf_put_real(skf_real_columns to, int64_t place, double value) {
  if (to.single)
    ((float *)to.data)[place] = (float)value;
  else
    ((double *)to.data)[place] = value;
}

/* Defined in common/basis_draw.h. */
struct skf_point_job;

/* Points are real views of any layout and precision, with a column for each input. Like all else
 * here they are in the back end's memory, and not empty. */
typedef struct skf_basis_ops {
  /* to = diag(factors) times the terms at the points, or with `add` that is added. The columns of
   * terms in no group are left alone. `to` is a real work matrix; NULL factors are ones. */
  skf_status (*evaluate)(skf_device_state *state, const skf_basis_program *program,
                         skf_matrix points, const double *factors, bool add, skf_matrix to);
  /* to = (the terms at the points) coefficients, a real work matrix of a few columns, without
   * storing the terms. With `squared`, the terms of a product basis are squared first, and
   * if it has a total_degree, those of one degree must have one coefficient. */
  skf_status (*combine)(skf_device_state *state, const skf_basis_program *program,
                        skf_matrix points, skf_matrix coefficients, bool squared,
                        skf_real_columns to);
  /* Copies a real work matrix. */
  skf_status (*store)(skf_device_state *state, skf_matrix from, skf_real_columns to);
  /* Fills a float64 view. Back ends agree but for rounding. */
  skf_status (*draw_points)(skf_device_state *state, const struct skf_point_job *job,
                            skf_matrix points);
} skf_basis_ops;

#endif
