#include "team.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/peers.h"

static void stop_mpi(void) { skf_mpi_stop(); }

static int world_rank(void) {
  static bool started;
  int rank, world;
  if (!started && (skf_mpi_start(&world) != SKF_OK || atexit(stop_mpi))) abort();
  started = true;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

team open_team_with(int size, bool mixed, skf_context_options options) {
  team self;
  int rank = world_rank();
  MPI_Comm_split(MPI_COMM_WORLD, rank / size, rank, &self.comm);
  MPI_Comm_rank(self.comm, &self.rank);
  MPI_Comm_size(self.comm, &self.ranks);
  self.on_cpu = backend == TEST_CPU || (mixed && self.rank % 2);
  options.size = sizeof options;
  options.device = self.on_cpu ? SKF_DEVICE_CPU : SKF_DEVICE_CUDA;
  /* All on the GPU of `context`, which holds the tests' matrices. */
  skf_context_create(&options, &self.ctx);
  if (skf_mpi_context_share(self.comm, self.ctx) == SKF_OK) return self;
  puts(skf_message(self.ctx));
  abort();
}

team open_team(int size, bool mixed) {
  return open_team_with(size, mixed, (skf_context_options){0});
}

void close_team(team *self) {
  skf_context_destroy(self->ctx);
  MPI_Comm_free(&self->comm);
}

static skf_reducer counted;
static traffic *tally;

static int count_all_reduce(void *user, void *record, size_t bytes, skf_merge_function merge,
                            void *state) {
  *tally = (traffic){tally->collectives + 1, tally->bytes + (int64_t)bytes};
  return counted.all_reduce(user, record, bytes, merge, state);
}

static int count_scan(void *user, void *record, size_t bytes, skf_merge_function merge,
                      void *state) {
  *tally = (traffic){tally->collectives + 1, tally->bytes + (int64_t)bytes};
  return counted.scan(user, record, bytes, merge, state);
}

void count_traffic(const team *self, traffic *total) {
  skf_reducer *reducer = &self->ctx->peers->reducer;
  counted = *reducer;
  tally = total;
  reducer->all_reduce = count_all_reduce;
  reducer->scan = count_scan;
}

part random_part(const team *self, int64_t rows) {
  int64_t cuts[MOST_RANKS + 1] = {0};
  for (int i = 1; i <= MOST_RANKS; i++) {
    int64_t left = rows - cuts[i - 1];
    const int64_t counts[] = {
        0, random_integer(1, 5), left, random_integer(0, left), left / 2, left / 3};
    cuts[i] = cuts[i - 1] + skf_min(counts[random_integer(0, 5)], left);
  }
  cuts[self->ranks] = rows;
  return (part){cuts[self->rank], cuts[self->rank + 1] - cuts[self->rank]};
}

part even_part(const team *self, int64_t rows) {
  int64_t first = rows * self->rank / self->ranks;
  return (part){first, rows * (self->rank + 1) / self->ranks - first};
}

skf_matrix own_rows(const team *self, skf_matrix whole, part own) {
  if (!whole.data) return whole;
  skf_layout layout = self->rank % 2 ? SKF_ROW_MAJOR : SKF_COLUMN_MAJOR;
  if (!own.count) return skf_view(NULL, 0, whole.cols, layout, whole.dtype);
  return converted(skf_row_range(whole, own.first, own.count), whole.dtype, layout, self->rank / 2);
}

skf_matrix own_placed(const team *self, skf_matrix whole, part own) {
  skf_matrix host = own_rows(self, whole, own);
  return self->on_cpu ? host : placed(host);
}

static bool same_bytes_everywhere(const team *self, const void *data, size_t bytes) {
  void *first = memcpy(malloc(bytes + 1), data, bytes);
  MPI_Bcast(first, (int)bytes, MPI_BYTE, 0, self->comm);
  bool same = !memcmp(first, data, bytes);
  free(first);
  return same;
}

bool same_on_all_ranks(const team *self, skf_matrix host) {
  host = converted(host, host.dtype, SKF_COLUMN_MAJOR, 0);
  return same_bytes_everywhere(self, host.data,
                               host.rows * host.cols * skf_entry_bytes(host.dtype));
}

bool same_message(const team *self) {
  char text[512] = "";
  snprintf(text, sizeof text, "%s", skf_message(self->ctx));
  return same_bytes_everywhere(self, text, sizeof text);
}

bool check_together(const team *self, skf_status got, skf_status wanted, const char *words,
                    const char *file, int line) {
  const char *message = skf_message(self->ctx);
  return check(same_message(self) && got == wanted && strstr(message, words), file, line,
               "rank %d of %d has %s, \"%s\"; all should have %s, \"%s\"", self->rank, self->ranks,
               skf_status_name(got), message, skf_status_name(wanted), words);
}

answer solve_together(const team *self, request whole, part own) {
  skf_lstsq_options options = whole.options;
  int64_t n = whole.a.cols + (options.intercept != 0), k = whole.b.cols;
  skf_layout layout = self->rank % 2 ? SKF_ROW_MAJOR : SKF_COLUMN_MAJOR;
  skf_matrix a = own_rows(self, whole.a, own), b = own_rows(self, whole.b, own);
  skf_matrix weights = own_rows(self, whole.weights, own);
  skf_matrix x = padded_matrix(n, k, a.dtype, layout, 1);
  skf_matrix errors = padded_matrix(n, k, skf_real_dtype(a.dtype), layout, 0);
  skf_matrix *views[] = {&a, &b, &weights, &x, &errors};
  for (int i = 0; i < 5 && !whole.from_host && !self->on_cpu; i++) *views[i] = placed(*views[i]);
  options.size = sizeof options;
  if (whole.weights.data) options.weights = &weights;
  if (whole.statistics) options.standard_errors = &errors;
  answer got = {.report.size = sizeof got.report};
  got.status = skf_lstsq(self->ctx, &a, &b, &options, &x, &got.report);
  got.x = fetched(x);
  got.standard_errors = fetched(errors);

  skf_lstsq_report common = got.report;
  common.seconds = common.reads = common.device_index = common.device = 0;
  CHECK(same_message(self));
  int answered = skf_has_answer(got.status);
  MPI_Allreduce(MPI_IN_PLACE, &answered, 1, MPI_INT, MPI_LAND, self->comm);
  if (!answered) return got;
  CHECK(same_bytes_everywhere(self, &common, sizeof common));
  CHECK(same_on_all_ranks(self, got.x));
  CHECK(same_on_all_ranks(self, got.standard_errors));
  return got;
}

void try_on_teams(int trials, void (*body)(const team *self, int trial)) {
  for (int size = 1; size <= MOST_RANKS; size++) {
    team self = open_team(size, size == 3);
    for (int trial = size - 1; trial < trials; trial += MOST_RANKS) {
      seed_random(trial);
      describe_case("trial %d, rank %d of %d", trial, self.rank, self.ranks);
      body(&self, trial);
      free_matrices();
    }
    close_team(&self);
  }
}
