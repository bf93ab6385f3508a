/* The steps of a fit. They make public calls, which release the context's scratch, so whatever
 * must last is kept in a pool. */
#ifndef SKF_REGRESSION_FITTING_H
#define SKF_REGRESSION_FITTING_H

#include "lstsq/solve.h"
#include "model/regression/expansion.h"
#include "model/regression/regression.h"
#include "model/regression/totals.h"

typedef struct {
  int64_t all, dropped, counted; /* counted: complete, with a weight above 0 */
  double lightest, heaviest;     /* of the counted rows' weights */
} skf_row_tally;

typedef struct {
  skf_context *ctx;
  skf_table_reader reader;
  void *user;
  skf_regression_options options; /* with their defaults filled in */
  skf_regression *fit;
  skf_lstsq_report *report;
  skf_pool pool; /* lasts until the fit is made */
  skf_expansion expansion;
  skf_row_tally rows; /* from the first pass */
  int64_t *gaps;      /* its missing values, for each of the terms' columns */
  skf_totals_watch totals;
  int64_t first_row; /* of the expanded rows, in the whole table */
  /* [X Y] with its weights, reduced by orthogonal steps to a triangle and one more row. */
  skf_matrix reduced;
  skf_outcome outcome;
} skf_fitting;

/* ---- passes.c */

typedef skf_status skf_pass_step(skf_fitting *self, void *state);

/* Reads the table, and calls `visit` with each stretch of rows in self->expansion. The first pass
 * chooses the terms, and calls `prepare` once a block is bound; later ones pass NULL. */
skf_status skf_pass_over_table(skf_fitting *self, skf_pass_step *prepare, skf_pass_step *visit,
                               void *state);

/* ---- levels.c */

/* Adds the bound block's new levels to the terms. `sources` is as in skf_move_terms, and lasts as
 * long as the binding, or is NULL if nothing is new. */
skf_status skf_learn_levels(skf_fitting *self, int64_t **sources);

/* After the last block, drops the terms of the base levels. */
skf_status skf_code_levels(skf_fitting *self, int64_t **sources);

/* ---- reduce.c */

/* One pass, which makes a matrix such as self->reduced. The first also settles the terms. */
skf_status skf_reduce_table(skf_fitting *self, skf_method method, skf_matrix *reduced);

/* ---- solve.c */

/* A copy of [X Y] with the rows of any ridge penalty below it. */
skf_status skf_with_penalty(skf_fitting *self, skf_matrix both, skf_rows *rows);

/* Sets the coefficients, what describes the design, and each target's residual_norm. */
skf_status skf_solve_reduced(skf_fitting *self);

/* Sets each target's r_squared, adjusted_r_squared and classical f_value, and where the
 * coefficients are not the least-squares ones, its residual_norm. */
void skf_measure_fit(skf_fitting *self);

/* Reads the table again, and compares the coefficients with LAPACK's. */
skf_status skf_check_regression(skf_fitting *self);

/* ---- robust.c and draw.c */

/* Reads the table again, for the sandwiches and Wald's F. */
skf_status skf_find_robust_errors(skf_fitting *self);

/* Replaces the exact coefficients by those of a sketch or sample, and reports their excess. */
skf_status skf_fit_drawn_rows(skf_fitting *self);

#endif
