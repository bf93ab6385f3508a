#include "support/batches.h"

#include <string.h>

#include "support/reference.h"

void *new_array(int64_t count, size_t size) {
  return zero_matrix(skf_ceil_div(count * (int64_t)size, 8), 1, SKF_FLOAT64).data;
}

void *placed_array(const void *host, size_t bytes) {
  return placed(skf_view(host, (int64_t)bytes / 4, 1, SKF_COLUMN_MAJOR, SKF_FLOAT32)).data;
}

member_problem random_member(int64_t m, int64_t n, int64_t k, skf_dtype dtype, bool weighted) {
  member_problem problem = {.a = random_matrix(m, n, dtype), .b = random_matrix(m, k, dtype)};
  if (!weighted) return problem;
  problem.weights = new_matrix(m, 1, skf_real_dtype(dtype));
  for (int64_t i = 0; i < m; i++)
    skf_set(problem.weights, i, 0, random_uniform() < 0.1 ? 0 : 0.1 + 1.9 * random_uniform());
  return problem;
}

skf_matrix low_rank_matrix(int64_t m, int64_t n, int64_t rank, skf_dtype dtype) {
  skf_matrix left = random_matrix(m, rank, dtype), right = random_matrix(rank, n, dtype);
  return converted(matrix_product(left, false, right), dtype, SKF_COLUMN_MAJOR, 0);
}

int64_t batch_width(skf_dtype dtype) {
  int64_t rows, columns = 0;
  CHECK_OK(skf_batched_limits(context, SKF_HOST, dtype, &rows, &columns));
  return columns;
}

/* One matrix for each member, all in one buffer whose gaps hold NaN. */
typedef struct {
  skf_matrix *members; /* the test's own matrices */
  int64_t count;
  int64_t (*places)[3]; /* of each: its first entry, then its row and column steps */
  skf_matrix host, buffer;
  skf_batch batch;
} operand;

static int64_t place_of(const operand *stored, int64_t p, int64_t row, int64_t col) {
  return stored->places[p][0] + row * stored->places[p][1] + col * stored->places[p][2];
}

/* Returns the number of entries in the buffer. */
static int64_t choose_places(operand *stored, batch_form form) {
  int64_t count = stored->count, used = 0;
  for (int64_t turn = 0; turn < count; turn++) {
    int64_t p = form == FORM_POINTERS ? count - 1 - turn : turn, *place = stored->places[p];
    int64_t rows = stored->members[p].rows, cols = stored->members[p].cols;
    int64_t gap = form == FORM_VIEWS ? p % 3 : form == FORM_STRIDED || form == FORM_POINTERS;
    bool by_rows = form == FORM_VIEWS ? p % 2 : form != FORM_STRIDED;
    place[0] = form == FORM_FORTRAN_ORDER ? p : used;
    place[1] = form == FORM_FORTRAN_ORDER ? count : by_rows ? cols + gap : 1;
    place[2] = form == FORM_FORTRAN_ORDER ? count * rows : by_rows ? 1 : skf_max(rows + gap, 1);
    used += by_rows ? rows * (cols + gap) : (rows + gap) * cols;
  }
  return skf_max(used, 1);
}

static skf_matrix member_view(const operand *stored, int64_t p, batch_form form) {
  bool by_rows = form == FORM_VIEWS ? p % 2 : form == FORM_POINTERS;
  skf_matrix view = stored->members[p];
  view.data = skf_address(stored->buffer, stored->places[p][0], 0);
  view.layout = by_rows ? SKF_ROW_MAJOR : SKF_COLUMN_MAJOR;
  view.ld = form == FORM_VIEWS && p % 3 == 0 ? 0 : stored->places[p][by_rows ? 1 : 2];
  view.memory = stored->buffer.memory;
  return view;
}

static const void *moved_array(const batch_request *asked, const void *host, size_t bytes) {
  return asked->from_host || !host ? host : placed_array(host, bytes);
}

static skf_batch describe(const batch_request *asked, const operand *stored, batch_form form) {
  int64_t count = stored->count;
  skf_matrix first = member_view(stored, 0, form), *views = new_array(count, sizeof *views);
  void **pointers = new_array(count, sizeof *pointers);
  for (int64_t p = 0; p < count; p++) {
    views[p] = member_view(stored, p, form);
    pointers[p] = views[p].data;
    first.rows = skf_max(first.rows, skf_max(views[p].rows, 1));
    first.cols = skf_max(first.cols, views[p].cols);
  }
  if (form == FORM_VIEWS)
    return skf_batch_views(first, moved_array(asked, views, count * sizeof *views));
  if (form == FORM_POINTERS)
    return skf_batch_pointers(first, moved_array(asked, pointers, count * sizeof *pointers));
  if (form == FORM_STRIDED) return skf_batch_strided(first, count > 1 ? stored->places[1][0] : 0);
  skf_batch batch =
      skf_batch_array(first.data, count, first.rows, first.cols,
                      form == FORM_C_ORDER ? SKF_ROW_MAJOR : SKF_COLUMN_MAJOR, first.dtype);
  batch.memory = first.memory;
  return batch;
}

/* Stores the matrices that lie `pitch` bytes apart from `first` on. */
static operand store(const batch_request *asked, const skf_matrix *first, size_t pitch, bool shared,
                     bool input) {
  batch_form form = shared && asked->form >= FORM_POINTERS ? FORM_STRIDED : asked->form;
  operand stored = {.count = shared ? 1 : asked->count};
  stored.members = new_array(stored.count, sizeof *stored.members);
  stored.places = new_array(stored.count, sizeof *stored.places);
  for (int64_t p = 0; p < stored.count; p++)
    stored.members[p] = *(const skf_matrix *)((const char *)first + p * pitch);
  stored.host = new_matrix(choose_places(&stored, form), 1, first->dtype);
  for (int64_t p = 0; input && p < stored.count; p++)
    for (int64_t j = 0; j < stored.members[p].cols; j++)
      for (int64_t i = 0; i < stored.members[p].rows; i++)
        skf_set(stored.host, place_of(&stored, p, i, j), 0, skf_get(stored.members[p], i, j));
  stored.buffer = asked->from_host ? fetched(stored.host) : placed(stored.host);
  stored.batch = describe(asked, &stored, form);
  if (shared) stored.batch.member_stride = 0;
  return stored;
}

/* Moves an output's entries to the test's matrices, after which only untouched gaps may be left. */
static void collect(const operand *stored) {
  skf_matrix host = fetched(stored->buffer);
  int64_t bytes = skf_entry_bytes(host.dtype);
  for (int64_t p = 0; p < stored->count; p++)
    for (int64_t j = 0; j < stored->members[p].cols; j++)
      for (int64_t i = 0; i < stored->members[p].rows; i++) {
        void *entry = skf_address(host, place_of(stored, p, i, j), 0);
        memcpy(skf_address(stored->members[p], i, j), entry, bytes);
        memset(entry, 0xff, bytes);
      }
  CHECK(same_bytes(host, stored->host));
}

static skf_matrix output_array(const batch_request *asked, int64_t count, skf_dtype dtype) {
  skf_matrix array = new_matrix(count, 1, dtype);
  return asked->from_host ? array : placed(array);
}

static skf_row_lists moved_lists(const batch_request *asked) {
  skf_row_lists lists = *asked->lists;
  int64_t bytes = skf_entry_bytes(skf_real_dtype(asked->members->a.dtype));
  lists.indices = moved_array(asked, lists.indices, lists.total * sizeof(int64_t));
  lists.weights = moved_array(asked, lists.weights, lists.total * bytes);
  lists.starts = moved_array(asked, lists.starts, (asked->count + 1) * sizeof(int64_t));
  return lists;
}

/* The members' one ridge, or an array of them. */
static void set_ridges(const batch_request *asked, skf_batched_options *options) {
  double *ridges = new_array(asked->count, sizeof *ridges);
  bool equal = true;
  for (int64_t p = 0; p < asked->count; p++) {
    ridges[p] = asked->members[p].ridge;
    equal &= ridges[p] == ridges[0];
  }
  if (equal)
    options->ridge = ridges[0];
  else
    options->ridges = moved_array(asked, ridges, asked->count * sizeof *ridges);
}

static member_answer *open_answers(const batch_request *asked) {
  member_answer *answers = new_array(asked->count, sizeof *answers);
  for (int64_t p = 0; p < asked->count; p++) {
    skf_matrix a = asked->members[p].a, b = asked->members[p].b;
    answers[p].x = new_matrix(a.cols, b.cols, a.dtype);
    if (asked->plain) continue;
    answers[p].standard_errors = new_matrix(a.cols, b.cols, skf_real_dtype(a.dtype));
    answers[p].r = new_matrix(a.cols, a.cols, a.dtype);
  }
  return answers;
}

batch_answer solve_members(batch_request asked) {
  const member_problem *first = asked.members;
  int64_t count = asked.count, k = first->b.cols;
  batch_answer got = {.report = {.size = sizeof got.report}, .members = open_answers(&asked)};
  operand a = store(&asked, &first->a, sizeof *first, asked.shared_a, true);
  operand b = store(&asked, &first->b, sizeof *first, asked.shared_b, true);
  operand x = store(&asked, &got.members->x, sizeof *got.members, false, false);
  operand weights = {0}, errors = {0}, r = {0};
  /* Float32 stands in for int32_t, to move it. */
  skf_matrix statuses = output_array(&asked, count, SKF_FLOAT32);
  skf_matrix ranks = output_array(&asked, count, SKF_FLOAT32);
  skf_matrix minimum_norms = output_array(&asked, count, SKF_FLOAT32);
  skf_matrix conditions = output_array(&asked, count, SKF_FLOAT64);
  skf_matrix residuals = output_array(&asked, count * k, SKF_FLOAT64);
  skf_batched_options options = {
      .size = sizeof options, .check = asked.check, .statuses = statuses.data};
  skf_row_lists lists = asked.lists ? moved_lists(&asked) : (skf_row_lists){0};
  if (asked.lists) options.lists = &lists;
  set_ridges(&asked, &options);
  if (first->weights.data) {
    weights = store(&asked, &first->weights, sizeof *first, asked.shared_weights, true);
    options.weights = &weights.batch;
  }
  if (!asked.plain) {
    errors = store(&asked, &got.members->standard_errors, sizeof *got.members, false, false);
    r = store(&asked, &got.members->r, sizeof *got.members, false, false);
    options.standard_errors = &errors.batch;
    options.r = &r.batch;
    options.ranks = ranks.data;
    options.minimum_norms = minimum_norms.data;
    options.conditions = conditions.data;
    options.residual_norms = residuals.data;
  }

  got.status = skf_lstsq_batched(context, count, &a.batch, &b.batch, &options, &x.batch,
                                 asked.plain ? NULL : &got.report);
  if (!asked.plain && !got.report.complete) CHECK_OK(got.status);

  CHECK(same_bytes(a.buffer, a.host) && same_bytes(b.buffer, b.host));
  if (options.weights) CHECK(same_bytes(weights.buffer, weights.host));
  collect(&x);
  const int32_t *all_statuses = fetched(statuses).data;
  for (int64_t p = 0; p < count; p++) got.members[p].status = all_statuses[p];
  if (asked.plain) return got;
  collect(&errors);
  collect(&r);
  const int32_t *all_ranks = fetched(ranks).data, *all_minimal = fetched(minimum_norms).data;
  const double *all_conditions = fetched(conditions).data;
  residuals = fetched(residuals);
  for (int64_t p = 0; p < count; p++) {
    got.members[p].rank = all_ranks[p];
    got.members[p].minimum_norm = all_minimal[p];
    got.members[p].condition = all_conditions[p];
    got.members[p].residual_norms = skf_row_range(residuals, p * k, k);
  }
  return got;
}
