/* The entries of the table, but for the pass and `copy`. backend.h gives their contracts. */
#ifndef SKF_CUDA_OPERATIONS_H
#define SKF_CUDA_OPERATIONS_H

#include "cuda/state.h"

namespace skf {

/* devices.cu */
skf_status count_devices(const skf_services *services, int *count);
skf_status describe_device(const skf_services *services, int index, skf_device_info *info);
skf_status open_device(const skf_services *services, int index, skf_device_state **opened,
                       skf_traits *traits);
void close_device(skf_device_state *state);
skf_status enter(skf_device_state *state, void *stream, bool *capturing);
skf_status leave(skf_device_state *state, bool wait);
void *allocate(skf_device_state *state, skf_memory memory, size_t bytes);
void release(skf_device_state *state, skf_memory memory, void *data);
bool reachable(skf_device_state *state, const void *data, skf_memory memory);

/* current.cu: these come in pairs, on one thread. */
cudaError_t make_current(skf_device_state *state);
cudaError_t restore_current(skf_device_state *state);

/* upload.cu */
skf_status upload_start(skf_device_state *state, const skf_matrix *from, const skf_matrix *to,
                        int count, void *staging, size_t staging_bytes);
skf_status upload_finish(skf_device_state *state);
/* Waits until no upload uses host memory. */
skf_status settle_uploads(skf_device_state *state);
/* Ends the uploader's threads, and frees it. */
void close_uploader(skf_device_state *state);

/* rows.cu */
skf_status pack(skf_device_state *state, const skf_rows *rows, const skf_strata *strata,
                const double *scale, skf_matrix packed);
skf_status inspect(skf_device_state *state, const skf_rows *rows, double *maxima,
                   skf_findings *findings);

/* row_squares.cu */
skf_status row_squares(skf_device_state *state, const skf_rows *rows, const double *scale,
                       skf_matrix w, bool upper, int64_t budget, double *squares);

/* entrywise.cu */
skf_status rescale(skf_device_state *state, const double *left, skf_matrix from,
                   const double *right, const double *diagonal, skf_matrix to);
skf_status add(skf_device_state *state, double alpha, skf_matrix from, skf_matrix to);
/* m = beta m. With beta 0, m is not read. */
skf_status scale_by(skf_device_state *state, double beta, skf_matrix m);
skf_status column_norms(skf_device_state *state, skf_matrix m, double *norms);

/* products.cu */
skf_status multiply(skf_device_state *state, double alpha, skf_matrix a, bool adjoint, skf_matrix b,
                    double beta, skf_matrix c);
skf_status triangular(skf_device_state *state, skf_triangle_action action, double alpha,
                      skf_matrix r, skf_matrix b);

/* factors.cu */
skf_status cholesky(skf_device_state *state, skf_matrix h, bool *factored);
skf_status householder(skf_device_state *state, skf_matrix m, int64_t columns);

} // namespace skf
#endif
