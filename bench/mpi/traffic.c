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

/* A scan is a few rounds of this, tagged from 0. One rank alone needs none. */
int MPI_Sendrecv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                 void *recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
                 MPI_Comm comm, MPI_Status *status) {
  if (!sendtag) count_call(sendcount, sendtype);
  return PMPI_Sendrecv(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, recvtype,
                       source, recvtag, comm, status);
}

bench_traffic bench_traffic_so_far(void) { return asked; }
