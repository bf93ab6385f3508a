/* The public calls of sketchfit/mpi.h and sketchfit/mpi_handle.h. */
#include "reducer.h"

static bool mpi_is_running(void) {
  int started, ended;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started && !ended;
}

/* Why the communicator cannot be used, or NULL. All its ranks find the same. */
static const char *fault_of(MPI_Comm comm) {
  if (!mpi_is_running()) return "MPI is not running: call MPI_Init first, and MPI_Finalize later";
  if (!comm || comm == MPI_COMM_NULL) return "the communicator is null, or not a communicator";
  int between_groups;
  MPI_Comm_test_inter(comm, &between_groups);
  return between_groups ? "the communicator is an intercommunicator" : NULL;
}

/* MPI would abort if it were asked to convert a handle while it is not running. */
static MPI_Comm from_handle(int comm) {
  return mpi_is_running() ? MPI_Comm_f2c(comm) : MPI_COMM_NULL;
}

skf_status skf_mpi_context_share(MPI_Comm comm, skf_context *ctx) {
  const char *fault = fault_of(comm);
  if (fault) return skf_context_refuse(ctx, SKF_INVALID_ARGUMENT, fault);
  skf_reducer reducer;
  skf_status status = skf_mpi_open_reducer(comm, ctx != NULL, &reducer);
  if (status == SKF_OK) return skf_context_share(ctx, &reducer);
  return skf_context_refuse(ctx, status,
                            status == SKF_OUT_OF_MEMORY
                                ? "some rank has no context, or no memory for one"
                                : "MPI could not duplicate the communicator");
}

static int rank_on_node(MPI_Comm comm) {
  MPI_Comm node;
  int rank = 0;
  if (MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node)) return rank;
  MPI_Comm_rank(node, &rank);
  MPI_Comm_free(&node);
  return rank;
}

static int gpu_for(int place) {
  skf_context *probe = NULL;
  skf_context_create(NULL, &probe);
  int count = skf_cuda_device_count(probe);
  skf_context_destroy(probe);
  return count ? place % count : 0;
}

skf_status skf_mpi_context_create(MPI_Comm comm, const skf_context_options *options,
                                  skf_context **ctx) {
  int place = fault_of(comm) ? 0 : rank_on_node(comm);
  skf_context_options chosen = {.size = sizeof chosen};
  /* The core judges options of a size that this library does not know. */
  bool known = !options || options->size == sizeof chosen;
  if (options && known) chosen = *options;
  if (place && known && !chosen.device_index && chosen.device != SKF_DEVICE_CPU)
    chosen.device_index = gpu_for(place);
  skf_context_create(known ? &chosen : options, ctx);
  return skf_mpi_context_share(comm, ctx ? *ctx : NULL);
}

skf_status skf_mpi_context_create_f(int comm, const skf_context_options *options,
                                    skf_context **ctx) {
  return skf_mpi_context_create(from_handle(comm), options, ctx);
}

skf_status skf_mpi_context_share_f(int comm, skf_context *ctx) {
  return skf_mpi_context_share(from_handle(comm), ctx);
}

skf_status skf_mpi_start(int *world) {
  int provided, ended;
  MPI_Finalized(&ended);
  if (!world || ended) return SKF_INVALID_ARGUMENT; /* a second start would abort */
  if (!mpi_is_running() && MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided))
    return SKF_CALLBACK_FAILED;
  *world = MPI_Comm_c2f(MPI_COMM_WORLD);
  return SKF_OK;
}

void skf_mpi_stop(void) {
  if (mpi_is_running()) MPI_Finalize();
}
