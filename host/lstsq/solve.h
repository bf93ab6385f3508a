/* Solves one validated problem, inside an open call. */
#ifndef SKF_LSTSQ_SOLVE_H
#define SKF_LSTSQ_SOLVE_H

#include <sketchfit/lstsq.h>

#include "lstsq/solution.h"

enum { SKF_MOST_COLUMNS_AS_TALL = 1024 };

typedef struct {
  skf_rows rows;                   /* the whole of A, B and the weights, each in any memory */
  int64_t shared_rows;             /* nonzero: `rows` is this rank's part of so many */
  const struct skf_sparse *sparse; /* A, if it is sparse: rows.a then gives only its shape */
  double ridge;
  skf_method method;
  uint64_t seed;
  /* Factor A itself even if it is wide: dearer, but unaffected by the sizes of its columns. */
  bool as_tall;
  int64_t first_target; /* for messages: which column of the user's B comes first */
  bool sharp_factor;    /* the factor must be as accurate as QR's, even if no output needs it */

  /* Optional outputs in any memory, layout and dtype; data is NULL when they are not wanted. */
  skf_matrix standard_errors; /* in X's shape */
  skf_matrix triangle;        /* R of a tall problem, with its weights and ridge */
  /* Optional outputs in host memory, one number for each right-hand side. */
  double *residual_norms, *error_estimates;
} skf_problem;

/* The fields mean what they do in skf_lstsq_report. */
typedef struct {
  int64_t rank, used_rows;
  double condition, residual_norm, error_estimate;
  int reads;
  bool minimum_norm;
} skf_outcome;

/* Returns SKF_OK, SKF_RANK_DEFICIENT or SKF_NOT_CONVERGED with x and the outcome written, or an
 * error. It rewinds its scratch either way, and x may be in any memory, layout and dtype. */
skf_status skf_solve_problem(skf_context *ctx, skf_engine *engine, const skf_problem *problem,
                             skf_matrix x, skf_outcome *outcome);

/* The same for a tall problem whose rows come from any source; problem->rows gives only the lead.
 * It adds to the outcome, and leaves judging its rank to the caller. */
skf_status skf_solve_source(skf_source *source, const skf_problem *problem, skf_matrix x,
                            skf_outcome *outcome);

/* The first half of that: picks a route and takes it. `source` includes any ridge rows. A
 * factor with nullity comes with its pseudo-inverse. */
skf_status skf_find_solution(skf_source *source, const skf_problem *problem,
                             skf_solution *solution);

/* SKF_OK or SKF_RANK_DEFICIENT. */
skf_status skf_outcome_status(const skf_outcome *outcome, int64_t unknowns);

static inline bool skf_is_wide(const skf_problem *problem) {
  return !problem->as_tall && !problem->shared_rows &&
         problem->rows.a.rows < skf_unknowns(&problem->rows);
}

/* The problem for some of the right-hand sides. */
skf_problem skf_problem_targets(const skf_problem *problem, int64_t first, int64_t count);

/* How many right-hand sides to take at once, so that memory does not grow with their number. */
int64_t skf_targets_at_once(const skf_context *ctx, const skf_problem *problem);

/* Whether plain Householder QR is asked for, or is the fastest way to factor this source. */
bool skf_prefers_householder(const skf_source *source, skf_method method);

#endif
