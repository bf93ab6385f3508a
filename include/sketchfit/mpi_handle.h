/* sketchfit::mpi for callers that lack mpi.h: Fortran, Python, and programs that load the library
 * at run time. A communicator is its Fortran handle: an integer from `use mpi`, comm%MPI_VAL from
 * `use mpi_f08`, or comm.py2f() from mpi4py. See sketchfit/mpi.h for the contracts. */
#ifndef SKETCHFIT_MPI_HANDLE_H
#define SKETCHFIT_MPI_HANDLE_H

#include <sketchfit/ranks.h>

#ifdef __cplusplus
extern "C" {
#endif

SKF_API skf_status skf_mpi_context_create_f(int comm, const skf_context_options *options,
                                            skf_context **ctx);
SKF_API skf_status skf_mpi_context_share_f(int comm, skf_context *ctx);

/* MPI_Init_thread and MPI_Finalize, for a program that makes no MPI calls of its own. *world is
 * the handle of MPI_COMM_WORLD. MPI cannot start again once it has stopped. */
SKF_API skf_status skf_mpi_start(int *world);
SKF_API void skf_mpi_stop(void);

#ifdef __cplusplus
}
#endif
#endif
