/* One call of skf_surrogate_fit, and the steps that it is made of. */
#ifndef SKF_MODEL_SURROGATE_STUDY_H
#define SKF_MODEL_SURROGATE_STUDY_H

#include "model/surrogate/coverage.h"
#include "model/surrogate/mass.h"

typedef struct {
  skf_context *ctx;
  skf_engine *engine;
  skf_surrogate_options options;
  skf_runs runs;
  skf_mass mass;
  skf_system *systems;
  int64_t system_count;
  skf_matrix pool;     /* on the host; NULL data: none */
  skf_matrix left_out; /* likewise */
  skf_coverage coverage;
  int64_t cut_short; /* the limit on terms that ended a promising search for the degree, or 0 */
} skf_study;

/* A fit in one space. Its arrays are on the host, by column, in the scaled units of skf_runs. Norms
 * of the whole vector are in skf_mass's. */
typedef struct {
  skf_matrix coefficients; /* for every term of the space */
  bool *kept;              /* by term: whether any output uses it */
  double *errors;          /* mean squares of the leave-one-out errors */
  double *gains;           /* how much the fit may magnify rounding; NaN: it is not determined */
  double whole_error;
  int64_t rank;
  bool deficient;

  /* Only from the final fit. The moments are set only if they need to be measured. */
  double stability, distortion;
  double *means, *variances, whole_variance;
} skf_trial;

/* Whether the mean and variance follow from the coefficients. */
static inline bool skf_is_orthonormal(const skf_study *study, const skf_terms *terms) {
  return terms->space.kind == SKF_BASIS_PRODUCT && !study->pool.data;
}

/* Whether a squared error on unseen points is below another by more than chance would make it. */
static inline bool skf_is_progress(const skf_study *study, double error, double least) {
  return error < least * (1 - fmin(0.02, 10 / (double)study->runs.points));
}

/* trial.c. The trial is new scratch. */
skf_status skf_try_terms(const skf_study *study, const skf_terms *terms, bool final,
                         skf_trial *trial);

/* The root mean square below which a column's coefficients are rounding. */
double skf_rounding_level(const skf_study *study, const skf_terms *terms, const skf_trial *trial,
                          int64_t column);

/* degree.c. Replaces the terms by those of the best degree, and gives their final trial. */
skf_status skf_fit_best_degree(skf_study *study, skf_terms *terms, skf_trial *trial);

/* Of the design matrix of a sparse fit. */
enum { SKF_MOST_STORED_ENTRIES = 1 << 28 };

/* sparse.c. Marks the terms to keep, and gives the squared error on held-out samples, summed over
 * the columns or in the mass matrix's norm if there is one; or 0 if the fit is exact. */
skf_status skf_choose_sparse_terms(const skf_study *study, const skf_system *system,
                                   const skf_terms *terms, bool *keep, double *held_out);

/* leave_out.c. Adds to errors, by the system's columns, and unless the mass matrix is diagonal to
 * *whole. With `record` it fills those columns of study->left_out. */
skf_status skf_leave_out(const skf_study *study, const skf_system *system,
                         const skf_basis_source *source, const skf_basis_solution *solution,
                         bool record, double *errors, double *whole);

/* measure.c. Adds a system's stability, and any moments, to the trial. Clears *determined if the
 * samples leave those moments open. */
skf_status skf_measure_trial(const skf_study *study, const skf_system *system,
                             const skf_basis_source *source, const skf_basis_solution *solution,
                             skf_trial *trial, bool *determined);

/* statistics.c. Fills in the outputs' summaries, and the whole's. */
skf_status skf_summarise(const skf_study *study, const skf_terms *terms, const skf_trial *trial,
                         skf_surrogate *surrogate);

/* warnings.c. For a surrogate whose summary is otherwise whole. */
void skf_write_warnings(const skf_study *study, const skf_terms *terms, skf_surrogate *surrogate);

#endif
