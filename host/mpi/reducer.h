/* The core's reduction hook, over an MPI communicator. */
#ifndef SKF_MPI_REDUCER_H
#define SKF_MPI_REDUCER_H

#include <sketchfit/mpi.h>
#include <stdbool.h>

/* Collective, and it succeeds on all ranks or none; `ready` lets one rank make it fail. */
skf_status skf_mpi_open_reducer(MPI_Comm comm, bool ready, skf_reducer *reducer);

#endif
