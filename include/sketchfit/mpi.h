/* Contexts shared by the ranks of an MPI communicator. Link sketchfit::mpi; sketchfit/ranks.h says
 * which calls are then collective. MPI need not be CUDA-aware: only host memory is sent. */
#ifndef SKETCHFIT_MPI_H
#define SKETCHFIT_MPI_H

#include <mpi.h>
#include <sketchfit/mpi_handle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As skf_context_create, but collective, and it fails on all ranks or none. A device_index of 0
 * deals the GPUs of each node out to its ranks in turn. The context works on a duplicate of `comm`.
 * Destroying it is collective too, and should come before MPI_Finalize. */
SKF_API skf_status skf_mpi_context_create(MPI_Comm comm, const skf_context_options *options,
                                          skf_context **ctx);

/* skf_context_share for a context that the caller made, which keeps the GPU that it names. */
SKF_API skf_status skf_mpi_context_share(MPI_Comm comm, skf_context *ctx);

#ifdef __cplusplus
}
#endif
#endif
