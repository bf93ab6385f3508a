/* A validated recovery problem, and what the solvers of all the classes share. */
#ifndef SKF_RECOVER_PROBLEM_H
#define SKF_RECOVER_PROBLEM_H

#include "common/selection.h"
#include "core/numbers.h"
#include "recover/recover.h"

/* Calls one step: SKF_SELECT(engine, shrink, threshold, column). */
#define SKF_SELECT(engine, step, ...) ((engine)->ops->selection->step((engine)->state, __VA_ARGS__))

/* An iteration that lowers the residual by less than this fraction has stalled. */
#define SKF_LEAST_PROGRESS 1e-6

/* For random starts. Far from the seeds that callers draw their operators with. */
#define SKF_INNER_SEED UINT64_C(0x9e3779b97f4a7c15)

/* One problem of a batch. The solvers see its b times `scale`, a power of two that brings b near 1,
 * and the norms here are in those units. */
typedef struct {
  double scale; /* 0 if b is not finite */
  double norm, residual;
  double error; /* an estimate of x's relative error, or NaN */
  int64_t iterations, sparsity;
  skf_recover_stop stop;
} skf_case;

typedef struct {
  skf_context *ctx;
  skf_engine *engine;
  const skf_map *map;
  skf_model model;
  skf_recover_options options; /* with the default tolerance filled in */
  skf_matrix b, x, parameters; /* the caller's; the last may have NULL data */
  int64_t measurements;        /* the rows of A that are not zero */
  int64_t joint;               /* columns of B in a member */
  int64_t count;
  skf_case *cases;
  double *lengths;      /* of A's columns, in host memory; not for unions and networks */
  double longest, gain; /* of those, and a power of two near its reciprocal */
  /* The same, and their reciprocals with 0 for a zero column, in the engine's memory. */
  const double *placed_lengths, *placed_reciprocals;
  struct skf_column_cache *cache; /* for pursuits; may be NULL */
} skf_recovery;

static inline int64_t skf_iteration_limit(const skf_recovery *self, int64_t usual) {
  return self->options.iterations ? self->options.iterations : usual;
}

/* Follows the word "measurements" in a message that counts them. */
static inline const char *skf_note_on_zero_rows(const skf_recovery *self) {
  return self->measurements < self->map->rows ? " (A's rows of zeros do not count)" : "";
}

static inline bool skf_fits_exactly(const skf_recovery *self, const skf_case *member,
                                    double residual) {
  return residual <= self->options.tolerance * member->norm;
}

static inline skf_status skf_scale_block(skf_engine *engine, double factor, skf_matrix from,
                                         skf_matrix to) {
  return skf_add_scaled(engine, factor, from, 0, (skf_matrix){0}, to);
}

/* The squared norm of row `at` of a member's values, on a unit column in place of A's column. */
static inline double skf_row_energy(const skf_recovery *problem, skf_matrix values, int64_t at,
                                    int64_t column) {
  double energy = 0;
  for (int64_t col = 0; col < values.cols; col++)
    energy += skf_abs_square(problem->lengths[column] * skf_get(values, at, col));
  return energy;
}

/* The indices from 0 to count - 1, in host scratch. */
static inline skf_status skf_count_up(skf_context *ctx, int64_t count, int64_t **indices) {
  SKF_TRY(skf_scratch_indices(ctx, count, indices));
  for (int64_t at = 0; at < count; at++) (*indices)[at] = at;
  return SKF_OK;
}

/* ---- arguments.c */

/* Checks the model, the options and the shapes, completes them, and counts the measurements. */
skf_status skf_check_recovery(skf_recovery *self);

/* Validates a caller's view, and copies it to scratch as a finite block of `dtype`. */
skf_status skf_load_finite(skf_engine *engine, const char *name, const skf_matrix *given,
                           skf_dtype dtype, skf_matrix *block);

/* Fails unless the output `parameters`, if wanted, has so many rows. */
skf_status skf_check_parameters(const skf_recovery *self, int64_t rows, bool complex_values);

/* ---- members.c */

/* Fills `b` with the scaled columns of members from `first` on, and sets their scales and norms. A
 * member that is not finite gets its stop and its NaN outputs, or fails the call if it is alone. */
skf_status skf_load_members(const skf_recovery *self, int64_t first, skf_matrix b);

/* Writes x, a block in the caller's units, and completes the case of member `index`. It may spoil
 * b. */
typedef skf_status skf_member_solver(void *solver, int64_t index, skf_matrix b, skf_matrix x);

/* Solves the members one after another, rewinding the scratch that each takes. */
skf_status skf_solve_members(const skf_recovery *self, skf_member_solver *solve, void *solver);

/* Writes a column in any memory to the output `parameters`, if that is wanted. */
skf_status skf_write_parameters(const skf_recovery *self, int64_t index, skf_matrix column);

/* The failures for a residual that is not finite although b is, and for an X out of range. */
skf_status skf_fail_on_products(const skf_recovery *self);
skf_status skf_fail_on_overflow(const skf_recovery *self);

/* The second of those, unless X can hold this column. Gives its largest real or imaginary part. */
skf_status skf_check_range(const skf_recovery *self, skf_matrix x, double *largest);

/* Whether `other`, which this spoils, is further from x than a fraction of x's largest part. */
skf_status skf_tell_apart(const skf_recovery *self, skf_matrix x, skf_matrix other, double fraction,
                          bool *different);

/* `block` itself if it lies where a callback wants it, and otherwise scratch: a copy if `filled`.
 */
skf_status skf_lend_block(skf_engine *engine, skf_memory memory, skf_matrix block, bool filled,
                          skf_matrix *lent);

/* ---- verdict.c */

/* How much a model can fit: it lies in exp(log_pieces) subspaces of `dimension` real numbers. */
typedef struct {
  double dimension, log_pieces;
} skf_freedom;

/* Whether a model is unlikely to bring a random vector of `measurements` real numbers to this
 * fraction of its length. */
bool skf_beats_chance(double measurements, skf_freedom freedom, double fraction);

/* What a solver knows of its answer. The last four speak against it. */
typedef struct {
  skf_freedom freedom;
  double measurements; /* real numbers */
  /* The fraction left when the same model fits another vector in A's range; 1 if not tried. */
  double decoy;
  double most_error; /* for the fit to settle; 0 for any that the other tests allow */
  bool scarce;       /* measurements too few, or too alike, to count on finding the minimum */
  bool unexplained;  /* a richer model did better than it would on noise */
  bool ambiguous;    /* other members of the class fit as well */
  bool exhausted;    /* the iterations ran out */
} skf_evidence;

/* For a model of this freedom, with nothing against it yet. */
skf_evidence skf_first_evidence(const skf_recovery *self, skf_freedom freedom);

/* Whether the measurements are scarce, by the planner's practical count for `model`. */
skf_status skf_find_scarcity(const skf_recovery *self, const skf_model *model, bool *scarce);

skf_recover_stop skf_judge(const skf_recovery *self, const skf_case *member,
                           const skf_evidence *evidence);

/* Sets the member's stop and its error estimate. */
void skf_conclude(const skf_recovery *self, skf_case *member, const skf_evidence *evidence);

/* Sets the message for the first member that failed, and returns its status. */
skf_status skf_explain_stop(const skf_recovery *self, const skf_recover_report *report);

static inline skf_status skf_stop_status(skf_recover_stop stop) {
  if (stop == SKF_RECOVER_NON_FINITE) return SKF_NON_FINITE;
  return stop <= SKF_RECOVER_OPTIMAL ? SKF_OK : SKF_NOT_CONVERGED;
}

/* ---- The classes, each in a file of its name. They write X and complete every case. */

skf_status skf_recover_sparse(const skf_recovery *self);
skf_status skf_recover_l1(const skf_recovery *self);
skf_status skf_recover_low_rank(const skf_recovery *self);
skf_status skf_recover_projection(const skf_recovery *self);
skf_status skf_recover_union(const skf_recovery *self);
skf_status skf_recover_network(const skf_recovery *self);
skf_status skf_recover_tones(const skf_recovery *self);

#endif
