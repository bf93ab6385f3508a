/* mpirun sketchfit-bench-mpi [ROWS [COLS [CONDITION]]]: one problem on all ranks' CPUs, beside the
 * same on one process and the usual ways. Every rank holds all the rows, and passes its own. */
#include <err.h>
#include <limits.h>
#include <math.h>
#include <sketchfit/mpi.h>
#include <sketchfit/sketchfit.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "peers.h"
#include "traffic.h"

enum { REPEATS = 7, SAMPLED_ROWS_PER_COLUMN = 40 };

/* Each column of A is the first plus noise, which roughly sets the condition number. x is all ones.
 */
static bench_part make_problem(int rows, int cols, double condition) {
  double *data = bench_doubles((size_t)rows * (cols + 1)), *b = data + (size_t)rows * cols;
  double shared = (condition - 1) / cols;
  for (size_t j = 0; j < (size_t)cols; j++)
    for (size_t i = 0; i < (size_t)rows; i++)
      b[i] += data[j * rows + i] = drand48() - 0.5 + (j ? shared * data[i] : 0);
  return (bench_part){data, rows, cols, rows, MPI_COMM_SELF};
}

typedef struct {
  const char *name;
  skf_context *ctx;
  skf_method method;
  void (*peer)(bench_part own, double *x);
} contender;

static void solve(const contender *who, bench_part own, double *x) {
  if (who->peer) return who->peer(own, x);
  skf_matrix a = skf_view(own.data, own.rows, own.cols, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  a.ld = own.ld;
  skf_matrix b =
      skf_view(own.data + (size_t)own.ld * own.cols, own.rows, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix x_view = skf_view(x, own.cols, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_lstsq_options options = {.size = sizeof options, .method = who->method};
  if (who->method >= SKF_METHOD_SKETCH) options.count = (int64_t)SAMPLED_ROWS_PER_COLUMN * own.cols;
  if (!skf_has_answer(skf_lstsq(who->ctx, &a, &b, &options, &x_view, NULL)))
    errx(1, "%s", skf_message(who->ctx));
}

/* Prints the best time, and returns it. `alone` is that of one process, or 0. */
static double measure(contender who, bench_part own, double alone) {
  double best = INFINITY, error = 0, *x = bench_doubles(own.cols);
  int ranks, rank, repeats = who.peer || who.method != SKF_METHOD_EXACT ? 2 : REPEATS;
  bench_traffic before = {0}, after = {0};
  MPI_Comm_size(own.comm, &ranks);
  MPI_Comm_rank(own.comm, &rank);
  for (int repeat = 0; repeat < repeats; repeat++) {
    MPI_Barrier(own.comm);
    before = bench_traffic_so_far();
    double start = MPI_Wtime();
    solve(&who, own, x);
    after = bench_traffic_so_far();
    MPI_Barrier(own.comm);
    best = fmin(best, MPI_Wtime() - start);
  }
  for (int j = 0; j < own.cols; j++) error = hypot(error, (x[j] - 1) / sqrt(own.cols));
  if (!rank)
    printf("%-22s %5d %9.3f %9.2f %9.1e", who.name, ranks, 1e3 * best, alone ? alone / best : 1,
           error);
  if (!rank && !who.peer)
    printf(" %11lld %9lld", after.collectives - before.collectives, after.bytes - before.bytes);
  if (!rank) puts("");
  free(x);
  return best;
}

static skf_context *open_context(MPI_Comm comm) {
  skf_context_options options = {.size = sizeof options, .device = SKF_DEVICE_CPU};
  skf_context *ctx;
  if (comm == MPI_COMM_NULL ? skf_context_create(&options, &ctx)
                            : skf_mpi_context_create(comm, &options, &ctx))
    errx(1, "%s", skf_message(ctx));
  return ctx;
}

static double measure_alone(const char *name, MPI_Comm comm, bench_part whole, double alone) {
  contender who = {name, open_context(comm), .method = SKF_METHOD_EXACT};
  double seconds = measure(who, whole, alone);
  skf_context_destroy(who.ctx);
  return seconds;
}

static bench_part own_part(bench_part whole, int rank, int ranks) {
  int64_t first = (int64_t)whole.rows * rank / ranks,
          end = (int64_t)whole.rows * (rank + 1) / ranks;
  return (bench_part){whole.data + first, (int)(end - first), whole.cols, whole.ld, MPI_COMM_WORLD};
}

/* For bench/mpi/messages, which counts what MPI sends in a whole run. */
static void only_solve(bench_part own, const char *name, long solves) {
  contender who = {name, open_context(own.comm), .method = SKF_METHOD_EXACT};
  while (strcmp(name, skf_method_name(who.method)) != 0)
    if (++who.method > SKF_METHOD_SAMPLE) errx(2, "%s is not exact, qr, sketch or sample", name);
  double *x = bench_doubles(own.cols);
  while (solves-- > 0) solve(&who, own, x);
  free(x);
  skf_context_destroy(who.ctx);
}

static void compare(bench_part whole, bench_part own, int rank) {
  double alone = 0;
  if (!rank) {
    printf("%-22s %5s %9s %9s %9s %11s %9s\n", "method", "ranks", "ms", "speed-up", "error",
           "collectives", "bytes");
    alone = measure_alone("exact, without MPI", MPI_COMM_NULL, whole, 0);
    measure_alone("exact", MPI_COMM_SELF, whole, alone);
  }
  skf_context *ctx = open_context(MPI_COMM_WORLD);
  for (skf_method method = SKF_METHOD_EXACT; method <= SKF_METHOD_SAMPLE; method++)
    measure((contender){skf_method_name(method), ctx, method, NULL}, own, alone);
  skf_context_destroy(ctx);
  measure((contender){"LAPACK tall QR", .peer = bench_tall_qr}, own, alone);
  measure((contender){"BLAS normal equations", .peer = bench_normal_equations}, own, alone);
}

int main(int argc, char **argv) {
  int world, rank, ranks;
  if (skf_mpi_start(&world)) errx(1, "MPI did not start");
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  double rows = argc > 1 ? strtod(argv[1], NULL) : 1e6,
         cols = argc > 2 ? strtod(argv[2], NULL) : 50;
  double condition = argc > 3 ? strtod(argv[3], NULL) : 1;
  bool usable = argc <= 6 && cols >= 1 && cols <= 4096 && rows >= 2 * ranks * cols &&
                rows <= INT_MAX && condition >= 1 && condition <= 1e12;
  if (!usable && !rank)
    warnx("usage: [ROWS [COLS [CONDITION [METHOD [SOLVES]]]]], with up to 4096 columns, twice as "
          "many rows on each "
          "rank, and a condition from 1 to 1e12");
  if (usable) {
    bench_part whole = make_problem((int)rows, (int)cols, condition);
    bench_part own = own_part(whole, rank, ranks);
    if (argc > 4)
      only_solve(own, argv[4], argc > 5 ? strtol(argv[5], NULL, 10) : 1);
    else
      compare(whole, own, rank);
    free((void *)whole.data);
  }
  skf_mpi_stop();
  return usable ? 0 : 2;
}
