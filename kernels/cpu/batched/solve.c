/* Sorts the members of a batch into bundles, and shares those among the threads. */

#include "cpu/batched/bundle.h"
#include "cpu/batched/solver.h"
#include "cpu/tasks.h"

/* A task takes a window of consecutive members, and sorts them if their sizes differ. */
enum { LARGEST_WINDOW = 4096, DIGITS = 1024 };

static const skf_team alone = {0, 1};

typedef struct {
  uint16_t place;     /* in the window */
  uint16_t digits[2]; /* of the key that members are sorted by, the less significant first */
} ticket;

typedef struct {
  const skf_leaves *leaves;
  skf_bundle_site site; /* of thread 0; the others' follow at `pitch` bytes */
  ticket *tickets;      /* two windows of them */
  int64_t pitch, window;
  int64_t work; /* of the largest member, in multiply-adds */
} batch_plan;

int64_t skf_cpu_batch_width(skf_device_state *state, skf_dtype dtype) {
  (void)state;
  (void)dtype;
  return SKF_CPU_BATCH_WIDTH;
}

void skf_cpu_finish_carefully(skf_careful *work) { skf_careful_finish(work); }

void skf_cpu_solve_carefully(const skf_bundle_site *site, const skf_member *member) {
  if (skf_is_large(site->job, member))
    site->job->statuses[member->index] = SKF_MEMBER_LARGE;
  else
    skf_careful_solve(alone, site->job, member, site->careful);
}

/* Folding across is a little faster in a full bundle, but a large member alone would pay for it. */
static bool folds_along(int64_t rows, int64_t cols) {
  return rows >= 256 || (rows >= 96 && cols >= 24);
}

/* A wide member's triangle follows its rows, so it may have more columns than the job's limit, up
 * to where the single solver is the quicker. That also takes all those that share a factor at once.
 */
static bool fits_wide_bundle(const skf_batch_job *job, const skf_member *member) {
  const int64_t most_entries = 1 << 16;
  if (!member->rows || member->rows >= member->unknowns || !member->source_rows || member->r.data)
    return false;
  return !skf_is_large(job, member) ||
         (member->rows < SKF_CPU_BATCH_WIDTH && member->unknowns <= most_entries / member->rows &&
          member->targets < SKF_CPU_BATCH_WIDTH && !skf_job_shares_factor(job));
}

static skf_route route_of(const skf_batch_job *job, const skf_member *member) {
  int64_t m = member->rows, n = member->unknowns;
  if (fits_wide_bundle(job, member))
    return folds_along(n, m) ? SKF_ROUTE_WIDE_ALONG : SKF_ROUTE_WIDE_ACROSS;
  if (skf_is_large(job, member) || (m < n && member->ridge == 0)) return SKF_ROUTE_CAREFUL;
  return folds_along(m, n) ? SKF_ROUTE_ALONG : SKF_ROUTE_ACROSS;
}

/* Members of one kind may share a bundle. */
static int kind_of(const skf_member *member, skf_route route) {
  if (route == SKF_ROUTE_CAREFUL) return route * SKF_CPU_BATCH_WIDTH;
  return (int)(route * SKF_CPU_BATCH_WIDTH +
               (route >= SKF_ROUTE_WIDE_ACROSS ? member->rows : member->unknowns));
}

/* A stable counting sort by one digit. */
static void sort_tickets(const ticket *from, int64_t count, int digit, ticket *to) {
  uint16_t starts[DIGITS + 1] = {0};
  for (int64_t i = 0; i < count; i++) starts[from[i].digits[digit] + 1]++;
  for (int value = 1; value < DIGITS; value++) starts[value] += starts[value - 1];
  for (int64_t i = 0; i < count; i++) to[starts[from[i].digits[digit]]++] = from[i];
}

/* Only the ridge and size of a member: 1 x 1 if that is far beyond what bundles take. */
static void peek(const skf_batch_job *job, int64_t index, skf_member *member) {
  int64_t at = job->first + index;
  const int64_t *starts = job->lists.starts;
  uint64_t m = job->a.views && !job->listed ? job->a.views[at].rows : skf_job_rows(job);
  uint64_t n = job->a.views ? job->a.views[at].cols : job->a.cols;
  if (starts) m = (uint64_t)starts[at + 1] - (uint64_t)starts[at];
  bool taken = m <= INT32_MAX && n <= INT32_MAX;
  member->ridge = job->ridge + (job->ridges ? job->ridges[index] : 0);
  member->rows = taken ? (int64_t)m : 1;
  member->unknowns = taken ? (int64_t)n : 1;
}

/* Sorted members are visited in an order that the processor cannot foresee. So their views are
 * fetched from memory in order, and then from the outer caches just before they are needed. */
static inline __attribute__((always_inline)) void prefetch_views(const skf_batch_job *job,
                                                                 int64_t index) {
  const skf_matrix *const arrays[] = {job->a.views, job->b.views, job->weights.views, job->x.views};
  for (size_t i = 0; i < sizeof arrays / sizeof arrays[0]; i++) {
    if (!arrays[i]) continue;
    __builtin_prefetch(&arrays[i][job->first + index].data);
    __builtin_prefetch(&arrays[i][job->first + index].dtype);
  }
}

/* Orders a window by kind, and those that are folded across by length, so that few lanes idle. The
 * order affects only the speed. */
static void sort_window(const skf_batch_job *job, int64_t first, int64_t count, ticket *tickets) {
  skf_member member = {.source_rows = 1, .targets = job->b.cols};
  for (int64_t place = 0; place < count; place++) {
    prefetch_views(job, first + place);
    peek(job, first + place, &member);
    skf_route route = route_of(job, &member);
    bool across = route == SKF_ROUTE_ACROSS || route == SKF_ROUTE_WIDE_ACROSS;
    int64_t length = across ? skf_max(member.rows, member.unknowns) : 0;
    tickets[place] =
        (ticket){(uint16_t)place, {(uint16_t)length, (uint16_t)kind_of(&member, route)}};
  }
  sort_tickets(tickets, count, 0, tickets + count);
  sort_tickets(tickets + count, count, 1, tickets);
}

/* The members of a window that are still to be bundled. */
typedef struct {
  int64_t first, taken, count;
  const ticket *tickets; /* NULL: in their own order */
} queue;

/* Takes members while they suit the bundle, dealing with those that no bundle takes. */
static void fill_bundle(const skf_bundle_site *site, int lanes, queue *waiting,
                        skf_bundle *bundle) {
  const skf_batch_job *job = site->job;
  int kind = 0;
  bundle->count = 0;
  for (; waiting->taken < waiting->count && bundle->count < lanes; waiting->taken++) {
    skf_member *member = &bundle->members[bundle->count];
    int64_t place = waiting->tickets ? waiting->tickets[waiting->taken].place : waiting->taken;
    if (waiting->tickets && waiting->taken + SKF_MOST_LANES < waiting->count)
      prefetch_views(job, waiting->first + waiting->tickets[waiting->taken + SKF_MOST_LANES].place);
    int status = skf_find_member(job, waiting->first + place, member);
    skf_route route = status <= SKF_OK ? route_of(job, member) : SKF_ROUTE_CAREFUL;
    if (status > SKF_OK) {
      skf_fail_member(alone, job, member, status);
    } else if (route == SKF_ROUTE_CAREFUL) {
      skf_cpu_solve_carefully(site, member);
    } else {
      if (bundle->count && kind_of(member, route) != kind) return;
      kind = kind_of(member, route);
      if (waiting->tickets) __builtin_prefetch(member->x.data, 1, 2);
      bundle->route = route;
      bundle->count++;
    }
  }
}

static void solve_window(void *shared, int64_t index, int thread) {
  const batch_plan *plan = shared;
  skf_bundle_site site = plan->site;
  site.vectors = (char *)site.vectors + thread * plan->pitch;
  site.careful = (char *)site.careful + thread * plan->pitch;
  queue waiting = {.first = index * plan->window};
  waiting.count = skf_min(plan->window, site.job->count - waiting.first);
  if (!skf_job_uniform(site.job) && waiting.count > 1) {
    ticket *tickets = (ticket *)((char *)plan->tickets + thread * plan->pitch);
    sort_window(site.job, waiting.first, waiting.count, tickets);
    waiting.tickets = tickets;
  }
  skf_bundle bundles[2];
  bundles[0].repeats_factor = false;
  fill_bundle(&site, plan->leaves->lanes, &waiting, &bundles[0]);
  for (int turn = 0; bundles[turn].count; turn = 1 - turn) {
    fill_bundle(&site, plan->leaves->lanes, &waiting, &bundles[1 - turn]);
    bundles[1 - turn].repeats_factor = skf_job_shares_factor(site.job);
    plan->leaves->solve_bundle(&site, &bundles[turn], &bundles[1 - turn]);
  }
}

/* Factors a design that all members share, if it is one that bundles take. */
static skf_status share_design(skf_device_state *state, int64_t vector_bytes, batch_plan *plan,
                               skf_design *design) {
  skf_batch_job job = *plan->site.job;
  skf_member member;
  if (!skf_job_shares_factor(&job) || job.a.rows < job.a.cols) return SKF_OK;
  /* A stands in for B, whose first member may be faulty; its part of the factor is dropped. */
  job.b = (skf_batch){.data = job.a.data, .cols = job.b.cols, .dtype = job.a.dtype};
  job.x = job.standard_errors = job.r = (skf_batch){0};
  if (skf_find_member(&job, 0, &member) != SKF_OK) return SKF_OK;
  int64_t n = member.unknowns, lanes = plan->leaves->lanes;
  int64_t height = skf_chunk_height(n + member.targets, job.a.dtype, (int)lanes);
  SKF_TRY(
      skf_cpu_scratch(state, member.rows * n * skf_parts(job.a.dtype) * 8, &design->reflectors));
  SKF_TRY(skf_cpu_scratch(state, skf_ceil_div(member.rows, height * lanes) * n * 3 * 8,
                          &design->coefficients));
  SKF_TRY(skf_cpu_scratch(state, vector_bytes, &design->triangle));
  plan->leaves->factor_design(&plan->site, &member, design);
  plan->site.design = design;
  return SKF_OK;
}

/* Several windows for each thread, in whole bundles unless that would leave threads idle. */
static int64_t window_for(const skf_batch_job *job, int64_t threads, int lanes, int64_t work) {
  const int64_t window_work = 100000000, enough_to_sort = 256;
  int64_t share = skf_ceil_div(job->count, threads);
  if (share < lanes) return share;
  int64_t windows = threads == 1 ? 1 : skf_job_uniform(job) ? 16 : 4;
  int64_t brief = skf_max(window_work / work, skf_job_uniform(job) ? 1 : enough_to_sort);
  return skf_min(skf_round_up(skf_min(skf_ceil_div(share, windows), brief), lanes), LARGEST_WINDOW);
}

/* Takes scratch for each of the threads that the job's work repays, and says how many those are. */
static skf_status make_plan(skf_device_state *state, const skf_batch_job *job, batch_plan *plan,
                            int64_t *threads) {
  const int64_t most_bytes = 160 << 20, overhead = 2000; /* of a member, in multiply-adds */
  skf_dtype dtype = job->a.dtype;
  int64_t k = skf_min(job->b.cols, job->most_width), n = skf_min(job->a.cols, job->most_width - k);
  int64_t vector_bytes = skf_bundle_bytes(n, n + k, dtype, state->leaves->lanes);
  int64_t rows = skf_min(skf_job_rows(job), job->most_rows);
  int64_t shorter = skf_min(skf_min(rows, job->a.cols), SKF_CPU_BATCH_WIDTH);
  if (!skf_job_uniform(job) || rows < job->a.cols)
    vector_bytes =
        skf_max(vector_bytes, skf_wide_bundle_bytes(shorter, dtype, state->leaves->lanes));
  int64_t careful_bytes = skf_careful_bytes(n, k, dtype);
  int64_t ticket_bytes =
      skf_job_uniform(job) ? 0 : 2 * skf_min(job->count, LARGEST_WINDOW) * (int64_t)sizeof(ticket);
  *plan = (batch_plan){.leaves = state->leaves, .site = {.job = job}};
  plan->pitch = skf_round_up(vector_bytes + careful_bytes + ticket_bytes, 256);
  int64_t longer = skf_min(skf_max(rows, job->a.cols), job->most_rows);
  plan->work = longer * (shorter + k) * (shorter + 8) + overhead;
  *threads = skf_threads_for(skf_min(job->count, 1 << 20) * plan->work);
  *threads = skf_min(skf_min(*threads, job->count), skf_max(most_bytes / plan->pitch, 1));
  SKF_TRY(skf_cpu_scratch(state, *threads * plan->pitch, &plan->site.vectors));
  plan->site.careful = (char *)plan->site.vectors + vector_bytes;
  plan->tickets = (ticket *)((char *)plan->site.careful + careful_bytes);
  return SKF_OK;
}

skf_status skf_cpu_solve_batch(skf_device_state *state, const skf_batch_job *job) {
  if (!job->count) return SKF_OK;
  skf_mark mark = skf_cpu_mark(state);
  batch_plan plan;
  skf_design design;
  int64_t threads;
  SKF_TRY(make_plan(state, job, &plan, &threads));
  plan.window = window_for(job, threads, state->leaves->lanes, plan.work);
  SKF_TRY(
      share_design(state, (char *)plan.site.careful - (char *)plan.site.vectors, &plan, &design));
  SKF_TRY(skf_run_long_tasks(state, solve_window, &plan, skf_ceil_div(job->count, plan.window),
                             threads, plan.window * plan.work));
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

skf_status skf_cpu_open_batch_solver(skf_device_state *state, const skf_batch_job *job,
                                     const void **solver, int64_t *threads) {
  batch_plan *plan;
  SKF_TRY(skf_cpu_scratch(state, sizeof *plan, &plan));
  *solver = plan;
  return make_plan(state, job, plan, threads);
}

void skf_cpu_solve_on_thread(const void *solver, const skf_batch_job *part, int thread) {
  batch_plan plan = *(const batch_plan *)solver;
  plan.site.job = part;
  plan.window = part->count;
  solve_window(&plan, 0, thread);
}
