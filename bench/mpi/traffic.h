/* Counts the collectives that this rank asks of MPI, and the bytes in them. */
#ifndef BENCH_MPI_TRAFFIC_H
#define BENCH_MPI_TRAFFIC_H

typedef struct {
  long long collectives, bytes;
} bench_traffic;

bench_traffic bench_traffic_so_far(void);

#endif
