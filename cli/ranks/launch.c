#include "ranks/launch.h"

#include <dlfcn.h>
#include <limits.h>
#include <omp.h>
#include <sketchfit/mpi_handle.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ranks/solve.h"
#include "report.h"

#define APART "to run each rank on its own, set SKETCHFIT_MPI=0"

static struct {
  __typeof__(skf_mpi_start) *start;
  __typeof__(skf_mpi_stop) *stop;
  __typeof__(skf_mpi_context_create_f) *create;
  __typeof__(skf_mpi_context_share_f) *share;
} mpi;

static long number_in(const char *variable, long otherwise) {
  const char *value = getenv(variable);
  return value && *value ? strtol(value, NULL, 10) : otherwise;
}

static long launched_ranks(void) {
  return number_in("OMPI_COMM_WORLD_SIZE", number_in("PMI_SIZE", 1));
}

bool started_as_rank(void) { return launched_ranks() > 1 && number_in("SKETCHFIT_MPI", 1) != 0; }

/* The library lies beside libsketchfit. */
static bool load_mpi(failure *why) {
  char path[PATH_MAX];
  Dl_info core = {.dli_fname = ""};
  dladdr(skf_version(), &core);
  const char *slash = strrchr(core.dli_fname, '/');
  snprintf(path, sizeof path, "%.*s" SKF_MPI_LIBRARY_NAME,
           slash ? (int)(slash + 1 - core.dli_fname) : 0, core.dli_fname);
  void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  if (!library)
    return FAIL(why,
                "this is one of %ld ranks, but the MPI library, which is built when MPI is found, "
                "did not load (%s); " APART,
                launched_ranks(), dlerror());
  *(void **)&mpi.start = dlsym(library, "skf_mpi_start");
  *(void **)&mpi.stop = dlsym(library, "skf_mpi_stop");
  *(void **)&mpi.create = dlsym(library, "skf_mpi_context_create_f");
  *(void **)&mpi.share = dlsym(library, "skf_mpi_context_share_f");
  return true;
}

/* Unless they are bound to cores of their own, each of a node's ranks would take all its cores. */
static void share_cores(void) {
  long neighbours = number_in("OMPI_COMM_WORLD_LOCAL_SIZE", 1);
  long share = sysconf(_SC_NPROCESSORS_ONLN) / (neighbours > 1 ? neighbours : 1);
  if (!getenv("OMP_NUM_THREADS") && share < omp_get_max_threads())
    omp_set_num_threads(share > 1 ? (int)share : 1);
}

static bool join_ranks(const settings *s, skf_context **ctx, failure *why) {
  int world;
  TRY(load_mpi(why));
  if (mpi.start(&world) != SKF_OK) return FAIL(why, "MPI did not start");
  share_cores();
  skf_context_options options = context_options(s);
  if (s->device.numbered) skf_context_create(&options, ctx);
  skf_status status =
      s->device.numbered ? mpi.share(world, *ctx) : mpi.create(world, &options, ctx);
  TRY(accept_status(*ctx, status, why));
  return skf_rank_count(*ctx) == launched_ranks() ||
         FAIL(why,
              "the launcher started %ld ranks, but MPI sees %d: use the mpirun of the MPI that "
              "sketchfit was built with",
              launched_ranks(), skf_rank_count(*ctx));
}

bool ranks_agree(skf_context *ctx, bool succeeded, const char *terms, failure *why) {
  skf_status own = why->exit_status == EXIT_BAD_INPUT ? SKF_INVALID_ARGUMENT : SKF_IO_ERROR;
  skf_status status =
      skf_ranks_agree(ctx, succeeded ? SKF_OK : own, succeeded ? terms : why->message);
  if (succeeded && status == SKF_INVALID_ARGUMENT && strstr(skf_message(ctx), "ranks disagree"))
    return REFUSE(why, "%s; " APART, skf_message(ctx));
  return accept_status(ctx, status, why);
}

static bool run_together(skf_context *ctx, const command *c, const settings *s, failure *why) {
  if (c == &solve_command) return solve_on_ranks(ctx, s, why);
  return ranks_agree(
      ctx,
      REFUSE(why, "only `solve` shares its work among ranks, so start `%s` without mpirun; " APART,
             c->name),
      NULL, why);
}

bool run_on_ranks(const command *c, const settings *s, failure *why) {
  skf_context *ctx = NULL;
  bool joined = join_ranks(s, &ctx, why), succeeded = joined && run_together(ctx, c, s, why);
  if (joined && skf_rank(ctx)) why->message[0] = '\0';
  skf_context_destroy(ctx);
  return succeeded;
}

void leave_ranks(void) {
  if (mpi.stop) mpi.stop();
}
