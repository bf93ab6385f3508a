/* The CPU back end's state, and its operations as skf_backend describes them. */
#ifndef SKF_CPU_STATE_H
#define SKF_CPU_STATE_H

#include "common/backend.h"
#include "cpu/leaves.h"

struct skf_device_state {
  const skf_services *services;
  const skf_leaves *leaves;
  struct skf_cpu_pass *pass; /* in scratch, from pass_begin to pass_end */
  bool reflects_by_lapack;
  const struct skf_fftw_module *fftw;
  struct skf_cpu_plans *plans; /* of Fourier transforms, kept between calls */
};

static inline skf_status skf_cpu_scratch(skf_device_state *state, int64_t bytes, void *pointer) {
  return state->services->scratch(state->services->ctx, SKF_HOST, bytes, pointer);
}
static inline skf_mark skf_cpu_mark(skf_device_state *state) {
  return state->services->mark(state->services->ctx);
}
static inline void skf_cpu_rewind(skf_device_state *state, skf_mark mark) {
  state->services->rewind(state->services->ctx, mark);
}
static inline skf_status skf_cpu_poll(skf_device_state *state) {
  return state->services->poll(state->services->ctx);
}

/* A work matrix with no gaps. */
static inline skf_status skf_cpu_matrix(skf_device_state *state, int64_t rows, int64_t cols,
                                        skf_dtype dtype, skf_matrix *m) {
  *m = (skf_matrix){.rows = rows, .cols = cols, .ld = skf_max(rows, 1), .dtype = dtype};
  return skf_cpu_scratch(state, rows * cols * skf_entry_bytes(dtype), &m->data);
}

/* A column of a work matrix, as real numbers. */
static inline double *skf_cpu_column(skf_matrix m, int64_t col) {
  return (double *)m.data + col * m.ld * skf_parts(m.dtype);
}

/* Fails if a work matrix cannot be described by BLAS's 32-bit integers. */
skf_status skf_cpu_fits_blas(skf_device_state *state, skf_matrix m);

skf_status skf_cpu_pass_begin(skf_device_state *state, const skf_pass *pass);
skf_status skf_cpu_pass_rows(skf_device_state *state, const skf_rows *rows);
skf_status skf_cpu_pass_end(skf_device_state *state);
skf_status skf_cpu_row_squares(skf_device_state *state, const skf_rows *rows, const double *scale,
                               skf_matrix w, bool upper, int64_t budget, double *squares);
skf_status skf_cpu_pack(skf_device_state *state, const skf_rows *rows, const skf_strata *strata,
                        const double *scale, skf_matrix packed);
skf_status skf_cpu_inspect(skf_device_state *state, const skf_rows *rows, double *maxima,
                           skf_findings *findings);

skf_status skf_cpu_copy(skf_device_state *state, skf_matrix from, skf_matrix to);
skf_status skf_cpu_rescale(skf_device_state *state, const double *left, skf_matrix from,
                           const double *right, const double *diagonal, skf_matrix to);
skf_status skf_cpu_add(skf_device_state *state, double alpha, skf_matrix from, skf_matrix to);
skf_status skf_cpu_multiply(skf_device_state *state, double alpha, skf_matrix a, bool adjoint,
                            skf_matrix b, double beta, skf_matrix c);
skf_status skf_cpu_triangular(skf_device_state *state, skf_triangle_action action, double alpha,
                              skf_matrix r, skf_matrix b);
skf_status skf_cpu_cholesky(skf_device_state *state, skf_matrix h, bool *factored);
skf_status skf_cpu_column_norms(skf_device_state *state, skf_matrix m, double *norms);
skf_status skf_cpu_householder(skf_device_state *state, skf_matrix m, int64_t columns);
skf_status skf_lapack_householder(skf_device_state *state, skf_matrix m, int64_t columns);
skf_status skf_lapack_reduce_block(skf_device_state *state, const skf_rows *rows,
                                   const double *scale, skf_matrix top, double *residuals);

int64_t skf_cpu_batch_width(skf_device_state *state, skf_dtype dtype);
skf_status skf_cpu_solve_batch(skf_device_state *state, const skf_batch_job *job);
skf_status skf_cpu_gather(skf_device_state *state, const skf_member *member, const skf_rows *to);

#endif
