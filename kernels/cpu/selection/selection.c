/* The operations for recovery that are plain loops. */
#include "cpu/selection/selection.h"

#include <string.h>

#include "cpu/batched/solver.h"
#include "cpu/tasks.h"

/* The cost of an entry, in multiply-adds, and how many entries make a task. */
enum { COPY_WORK = 10, WAVE_WORK = 300, TASK_ENTRIES = 4096, TASK_POINTS = 64 };

static int64_t columns_in_task(const skf_move *move) {
  return skf_max(TASK_ENTRIES / skf_max(move->to.rows, 1), 1);
}

static void move_columns(void *shared, int64_t task, int thread) {
  (void)thread;
  const skf_move *job = shared;
  int64_t parts = skf_parts(job->to.dtype), step = skf_row_step(job->from) * parts;
  int64_t most = columns_in_task(job);
  const bool narrow = skf_is_single(job->from.dtype);
  for (int64_t at = task * most; at < skf_min((task + 1) * most, job->count); at++) {
    const void *from = skf_address(job->from, 0, job->from_columns ? job->from_columns[at] : at);
    double *to = skf_cpu_column(job->to, job->to_columns ? job->to_columns[at] : at);
    if (step == parts && !narrow) {
      memcpy(to, from, job->to.rows * parts * sizeof *to);
      continue;
    }
    for (int64_t part = 0; part < parts; part++)
      for (int64_t row = 0; row < job->to.rows; row++)
        to[row * parts + part] = narrow ? ((const float *)from)[row * step + part]
                                        : ((const double *)from)[row * step + part];
  }
}

static skf_status move(skf_device_state *state, const skf_move *job) {
  (void)state;
  skf_run_tasks(move_columns, (void *)job, skf_ceil_div(job->count, columns_in_task(job)),
                skf_threads_for(job->count * job->to.rows * COPY_WORK));
  return SKF_OK;
}

static void find_misfit(void *shared, int64_t col, int thread) {
  (void)thread;
  const skf_misfit *job = shared;
  int64_t parts = skf_parts(job->b.dtype), rows = job->b.rows;
  double *restrict residual = skf_cpu_column(job->residual, col);
  memcpy(residual, skf_cpu_column(job->b, col), rows * parts * sizeof *residual);
  for (int64_t at = 0; at < job->x.rows; at++) {
    const double *restrict a = skf_cpu_column(job->a, col / job->joint * job->x.rows + at);
    const double *x = skf_work_entry(job->x, at, col), real = x[0], imaginary = x[parts - 1];
    if (parts == 1) {
      for (int64_t row = 0; row < rows; row++) residual[row] -= a[row] * real;
      continue;
    }
    for (int64_t row = 0; row < rows; row++) {
      residual[2 * row] -= a[2 * row] * real - a[2 * row + 1] * imaginary;
      residual[2 * row + 1] -= a[2 * row] * imaginary + a[2 * row + 1] * real;
    }
  }
}

static skf_status misfit(skf_device_state *state, const skf_misfit *job) {
  (void)state;
  skf_run_tasks(find_misfit, (void *)job, job->b.cols,
                skf_threads_for(job->b.rows * job->b.cols * job->x.rows * COPY_WORK));
  return SKF_OK;
}

typedef struct {
  skf_fits all;
  const int64_t *columns;
  skf_matrix residual, room; /* the latter has the columns of `members` for each thread */
  int64_t members;           /* in a task */
  int64_t width;             /* the most that the solver takes */
  const void *solver;
} fitting;

static void fit_members(void *shared, int64_t task, int thread) {
  const fitting *job = shared;
  skf_fits fits = job->all;
  int64_t first = task * job->members, length = fits.x.rows, joint = fits.joint;
  int64_t count = skf_min(job->members, fits.x.cols / joint - first);
  fits.a = skf_col_range(job->room, thread * job->members * length, count * length);
  fits.b = skf_col_range(fits.b, first * joint, count * joint);
  fits.x = skf_col_range(fits.x, first * joint, count * joint);
  fits.statuses += first;
  if (fits.conditions) fits.conditions += first;
  if (fits.residual_norms) fits.residual_norms += first * joint;
  skf_move taking = {job->all.a, fits.a, job->columns + first * length, NULL, fits.a.cols};
  for (int64_t part = 0; part * columns_in_task(&taking) < taking.count; part++)
    move_columns(&taking, part, thread);
  skf_batch_job batch = {0};
  skf_describe_fits(&fits, job->width, &batch);
  skf_cpu_solve_on_thread(job->solver, &batch, thread);
  skf_misfit left = {fits.a, fits.x, fits.b,
                     skf_col_range(job->residual, first * joint, count * joint), joint};
  for (int64_t col = 0; left.residual.data && col < fits.b.cols; col++)
    find_misfit(&left, col, thread);
}

static skf_status fit_columns(skf_device_state *state, const skf_fits *fits, const int64_t *columns,
                              skf_matrix residual) {
  const int64_t most_bytes = 2 << 20; /* for a thread, unless one member takes more */
  skf_mark mark = skf_cpu_mark(state);
  fitting job = {*fits, columns, .residual = residual};
  job.width = skf_cpu_batch_width(state, fits->b.dtype);
  skf_batch_job whole = {0};
  int64_t threads, bytes = fits->b.rows * fits->x.rows * skf_entry_bytes(fits->b.dtype);
  skf_fits widened = *fits;
  widened.a.dtype = fits->b.dtype;
  skf_describe_fits(&widened, job.width, &whole);
  SKF_TRY(skf_cpu_open_batch_solver(state, &whole, &job.solver, &threads));
  job.members = skf_min(skf_min(state->leaves->lanes, skf_ceil_div(whole.count, threads)),
                        skf_max(most_bytes / bytes, 1));
  SKF_TRY(skf_cpu_matrix(state, fits->b.rows, threads * job.members * fits->x.rows, fits->b.dtype,
                         &job.room));
  skf_run_tasks(fit_members, &job, skf_ceil_div(whole.count, job.members), threads);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

static skf_status place(skf_device_state *state, const skf_placing *placing) {
  (void)state;
  const skf_placing job = *placing;
  for (int64_t col = 0; col < job.to.cols; col++)
    for (int64_t at = 0; at < job.rows.length; at++) skf_place_entry(&job, at, col);
  return SKF_OK;
}

typedef struct {
  double threshold;
  skf_matrix column;
} shrinking;

static void shrink_rows(void *shared, int64_t task, int thread) {
  (void)thread;
  const shrinking job = *(const shrinking *)shared;
  int64_t first = task * TASK_ENTRIES, end = skf_min(first + TASK_ENTRIES, job.column.rows);
  double *entries = job.column.data;
  if (skf_is_complex(job.column.dtype))
    for (int64_t row = first; row < end; row++)
      skf_shrink_entry(job.threshold, entries + 2 * row, 2);
  else
    for (int64_t row = first; row < end; row++) skf_shrink_entry(job.threshold, entries + row, 1);
}

static skf_status shrink(skf_device_state *state, double threshold, skf_matrix column) {
  (void)state;
  skf_run_tasks(shrink_rows, &(shrinking){threshold, column},
                skf_ceil_div(column.rows, TASK_ENTRIES), skf_threads_for(column.rows * COPY_WORK));
  return SKF_OK;
}

static double square_of(skf_matrix column) {
  double sum = 0;
  const double *numbers = column.data;
  for (int64_t at = 0; at < column.rows * skf_parts(column.dtype); at++)
    sum += numbers[at] * numbers[at];
  return sum;
}

/* Clears *independent if nothing but rounding is left of the column. */
static skf_status orthonormalise_column(skf_device_state *state, skf_matrix m, int64_t col,
                                        skf_matrix overlaps, bool *independent) {
  skf_matrix earlier = skf_col_range(m, 0, col), column = skf_col_range(m, col, 1);
  overlaps.rows = col;
  double before = square_of(column);
  for (int pass = 0; col && pass < 2; pass++) {
    SKF_TRY(skf_cpu_multiply(state, 1, earlier, true, column, 0, overlaps));
    SKF_TRY(skf_cpu_multiply(state, -1, earlier, false, overlaps, 1, column));
  }
  double after = square_of(column), factor = 1 / sqrt(after);
  *independent = !(after <= SKF_DEPENDENT_SQUARE * before);
  return skf_cpu_rescale(state, NULL, column, &factor, NULL, column);
}

static skf_status orthonormalise(skf_device_state *state, skf_matrix m) {
  skf_mark mark = skf_cpu_mark(state);
  skf_matrix overlaps;
  SKF_TRY(skf_cpu_matrix(state, m.cols, 1, m.dtype, &overlaps));
  int64_t height = m.rows * skf_parts(m.dtype);
  for (int64_t col = 0; col < m.cols; col++) {
    bool independent;
    SKF_TRY(orthonormalise_column(state, m, col, overlaps, &independent));
    if (independent) continue;
    for (int64_t at = 0; at < height; at++)
      skf_cpu_column(m, col)[at] = skf_start_vector((int)((col * height + at) % INT32_MAX));
    SKF_TRY(orthonormalise_column(state, m, col, overlaps, &independent));
  }
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

static skf_status activate(skf_device_state *state, skf_activation activation, const double *bias,
                           skf_matrix m) {
  (void)state;
  for (int64_t row = 0; row < m.rows; row++) skf_activate_row(activation, bias, m, row);
  return SKF_OK;
}

static void make_waves(void *shared, int64_t task, int thread) {
  (void)thread;
  const skf_waves *job = shared;
  for (int64_t row = task * TASK_POINTS; row < skf_min((task + 1) * TASK_POINTS, job->to.rows);
       row++)
    skf_waves_row(job, row);
}

static skf_status waves(skf_device_state *state, const skf_waves *job) {
  (void)state;
  skf_run_tasks(make_waves, (void *)job, skf_ceil_div(job->to.rows, TASK_POINTS),
                skf_threads_for(job->to.rows * job->to.cols * WAVE_WORK));
  return SKF_OK;
}

const skf_selection_ops skf_cpu_selection = {.choose = skf_cpu_choose,
                                             .move = move,
                                             .misfit = misfit,
                                             .fit_columns = fit_columns,
                                             .place = place,
                                             .shrink = shrink,
                                             .orthonormalise = orthonormalise,
                                             .activate = activate,
                                             .waves = waves};
