/* Whatever goes wrong on one rank fails on all, with its cause, and leaves the context usable. */
#include <sketchfit/regression.h>
#include <stdlib.h>

#include "support/draws.h"
#include "support/hooks.h"
#include "team.h"

enum { ROWS = 1200 };

static request small_problem(void) {
  return (request){random_matrix(ROWS, 3, SKF_FLOAT64), random_matrix(ROWS, 1, SKF_FLOAT64),
                   .weights = spread_scores(ROWS, 1)};
}

static skf_status solve_evenly(const team *self, request asked) {
  return solve_together(self, asked, even_part(self, ROWS)).status;
}

TEST(a_bad_entry_is_named_by_its_row_in_the_whole) {
  team self = open_team(MOST_RANKS, true);
  self.ctx->tuning.pilot_rows = 32;
  self.ctx->tuning.householder_entries = 0;
  for (skf_method method = SKF_METHOD_EXACT; method <= SKF_METHOD_SAMPLE; method++) {
    describe_case("%s", skf_method_name(method));
    request asked = small_problem();
    asked.options = (skf_lstsq_options){.method = method, .count = method >= 2 ? 40 : 0};
    skf_set(asked.b, 1100, 0, INFINITY);
    CHECK_TOGETHER(&self, solve_evenly(&self, asked), SKF_NON_FINITE,
                   "rank 3: B[1100, 0] is not finite");
    skf_set(asked.a, 700, 2, NAN);
    CHECK_TOGETHER(&self, solve_evenly(&self, asked), SKF_NON_FINITE, "rank 2: A[700, 2]");
    skf_set(asked.weights, 300, 0, -1);
    CHECK_TOGETHER(&self, solve_evenly(&self, asked), SKF_INVALID_ARGUMENT,
                   "rank 1: weights[300] is negative");
  }
  skf_matrix a = random_matrix(ROWS, 3, SKF_FLOAT64), scores = new_matrix(ROWS / 4, 1, SKF_FLOAT64);
  skf_set(a, 650, 1, NAN);
  a = own_rows(&self, a, even_part(&self, ROWS));
  for (skf_score_kind kind = SKF_SCORES_LEVERAGE; kind <= SKF_SCORES_NORM; kind++) {
    skf_scores_options options = {
        .size = sizeof options, .kind = kind, .sketch_rows = kind == 1 ? 32 : 0};
    CHECK_TOGETHER(&self, skf_scores(self.ctx, &a, &options, &scores, NULL), SKF_NON_FINITE,
                   "rank 2: A[650, 1]");
  }
  skf_matrix sa = new_matrix(16, 3, SKF_FLOAT64);
  skf_sketch sketch = {.size = sizeof sketch, .rows = 16};
  CHECK_TOGETHER(&self, skf_sketch_apply(self.ctx, &sketch, &a, NULL, &sa), SKF_NON_FINITE,
                 "rank 2: A[650, 1]");
  CHECK_TOGETHER(&self, solve_evenly(&self, small_problem()), SKF_OK, "");
  close_team(&self);
}

TEST(ranks_that_disagree_say_how) {
  static const char *const causes[] = {
      "rank 0 has 3 columns of A, but rank 1 has 2 columns of A",
      "rank 0 has dtype float64, but rank 1 has dtype float32",
      "rank 0 has ridge 0, but rank 1 has ridge 0.5",
      "rank 0 has method exact, but rank 1 has method qr",
      "rank 0 has weights yes, but rank 1 has weights no",
      "rank 0 has standard errors no, but rank 1 has standard errors yes",
      "rank 0 has seed 0, but rank 1 has seed 7",
      "rank 1: ridge is -1",
      "rank 1: B is float32, but must be float64"};
  team self = open_team(2, false);
  for (int fault = 0; fault < 9; fault++) {
    request asked = small_problem();
    switch (self.rank ? fault : -1) {
    case 0: asked.a.cols = 2; break;
    case 1: asked.a.dtype = asked.b.dtype = asked.weights.dtype = SKF_FLOAT32; break;
    case 2: asked.options.ridge = 0.5; break;
    case 3: asked.options.method = SKF_METHOD_QR; break;
    case 4: asked.weights = (skf_matrix){0}; break;
    case 5: asked.statistics = true; break;
    case 6: asked.options.seed = 7; break;
    case 7: asked.options.ridge = -1; break;
    case 8: asked.b.dtype = SKF_FLOAT32; break;
    default: break;
    }
    CHECK_TOGETHER(&self, solve_evenly(&self, asked), SKF_INVALID_ARGUMENT, causes[fault]);
  }
  request asked = small_problem();
  CHECK_TOGETHER(&self, solve_together(&self, asked, (part){0, 0}).status, SKF_INVALID_ARGUMENT,
                 "no rank has any rows");
  skf_matrix x = new_matrix(3, 1, SKF_FLOAT64), scores = new_matrix(ROWS, 1, SKF_FLOAT64);
  CHECK_TOGETHER(&self,
                 self.rank ? skf_scores(self.ctx, &asked.a, NULL, &scores, NULL)
                           : skf_lstsq(self.ctx, &asked.a, &asked.b, NULL, &x, NULL),
                 SKF_INVALID_ARGUMENT, "the call skf_lstsq, but rank 1 has the call skf_scores");
  skf_lstsq_report report = {.size = self.rank ? 0 : sizeof report};
  CHECK_TOGETHER(&self, skf_lstsq(self.ctx, &asked.a, &asked.b, NULL, &x, &report),
                 SKF_INVALID_ARGUMENT, "rank 1: skf_lstsq_report.size is 0");
  CHECK_TOGETHER(&self,
                 self.rank ? skf_ranks_agree(self.ctx, SKF_IO_ERROR, "the file is gone")
                           : skf_lstsq(self.ctx, &asked.a, &asked.b, NULL, &x, NULL),
                 SKF_IO_ERROR, "rank 1: the file is gone");
  CHECK_TOGETHER(&self, skf_ranks_agree(self.ctx, SKF_OK, self.rank ? "a; b; c" : "a; b"),
                 SKF_INVALID_ARGUMENT, "the ranks disagree");
  CHECK_TOGETHER(&self, skf_ranks_agree(self.ctx, SKF_OK, "a; b"), SKF_OK, "");
  close_team(&self);
}

static skf_status draw_ten(const team *self, const skf_group *groups, int64_t count) {
  int64_t rows[20];
  skf_sample sample = {.size = sizeof sample, .capacity = 20, .rows = rows};
  return skf_draw(self->ctx, &(skf_design){groups, count}, NULL, &sample, NULL);
}

TEST(bad_designs_are_refused_by_all) {
  team self = open_team(2, false);
  skf_group groups[2] = {{.outcomes = 5, .count = 10, .scores = harmonic_scores(5)}};
  groups[1] = groups[0];
  CHECK_TOGETHER(&self, draw_ten(&self, groups, 2), SKF_INVALID_ARGUMENT, "of one group");
  skf_set(groups->scores, 3, 0, self.rank ? -1 : 1);
  CHECK_TOGETHER(&self, draw_ten(&self, groups, 1), SKF_INVALID_ARGUMENT,
                 "rank 1: its own scores[3] is -1");
  skf_set(groups->scores, 3, 0, !self.rank);
  CHECK_TOGETHER(&self, draw_ten(&self, groups, 1), SKF_INVALID_ARGUMENT, "never be drawn");
  groups->scores = zero_matrix(5, 1, SKF_FLOAT64);
  groups->allow_zeros = true;
  CHECK_TOGETHER(&self, draw_ten(&self, groups, 1), SKF_INVALID_ARGUMENT, "all zeros");
  if (self.rank) groups->scores = (skf_matrix){0};
  CHECK_TOGETHER(&self, draw_ten(&self, groups, 1), SKF_INVALID_ARGUMENT,
                 "only some of the ranks give scores");
  close_team(&self);
}

TEST(other_calls_are_local_or_refused) {
  team self = open_team(2, false);
  skf_sketch sketch = {.size = sizeof sketch};
  if (self.rank) CHECK_OK(skf_sketch_plan(self.ctx, 5, 0, 0, &sketch));
  request asked = small_problem();
  skf_batch a = skf_batch_strided(asked.a, 0), b = skf_batch_strided(asked.b, 0);
  skf_batch x = skf_batch_strided(new_matrix(3, 1, SKF_FLOAT64), 3);
  CHECK_TOGETHER(&self, skf_lstsq_batched(self.ctx, 1, &a, &b, NULL, &x, NULL),
                 SKF_INVALID_ARGUMENT, "not collective");
  CHECK_TOGETHER(&self, skf_regress_blocks(self.ctx, NULL, NULL, NULL, NULL, NULL),
                 SKF_INVALID_ARGUMENT, "not collective");
  CHECK_TOGETHER(&self, skf_mpi_context_share(self.comm, self.ctx), SKF_INVALID_ARGUMENT,
                 "shared already");
  CHECK_TOGETHER(&self, solve_evenly(&self, asked), SKF_OK, "");
  close_team(&self);
}

TEST(contexts_are_made_together) {
  team self = open_team(MOST_RANKS, false), made = self;
  skf_context_options options = {.size = sizeof options, .device = self.rank == 2 ? 9 : 1};
  CHECK_TOGETHER(&made, skf_mpi_context_create(self.comm, &options, &made.ctx),
                 SKF_INVALID_ARGUMENT, "rank 2: 9 is not an skf_device");
  CHECK_TOGETHER(&made, solve_evenly(&made, small_problem()), SKF_INVALID_ARGUMENT, "rank 2: 9");
  skf_context_destroy(made.ctx);
  CHECK_TOGETHER(&made, skf_mpi_context_create(MPI_COMM_NULL, NULL, &made.ctx),
                 SKF_INVALID_ARGUMENT, "the communicator is null");
  skf_context_destroy(made.ctx);

  options.device = backend == TEST_CPU ? SKF_DEVICE_CPU : SKF_DEVICE_CUDA;
  CHECK_TOGETHER(&made, skf_mpi_context_create_f(MPI_Comm_c2f(self.comm), &options, &made.ctx),
                 SKF_OK, "");
  CHECK(skf_rank(made.ctx) == self.rank && skf_rank_count(made.ctx) == self.ranks);
  request asked = small_problem();
  asked.from_host = true;
  answer got = solve_together(&made, asked, even_part(&made, ROWS));
  CHECK_AT_MOST(relative_error(got.x, solve_request(asked).x), 1e-13);
  if (backend != TEST_CPU)
    CHECK(got.report.device_index == self.rank % skf_cuda_device_count(context));
  skf_context_destroy(made.ctx);
  close_team(&self);
}

/* Scratch comes in slabs, so most of its requests never reach an allocator. A tight limit makes
 * each slab as small as its request. */
typedef struct {
  int64_t successes, live;
} ration;

static void *allocate_rationed(void *user, size_t bytes, skf_memory memory) {
  (void)memory;
  ration *self = user;
  if (self->successes-- == 0) return NULL;
  self->live++;
  return aligned_alloc(256, bytes);
}

static void release_rationed(void *user, void *data, size_t bytes, skf_memory memory) {
  (void)bytes, (void)memory;
  ((ration *)user)->live--;
  free(data);
}

TEST(every_allocation_failure_on_one_rank_fails_on_all) {
  if (backend != TEST_CPU) return skip_test("its allocator gives only host memory");
  request asked = small_problem();
  for (skf_method method = SKF_METHOD_EXACT; method <= SKF_METHOD_SAMPLE; method++) {
    asked.options = (skf_lstsq_options){
        .method = method, .count = method >= 2 ? 40 : 0, .ridge = 1, .check = method == 1};
    int failures = 0;
    for (int finished = 0; !finished; failures += !finished) {
      describe_case("%s, allocation %d", skf_method_name(method), failures);
      ration left = {.successes = -1};
      team self = open_team_with(
          MOST_RANKS, false,
          (skf_context_options){.memory_limit = 1000 << 10,
                                .allocator = {allocate_rationed, release_rationed, &left}});
      if (self.rank == (int)method) left.successes = failures;
      skf_status status = solve_evenly(&self, asked);
      finished = status == SKF_OK;
      if (!finished) {
        CHECK_TOGETHER(&self, status, SKF_OUT_OF_MEMORY, "out of host memory");
        CHECK_TOGETHER(&self, solve_evenly(&self, asked), SKF_OK, "");
      }
      close_team(&self);
      CHECK(left.live == 0);
      if (status != SKF_OUT_OF_MEMORY) break;
    }
    CHECK(failures > 5);
  }
}

TEST(a_full_gpu_on_one_rank_fails_on_all) {
  const emulator_hooks *hooks = emulator_or_skip();
  if (!hooks) return;
  request asked = small_problem();
  asked.from_host = true;
  asked.options = (skf_lstsq_options){.method = SKF_METHOD_SAMPLE, .count = 40};
  team self = open_team(2, false);
  if (self.rank) hooks->fail_allocations_after(0);
  skf_status status = solve_evenly(&self, asked);
  hooks->fail_allocations_after(-1);
  CHECK_TOGETHER(&self, status, SKF_OUT_OF_MEMORY, "rank 1: out of");
  CHECK_TOGETHER(&self, solve_evenly(&self, asked), SKF_OK, "");
  close_team(&self);
}

/* A transport for one rank, which breaks after so many exchanges. */
static int exchange_or_break(void *left, void *record, size_t bytes, skf_merge_function merge,
                             void *state) {
  (void)record, (void)bytes, (void)merge, (void)state;
  return (*(int *)left)-- > 0 ? 0 : 17;
}

TEST(a_broken_transport_is_reported_and_not_used_again) {
  request asked = small_problem();
  skf_matrix x = new_matrix(3, 1, SKF_FLOAT64);
  int left = 1;
  skf_reducer reducer = {.size = sizeof reducer,
                         .ranks = 1,
                         .all_reduce = exchange_or_break,
                         .scan = exchange_or_break,
                         .user = &left};
  skf_context *ctx = test_context((skf_context_options){0});
  CHECK_OK(skf_context_share(ctx, &reducer));
  for (int exchanges = 0; exchanges < 7; exchanges++) {
    left = exchanges;
    CHECK_STATUS(skf_lstsq(ctx, &asked.a, &asked.b, NULL, &x, NULL), SKF_CALLBACK_FAILED);
    CHECK(strstr(skf_message(ctx), "error 17") && left == -1);
  }
  left = 7;
  CHECK_OK(skf_lstsq(ctx, &asked.a, &asked.b, NULL, &x, NULL));
  skf_context_destroy(ctx);
}
