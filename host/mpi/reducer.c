#include "reducer.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  MPI_Comm comm;
  MPI_Op merge;
  int rank, ranks;
  uint64_t sent[SKF_LONGEST_SCAN / sizeof(uint64_t)], received[SKF_LONGEST_SCAN / sizeof(uint64_t)];
} channel;

typedef struct {
  skf_merge_function merge;
  void *state;
} merging;

/* MPI gives an operation no argument of the caller's. This is set only during one collective. */
static _Thread_local const merging *current;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature */
static void merge_records(void *earlier, void *later, int *count, MPI_Datatype *type) {
  (void)type;
  if (*count) current->merge(current->state, earlier, later);
}

/* The record is a single element of its own type, so that MPI never cuts it up. */
static int all_reduce(void *user, void *record, size_t bytes, skf_merge_function merge,
                      void *state) {
  const channel *self = user;
  size_t words = bytes / sizeof(uint64_t);
  if (words > INT_MAX) return MPI_ERR_COUNT;
  MPI_Datatype type;
  int error = MPI_Type_contiguous((int)words, MPI_UINT64_T, &type);
  if (error) return error;
  error = MPI_Type_commit(&type);
  merging how = {merge, state};
  current = &how;
  if (!error) error = MPI_Allreduce(MPI_IN_PLACE, record, 1, type, self->merge, self->comm);
  current = NULL;
  MPI_Type_free(&type);
  return error;
}

/* By doubling, in log2(ranks) rounds: Open MPI's own MPI_Exscan passes from rank to rank in turn.
 * `sent` is the merge of the `distance` ranks up to this one. */
static int scan(void *user, void *record, size_t bytes, skf_merge_function merge, void *state) {
  channel *self = user;
  if (bytes > sizeof self->sent) return MPI_ERR_COUNT;
  memcpy(self->sent, record, bytes);
  for (int round = 0; INT64_C(1) << round < self->ranks; round++) {
    int distance = 1 << round;
    int to = distance < self->ranks - self->rank ? self->rank + distance : MPI_PROC_NULL;
    int from = distance <= self->rank ? self->rank - distance : MPI_PROC_NULL;
    int error = MPI_Sendrecv(self->sent, (int)bytes, MPI_BYTE, to, round, self->received,
                             (int)bytes, MPI_BYTE, from, round, self->comm, MPI_STATUS_IGNORE);
    if (error) return error;
    if (from == MPI_PROC_NULL) continue;
    merge(state, self->received, self->sent);
    if (round)
      merge(state, self->received, record);
    else
      memcpy(record, self->received, bytes);
  }
  return MPI_SUCCESS;
}

/* A garbage collector may destroy a context after MPI has ended, and freed all it had. */
static void release(void *user) {
  channel *self = user;
  int ended;
  MPI_Finalized(&ended);
  if (!ended) {
    MPI_Op_free(&self->merge);
    MPI_Comm_free(&self->comm);
  }
  free(self);
}

skf_status skf_mpi_open_reducer(MPI_Comm comm, bool ready, skf_reducer *reducer) {
  channel *self = malloc(sizeof *self);
  int all_ready = ready && self;
  int error = MPI_Allreduce(MPI_IN_PLACE, &all_ready, 1, MPI_INT, MPI_LAND, comm);
  if (error || !all_ready || !self || MPI_Comm_dup(comm, &self->comm)) {
    free(self);
    return !error && !all_ready ? SKF_OUT_OF_MEMORY : SKF_CALLBACK_FAILED;
  }
  MPI_Op_create(merge_records, false, &self->merge);
  MPI_Comm_rank(comm, &self->rank);
  MPI_Comm_size(comm, &self->ranks);
  *reducer = (skf_reducer){.size = sizeof *reducer,
                           .rank = self->rank,
                           .ranks = self->ranks,
                           .all_reduce = all_reduce,
                           .scan = scan,
                           .release = release,
                           .user = self};
  return SKF_OK;
}
