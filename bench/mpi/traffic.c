#include "traffic.h"

#include <mpi.h>

static bench_traffic asked;

/* The library's collectives pass through here, by MPI's profiling interface. */
static void count_call(int count, MPI_Datatype type) {
  int bytes;
  MPI_Type_size(type, &bytes);
  asked.collectives++;
  asked.bytes += (long long)count * bytes;
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  count_call(count, datatype);
  return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Exscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               MPI_Comm comm) {
  count_call(count, datatype);
  return PMPI_Exscan(sendbuf, recvbuf, count, datatype, op, comm);
}

bench_traffic bench_traffic_so_far(void) { return asked; }
