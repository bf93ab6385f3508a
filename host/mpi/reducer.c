#include "reducer.h"

#include <limits.h>
#include <stdlib.h>

typedef struct {
  MPI_Comm comm;
  MPI_Op merge;
} channel;

typedef struct {
  skf_merge_function merge;
  void *state;
} merging;

/* MPI gives an operation no argument of the caller's. This is set only during one collective. */
static _Thread_local const merging *current;

static void merge_records(void *earlier, void *later, int *count, MPI_Datatype *type) {
  (void)type;
  if (*count) current->merge(current->state, earlier, later);
}

typedef int mpi_collective(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm);

/* The record is a single element of its own type, so that MPI never cuts it up. */
static int run(mpi_collective *collective, const channel *self, void *record, size_t bytes,
               merging how) {
  size_t words = bytes / sizeof(uint64_t);
  if (words > INT_MAX) return MPI_ERR_COUNT;
  MPI_Datatype type;
  int error = MPI_Type_contiguous((int)words, MPI_UINT64_T, &type);
  if (error) return error;
  error = MPI_Type_commit(&type);
  current = &how;
  if (!error) error = collective(MPI_IN_PLACE, record, 1, type, self->merge, self->comm);
  current = NULL;
  MPI_Type_free(&type);
  return error;
}

static int all_reduce(void *user, void *record, size_t bytes, skf_merge_function merge,
                      void *state) {
  return run(MPI_Allreduce, user, record, bytes, (merging){merge, state});
}

static int scan(void *user, void *record, size_t bytes, skf_merge_function merge, void *state) {
  return run(MPI_Exscan, user, record, bytes, (merging){merge, state});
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
  *reducer = (skf_reducer){.size = sizeof *reducer,
                           .all_reduce = all_reduce,
                           .scan = scan,
                           .release = release,
                           .user = self};
  MPI_Comm_rank(comm, &reducer->rank);
  MPI_Comm_size(comm, &reducer->ranks);
  return SKF_OK;
}
