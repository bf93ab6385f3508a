/* The norm of the outputs as one vector. All matrices here are real work matrices on the host, in
 * which a row is one such vector, with its columns scaled as in skf_runs. */
#ifndef SKF_MODEL_SURROGATE_MASS_H
#define SKF_MODEL_SURROGATE_MASS_H

#include "model/surrogate/samples.h"
#include "operator/csr.h"

typedef struct {
  skf_context *ctx;
  int64_t outputs, parts;
  bool given;        /* by the caller; otherwise it is the identity */
  double *diagonal;  /* of M */
  skf_matrix dense;  /* NULL data unless M is dense */
  skf_sparse sparse; /* its engine is NULL unless M is sparse */
  /* Norms come out times `scale`. For that, each output's columns are multiplied by `relative`. */
  double scale, *relative;
} skf_mass;

/* Fails unless the options' matrix, if any, is symmetric and positive definite. */
skf_status skf_open_mass(skf_context *ctx, const skf_surrogate_options *options,
                         const skf_runs *runs, skf_mass *mass);

static inline bool skf_mass_is_diagonal(const skf_mass *mass) {
  return !mass->dense.data && !mass->sparse.engine;
}

/* The squared norm of a vector from the squares of its columns, if M is diagonal; or otherwise the
 * expected one, if their signs are random. */
double skf_diagonal_square(const skf_mass *mass, const double *squares);

/* Writes the squared norm of each row. */
skf_status skf_mass_squares(const skf_mass *mass, skf_matrix vectors, double *squares);

/* New scratch whose rows have the plain inner products that these have under M. Here a NULL
 * `diagonal` or `relative` stands for ones. */
skf_status skf_mass_coordinates(const skf_mass *mass, skf_matrix vectors, skf_matrix *coordinates);

#endif
