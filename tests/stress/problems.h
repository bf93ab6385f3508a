/* Random least-squares problems of every awkward kind, and their answers in extended precision. */
#ifndef STRESS_PROBLEMS_H
#define STRESS_PROBLEMS_H

#include "support/solving.h"

typedef struct {
  request asked; /* in host memory */
  /* Column `copy` of A is exactly `ratio` times column `original`; -1 if there is no such pair. */
  int64_t copy, original;
  double ratio;
  char text[160];
} problem;

/* From the tests' random numbers. `largest` bounds the longer side. */
problem random_problem(int64_t largest, bool may_have_intercept);

static inline bool one_in(int64_t count) { return random_integer(1, count) == 1; }

typedef long double complex extended;

/* Arrays are column-major, and last as the tests' matrices do. */
typedef struct {
  bool wide;             /* fewer rows have weight than there are unknowns */
  extended *x;           /* unknowns x targets; 0 in the row of a column that was left out */
  long double *lengths;  /* of the weighted columns, with the ridge's rows */
  long double *sizes;    /* of the weighted targets */
  long double condition; /* with unit columns (rows, if wide); from above, within a factor of n */
  long double doubt;     /* the error in x, where that need not be far below any solver's */
} reference;

/* By Householder QR, leaving out one column of A, or none for -1. */
reference reference_for(request asked, int64_t left_out);

/* The weighted |b - A x| for one target. */
long double residual_at(request asked, const extended *x, int64_t target);

#endif
